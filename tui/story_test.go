package tui

import (
	"math"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal/explain"
)

func (m model) openTimeline(turns ...control.Turn) {
	m.afterPrefix("l")
	timeline := control.Timeline{Session: "1", Turns: append([]control.Turn{{}}, turns...)}
	m.Update(task(func() tea.Cmd { return m.timeline.replace(timeline, nil) }))
}

func TestHostileTextStaysTextInTheTimeline(t *testing.T) {
	hostile := "\x1b[2J\x1b]52;c;eA==\a\u202e\r\n" + strings.Repeat("世界/", 3000)
	turn := control.Turn{Seq: 2, Number: 1, Time: time.Now(), Model: escape.Line(hostile), Request: control.Request{Text: escape.Line(hostile)}}
	for seq := uint64(3); seq < 20; seq++ { // each is the subagent of the last
		turn.Calls = append(turn.Calls, control.ToolCall{Seq: seq, Parent: seq - 1, Name: escape.Line(hostile), Summary: escape.Line(hostile)})
	}
	turn.Calls[len(turn.Calls)-1].Tally = control.Tally{Commands: math.MaxInt32, Denials: 1, Guesses: 1}
	var effects control.Effects
	for i, kind := range []event.Kind{event.Session, event.Egress, event.Denial, event.Change} {
		effects.Events = append(effects.Events, event.Event{
			Seq: uint64(20 + i), Kind: kind, Guess: true, Action: hostile, Layer: event.Layer(hostile), Call: hostile, Target: hostile,
			Exe: hostile, Command: []string{hostile}, Rule: hostile, Method: hostile, Path: hostile, Reason: hostile, Verdict: event.Verdict(choose(kind == event.Egress, "deny", "")),
		})
	}
	m := newModel(t, 80, 24)
	m.openTimeline(turn)
	for range turn.Calls {
		m.typeText("Gl")
	}
	v := m.timeline
	deepest, _ := v.menu.selected()
	v.effects[deepest.key] = v.foldEffects(deepest, effects, nil)
	m.key("G")
	list, _, _ := strings.Cut(m.text(), "───")
	if marks := strings.Count(list, "(guess)"); marks != len(effects.Events) {
		t.Errorf("%d events are marked as guesses:\n%s", marks, list)
	}
	for _, size := range [][2]int{{1, 1}, {20, 6}, {45, 15}, {80, 24}, {200, 50}} {
		m.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
		for _, key := range "Gkkkkg" {
			m.typeText(string(key))
			content := m.View().Content
			for line := range strings.SplitSeq(content, "\n") {
				if size[0] > 1 && ansi.StringWidth(line) != size[0] || strings.ContainsAny(ansi.Strip(line), "\a\r\u202e") || strings.Contains(line, "\x1b[2J") {
					t.Fatalf("at %v there is the line %q", size, line)
				}
			}
		}
	}
	m.shows(`1 The agent says it was asked: \x1b[2J\x1b]52;c;eA==\a\u202e\r\n世界/`)
}

// longStory is an event of an install script's, with the longest texts that are kept.
func longStory(e event.Event) (event.Event, []control.Paragraph) {
	e.Turn, e.Cause, e.Guess, e.Exe = 2, 3, true, "/usr/bin/curl"
	e.Command = strings.Fields("curl " + strings.Repeat("--flag ", 40))
	e.Parents = []string{"sh -c postinstall", "npm install", "bash -c " + strings.Repeat("source snapshot && ", 20), "claude"}
	return e, explain.Story{
		Request: control.Request{Text: strings.Repeat("You asked: ", 14)},
		Call:    event.Event{Seq: 3, Call: "Bash", Text: strings.Repeat("npm install ", 13)},
	}.Of(e)
}

func TestAQuestionFitsASmallWindowWithItsStory(t *testing.T) {
	m := newModel(t, 80, 24)
	q := asking("a.test", "GET")
	q.Behind = 2
	q.Attempt, q.Story = longStory(q.Attempt)
	m.change(func(s *control.State) { s.Egress.Questions = []control.Question{q} })
	m.afterPrefix("e")
	m.showsInOrder("Request", "Behind it", "Command", "A guess", "The agent says it was asked", "The agent ran", "Then npm's install script", "O   Once", "N   No")
	m.lacks("↑↓")
	m.lacks("  You asked")

	q.Packages = []string{"jq"}
	m.change(func(s *control.State) { s.Egress.Questions = []control.Question{q} })
	m.afterPrefix("e")
	m.showsInOrder("Add Debian packages?", "jq", "The agent ran", "N     No")
	m.lacks("↑↓")
}

func TestAnExplanationFitsASmallWindowWithItsStory(t *testing.T) {
	refused := asking("a.test", "GET").Attempt
	refused.Verdict = event.Deny
	for _, e := range []event.Event{refused, {Kind: event.Denial, Layer: event.Mount, Call: "mkdir", Target: "/opt/tool", Errno: "EROFS"}} {
		e, story := longStory(e)
		m := newModel(t, 80, 24)
		m.Update(task(with(m.openWhy, explain.WithStory(explain.WithPlace(explain.Why(e), e), story))))
		m.showsInOrder("Where", "Tried", "Command", "A guess", "The agent ran", "Then npm's install script", "Fix", "+ in full")
		m.lacks("↑↓")
		m.key("+")
		m.shows("↑↓")
		m.lacks("…")
		for size := range 16 {
			m.Update(tea.WindowSizeMsg{Width: size, Height: size})
		}
	}
}

func (m model) showsInOrder(texts ...string) {
	m.t.Helper()
	rest := m.text()
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			m.t.Fatalf("%q is not in its place:\n%s", text, m.text())
		}
	}
}

func TestShortCountsNeverRoundUp(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 999: "999", 1000: "1.0k", 9999: "9.9k", 999_999: "999k", 1_250_000: "1.2M", math.MaxInt64: "9.2E"} {
		if got := shortCount(n); got != want {
			t.Errorf("%d is %q, want %q", n, got, want)
		}
	}
}

func TestAStoryNeverPushesTheRuleOrTheAnswersOutOfSight(t *testing.T) {
	for _, packages := range [][]string{nil, {"jq"}} {
		q := asking("a.test", "GET")
		q.Attempt, q.Story = longStory(q.Attempt)
		q.Packages = packages
		bare := q
		bare.Story = nil
		for rows := 1; rows <= 30; rows++ {
			for _, cols := range []int{1, 14, 40, 80} {
				with, without := newModel(t, 200, 50), newModel(t, 200, 50)
				with.openQuestion(q)
				without.openQuestion(bare)
				with.Update(tea.WindowSizeMsg{Width: cols, Height: rows})
				without.Update(tea.WindowSizeMsg{Width: cols, Height: rows})
				for _, fact := range []string{"Rule  ", "O   Once", "N   No", "privilege", "N     No"} {
					if strings.Contains(without.text(), fact) {
						with.shows(fact)
					}
				}
				with.lacks("║ You asked")
				with.lacks("  You asked")
			}
		}
	}
}
