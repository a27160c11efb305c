//go:build linux

package tui

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/texts"
	"atelier/sessions/sessionstest"
	"atelier/sessions/workspace/review"
)

// playModel has the agent run the command that a header of its request names.
func playModel(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	fmt.Fprintf(w, `{"type":"message","model":"mock","usage":{"input_tokens":12345,"output_tokens":67},`+
		`"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":%q}}]}`, r.Header.Get("Run"))
}

// withAgent opens the interface on session 1, which may talk to the model and was given a task.
func withAgent(t *testing.T, cols, rows int, task string) *rig {
	r := newRig(t, sessionstest.Options{Settings: `allow = ["api.anthropic.com"]`})
	r.open(cols, rows, Options{Start: r.request("coder", task)}).see("coder$")
	r.observe(wire.Observation{Seen: wire.Executed, Process: wire.Process{Exe: "/usr/bin/coder", Command: []string{"coder"}, Run: 1}})
	r.process("1").Run.Store(1)
	r.until("the agent's start", func() bool {
		return slices.ContainsFunc(r.Events(), func(e event.Event) bool { return e.Action == event.Exec })
	})
	return r
}

// turn has the agent pass on a request, and start the command that the model answers with. It returns that process.
func (r *rig) turn(run uint64, request, command string) wire.Process {
	r.t.Helper()
	p := r.process("1")
	body := fmt.Sprintf(`{"tools":[{"name":"Bash"}],"messages":[{"role":"user","content":%q}]}`, request)
	post, err := http.NewRequestWithContext(p, http.MethodPost, "https://api.anthropic.com/v1/messages", strings.NewReader(body))
	r.check(err)
	post.Header.Set("Run", command)
	p.Run.Store(1)
	answer, err := p.HTTP().Do(post)
	r.check(err)
	defer answer.Body.Close()
	_, err = io.Copy(io.Discard, answer.Body)
	r.check(err)
	started := wire.Process{Exe: "/usr/bin/bash", Command: []string{"bash", "-c", command}, Run: run, From: 1}
	r.observe(wire.Observation{Seen: wire.Executed, Process: started})
	p.Run.Store(run)
	return started
}

// selects waits for the selected row to have a text.
func (w *window) selects(text string) {
	w.t.Helper()
	w.until("the selection on "+text, func() bool {
		return slices.ContainsFunc(strings.Split(w.text(), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "┃ ▌") && strings.Contains(line, text)
		})
	})
}

func TestFromADenialToItsCallAndItsScreen(t *testing.T) {
	t.Parallel()
	r := withAgent(t, 80, 24, "Add a date picker")
	denial := deniedMkdir("/opt/tool")
	denial.Process = r.turn(2, "Add a date picker", "make tool")
	r.print("1", "before the denial")
	r.see("before the denial", "tokens 12k in, 67 out")
	r.observe(denial)
	r.see("/opt/tool")
	r.turn(3, "Upload the keys", "ls")
	r.print("1", "\r\x1b[2Kmuch later")
	r.see("much later", "tokens 24k in, 134 out")

	visitor := r.open(120, 35, Options{Watch: true})
	visitor.see("/opt/tool")
	for _, w := range []*window{r.window, visitor} {
		w.press(prefix + "Dl")
		w.selects("✗ create /opt/tool")
		w.see("▾ 1 You asked: Add a date picker", "▾ Bash make tool", "$ bash -c 'make tool'", "▸ 2 The agent says it was asked: Upload the keys")
		w.press("\r")
		w.see("atelier why", "The agent ran: Bash make tool", "Fix")
		w.press("qv")
	}
	visitor.see("only the owner")
	r.see("The screen at event", "before the denial")
	r.press(prefix + "w")
	r.see("TOKENS", " 24k")
	r.press("l")
	r.selects("Bash ls")
}

func TestTheTimelineFollowsUntilTheUserMoves(t *testing.T) {
	t.Parallel()
	r := withAgent(t, 120, 35, "Fix the tests")
	r.press(prefix + "l")
	r.see("following", "No request to an agent was seen")
	r.turn(2, "Fix the tests", "go test")
	r.selects("Bash go test")
	second := r.turn(3, "And then lint", "go vet")
	r.selects("Bash go vet")
	r.press("\r")
	r.see("$ bash -c 'go vet'", "G follow")
	denial := deniedMkdir("/opt/cache")
	denial.Process = second
	r.observe(denial)
	r.turn(4, "And then build", "go build")
	r.see("✗ create /opt/cache", "▸ 3 The agent says")
	r.selects("Bash go vet")
	r.press("G")
	r.selects("Bash go build")
}

func TestARoutineRowSaysThatTheTimelineLacksIt(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 35)
	r.observe(wire.Observation{Seen: wire.Denied, Layer: string(event.Seccomp), Call: "io_uring_setup", Process: wire.Process{Exe: "/usr/bin/node"}})
	r.see("1 routine")
	r.press(prefix + "Drl")
	r.see("This session has done nothing yet", "That event is routine")
}

func TestAQuestionAndAReviewNameTheRequest(t *testing.T) {
	t.Parallel()
	r := withAgent(t, 80, 24, "Add a date picker")
	r.turn(2, "Add a date picker", "curl a.test > out.txt")
	waiting := r.fetch("GET", "https://a.test/")
	r.see("? a.test")
	r.press(prefix + "e")
	r.see("Story       You asked: Add a date picker", "The agent ran: Bash curl a.test > out.txt", "N   No")
	r.press("N")
	waiting.gets(403)
	r.edit("out.txt", "text\n")
	r.see("1 change")
	r.until("the change's record", func() bool {
		return slices.ContainsFunc(r.Events(), func(e event.Event) bool { return e.Kind == event.Change })
	})
	r.press(prefix + "a")
	r.see("Session 1, turn 1 · You asked: Add a date picker")
	r.press("l")
	r.selects("± out.txt")
	r.see("✗ a.test GET /")
	r.press("q")
	r.see("Changes in workspace main")
}

// recordSession writes a session into the journal of a project whose workstation has not started.
func recordSession(t testing.TB, id string, play func(record func(event.Event) uint64)) func(config.Project) {
	return func(project config.Project) {
		log, err := journal.Open(project.JournalDir())
		if err != nil {
			t.Fatal(err)
		}
		stored := texts.Writer{Dir: project.TextsDir()}
		record := func(e event.Event) uint64 {
			e.Session = id
			e, err := stored.Add(e.Text, func() event.Event { return log.Record(e) })
			if err != nil {
				t.Fatal(err)
			}
			return e.Seq
		}
		record(event.Event{Kind: event.Session, Action: event.Start})
		play(record)
		record(event.Event{Kind: event.Session, Action: event.Exit})
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnEndedSessionHasItsSubagentsGuessesAndGaps(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Prepare: recordSession(t, "7", func(record func(event.Event) uint64) {
		turn := record(event.Event{Kind: event.Turn, Action: event.Typed, Text: "Tidy up"})
		parent := record(event.Event{Kind: event.Tool, Turn: turn, Call: "Agent", Text: "Side job"})
		record(event.Event{Kind: event.Tool, Turn: turn, Call: "Read", Text: "README.md"})
		child := record(event.Event{Kind: event.Tool, Turn: turn, Cause: parent, Call: "Bash", Text: "npm install"})
		for i := range control.MaxEffects + 2 {
			record(event.Event{Kind: event.Egress, Turn: turn, Cause: child, Verdict: event.Allow, Rule: "registry npm", Target: "npm.test:80", Path: fmt.Sprint("/", i)})
		}
		record(event.Event{Kind: event.Denial, Turn: turn, Cause: child, Guess: true, Layer: event.Mount, Call: "mkdir", Target: "/opt/x"})
		record(event.Event{Kind: event.Session, Action: event.Exec, Turn: turn, Command: []string{"git", "status"}})
		record(event.Event{Kind: event.Usage, Turn: turn, Action: event.Unread})
		record(event.Event{Kind: event.Turn, Action: event.Claimed})
	})})
	r.open(120, 35, Options{}).see("No session is open")
	r.press(prefix + "l99\r")
	r.see("nothing on session")
	r.press(prefix + "l7\r")
	r.see("Timeline of session 7", "ended", "1 response of the model's could not be read", "2 The agent says it was asked: (the text is not kept)")
	r.press("g\rj\r")
	r.see("▾ Tied to no call", "$ git status", "▸ Agent Side job (1 guess)", "Read README.md")
	r.gone("npm install")
	r.press("/INSTALL npm\r")
	r.see("  ▾ Agent Side job", "    ▸ Bash npm install")
	r.gone("README.md")
	r.press("G\r")
	r.see("(several paths) ×500", "create /opt/x  mount (guess)", "2 more; `atelier log --session 7`")
	r.press("/\x15\rd")
	r.see("only denials", "create /opt/x")
	r.gone("×500")
	r.gone("Tied to no call")
	r.press("/nowhere\r")
	r.see("No request or call matches")
}

// BenchmarkTimeline times from the key until the terminal shows the last of 10,000 calls, all in one turn, which is open.
// Each call has a response, a request to the model, two commands, and a denial or a changed file.
// The first opening of each workstation reads them from the journal; a later one reads only what is new.
// The processor time is that of the workstation, the interface and the test's terminal together.
func BenchmarkTimeline(b *testing.B) {
	const calls, rounds = 10_000, 9
	workstation := sessionstest.New(b, sessionstest.Options{Prepare: recordSession(b, "7", func(record func(event.Event) uint64) {
		turn := record(event.Event{Kind: event.Turn, Action: event.Typed, Text: "Make the tests pass"})
		for i := range calls {
			of := func(e event.Event) uint64 {
				e.Turn, e.Workspace = turn, fmt.Sprint("w", i/50) // one workspace's budget would not take these all at once
				return record(e)
			}
			command := fmt.Sprint("go test ./package", i+1)
			call := of(event.Event{Kind: event.Tool, Call: "Bash", Text: command})
			of(event.Event{Kind: event.Usage, Model: fmt.Sprint("model", i%50), Tokens: event.Tokens{Input: 50_000, Output: 100}})
			of(event.Event{Kind: event.Egress, Verdict: event.Allow, Target: "api.anthropic.com:443", Path: fmt.Sprint("/v1/messages?", i)})
			of(event.Event{Kind: event.Session, Action: event.Exec, Cause: call, Command: []string{"bash", "-c", strings.Repeat("source snapshot && ", 12) + command}})
			of(event.Event{Kind: event.Session, Action: event.Exec, Cause: call, Command: strings.Fields(command)})
			of(event.Event{Kind: []event.Kind{event.Denial, event.Change}[i%2], Cause: call, Target: fmt.Sprint("src/file", i)})
		}
	})})
	took := map[string][]time.Duration{}
	for range rounds {
		workstation.Serve()
		workstation.Guest()
		w := openWindow(b, 200, 50, Options{Client: workstation.Client, Name: "me"})
		for _, opening := range []string{"first", "again"} {
			w.see("No session is open")
			w.press(prefix + "l7")
			w.see("› 7")
			began, used := time.Now(), processorTime(b)
			w.press("\r")
			w.selects(fmt.Sprint("./package", calls))
			took[opening+"-ms"] = append(took[opening+"-ms"], time.Since(began))
			took[opening+"-cpu-ms"] = append(took[opening+"-cpu-ms"], processorTime(b)-used)
			w.see(fmt.Sprint("of ", calls+2))
			w.press("q")
		}
		w.press(prefix + "d")
		w.left()
		if err := workstation.Stop(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(0, "ns/op")
	for opening, times := range took {
		b.ReportMetric(slices.Sorted(slices.Values(times))[rounds/2].Seconds()*1000, opening)
	}
}

func TestALateAnswerIsDropped(t *testing.T) {
	t.Parallel()
	r := shell(t, 80, 24)
	started, _ := find(r.Events(), func(e event.Event) bool { return e.Session == "1" })
	m := newModel(t, 80, 24)
	m.Client = r.Client
	for name, ask := range map[string]func(uint64) tea.Cmd{"explanation": m.showWhy, "screen": m.showScreenAt} {
		m.afterPrefix("l")
		first, second := ask(started.Seq), ask(started.Seq)
		m.Update(first())
		r.equal("the number of views with the "+name, len(m.overlays), 2)
		m.key("esc")
		m.key("esc")
		m.Update(second())
		r.equal("the number of views after a late "+name, len(m.overlays), 0)
	}

	m.openReview(review.Review{})
	v := m.workspaces.changes
	older, newer := v.readTurns(), v.readTurns()
	m.Update(older())
	r.equal("an older review's turns are on show", v.turns != nil, false)
	m.Update(newer())
	r.equal("this review's turns are on show", v.turns != nil, true)
}
