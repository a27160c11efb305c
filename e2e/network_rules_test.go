//go:build linux

package e2e

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/control"
)

// statusesOf is a script that prints a status for each set of arguments. One curl takes them all, since it is slow to start.
func statusesOf(requests ...string) string {
	const each = " -so /dev/null -w '%{http_code} ' "
	return "curl" + each + strings.Join(requests, " --next"+each)
}

// statuses is a script that answers each URL with its status.
const statuses = "./netclient statuses -"

func (d *dialogue) status(url string) string {
	d.Helper()
	d.say(url)
	return d.hear()
}

func (p *project) rules() (rules []control.RuleInfo) {
	p.Helper()
	p.check(json.Unmarshal([]byte(p.must("rules", "--json")), &rules))
	return rules
}

// attend attaches as somebody who can decide, until the result is closed or the test ends.
func (p *project) attend() io.Closer {
	p.Helper()
	_, watch, err := control.Watch.Open(p.Context(), p.client(), control.WatchRequest{Decides: true})
	p.check(err)
	p.Cleanup(func() { _ = watch.Close() })
	go pour(io.Discard, watch.Conn)
	return watch
}

var ruleTests = []networkTest{
	{"a denial is one error, and says what to do", func(n *network) {
		n.equal(n.egressOf(func() {
			outcome := n.trySh(`curl -sS https://no.test/a; curl -fsS --noproxy '*' https://no.test/b`)
			n.contains(outcome.stdout, "Atelier refused GET https://no.test:443/a: no rule allows it", "atelier allow 'GET,HEAD no.test'")
			n.equal(outcome.code, 22)
		}), "deny https no.test:443 curl default\ndeny https no.test:443 curl default\n")
		_, connections := n.site.seen()
		n.equal(connections, 0)
	}},
	{"a rule is one host, port, method and prefix", func(n *network) {
		n.equal(n.sh(statusesOf(
			"https://ok.test:9999/", "https://notok.test/", "https://ok.test.no.test/", "https://ok.test/ -H 'Host: no.test'", "https://ok.test//%61dmin",
			"--path-as-is https://docs.test/public/../private", "https://docs.test/public/%2e%2e%2fprivate", "-d x https://docs.test/public",
			"--connect-to no.test:443:ok.test:443 https://no.test/", "https://OK.TEST./", "https://docs.test/public/a%20b",
		), "--allow", "ok.test:443", "--allow", "*.ok.test:443", "--allow", "GET docs.test/public", "--deny", "ok.test/admin"),
			strings.Repeat("403 ", 8)+"000 200 200")
		n.equal(n.site.lines(), "GET ok.test/\nGET docs.test/public/a%20b")
	}},
	{"rules change at once, and a revoked one cuts its stream", func(n *network) {
		client := n.converse(statuses)
		n.equal(client.status("https://live.test/"), "403")
		n.must("allow", "https://live.test/")
		n.equal(client.status("https://live.test/"), "200")
		n.equal(slices.Contains(n.rules(), control.RuleInfo{Verdict: "allow", Rule: "https://live.test", Source: "saved", Hits: 1}), true)
		stream := n.converse("curl -sN https://live.test/sse; echo $?")
		n.equal(stream.hear(), "data: 0")
		n.must("rules", "remove", "https://live.test")
		n.equal(stream.hear() != "0", true)
		n.equal(client.status("https://live.test/"), "403")
		client.end()
	}},
	{"a project's file counts once it is accepted", func(n *network) {
		client := n.converse(statuses)
		n.Cleanup(func() { n.check(os.Remove(filepath.Join(n.dir, "atelier.toml"))) })
		n.write("atelier.toml", "allow = [\"team.test\"]\n")
		n.contains(n.try("rules").stderr, "has not been accepted")
		n.equal(client.status("https://team.test/"), "403")
		n.must("trust", "--yes")
		n.equal(client.status("https://team.test/"), "200")
		n.write("atelier.toml", "allow = [\"team.test\", \"more.test\"]\n")
		n.eventually("the change is noticed", func() bool { return n.egressState().Untrusted })
		n.equal(client.status("https://more.test/"), "403")
		n.write("atelier.toml", "\nalow = []\n")
		n.contains(n.try("run", "--", "true").stderr, `atelier.toml:2: unknown key "alow"`)
		client.end()
	}},
	{"the interface asks, and remembers the answer", func(n *network) {
		w := n.openTUI(170, 40, "--", "./netclient", "statuses", "-")
		w.see("Egress", "netclient")
		w.enter("https://asked.test/page")
		w.see("1 question for you")
		w.press(prefix, "e")
		w.see("GET https://asked.test:443/page", "/workspace/netclient", "GET,HEAD asked.test")
		w.press("S")
		w.match(`✓ asked.test GET /page .*200`)
		w.enter("https://asked.test/again")
		w.match(`✓ asked.test GET /again`)
		n.equal(n.rules()[0].Rule+" "+n.rules()[0].Source, "GET,HEAD asked.test answer")
		n.must("kill", n.rules()[0].Session)
		w.close()
	}},
	{"a held request goes through with no retry", func(n *network) {
		watch := n.attend()
		client := n.converse(statuses)
		for _, release := range []bool{true, false} {
			client.say("https://ask.test/page")
			n.eventually("a question waits", func() bool { return len(n.egressState().Questions) == 1 })
			question := n.egressState().Questions[0]
			n.equal(question.Attempt.Exe+" "+question.Attempt.Path+n.site.lines(), "/workspace/netclient /page")
			_, err := control.Answer.Call(n.Context(), n.client(), control.AnswerRequest{ID: question.ID, Decision: onceOrNo(release)})
			n.check(err)
			n.equal(client.hear(), map[bool]string{true: "200", false: "403"}[release])
			n.site.seen()
		}
		client.say("https://ask.test/page")
		n.eventually("a question waits", func() bool { return len(n.egressState().Questions) == 1 })
		n.check(watch.Close())
		n.equal(client.hear(), "403")
		n.equal(len(n.rules()), 0)
		client.end()
	}},
}

func onceOrNo(release bool) control.Decision {
	if release {
		return control.Once
	}
	return control.No
}
