package journal

import (
	"reflect"
	"testing"
	"time"

	"atelier/sessions/event"
)

func FuzzOutlineAgreesWithTheRecord(f *testing.F) {
	f.Add(`","cause":7,"count":9,"routine":true`, uint64(0), uint8(0))
	f.Add(`a\`, uint64(12), uint8(0xff))
	f.Fuzz(func(t *testing.T, text string, number uint64, flags uint8) {
		want := event.Event{
			Seq: 1, Session: "2", Kind: event.Change, Action: "added", Turn: number / 2, Cause: number, Count: int(number % (1 << 31)),
			Guess: flags&1 != 0, Routine: flags&2 != 0, Flood: flags&4 != 0,
		}
		if flags&8 != 0 {
			want.Verdict, want.By = event.Deny, "me"
		}
		e := want
		e.Time, e.Workspace, e.Target, e.Command, e.Reason = time.Now().UTC(), text, text, []string{text}, text
		line, _ := seal(e, "")
		if got := (Entry{1, line[:len(line)-1]}).Outline(); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v from %s", got, line)
		}
		tokens := event.Tokens{Input: int64(number / 2), Cached: int64(flags), Output: 3}
		for _, want := range []event.Event{
			{Seq: 1, Kind: event.Tool, Time: e.Time, Turn: number, Call: "Bash"},
			{Seq: 1, Kind: event.Usage, Turn: number, Model: "mock", Tokens: tokens, Count: want.Count},
		} {
			line, _ := seal(want, "")
			if got := (Entry{1, line[:len(line)-1]}).Outline(); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v from %s", got, line)
			}
		}
	})
}

func TestCallsKeepTheirOwnRecordsAndTokensAddUp(t *testing.T) {
	dir := t.TempDir()
	call, usage := event.Event{Kind: event.Tool, Call: "Bash", Text: "ls"}, event.Event{Kind: event.Usage, Tokens: event.Tokens{Input: 5}}
	if err := Append(dir, call, call, call, usage, usage, usage); err != nil {
		t.Fatal(err)
	}
	var calls, tokens int64
	err := Events(dir, Filter{}, func(e event.Event) {
		tokens += e.Tokens.Input
		if e.Kind == event.Tool && e.Text == "" {
			calls++
		}
	})
	if err != nil || calls != 3 || tokens != 15 {
		t.Errorf("%d calls with no text, and %d tokens: %v", calls, tokens, err)
	}
}

func TestASessionsStartIsFoundInAnEarlierSegment(t *testing.T) {
	dir := t.TempDir()
	j, err := open(dir, retention{segment: 512, total: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	j.Record(event.Event{Kind: event.Session, Action: event.Start, Session: "1"})
	start := j.Record(event.Event{Kind: event.Session, Action: event.Start, Session: "2"})
	for _, session := range "222222111111" {
		j.Record(event.Event{Kind: event.Tool, Session: string(session)})
	}
	if err := j.Close(); err != nil {
		t.Fatal(err)
	}
	if found, err := StartOf(dir, "2"); err != nil || found != start.Seq {
		t.Errorf("found %d: %v", found, err)
	}
}
