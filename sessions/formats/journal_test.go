package formats

import (
	"strings"
	"testing"
	"time"

	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/replay"
)

func TestJournalIsWhole(t *testing.T) {
	dir := unpack(t).JournalDir()
	audit, err := journal.Check(dir)
	check(t, err)
	expect(t, "audit", audit, journal.Audit{
		Records: 94, First: 1, Last: 94, Hash: "cc5506bab04d9a5420cc7b89ab8181196bd47bb72af2f59acdd224186f13f3ce",
	})
	kinds := map[event.Kind]int{}
	check(t, journal.Events(dir, journal.Filter{}, func(e event.Event) { kinds[e.Kind]++ }))
	expect(t, "events", kinds, map[event.Kind]int{event.Session: 55, event.Change: 28, event.Operator: 8, event.Egress: 3})

	found, err := journal.Find(dir, 7, 20, 44)
	check(t, err)
	for i := range found {
		expect(t, "the minute", found[i].Time.UTC().Format("2006-01-02 15:04"), "2027-01-02 16:36")
		found[i].Time = time.Time{}
	}
	expect(t, "events", found, []event.Event{
		{Seq: 7, Session: "1", Kind: event.Session, Action: "exit", ExitCode: new(0)},
		{Seq: 20, Kind: event.Operator, Action: "apply", Target: "main", Reason: "1 file and 1 commit committed.txt", By: "user"},
		{
			Seq: 44, Session: "7", Kind: event.Egress, Verdict: event.Deny, Target: "ads.example.test:443",
			Exe: "/usr/bin/curl", PID: 247, Command: []string{"curl", "-sS", "https://ads.example.test/"},
			Rule: "ads.example.test", Protocol: "https", Method: "GET", Path: "/", Status: 403, Reason: "denied by a rule from saved",
		},
	})
}

func TestJournalGoesOn(t *testing.T) {
	dir := unpack(t).JournalDir()
	log, err := journal.Open(dir)
	check(t, err)
	expect(t, "the next session", log.NewSessionID(), "13")
	expect(t, "the next seq", log.Record(event.Event{Kind: event.Operator, Action: "stop"}).Seq, 95)
	check(t, log.Close())
	audit, err := journal.Check(dir)
	check(t, err)
	expect(t, "problems", audit.Problems, nil)
	expect(t, "records", audit.Records, 95)
}

func TestRecording(t *testing.T) {
	root := unpack(t).RecordingsDir()
	frame, err := replay.ScreenAt(root, "6", time.Time{})
	check(t, err)
	expect(t, "the screen", strings.TrimSpace(replay.Text(frame, false)), "plain red")
	var cast strings.Builder
	check(t, replay.Cast(&cast, root, "6"))
	expect(t, "the asciicast", cast.String(), `{"version":2,"width":80,"height":24,"timestamp":1798907775,"env":{"TERM":"xterm-256color"}}
[0.079293,"o","plain \u001b[31mred\u001b[0m"]
[0.079584,"o","\r\n"]
`)
}
