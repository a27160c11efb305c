package timeline

import (
	"fmt"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// begin records session 1's start, its turn (2) and a call (3), and returns what records more in its workspace.
func begin(t *testing.T) (dir string, record func(...event.Event)) {
	dir = t.TempDir()
	record = func(events ...event.Event) {
		for i := range events {
			events[i].Workspace = "main"
		}
		must(0, journal.Append(dir, events...))
	}
	record(event.Event{Session: "1", Kind: event.Session, Action: event.Start}, event.Event{Session: "1", Kind: event.Turn},
		event.Event{Session: "1", Kind: event.Tool, Turn: 2, Call: "\"odd\"\x1b"})
	return dir, record
}

func TestATimelineFollowsItsSession(t *testing.T) {
	dir, record := begin(t)
	s := must(Open(dir, "", "1"))
	before := must(s.Timeline(false))
	record(
		event.Event{Kind: event.Change, Target: "shared", Turn: 2, Cause: 3, Guess: true},
		event.Event{Session: "2", Kind: event.Denial},
		event.Event{Session: "1", Kind: event.Denial, Turn: 2, Cause: 3, Routine: true},
		event.Event{Session: "1", Kind: event.Egress, Turn: 2, Cause: 3, Verdict: event.Ask},
		event.Event{Session: "1", Kind: event.Egress, Turn: 2, Cause: 3, Verdict: event.Deny, Count: 4},
		event.Event{Session: "1", Kind: event.Usage, Turn: 2, Model: "large", Tokens: event.Tokens{Input: 1, Output: 9}},
		event.Event{Session: "1", Kind: event.Usage, Turn: 2, Model: "small", Action: event.Unread, Tokens: event.Tokens{Output: 1}},
		event.Event{Session: "1", Kind: event.Session, Action: event.Exit},
	)
	after := must(s.Timeline(false))
	turn := after.Turns[1]
	expect(t, before.Turns[1].Calls[0].Tally, control.Tally{})
	expect(t, turn.Calls[0].Tally, control.Tally{Denials: 4, Files: 1, Guesses: 1})
	expect(t, []any{turn.Calls[0].Name, turn.Model, turn.Untied, after.Tokens, after.Unread, after.Ended.IsZero()}, `["odd"\x1b large {0 0 0 0 0} {1 0 10} 1 false]`)
	expect(t, len(must(s.Effects(2, 3)).Events), 2)
}

func TestManyCommandsHideNoDenial(t *testing.T) {
	dir, record := begin(t)
	var events []event.Event
	for i := range control.MaxEffects + 3 {
		events = append(events, event.Event{Session: "1", Kind: event.Session, Action: event.Exec, Cause: 3, Exe: fmt.Sprint(i)})
	}
	record(append(events, event.Event{Session: "1", Kind: event.Denial, Cause: 3})...)
	effects := must(must(Open(dir, "", "1")).Effects(0, 3))
	expect(t, []any{effects.Omitted, effects.Events[control.MaxEffects].Kind}, "[3 denial]")
}

func TestAFileNamesOnlyItsLastChange(t *testing.T) {
	dir, record := begin(t)
	files := OpenFiles(dir, "", "main")
	for _, name := range []string{"applied", "edited"} {
		record(event.Event{Session: "1", Kind: event.Change, Target: name, Turn: 2, Cause: 3})
	}
	record(event.Event{Kind: event.Change, Target: "applied", By: "me"}, event.Event{Session: "2", Kind: event.Change, Target: "edited"})
	expect(t, must(files.Turns()), map[string]control.FileTurn{"applied": {Session: "1", Turn: 2, Call: 3, Change: 4, Number: 1}})
	record(event.Event{Session: "2", Kind: event.Change, Target: "…"})
	expect(t, must(files.Turns())["applied"].Guess, true)
}
