package report

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"atelier/sessions/event"
	"atelier/sessions/journal"
)

func render(t *testing.T, options Options, events ...event.Event) string {
	t.Helper()
	options.Journal, options.Session = t.TempDir(), "1"
	var page bytes.Buffer
	if err := journal.Append(options.Journal, events...); err != nil {
		t.Fatal(err)
	}
	if err := Write(&page, options); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestPrivateTextNeedsFull(t *testing.T) {
	events := []event.Event{
		{Kind: event.Operator, Action: "before-the-session"},
		{Session: "1", Kind: event.Session, Action: "start", Command: []string{"claude", "-p", "PRIVATE1"}},
		{Session: "1", Kind: event.Session, Action: "exec", Exe: "/usr/bin/node", Command: []string{"npm PRIVATE2"}},
		{Session: "1", Kind: event.Egress, Verdict: event.Allow, Target: "ok.test:443", Method: "GET", Path: "/v1/models?key=PRIVATE3", Sent: 2048},
		{Session: "1", Kind: event.Denial, Layer: event.Mount, Call: "mkdir", Target: "/opt/x", Errno: "EROFS", Command: []string{"mkdir", "PRIVATE4"}},
		{Session: "1", Kind: event.Denial, Layer: event.Seccomp, Call: "mount", Args: `"a\"PRIVATE8", "/mnt", MS_BIND`},
		{Session: "1", Kind: event.Change, Action: "modified", Target: "main.go"},
		{Kind: event.Operator, Action: "allow", By: "owner", Rule: "https://me:PRIVATE5@ok.test/x?y=PRIVATE6"},
		{Session: "2", Kind: event.Change, Target: "another-session"},
		{Session: "1", Kind: event.Session, Action: "exit", ExitCode: new(3)},
		{Session: "1", Kind: event.Change, Action: "added", Target: "late.go"},
		{Kind: event.Operator, Action: "after-the-session"},
	}
	private := regexp.MustCompile(`PRIVATE\d`)
	page := render(t, Options{Screen: "PRIVATE7"}, events...)
	if found := private.FindAllString(page, -1); found != nil {
		t.Errorf("the page leaks %q", found)
	}
	for text, want := range map[string]bool{
		"claude": true, "ok.test:443/v1/models": true, "2.0 KiB": true, "create /opt/x": true, "main.go": true, "late.go": true, "by owner": true, "exit code 3": true,
		"-the-session": false, "another-session": false,
	} {
		if strings.Contains(page, text) != want {
			t.Errorf("%q on the page: want %v", text, want)
		}
	}
	found := private.FindAllString(render(t, Options{Screen: "PRIVATE7", Full: true}, events...), -1)
	if slices.Sort(found); len(slices.Compact(found)) != 8 {
		t.Errorf("the full page has only %q", found)
	}
}

func TestASlowRequestIsShownAndCountedOnce(t *testing.T) {
	ended := event.Event{Session: "1", Kind: event.Egress, Verdict: event.Allow, Target: "slow.test:443", Method: "GET", Path: "/"}
	begun := ended
	begun.Action = event.StillOpen
	rows := regexp.MustCompile(`(?m)^<tr><td.*slow\.test.*$`)
	times := regexp.MustCompile(`<td class="fit( n)? dim( wide)?">[^<]*`)
	rowsOf := func(events ...event.Event) string {
		return times.ReplaceAllString(strings.Join(rows.FindAllString(render(t, Options{}, events...), -1), "\n"), "")
	}
	if quick, slow := rowsOf(ended, ended), rowsOf(begun, begun, ended, ended); quick != slow {
		t.Errorf("quick:\n%s\nslow:\n%s", quick, slow)
	}
	if rowsOf(begun) == "" {
		t.Error("a request that never ended is missing")
	}
}

func TestAnUnknownSessionIsAnError(t *testing.T) {
	var page bytes.Buffer
	if err := Write(&page, Options{Journal: t.TempDir(), Session: "9"}); err == nil || page.Len() > 0 {
		t.Errorf("got %v and %d bytes", err, page.Len())
	}
}

func TestHostileTextStaysTextInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium")
	}
	for _, withModel := range []bool{false, true} {
		options := recorded(t, func(record recorder) { recordHostile(record, withModel) })
		options.Project, options.Screen, options.Full = hostile, hostile, true
		page := written(t, options)
		if !strings.Contains(page, `content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"`) {
			t.Error("the page's policy has changed")
		}
		dom := inBrowser(t, browser, page)
		if shown := strings.Count(dom, "&lt;img src=/leak&gt;"); shown < 40 || strings.ContainsAny(dom, "\u202e\x1b") {
			t.Errorf("the text shows %d times, or with its control characters", shown)
		}
		root, _ := html.Parse(strings.NewReader(dom))
		for node := range root.Descendants() {
			if node.Type == html.ElementNode && slices.Contains([]string{"img", "script", "marquee"}, node.Data) {
				t.Errorf("the page grew a <%s>", node.Data)
			}
			for _, a := range node.Attr {
				if strings.Contains(a.Key+a.Val, "leak") || a.Key == "href" && !strings.Contains(dom, `id="`+strings.TrimPrefix(a.Val, "#")+`"`) {
					t.Errorf("a <%s> has %s=%q", node.Data, a.Key, a.Val)
				}
			}
		}
	}
}

const hostile = `"' leak=x></title></svg></bdi></code></pre></summary></table><img src=/leak><script>document.write('<marquee>')</script><a href=javascript:x>` + "\u202e\x1b"

// recordHostile records each kind of event, with hostile text in every field.
func recordHostile(record recorder, withModel bool) {
	e := event.Event{Workspace: hostile, Layer: hostile, Call: hostile, Args: hostile, Target: hostile, Errno: hostile, Exe: hostile, Command: []string{hostile},
		Parents: []string{hostile}, Model: hostile, Rule: hostile, Protocol: hostile, Method: hostile, Path: hostile, Reason: hostile}
	add := func(kind event.Kind, action string, verdict event.Verdict) uint64 {
		e.Kind, e.Action, e.Verdict = kind, action, verdict
		return record(e)
	}
	if withModel {
		e.Turn = record(event.Event{Kind: event.Turn, Action: hostile, Text: hostile})
		e.Cause = record.call(e.Turn, hostile, hostile)
		record(event.Event{Kind: event.Tool, Turn: e.Turn, Cause: e.Cause, Call: hostile, Text: hostile})
		record(event.Event{Kind: event.Usage, Turn: e.Turn, Action: hostile, Model: hostile})
	}
	add(event.Session, event.Exec, "")
	add(event.Change, hostile, "")
	add(event.Egress, hostile, event.Allow)
	add(event.Egress, hostile, event.Deny)
	e.By = hostile
	for _, kind := range []event.Kind{event.Session, event.Egress, event.Denial, event.Change, event.Alert, event.Operator, hostile} {
		add(kind, hostile, hostile)
	}
	add(event.Session, event.Exit, "")
}

// inBrowser returns a page as the browser has built it.
func inBrowser(t *testing.T, browser, page string) string {
	// The policy is a second lock; without it, the escaping alone is on trial.
	page = regexp.MustCompile(`<meta http-equiv[^>]*>`).ReplaceAllString(page, "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && r.URL.Path != "/favicon.ico" {
			t.Errorf("the page fetched %s", r.URL)
		}
		_, _ = w.Write([]byte(page))
	}))
	defer server.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	home := t.TempDir()
	command := exec.CommandContext(ctx, browser, "--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+filepath.Join(home, "profile"), "--dump-dom", server.URL)
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // it will not start as root otherwise
	}
	command.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	dom, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(dom)
}
