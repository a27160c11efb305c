package egress

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/egress/registry"
	"atelier/sessions/event"
)

// followRemedy adds the rule that the refusal of a request suggests, as a shell would pass it on, and returns it.
func (r *rig) followRemedy(line, body string, headers ...string) string {
	r.Helper()
	_, command, _ := strings.Cut(r.expect(403, "atelier allow", line, body, headers...).body, "\n  ")
	words := must(shellquote.Split(command))
	r.equal(len(words), 3)
	r.session.Edit(func([]Entry) []Entry { return allowing(words[2]).Rules })
	r.expect(200, "", line, body, headers...)
	r.session.Edit(func([]Entry) []Entry { return nil })
	return words[2]
}

func TestRemedyIsTheNarrowestThatWorks(t *testing.T) {
	policy := reading(t, Live, registry.NPM, "https://npm.test")
	policy.Secrets = bound("TOKEN@api.test").Secrets
	r := newRig(t, policy, echo)
	for _, c := range [][3]string{
		{"GET https://docs.test/page?q", "", "GET,HEAD docs.test"},
		{"POST http://docs.test/form", "x", "POST =http://docs.test/form"},
		{"GET https://git.test/team/app.git/info/refs?service=git-upload-pack", "", "GIT-FETCH git.test/team/app.git"},
		{"GET https://api.test/user", "", "GET =api.test/user"},
		{"POST https://api.test/", "x", "POST =api.test/"},
		{"DELETE https://api.test/a';$(id)", "", "DELETE =api.test/a%27%3B$%28id%29"},
		{"PUT https://npm.test/left-pad", "x", "PUT =npm.test/left-pad"},
		{"GET https://npm.test/-/whoami", "", "GET =npm.test/-/whoami"},
	} {
		r.equal(r.followRemedy(c[0], c[1]), c[2])
	}
	r.equal(r.event("deny api.test:443 default").Remedy.Rule, "GET =api.test/user")
	r.equal(r.event("allow api.test:443 GET =api.test/user").Remedy == nil, true)
	r.equal(strings.Contains(r.expect(403, "No rule can name", "GET https://api.test//user", "").body, "atelier allow"), false)
}

func TestRemedyForARegistryIsToOpenIt(t *testing.T) {
	policy := withSettings(t, []string{"NPM_CONFIG_REGISTRY=https://mirror.test/npm", "GOPROXY=https://go.test"})
	r := newRig(t, policy, echo)
	for _, c := range [][3]string{
		{"mirror.test/npm/left-pad", "curl/8", "npm"},
		{"go.test/a.test/b/@v/list", "curl/8", "go"},
		// Tools that nothing has pointed at the user's mirror go to their own registries.
		{"public.test/@types%2fnode", "npm/10.8.2 node/v20", "npm"},
		{"public.test/simple/requests/", `pip/25.1 {"ci":null}`, "pip"},
		{"public.test/config.json", "cargo 1.85.0", "cargo"},
		{"public.test/a.test/@latest", "Go-http-client/1.1", "go"},
	} {
		refused := r.expect(403, "\n  --registry "+c[2]+"\n", "GET https://"+c[0], "", "User-Agent: "+c[1])
		r.equal(strings.Contains(refused.body, "atelier allow"), false)
	}
	r.equal(r.followRemedy("GET https://cdn.test/pad.tgz", "", "User-Agent: npm/10"), "GET =cdn.test/pad.tgz")
	r.equal(r.followRemedy("GET https://docs.test/page", "", "User-Agent: Go-http-client/1.1"), "GET,HEAD docs.test")
}

func TestOpeningARegistryServesWhatWaitsAsARead(t *testing.T) {
	r := newRig(t, withSettings(t, []string{"NPM_CONFIG_REGISTRY=https://npm.test"}), echo)
	r.gateway.SetAttended(true)
	read, write := r.ask("GET https://npm.test/pad", ""), r.ask("PUT https://npm.test/pad", "x")
	r.equal(*r.oldest().Attempt.Remedy, event.Remedy{Rule: "GET =npm.test/pad", Registry: "npm", Host: event.RegistryHost})
	r.equal(r.session.OpenRegistries(registry.Cargo), false)
	r.equal(r.session.OpenRegistries(registry.NPM), true)
	r.equal(strings.Contains((<-read).body, "User-Agent: atelier"), true)
	r.event("allow npm.test:443 registry npm https://npm.test")
	r.equal(fmt.Sprint(control.RuleChoices(r.oldest().Attempt)), "[{PUT =npm.test/pad this path alone}]")
	r.gateway.SetAttended(false)
	r.equal((<-write).status, 403)
	r.expect(200, "", "GET https://npm.test/other", "")
}

func TestAfterANoTheAgentIsToldToCarryOn(t *testing.T) {
	policy := bound("TOKEN@git.test")
	policy.Rules = Entries("test", true, rules("no.test")...)
	r := newRig(t, policy, echo)
	r.gateway.SetAttended(true)
	refusals := []string{r.send("GET https://no.test/", "").body}
	for _, line := range []string{"GET https://new.test/", "POST https://git.test/a/git-receive-pack"} {
		waiting := r.ask(line, pushOf("fix"))
		must(r.gateway.Answer(r.oldest().ID, false, "me"))
		refusals = append(refusals, (<-waiting).body)
	}
	for _, text := range refusals {
		if !strings.Contains(text, "Carry on without it") || strings.Contains(text, "atelier ") || strings.Contains(text, "try again") {
			t.Error(text)
		}
	}
}

func pushOf(branch string) string {
	command := strings.Repeat("0", 40) + " " + strings.Repeat("1", 40) + " refs/heads/" + branch
	return fmt.Sprintf("%04x%s0000PACK", len(command)+4, command)
}

func TestPushWithASecretIsAQuestionOnAnyHost(t *testing.T) {
	r := newRig(t, bound("TOKEN@git.test"), echo)
	const repository = "https://git.test/team/app.git"
	for _, end := range []string{"/git-receive-pack", "/git-receive-pack/", "/%67it-receive-pack", "/GIT-RECEIVE-PACK;x", "/x?service=git-receive-pack"} {
		r.expect(403, "asked each time you want to push fix", "POST "+repository+end, pushOf("fix"))
	}
	r.expect(403, "cannot all be shown", "POST "+repository+"/git-receive-pack", "0000", "Content-Encoding: gzip")
	r.equal(r.network(), "")
	r.expect(200, "", "GET "+repository+"/info/refs?service=git-receive-pack", "")
	r.expect(200, "", "POST "+repository+"/git-receive-pack", "0000")
	r.expect(200, "", "POST https://other.test/app.git/git-receive-pack", pushOf("fix"))

	r.gateway.SetAttended(true)
	for range 2 {
		pushed := r.ask("POST "+repository+"/git-receive-pack", pushOf("fix"))
		r.equal(r.oldest().EachTime, true)
		must(r.gateway.Answer(r.oldest().ID, true, "me"))
		r.equal((<-pushed).status, 200)
	}
	r.session.Edit(func([]Entry) []Entry { return allowing("POST " + repository + "/git-receive-pack").Rules })
	r.expect(200, "", "POST "+repository+"/git-receive-pack", pushOf("fix"))
}

func TestForgesCredentialsAreBlanked(t *testing.T) {
	const answer = `[{"head": {"temp_clone_token" : "AB\"CD", "name": "temp_clone_token"}, "runners_token": null, "runners_token":"GR1", "x": ["runners_token", "kept"]}]`
	const blanked = `[{"head": {"temp_clone_token" : ""      , "name": "temp_clone_token"}, "runners_token": null, "runners_token":""   , "x": ["runners_token", "kept"]}]`
	r := newRig(t, bound("TOKEN@ok.test"), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		_, _ = io.WriteString(w, answer)
	})
	r.equal(r.send("GET https://ok.test/repos/acme/app/pulls", "").body, blanked)
	r.equal(r.send("GET https://other.test/", "").body, answer)
}

func FuzzBlankingReader(f *testing.F) {
	f.Add(`a\`, `"temp_clone_token":"`)
	f.Fuzz(func(t *testing.T, token, other string) {
		document := func(token string) []byte {
			return must(json.Marshal(map[string]any{"a": other, "b": []string{other, other}, "temp_clone_token": token, "z": other}))
		}
		sent := document(token)
		got := must(io.ReadAll(&blankingReader{source: iotest.OneByteReader(bytes.NewReader(sent))}))
		var parsed, want any
		must(0, json.Unmarshal(document(""), &want))
		if err := json.Unmarshal(got, &parsed); err != nil || len(got) != len(sent) || !reflect.DeepEqual(parsed, want) {
			t.Fatalf("%s became %s", sent, got)
		}
	})
}

func TestDenyCoversEveryPort(t *testing.T) {
	policy := allowing("http://m.test", "http://other.test")
	policy.Rules = append(policy.Rules, Entries("test", true, rules("m.test/a", "203.0.113.9")...)...)
	r := newRig(t, policy, echo)
	r.names["other.test"] = "203.0.113.9"
	r.expect(403, "on purpose", "GET http://m.test/a", "")
	r.expect(403, "on purpose", "GET http://other.test/", "")
	r.equal(r.network(), "other.test")
	r.expect(200, "", "GET http://m.test/b", "")
}
