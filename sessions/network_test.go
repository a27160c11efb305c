//go:build linux

package sessions_test

import (
	"fmt"
	"net"
	"os"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

func (r rig) question() control.Question {
	r.Helper()
	r.Until("a question", func() bool { return len(r.State().Egress.Questions) > 0 })
	return r.State().Egress.Questions[0]
}

func TestEachAnswerIsOneCall(t *testing.T) {
	for name, c := range map[string]struct {
		answer control.AnswerRequest
		// first is what the request that asked gets, again a second one, and later one from a new session.
		first, again, later, recorded string
	}{
		"once":         {control.AnswerRequest{Decision: control.Once}, "200", "403", "403", "1 operator allow-once"},
		"no":           {control.AnswerRequest{Decision: control.No}, "403", "403", "403", "1 operator refuse"},
		"session":      {control.AnswerRequest{Decision: control.ForSession, Rule: "a.test", Session: "1"}, "200", "200", "403", "1 operator allow,"},
		"always":       {control.AnswerRequest{Decision: control.Always, Rule: "a.test", Session: "1"}, "200", "200", "200", ", operator allow,"},
		"another rule": {control.AnswerRequest{Decision: control.Always, Rule: "b.test"}, "403", "403", "403", "1 operator refuse"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, options{})
			leave := r.attend()
			command := r.process(r.Launch(r.Script("sleep")))
			get := func() string {
				response := must(command.HTTP().Get("https://a.test/"))
				defer response.Body.Close()
				return fmt.Sprint(response.StatusCode)
			}
			first := inBackground(r, get)
			c.answer.ID = r.question().ID
			ask(r, control.Answer.Call, c.answer)
			r.equal(first(), c.first)

			leave() // so that nothing more is asked
			r.equal(get(), c.again)
			r.equal(r.sh("GET https://a.test/")[:3], c.later)
			r.contains(r.story(), c.recorded)
		})
	}
}

func TestABadAnswerLeavesTheQuestionWaiting(t *testing.T) {
	r := start(t, options{})
	r.attend()
	result := r.runInBackground(r.Script("GET https://a.test/"))
	id := r.question().ID
	for want, answer := range map[string]control.AnswerRequest{
		"is no answer":           {ID: id, Decision: "maybe"},
		"has to name it":         {ID: id, Decision: control.ForSession, Rule: "a.test"},
		"is not running":         {ID: id, Decision: control.ForSession, Rule: "a.test", Session: "9"},
		"rule":                   {ID: id, Decision: control.Always},
		"cannot take a registry": {ID: id, Decision: control.ForSession, Registry: "npm", Session: "9"},
		"no longer waiting":      {ID: id + 1, Decision: control.Once},
	} {
		r.contains(errorOf(control.Answer.Call(t.Context(), r.Client, answer)), want)
	}
	ask(r, control.Answer.Call, control.AnswerRequest{ID: id, Decision: control.Once})
	r.contains(result().output, "200")
}

func TestOnlyAnOwnerWhoDecidesHoldsAQuestion(t *testing.T) {
	r := start(t, options{})
	for _, watcher := range []struct {
		client  control.Client
		decides bool
	}{{r.Client, false}, {control.AsVisitor(r.Client, control.Person{Role: control.Watcher}), true}} {
		_, stream, err := control.Watch.Open(t.Context(), watcher.client, control.WatchRequest{Decides: watcher.decides})
		r.check(err)
		defer stream.Close()
	}
	r.contains(r.sh("GET https://a.test/"), "403")
	r.lacks(r.story(), "egress ask")
}

func TestRulesChangeUnderARunningSession(t *testing.T) {
	r := start(t, options{Files: map[string]string{config.FileName: `allow = ["b.test"]`}})
	id := r.Launch(r.Script("sleep"))
	get := func(host string) string {
		return r.try(t.Context(), control.StartRequest{Join: id, Command: []string{"GET", "https://" + host}}).output[:3]
	}
	r.equal(get("b.test"), 403)
	r.equal(r.State().Egress.Untrusted, true)
	r.contains(errorOf(control.Trust.Call(t.Context(), r.Client, control.TrustRequest{Digest: "other"})), config.FileName)
	ask(r, control.Trust.Call, control.TrustRequest{Digest: ask(r, control.Untrusted.Call, control.Nothing{}).Digest})
	r.equal(get("b.test"), 200)

	ask(r, control.AddRule.Call, control.RuleRequest{Rule: "b.test", Deny: true, Session: id})
	r.equal(get("b.test"), 403)
	ask(r, control.AddRule.Call, control.RuleRequest{Rule: "a.test"})
	r.equal(get("a.test"), 200)
	ask(r, control.RemoveRule.Call, control.RuleRequest{Rule: "a.test"})
	r.equal(get("a.test"), 403)
	r.contains(errorOf(control.RemoveRule.Call(t.Context(), r.Client, control.RuleRequest{Rule: "a.test", Session: id})), "a.test")

	// A file that cannot be read allows nothing.
	ask(r, control.RemoveRule.Call, control.RuleRequest{Rule: "b.test", Session: id})
	r.check(os.WriteFile(r.Project.Dirs.SettingsFile(), []byte("not toml"), 0o600))
	r.contains(errorOf(control.Rules.Call(t.Context(), r.Client, control.Nothing{})), "settings.toml")
	r.contains(r.State().Egress.Problem, "settings.toml")
	response := must(r.process(id).HTTP().Get("https://b.test/"))
	defer response.Body.Close()
	r.equal(response.StatusCode, 403)
}

func TestAPublishedPortClosesWithItsSession(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(r.Script("listen 3000; sleep"))
	r.Until("the port", func() bool { return len(r.State().Egress.Ports) == 1 })
	r.equal(r.State().Egress.Ports, []control.Port{{Session: id, Cage: 3000}})

	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	number := uint16(taken.Addr().(*net.TCPAddr).Port)
	request := control.PublishRequest{Port: control.Port{Session: id, Cage: number, Host: number}}
	r.contains(errorOf(control.Publish.Call(t.Context(), r.Client, request)), "free it, or name another")
	request.Host = 0
	published := ask(r, control.Publish.Call, request)
	r.contains(errorOf(control.Publish.Call(t.Context(), r.Client, request)), "published already")
	conn := must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", published.Host)))
	defer conn.Close()
	r.equal(readAll(conn), fmt.Sprintf("port %d of session %s\n", number, id))

	ask(r, control.Kill.Call, id)
	r.equal(len(r.State().Egress.Ports), 0)
	r.contains(errorOf(control.Publish.Call(t.Context(), r.Client, request)), "is not running")
}
