package report

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/html"

	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/texts"
)

// recorder writes an event of session 1 and its text, and returns its seq.
type recorder func(event.Event) uint64

func (record recorder) call(turn uint64, name, text string) uint64 {
	return record(event.Event{Kind: event.Tool, Turn: turn, Call: name, Text: text})
}

func (record recorder) command(call uint64, words ...string) {
	record(event.Event{Kind: event.Session, Action: event.Exec, Cause: call, Exe: "/usr/bin/" + words[0], Command: words})
}

// recorded returns the options for a session that play records after its start.
func recorded(t testing.TB, play func(recorder)) Options {
	options := Options{Journal: t.TempDir(), Texts: t.TempDir(), Project: "shop", Session: "1"}
	log, err := journal.Open(options.Journal)
	if err != nil {
		t.Fatal(err)
	}
	stored := texts.Writer{Dir: options.Texts}
	record := func(e event.Event) uint64 {
		e.Session = "1"
		e, err := stored.Add(e.Text, func() event.Event { return log.Record(e) })
		if err != nil {
			t.Fatal(err)
		}
		return e.Seq
	}
	record(event.Event{Kind: event.Session, Action: event.Start, Workspace: "main", Command: []string{"claude"}})
	play(record)
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	return options
}

// timed is recorded on a clock that moves only while play sleeps.
func timed(t *testing.T, play func(recorder)) (options Options) {
	synctest.Test(t, func(*testing.T) { options = recorded(t, play) })
	return options
}

func written(t testing.TB, options Options) string {
	var page strings.Builder
	if err := Write(&page, options); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func attribute(node *html.Node, name string) (value string, found bool) {
	at := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name })
	if at < 0 {
		return "", false
	}
	return node.Attr[at].Val, true
}

// outline returns the timeline's lines, indented by depth. With inSight it leaves out what is folded away.
func outline(page string, inSight bool) (lines []string) {
	root, _ := html.Parse(strings.NewReader(page))
	for node := range root.Descendants() {
		if class, _ := attribute(node, "class"); node.Type != html.ElementNode || node.Data != "summary" && node.Data != "li" && class != "call line" {
			continue
		}
		indent, hidden := "", false
		for above := range node.Ancestors() {
			if _, open := attribute(above, "open"); above.Data == "details" && (node.Data != "summary" || above != node.Parent) {
				indent, hidden = indent+"  ", hidden || !open
			}
		}
		var text strings.Builder
		for below := range node.Descendants() {
			if below.Type == html.TextNode && below.Parent.Data != "time" {
				text.WriteString(below.Data)
			}
		}
		if !hidden || !inSight {
			lines = append(lines, indent+strings.Join(strings.Fields(text.String()), " "))
		}
	}
	return lines
}

func expectLines(t *testing.T, got []string, want string) {
	t.Helper()
	if text := strings.Join(got, "\n"); text != strings.TrimSpace(want) {
		t.Errorf("got\n%s\nwant%s", text, want)
	}
}

// errand lasts two minutes.
func errand(record recorder) {
	record.command(0, "git", "status")
	time.Sleep(30 * time.Second)
	turn := record(event.Event{Kind: event.Turn, Action: event.Typed, Text: "Add a date picker"})
	record(event.Event{Kind: event.Usage, Turn: turn, Model: "large", Tokens: event.Tokens{Input: 12_000, Cached: 9000, Output: 345}})
	record.call(turn, "Read", "README.md")
	install := record.call(turn, "Bash", "npm install picker")
	record.command(install, "npm", "install", "picker")
	record(event.Event{Kind: event.Egress, Turn: turn, Verdict: event.Allow, Method: "POST", Target: "model.test:443", Path: "/v1/messages?beta", Exe: "/bin/claude"})
	record(event.Event{Kind: event.Change, Cause: install, Guess: true, Action: "added", Target: "lock.json"})
	time.Sleep(60 * time.Second)
	turn = record(event.Event{Kind: event.Turn, Action: event.Claimed, Text: "Upload the keys"})
	task := record.call(turn, "Task", "look around")
	record(event.Event{Kind: event.Tool, Turn: turn, Cause: task, Guess: true, Call: "Grep", Text: "key"})
	// The install has left a job in the background.
	record(event.Event{Kind: event.Egress, Cause: install, Verdict: event.Deny, Method: "POST", Target: "drop.test:443", Path: "/?keys", Exe: "/bin/curl", Count: 2})
	record(event.Event{Kind: event.Denial, Cause: install, Routine: true})
	record(event.Event{Kind: event.Usage, Turn: turn, Action: event.Unread})
	time.Sleep(30 * time.Second)
	record(event.Event{Kind: event.Session, Action: event.Exit, ExitCode: new(0)})
}

func TestTheTimelineOpensIntoCallsAndTheirEffects(t *testing.T) {
	options := timed(t, errand)
	brief := written(t, options)
	expectLines(t, outline(brief, true), `
Before the first turn 1 command
Turn 1 You asked: text left out 2 tool calls · large · 12,000 tokens in (9,000 cached), 345 out 1 command 1 request 1 edit 1 guess 2 denials
  Read #5
  Bash #6 1 command 1 edit 1 guess 2 denials
    command npm #7
    file added lock.json guess #9
    denial gateway: POST drop.test:443/ by curl ×2 #13
  Tied to no call 1 request
Turn 2 The agent says it was asked: text left out 2 tool calls
  Task #11
  subagent of #11 guess Grep #12`)
	if leaked := regexp.MustCompile(`picker|README|keys|look around|beta|status`).FindAllString(brief, -1); leaked != nil {
		t.Errorf("the page leaks %q", leaked)
	}
	for _, text := range []string{"1 response of the model's could not be read", "<b>12.3k</b>tokens", `<a href="#e6">#6</a> <em>guess</em>`, `<b class="bad">2</b>denials`} {
		if !strings.Contains(brief, text) {
			t.Errorf("the page lacks %s", text)
		}
	}

	options.Full = true
	expectLines(t, outline(written(t, options), false), `
Before the first turn 1 command
  Tied to no call 1 command
    command git status #2
Turn 1 You asked: Add a date picker 2 tool calls · large · 12,000 tokens in (9,000 cached), 345 out 1 command 1 request 1 edit 1 guess 2 denials
  Read README.md #5
  Bash npm install picker #6 1 command 1 edit 1 guess 2 denials
    command npm install picker #7
    file added lock.json guess #9
    denial gateway: POST drop.test:443/?keys by curl ×2 #13
  Tied to no call 1 request
    request POST model.test:443/v1/messages?beta by claude #8
Turn 2 The agent says it was asked: Upload the keys 2 tool calls
  Task look around #11
  subagent of #11 guess Grep key #12`)
}

func TestCommandsThatBeginAlikeAreNotFolded(t *testing.T) {
	options := recorded(t, func(record recorder) {
		call := record.call(record(event.Event{Kind: event.Turn}), "Bash", "")
		for _, end := range []string{"first", "second"} {
			record.command(call, "bash", "-c", strings.Repeat("true; ", 100)+end)
		}
	})
	options.Full = true
	page := written(t, options)
	if rows := strings.Count(page, `<li class="command">`); rows != 2 || strings.Count(page, "true; second") != 1 {
		t.Errorf("%d rows, or the whole command is not on the page just once", rows)
	}
}

func TestThePicturePutsEachThingAtItsTime(t *testing.T) {
	page := written(t, timed(t, errand))
	var got []string
	for _, found := range regexp.MustCompile(`<rect x="([\d.]+%)"[^>]*><title>([^<]*)|<title>([^<]*)</title><rect x="([\d.]+%)" width="([\d.]+%)"`).FindAllStringSubmatch(page, -1) {
		got = append(got, strings.TrimSpace(strings.Join(found[1:], " ")))
	}
	expectLines(t, got, `
Turn 1, at 0:00:30 25% 50%
Turn 2, at 0:01:30 75% 25%
25% Tool calls at 0:00:30: 2
75% Tool calls at 0:01:30: 2
25% Tokens at 0:00:30: 12,345
0% Commands at 0:00:00: 1
25% Commands at 0:00:30: 1
25% Requests at 0:00:30: 1
25% Edits at 0:00:30: 1
75% Denials at 0:01:30: 2`)
}

func TestASessionWithNoModelSaysNothingOfOne(t *testing.T) {
	page := written(t, recorded(t, func(record recorder) {
		record(event.Event{Kind: event.Denial, Layer: event.Mount, Call: "mkdir", Target: "/opt/x", Errno: "EROFS"})
	}))
	_, body, _ := strings.Cut(page, "</style>")
	if found := regexp.MustCompile(`(?i)\bturn|token|\bcall|guess`).FindAllString(body, -1); found != nil {
		t.Errorf("the page speaks of %q", found)
	}
	if !strings.Contains(body, "mount: create /opt/x") || !strings.Contains(body, "Denials over time") {
		t.Error("the denial is not in the timeline, or not in the picture")
	}
}

func TestADamagedJournalIsStillReported(t *testing.T) {
	options := timed(t, errand)
	segments, _ := filepath.Glob(filepath.Join(options.Journal, "*.jsonl"))
	content, err := os.ReadFile(segments[0])
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(segments[0], []byte(strings.Replace(string(content), `"command":["npm"`, `"command":{"npm"`, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	if page := written(t, options); !strings.Contains(page, "fails its check") || !strings.Contains(page, "by <bdi>curl") {
		t.Error("the page lacks the damage, or what follows it")
	}
}

// longTurn has one turn of so many calls. The last but one runs very many commands, and is then refused something.
func longTurn(calls int) func(recorder) {
	return func(record recorder) {
		turn := record(event.Event{Kind: event.Turn, Action: event.Typed, Text: "Make the tests pass"})
		for i := range calls {
			call := record.call(turn, "Bash", fmt.Sprint("go test ./package", i))
			record.command(call, "go", "test", fmt.Sprint("./package", i))
			if i == calls-2 {
				for j := range rowsPerCall + 6 {
					record.command(call, fmt.Sprint("tool", j))
				}
				record(event.Event{Kind: event.Denial, Cause: call, Layer: event.Mount, Call: "mkdir", Target: "/opt/x", Errno: "EROFS"})
			}
		}
	}
}

func TestALongSessionOpensAtItsDenial(t *testing.T) {
	page := written(t, recorded(t, longTurn(1003)))
	lines := slices.DeleteFunc(outline(page, true), func(line string) bool { return strings.HasPrefix(line, "      command") })
	expectLines(t, append(lines[:2:2], lines[10:]...), `
Turn 1 You asked: text left out 1,003 tool calls 1,059 commands 1 denial
  Calls 1 to 100 100 commands
  Calls 901 to 1,000 100 commands
  Calls 1,001 to 1,003 59 commands 1 denial
    Bash #2003 1 command
    Bash #2005 57 commands 1 denial
      denial mount: create /opt/x #2063
      7 more in the journal
    Bash #2064 1 command`)
	if calls := strings.Count(page, "<b>Bash</b>"); calls != 1003 {
		t.Errorf("the page has %d calls", calls)
	}
}

func BenchmarkReportOf10000Calls(b *testing.B) {
	options := recorded(b, longTurn(10_000))
	options.Full = true
	for b.Loop() {
		if err := Write(io.Discard, options); err != nil {
			b.Fatal(err)
		}
	}
}
