package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/event"
)

// gatewayRig is a rig that notes each call to the gateway.
type gatewayRig struct {
	*rig
	calls chan string
}

func note[Request, Reply any](r gatewayRig, method rpc.Method[Request, Reply], reply Reply) {
	method.Handle(r.mux, func(_ context.Context, request Request) (Reply, error) {
		r.calls <- fmt.Sprintf("%s %v", method, request)
		return reply, nil
	})
}

func newGatewayRig(t *testing.T) gatewayRig {
	r := gatewayRig{newRig(t), make(chan string, 64)}
	note(r, control.Answer, control.Nothing{})
	note(r, control.AddRule, control.Nothing{})
	note(r, control.RemoveRule, control.Nothing{})
	note(r, control.Trust, control.Nothing{})
	note(r, control.Rules, []control.RuleInfo{{Verdict: event.Allow, Rule: "old.test", Source: "saved", Hits: 7}})
	note(r, control.Publish, control.Port{Session: "1", Cage: 3000, Host: 3000})
	return r
}

func (r gatewayRig) withShell(cols int, options Options) gatewayRig {
	r.addSession(control.StartRequest{Terminal: &control.Size{Cols: 80, Rows: 24}})
	options.Name, options.Session = "me", "1"
	r.open(cols, 36, options).see("shell$")
	return r
}

func (r gatewayRig) gateway(state control.EgressState) {
	r.change(func(s *control.State) { s.Egress = state })
}

func (r gatewayRig) called(want ...string) {
	r.t.Helper()
	for _, call := range want {
		r.until(call, func() bool { return len(r.calls) > 0 })
		if got := <-r.calls; got != call {
			r.t.Fatalf("got the call %s, want %s", got, call)
		}
	}
}

func attempt(verdict event.Verdict, host, method, path, rule string) event.Event {
	return event.Event{Kind: event.Egress, Session: "1", Verdict: verdict, Protocol: "https", Target: host + ":443", Method: method, Path: path, Rule: rule, Exe: "/usr/bin/curl"}
}

func asking(id uint64, host, method string) control.Question {
	asked := attempt(event.Ask, host, method, "/x", "default")
	asked.Remedy = &event.Remedy{Rule: method + " =" + host + "/x"}
	if method == "GET" {
		asked.Remedy.Rule = "GET,HEAD " + host
	}
	return control.Question{ID: id, Attempt: asked, Expires: time.Now().Add(time.Minute)}
}

func TestEgressRows(t *testing.T) {
	r := newGatewayRig(t).withShell(150, Options{})
	allowed := attempt(event.Allow, "api.test", "POST", "/v1/messages", "api.test/v1")
	allowed.Status, allowed.Sent, allowed.Received, allowed.Millis = 200, 1000, 24_000, 1300
	progress := allowed
	progress.Action, progress.Received = "progress", 0
	r.emit(attempt(event.Deny, "no.test", "GET", "/\x1b[2J", "default"), allowed, progress, allowed)
	r.see(`✗ no.test GET /\x1b[2J`, "curl no rule", "✓ api.test POST /v1/messages", "curl 200 ×2", "↑3.0 kB ↓48 kB · 1.3 s · api.test/v1")
	for i := range 2 * maxRows {
		r.emit(attempt(event.Allow, "api.test", "GET", fmt.Sprint("/", i), "api.test"))
	}
	r.see(fmt.Sprint("/", 2*maxRows-1), "✗ no.test")
}

func TestQuestionTakesKeysOnlyOnceOpened(t *testing.T) {
	r := newGatewayRig(t).withShell(120, Options{})
	r.gateway(control.EgressState{Questions: []control.Question{asking(4, "new.test", "GET")}})
	r.see("1 waiting for you", "? new.test GET /x", `ctrl+\ e answers`)
	r.press("OSAYN123\r")
	r.read("1", "OSAYN123\r")
	for _, key := range "OSAYN" {
		r.press(prefix + string(key))
		r.see(string(key) + " does nothing")
	}
	r.press(prefix + "e")
	r.see("Allow new.test:443?", "GET https://new.test:443/x", "/usr/bin/curl in session 1", "GET,HEAD new.test  (read-only)")
	r.press("yes, so do a 1 2 3\rO")
	r.called("answer {4 once    me}")
}

func TestQuestionKeysAreNotPrefixKeys(t *testing.T) {
	a := newApp(t.Context(), Options{})
	a.openQuestion(asking(1, "new.test", "GET"))
	for _, answer := range append(a.topOverlay().keys, binding{keys: "Y"}) {
		if slices.ContainsFunc(a.bindings, func(b binding) bool { return slices.Contains(strings.Fields(b.keys), answer.keys) }) {
			t.Errorf("%s both answers a question and follows the prefix", answer.keys)
		}
	}
}

func TestAnswers(t *testing.T) {
	r := newGatewayRig(t).withShell(120, Options{})
	r.gateway(control.EgressState{Questions: []control.Question{asking(4, "new.test", "GET"), asking(5, "flood.test", "POST")}})
	r.see("2 waiting")
	r.press(prefix + "eS")
	r.called("answer {4 session GET,HEAD new.test  1 me}")
	r.press(prefix + "eRA")
	r.see("Always allow it?", "every session of this project")
	r.press("Y")
	r.called("answer {4 always new.test  1 me}")
	// Frames lag behind calls. This question is seen to come and to go, so that its frame is not
	// taken for the next one's.
	r.press(prefix + "e")
	r.see("Allow new.test:443?")
	r.press("N")
	r.called("answer {4 no    me}")
	r.gone("Allow new.test:443?")

	// Another question takes the place of the one that is open.
	r.press(prefix + "e")
	r.see("Allow new.test:443?")
	r.gateway(control.EgressState{Questions: []control.Question{asking(5, "flood.test", "POST")}})
	r.see("no longer waiting")
	r.press("OS")
	r.called("answer {4 session GET,HEAD new.test  1 me}")
}

func TestQuestionNeverOffersAllOfASecretsHostOrARegistry(t *testing.T) {
	r := newGatewayRig(t).withShell(120, Options{})
	question := asking(4, "api.test", "POST")
	question.Attempt.Remedy.Host = event.SecretHost
	r.gateway(control.EgressState{Questions: []control.Question{question}})
	r.see("1 waiting")
	r.press(prefix + "e")
	r.see("POST =api.test/x  (this path alone)")
	r.press("RS")
	r.called("answer {4 session POST =api.test/x  1 me}")

	question = asking(5, "npm.test", "GET")
	question.Attempt.Remedy = &event.Remedy{Rule: "GET =npm.test/x", Registry: "npm", Host: event.RegistryHost}
	r.gateway(control.EgressState{Questions: []control.Question{question}})
	r.see("? npm.test")
	r.press(prefix + "e")
	r.see("--registry npm")
	r.press("RS")
	r.called("answer {5 session  npm 1 me}")

	question = asking(6, "public.test", "GET")
	question.Attempt.Remedy = &event.Remedy{Registry: "npm", Restart: true, Host: event.RegistryHost}
	r.gateway(control.EgressState{Questions: []control.Question{question}})
	r.see("? public.test")
	r.press(prefix + "eSA")
	r.see(`registries = ["npm"]`)
	r.press("Y")
	r.called("answer {6 always  npm 1 me}")
}

func TestQuestionForAnyAddressSaysWhatItGivesAway(t *testing.T) {
	r := newGatewayRig(t).withShell(120, Options{})
	r.gateway(control.EgressState{Questions: []control.Question{asking(4, event.AnyAddress, "GET")}})
	r.see("1 waiting")
	r.press(prefix + "e")
	r.see("Let the model's vendor fetch any address?", "The vendor can then be sent anywhere")
	r.gone("https://" + event.AnyAddress)
}

func TestDeniedRowIsAllowedWithOneKey(t *testing.T) {
	r := newGatewayRig(t).withShell(120, Options{})
	r.emit(attempt(event.Deny, "late.test", "POST", "/x", "unanswered"))
	r.see("late.test")
	r.press(prefix + "eS")
	r.called("answer {0 session POST late.test/x  1 me}")
	r.press(prefix + "E")
	r.see("old.test", "7 hits")
	r.press("X")
	r.called("rules {}", "remove-rule {old.test false  me}")
}

func TestWatcherCannotAnswer(t *testing.T) {
	r := newGatewayRig(t).withShell(120, Options{Watch: true})
	r.emit(attempt(event.Deny, "no.test", "GET", "/", "default"))
	r.gateway(control.EgressState{Questions: []control.Question{asking(4, "new.test", "GET")}})
	r.see("waiting for the owner")
	r.press(prefix + "eOS")
	if r.see("only the owner"); len(r.calls) > 0 {
		t.Error(<-r.calls)
	}
}

func TestNewListenerIsOffered(t *testing.T) {
	r := newGatewayRig(t).withShell(120, Options{})
	r.gateway(control.EgressState{Ports: []control.Port{{Session: "1", Cage: 3000}}})
	r.see(`port 3000: ctrl+\ P publishes`)
	r.press(prefix + "P\r")
	r.called("publish {{1 3000 0} false me}")
	r.see("http://localhost:3000")
}

func TestProjectFileIsReadToItsEndBeforeItIsAccepted(t *testing.T) {
	r := newGatewayRig(t)
	note(r, control.Untrusted, &control.Proposal{Text: "# \x1b[2Jharmless" + strings.Repeat("\n", 80) + `allow = ["hidden.test"]`, Digest: "seen"})
	r.state.Egress = control.EgressState{Untrusted: true}
	r.open(120, 36, Options{Name: "me", Start: &control.StartRequest{}}).see("Accept atelier.toml?", `\x1b[2Jharmless`)
	r.press("Y")
	r.see("scroll to the end")
	r.press("G")
	r.see("hidden.test")
	r.press("Y")
	r.called("untrusted {}", "trust {seen me}")
	r.see("shell$")
}
