//go:build linux

package tui

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
	"atelier/sessions/sessionstest"
)

// openQuestion makes a request that waits, and opens its question. Each needs a host of its own,
// so that a late frame of the last question cannot pass for this one.
func (r *rig) openQuestion(method, host, path string, headers ...string) response {
	r.t.Helper()
	waiting := r.fetch(method, "https://"+host+path, headers...)
	r.see("? "+host, "1 question for you")
	r.press(prefix + "e")
	r.see("Allow " + host + ":443?")
	return waiting
}

func TestQuestionTakesKeysOnlyOnceOpened(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 36)
	waiting := r.fetch("GET", "https://a.test/x")
	r.see("1 question for you", "? a.test GET /x", `ctrl+\ e answers`)
	r.press("OSAYN123\r")
	r.read("1", "OSAYN123\r")
	for _, key := range "OSAYN" {
		r.press(prefix + string(key))
		r.see(string(key) + " does nothing")
	}
	r.press(prefix + "e")
	r.see("Allow a.test:443?", "GET https://a.test:443/x", "/usr/bin/bash in session 1", "GET,HEAD a.test  (read-only)")
	r.equal("the number of questions", len(r.State().Egress.Questions), 1)
	r.press("yes, so do a 1 2 3\rO")
	waiting.gets(200)
	r.equal("who allowed it", r.decided("allow-once").By, "me")
	r.equal("the number of rules", len(r.rules()), 0)
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 36)
	oldest := r.fetch("GET", "https://a.test/x")
	r.see("1 question for")
	later := r.fetch("POST", "https://b.test/x")
	r.see("2 questions for")
	r.press(prefix + "eS")
	oldest.gets(200)
	r.hasRule("GET,HEAD a.test in 1")

	r.see("1 question for")
	r.press(prefix + "eRA")
	r.see("Always allow it?", "This allows b.test for every session of this project")
	r.equal("the number of rules before the yes", len(r.rules()), 1)
	r.press("Y")
	later.gets(200)
	r.hasRule("b.test")

	refused := r.openQuestion("GET", "c.test", "/x")
	r.press("N")
	refused.gets(403)
}

func TestKeysAnswerOnlyTheQuestionThatIsOpen(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 36)
	first := r.openQuestion("GET", "a.test", "/x")
	other := r.open(120, 36, Options{Name: "ada"})
	other.see("1 question for")
	other.press(prefix + "eN")
	first.gets(403)
	r.see("no longer waiting")
	r.fetch("POST", "https://b.test/x")
	r.see("1 question for")
	r.press("OS")
	r.see("Allowed GET,HEAD a.test")
	r.hasRule("GET,HEAD a.test in 1")
	r.equal("what still waits", r.State().Egress.Questions[0].Attempt.Target, "b.test:443")
}

func TestQuestionNeverOffersAllOfASecretsHost(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	request := r.request()
	request.Egress.Environ = append(request.Egress.Environ, "TOKEN=a-made-up-value")
	request.Egress.Secrets = make([]rule.Binding, 1)
	r.check(request.Egress.Secrets[0].UnmarshalText([]byte("TOKEN@a.test")))
	r.open(120, 36, Options{Start: request}).see("shell$")
	waiting := r.openQuestion("POST", "a.test", "/x")
	r.see("POST =a.test/x  (this path alone)")
	r.press("RS")
	waiting.gets(200)
	r.equal("the rules", fmt.Sprint(r.rules()), "[POST =a.test/x in 1]")
}

func TestAQuestionAboutARegistryOpensTheRegistry(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	request := r.request()
	request.Egress.Environ = append(request.Egress.Environ, "npm_config_registry=https://npm.test/")
	r.open(120, 36, Options{Start: request}).see("shell$")

	waiting := r.openQuestion("GET", "npm.test", "/left-pad")
	r.see("--registry npm")
	r.press("RS")
	waiting.gets(200)
	r.see("Allowed reading the npm registry")
	r.equal("the rules", fmt.Sprint(r.rules()), "[registry npm https://npm.test in 1]")
	r.equal(config.FileName, r.projectFile(config.FileName), "")
}

func TestARegistryThatNeedsANewStartIsOnlyAllowedAlways(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	request := r.request()
	request.Egress.Environ = append(request.Egress.Environ, "npm_config_registry=https://npm.test/")
	r.open(120, 36, Options{Start: request}).see("shell$")
	waiting := r.openQuestion("GET", "registry.npmjs.org", "/left-pad", "User-Agent", "npm/10.0.0 node/v22.0.0")
	r.press("SA")
	r.see(`registries = ["npm"]`)
	r.press("Y")
	r.see("start the session again")
	waiting.gets(403)
	r.contains(r.projectFile(config.FileName), `registries = ['npm']`)
}

func TestDeniedRowIsAllowedWithOneKey(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 36)
	refused := r.openQuestion("POST", "a.test", "/x")
	r.press("N")
	refused.gets(403)
	r.see("✗ a.test")
	r.gone("question for you")
	r.press(prefix + "eS")
	r.see("Allowed POST =a.test/x")
	r.hasRule("POST =a.test/x in 1")
	r.fetch("POST", "https://a.test/x").gets(200)
	r.see("✓ a.test POST /x")

	r.press(prefix + "E")
	r.see("allow POST =a.test/x  answer  1        1 ")
	r.press("X")
	r.gone("allow POST =a.test/x")
	r.equal("the number of rules", len(r.rules()), 0)
}

func TestADenyRuleIsAddedAndOutranksTheAllowKey(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 36)
	r.press(prefix + "E-a.test\r")
	r.see("deny  a.test")
	r.press("q")
	r.fetch("GET", "https://a.test/x").gets(403)
	r.see("✗ a.test", "denied")
	r.press(prefix + "eS")
	r.see("A deny rule outranks any allow")
	r.equal("the rules", fmt.Sprint(r.rules()), "[a.test]")
}

func TestWatcherCannotAnswer(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 36)
	refused := r.openQuestion("GET", "a.test", "/")
	r.press("N")
	refused.gets(403)
	r.fetch("GET", "https://b.test/")
	watcher := r.open(120, 36, Options{Watch: true})
	watcher.see("waiting for the owner", "✗ a.test")
	watcher.press(prefix + "eOS")
	watcher.see("only the owner")
	r.equal("the number of questions", len(r.State().Egress.Questions), 1)
	r.equal("the number of rules", len(r.rules()), 0)
}

func TestNewListenerIsOffered(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 36)
	r.check(r.process("1").Listen(3000))
	r.see(`port 3000: ctrl+\ P publishes`)
	r.press(prefix + "P\r")
	r.see("http://localhost:")
	port := r.State().Egress.Ports[0].Host
	r.see(fmt.Sprint("http://localhost:", port))
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	r.check(err)
	defer conn.Close()
	greeting, err := io.ReadAll(conn)
	r.check(err)
	r.equal("what the port says", string(greeting), "port 3000 of session 1\n")
}

func TestALateAnswerOffersToTellTheAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	request := r.request()
	request.Egress.Ask = new(true)
	r.open(120, 36, Options{Start: request}).see("shell$")
	answerLate := func(host string) {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		asked, err := http.NewRequestWithContext(ctx, "GET", "https://"+host+"/x", nil)
		r.check(err)
		go r.process("1").HTTP().Do(asked) //nolint:errcheck,bodyclose // it is cancelled
		r.see("? "+host, "? asking")
		r.press(prefix + "e")
		r.see("Allow " + host + ":443?")
		giveUp()
		r.see("The program has given up")
		r.press("O")
		r.see("Tell it to try again?")
		r.press("Y")
	}
	// A program that does not take pastes as such would read the line as keys.
	answerLate("a.test")
	r.press("x")
	r.read("1", "x")
	r.fetch("GET", "https://a.test/x").gets(200)

	fmt.Fprint(r.process("1").Stdout, "\x1b[?2004hprompting")
	r.see("prompting")
	answerLate("b.test")
	r.read("1", "\x1b[200~"+retryText+"\x1b[201~")
}
