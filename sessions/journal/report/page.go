package report

import (
	"cmp"
	"time"

	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
)

// maxRows keeps each table to what a browser shows at once. The page counts the rest.
const maxRows = 1000

// page is what the template shows.
type page struct {
	Options
	Audit      journal.Audit
	Start, End time.Time
	Command    string
	Workspace  string
	Exit       *event.Event
	Routine    int

	Alerts, Timeline, Hosts, Denials, Changes, Commands table
}

// table folds events with the same key into one row.
type table struct {
	Rows    []*row
	Total   int // occurrences, with those that found no row
	Omitted int
	index   map[string]*row
}

type row struct {
	event.Event      // the first
	Text, Who        string
	Total, Refused   int
	Upload, Download int64
}

func (t *table) add(key, text string, e event.Event) {
	t.Total += e.Times()
	r := t.addUncounted(key, text, e)
	if r == nil {
		t.Omitted += e.Times()
		return
	}
	r.Total += e.Times()
	if e.Verdict == event.Deny {
		r.Refused += e.Times()
	}
}

// addUncounted adds an event's bytes to its row, which it returns. That is nil if the table is full.
func (t *table) addUncounted(key, text string, e event.Event) *row {
	r := t.index[key]
	if r == nil {
		// Alerts and decisions are never the rows that are left out.
		if len(t.Rows) >= maxRows && e.Kind != event.Alert && e.Kind != event.Operator {
			return nil
		}
		if t.index == nil {
			t.index = map[string]*row{}
		}
		r = &row{Event: e, Text: text, Who: cmp.Or(explain.CommandLine(e.Command), e.Exe)}
		t.Rows = append(t.Rows, r)
		t.index[key] = r
	}
	r.Upload += e.Sent
	r.Download += e.Received
	return r
}

// concerns picks among the events of no session, such as a pause or an apply. One belongs on the
// page if the session was running, and it is not about another workspace.
func (p *page) concerns(e event.Event) bool {
	running := !p.Start.IsZero() && p.Exit == nil
	return e.Session != "" || running && (e.Workspace == "" || e.Workspace == p.Workspace)
}

func (p *page) add(e event.Event) {
	if e.Session != "" {
		p.Workspace = cmp.Or(p.Workspace, e.Workspace)
	}
	if p.Start.IsZero() {
		p.Start = e.Time
	}
	if p.Exit == nil {
		p.End = e.Time
	}
	summary := explain.Summary(e)
	who := explain.CommandLine(e.Command)
	key := summary
	switch {
	case e.Kind == event.Usage:
		return
	case e.Routine:
		p.Routine += e.Times()
		return
	case e.Kind == event.Session && e.Action == event.Exec:
		p.Commands.add(who, cmp.Or(who, e.Reason), e)
		return
	case e.Kind == event.Session && e.Action == event.Start:
		p.Command = who
	case e.Kind == event.Session && e.Action == event.Exit:
		p.Exit = &e
	case e.Kind == event.Change && e.By != "":
		return // the user wrote it to the project, and the timeline has that decision
	case e.Kind == event.Change:
		p.Changes.add(summary, cmp.Or(e.Target, e.Reason), e)
		return
	case e.Kind == event.Egress && (e.Action == event.StillOpen || e.Action == event.Progress):
		p.addUnfinished(e)
		return
	case e.Kind == event.Egress && e.Verdict != event.Ask:
		p.Hosts.add(e.Target, cmp.Or(e.Target, e.Reason), e)
		if e.Verdict == event.Allow {
			p.addAllowed(e)
			return
		}
	case e.Kind == event.Denial:
		p.Denials.add(summary+who, cmp.Or(e.Attempt(), e.Reason), e)
	case e.Kind == event.Alert:
		p.Alerts.add(e.Time.String()+summary, e.Reason, e)
		fallthrough
	case e.Kind == event.Operator:
		key = e.Time.String() + summary
	}
	p.Timeline.add(key, summary, e)
}

// addAllowed gives the timeline one row for each host and method. It names a path only while there is just one.
func (p *page) addAllowed(e event.Event) {
	key := summaryOfAnyPath(e)
	p.Timeline.add(key, explain.Summary(e), e)
	p.notePath(key, e)
}

func summaryOfAnyPath(e event.Event) string {
	e.Path = ""
	return explain.Summary(e)
}

func (p *page) notePath(key string, e event.Event) {
	if r := p.Timeline.index[key]; r != nil && r.Path != e.Path {
		r.Text = key + " (several paths)"
	}
}

// addUnfinished shows a request that was still open. Its end is recorded too, unless Atelier was
// killed, so it is not counted here.
func (p *page) addUnfinished(e event.Event) {
	p.Hosts.addUncounted(e.Target, e.Target, e)
	e.Action = "" // so that it shares a row with its end
	key := summaryOfAnyPath(e)
	p.Timeline.addUncounted(key, explain.Summary(e), e)
	p.notePath(key, e)
}

// Meaning is what the explanation table says of a denial, which holds nothing of the event's own.
func (r *row) Meaning() string { return explain.Meaning(r.Event) }
