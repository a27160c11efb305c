//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/event"
	"atelier/sessions/journal/explain"
)

func TestThreeSessionsInTwoWorkspaces(t *testing.T) {
	t.Parallel() // it mostly waits
	p := newProject(t)
	flags := p.serve(func(http.ResponseWriter, *http.Request) {}).allowed("ok.test")
	var want []string
	// expect waits for the next event, and fails at any other.
	expect := func(next string) {
		p.Helper()
		want = append(want, next)
		var got []string
		p.eventually(next, func() bool {
			got = nil
			for _, e := range p.events() {
				if !e.Routine && !slices.Contains([]string{event.Exec, event.StillOpen, event.Progress}, e.Action) {
					got = append(got, fmt.Sprintf("%s/%s %s", e.Session, e.Workspace, explain.Summary(e)))
				}
			}
			return len(got) >= len(want)
		})
		if !slices.Equal(got, want) {
			p.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	shells := map[string]io.Writer{}
	start := func(id, workspace string) {
		shell := p.command(slices.Concat([]string{"run", "-w", workspace}, flags, []string{"--", "bash"})...)
		input, err := shell.StdinPipe()
		p.check(err)
		p.check(shell.Start())
		t.Cleanup(func() { _, _ = input.Close(), shell.Wait() })
		shells[id] = input
		expect(id + "/" + workspace + " start bash")
	}
	does := func(id, line, causes string) {
		p.Helper()
		_, err := fmt.Fprintln(shells[id], line)
		p.check(err)
		expect(causes)
	}

	start("1", "main")
	does("1", "mkdir /usr/one", "1/main mount: create /usr/one")
	start("2", "other")
	does("1", ": > one.txt", "1/main added one.txt")
	does("2", ": > two.txt", "2/other added two.txt")
	does("1", "curl -s http://ok.test/read", "1/main allow GET ok.test:80/read")
	does("1", "curl -sd x http://ok.test/write", "1/main allow POST ok.test:80/write")
	does("2", "curl -s http://no.test/", "2/other deny GET no.test:80/")
	start("3", "main")
	does("3", "mkdir /usr/three", "3/main mount: create /usr/three")
	does("1", "exit 7", "1/main exit 7")
	does("3", ": > three.txt", "3/main added three.txt")

	owners := map[string]string{
		"/usr/one": "1", "one.txt": "1", "GET ok.test:80/read": "1", "POST ok.test:80/write": "1",
		"two.txt": "2", "no.test": "2", "/usr/three": "3", "three.txt": "3",
	}
	for id := range shells {
		page := p.must("report", id)
		for text, owner := range owners {
			if strings.Contains(page, text) != (id == owner) {
				t.Errorf("%s is session %s's, and the report of session %s disagrees", text, owner, id)
			}
		}
	}
}
