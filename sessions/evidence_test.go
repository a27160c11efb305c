//go:build linux

package sessions_test

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal/explain"
	"atelier/sessions/journal/report"
	"atelier/sessions/workspace/review"
)

// reportOf returns the rows of one table in a session's report, each as its cells' text.
func (r rig) reportOf(session, table string) (rows []string) {
	var page strings.Builder
	r.check(report.Write(&page, report.Options{Journal: r.Project.JournalDir(), Session: session}))
	_, section, _ := strings.Cut(page.String(), `<h2 id="`+table+`">`)
	section, _, _ = strings.Cut(section, "<h2")
	// The times and the events' numbers are left out.
	markup := regexp.MustCompile(`<td class="fit( n)? dim( wide)?">[^<]*|<[^>]*>`)
	for _, row := range regexp.MustCompile(`<tr><td.*`).FindAllString(section, -1) {
		rows = append(rows, strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(row, " "))), " "))
	}
	return rows
}

func TestTheJournalAndTheReportsSayWhoDidWhat(t *testing.T) {
	r := start(t, withSetup("write installed.txt yes"))
	terminals := map[string]*control.Stream{}
	var want []string
	// step waits until the journal has the events that it should cause, and nothing else.
	step := func(events ...string) {
		r.Helper()
		want = append(want, events...)
		var got []string
		r.Until(fmt.Sprint(events), func() bool {
			got = nil
			for _, e := range r.Events() {
				got = append(got, fmt.Sprintf("%s/%s %s", e.Session, e.Workspace, explain.Summary(e)))
			}
			return len(got) >= len(want)
		})
		if !slices.Equal(got, want) {
			r.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	launch := func(workspace string) {
		request := onTerminal(allowing(r.Request(), "a.test"))
		request.Workspace.Name = workspace
		request.Env = []string{"NAME=" + workspace} // so that each runs the setup command itself
		id := r.Launch(request)
		terminals[id] = r.attach(r.Client, id)
	}
	does := func(id, line string) { r.check(terminals[id].Send(control.Input{Paste: []byte(line + "\r")})) }
	setUp := func(id, workspace string) []string {
		in := id + "/" + workspace
		return []string{in + " start sh -ec 'write installed.txt yes'", in + " added installed.txt", in + " exit 0"}
	}

	launch("")
	step(append([]string{"1/main start bash"}, setUp("2", "main")...)...)
	launch("Other")
	step(append([]string{"3/other start bash"}, setUp("4", "other")...)...)
	does("1", "write one.txt 1")
	step("1/main added one.txt")
	does("3", "write three.txt 3")
	step("3/other added three.txt")
	does("1", "GET https://a.test/read")
	step("1/main allow GET a.test:443/read")
	for _, path := range []string{"/first", "/second"} {
		does("1", "POST https://a.test"+path)
		step("1/main allow POST a.test:443" + path)
	}
	does("3", "GET https://b.test/")
	step("3/other deny GET b.test:443/")

	// With two sessions in one workspace, an edit is put down to neither.
	launch("main")
	step("5/main start bash")
	does("5", "deny /opt/five")
	step("5/main mount: create /opt/five")
	does("5", "write either.txt 5")
	step("/main added either.txt by session 1 or 5")
	does("1", "exit 1")
	step("1/main exit 1")
	does("5", "write five.txt 5")
	step("5/main added five.txt")

	changes := ask(r, control.Review.Call, review.Request{Workspace: "other"})
	changes.Files = slices.DeleteFunc(changes.Files, func(c review.Change) bool { return c.Path != "three.txt" })
	ask(r, control.Apply.Call, changes.All("me"))
	step("/other apply other 1 file three.txt (by me)", "/other added three.txt written to the project (by me)")

	r.equal(r.reportOf("1", "timeline"), []string{
		"session start bash", "egress allow GET a.test:443/read", "egress allow POST a.test:443 (several paths) 2", "session exit 1",
	})
	r.equal(r.reportOf("1", "changes"), []string{"added one.txt", "added either.txt by session 1 or 5"})
	r.equal(r.reportOf("2", "changes"), []string{"added installed.txt"})
	r.equal(r.reportOf("3", "timeline"), []string{"session start bash", "egress deny GET b.test:443/", "operator apply other 1 file three.txt (by me)"})
	r.equal(r.reportOf("3", "changes"), []string{"added three.txt"})
	r.equal(r.reportOf("5", "timeline"), []string{"session start bash", "denial mount: create /opt/five"})
	r.equal(r.reportOf("5", "changes"), []string{"added either.txt by session 1 or 5", "added five.txt"})
}

func TestOnlyTheOwnerIsOfferedAGrant(t *testing.T) {
	r := start(t, options{})
	r.sh("deny /opt/tool/x")
	seq := r.event(func(e event.Event) bool { return e.Kind == event.Denial }).Seq
	own, theirs := ask(r, control.Why.Call, seq), must(control.Why.Call(t.Context(), r.invite("ada"), seq))
	r.equal(own.Grant != nil && theirs.Grant == nil, true)
	r.equal(theirs.Paragraphs, own.Paragraphs[:len(own.Paragraphs)-1])
}
