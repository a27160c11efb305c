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

	Turns   turns
	Picture picture
	spent   []spending
	// Events is the timeline of a session with no model. Beside Turns, it has only what those do not.
	Events table

	Alerts, Hosts, Denials, Changes, Commands table
}

// spending is the tokens of one response.
type spending struct {
	time   time.Time
	tokens int64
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
		p.spent = append(p.spent, spending{e.Time, e.Tokens.Input + e.Tokens.Output})
		return
	case e.Kind == event.Tool && p.Turns.Has(e.Seq):
		p.Turns.calls[e.Seq].ParentIsGuess = e.Guess
		return
	case e.Kind == event.Turn && !e.Flood:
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
		if e.Verdict == event.Deny {
			p.Denials.add(summary+who, attempt(e), e)
		}
	case e.Kind == event.Denial:
		p.Denials.add(summary+who, attempt(e), e)
	case e.Kind == event.Alert:
		p.Alerts.add(e.Time.String()+summary, e.Reason, e)
		fallthrough
	case e.Kind == event.Operator:
		key = e.Time.String() + summary
	}
	if !p.Turns.HasModel || !e.IsEffect() || e.Verdict == event.Ask {
		p.Events.add(key, summary, e)
	}
}

// Spent is all the session's tokens.
func (p *page) Spent() int64 { return p.Turns.Tokens.Input + p.Turns.Tokens.Output }

// draw begins the picture, once the session's length is known.
func (p *page) draw() {
	p.Picture = picture{start: p.Start, length: max(p.End.Sub(p.Start), time.Second)}
	for _, c := range p.Turns.calls {
		p.Picture.add(&p.Picture.calls, c.Time, 1)
	}
	for _, s := range p.spent {
		p.Picture.add(&p.Picture.tokens, s.time, s.tokens)
	}
	for _, alert := range p.Alerts.Rows {
		p.Picture.add(&p.Picture.alerts, alert.Time, int64(alert.Total))
	}
}

// addAllowed gives the timeline one row for each host and method. It names a path only while there is just one.
func (p *page) addAllowed(e event.Event) {
	if p.Turns.HasModel {
		return
	}
	key := summaryOfAnyPath(e)
	p.Events.add(key, explain.Summary(e), e)
	p.notePath(key, e)
}

func summaryOfAnyPath(e event.Event) string {
	e.Path = ""
	return explain.Summary(e)
}

func (p *page) notePath(key string, e event.Event) {
	if r := p.Events.index[key]; r != nil && r.Path != e.Path {
		r.Text = key + " (several paths)"
	}
}

// addUnfinished shows a request that was still open. Its end is recorded too, unless Atelier was
// killed, so it is not counted here.
func (p *page) addUnfinished(e event.Event) {
	p.Hosts.addUncounted(e.Target, e.Target, e)
	if p.Turns.HasModel {
		return
	}
	e.Action = "" // so that it shares a row with its end
	key := summaryOfAnyPath(e)
	p.Events.addUncounted(key, explain.Summary(e), e)
	p.notePath(key, e)
}

// Meaning is what the explanation table says of a denial, which holds nothing of the event's own.
func (r *row) Meaning() string {
	if r.Kind != event.Denial {
		return ""
	}
	return explain.Meaning(r.Event)
}
