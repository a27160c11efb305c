package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal/explain"
	"atelier/sessions/journal/timeline"
)

// These keep the page to what a browser shows at once. Every call is listed, and every effect counted.
const (
	// callsPerGroup is how many calls one click opens.
	callsPerGroup = 100
	// rowsPerCall and rowsInAll bound each sort of effect, so that many commands hide no denial.
	rowsPerCall, rowsInAll = 50, 20_000
	// The page begins with at most this many calls in sight, and this many of them open.
	callsInSight, callsOpen = 300, 20
)

// turns is a session's timeline with its effects.
type turns struct {
	List   []*turn
	Calls  int
	Tokens event.Tokens
	Unread int
	// HasModel is false for a session with no conversation.
	HasModel bool

	calls map[uint64]*call
	// effects finds those of a call, or the untied ones of a turn, by its seq.
	effects map[uint64]*effects
	rows    map[string]int // by sort
}

type turn struct {
	control.Turn
	Total  control.Tally
	Groups []*group
	Loose  effects
	Open   bool
}

// group is a part of a turn's calls. First and Last count from 1.
type group struct {
	First, Last int
	Calls       []call
	Total       control.Tally
	Open        bool
}

type call struct {
	control.ToolCall
	Effects effects
	// ParentIsGuess says that another call could have started its subagent.
	ParentIsGuess bool
	Open          bool
}

type effects struct {
	Rows    []*effect
	Omitted int
}

// effect is one row, into which equal events are folded.
type effect struct {
	effectKey
	// Seq and Time are those of the first.
	Seq   uint64
	Time  time.Time
	Total int
}

type effectKey struct {
	Sort, Text, Who string
	Guess           bool
}

func newTurns(read control.Timeline) turns {
	ts := turns{Tokens: read.Tokens, Unread: read.Unread, calls: map[uint64]*call{}, effects: map[uint64]*effects{}, rows: map[string]int{}}
	for _, each := range read.Turns {
		t := &turn{Turn: each, Total: each.Untied}
		ts.effects[t.Seq] = &t.Loose
		for part := range slices.Chunk(each.Calls, callsPerGroup) {
			first := len(t.Groups) * callsPerGroup
			g := &group{First: first + 1, Last: first + len(part), Calls: make([]call, len(part))}
			for i, made := range part {
				c := &g.Calls[i]
				c.ToolCall = made
				ts.calls[c.Seq], ts.effects[c.Seq] = c, &c.Effects
				g.Total = plus(g.Total, c.Tally)
			}
			t.Groups = append(t.Groups, g)
			t.Total = plus(t.Total, g.Total)
		}
		ts.Calls += len(each.Calls)
		if t.Seq != 0 || len(t.Calls) > 0 || t.Total != (control.Tally{}) || t.Model != "" {
			ts.List = append(ts.List, t)
		}
	}
	ts.HasModel = len(read.Turns) > 1 || ts.Calls > 0 || ts.Unread > 0 || ts.Tokens != event.Tokens{}
	ts.open()
	return ts
}

func plus(a, b control.Tally) control.Tally {
	return control.Tally{
		Commands: a.Commands + b.Commands, Requests: a.Requests + b.Requests, Denials: a.Denials + b.Denials,
		Files: a.Files + b.Files, Guesses: a.Guesses + b.Guesses,
	}
}

// open puts all of a short session in sight, and of a long one the first calls that were refused something.
func (ts *turns) open() {
	inSight, opened := 0, 0
	for _, t := range ts.List {
		for _, g := range t.Groups {
			if ts.Calls > callsInSight && g.Total.Denials == 0 || inSight+len(g.Calls) > callsInSight {
				continue
			}
			t.Open, g.Open = true, true
			inSight += len(g.Calls)
			for i := range g.Calls {
				if g.Calls[i].Tally.Denials > 0 && opened < callsOpen {
					g.Calls[i].Open = true
					opened++
				}
			}
		}
	}
}

// Count leaves out what came before the first request.
func (ts turns) Count() int {
	if len(ts.List) == 0 {
		return 0
	}
	return ts.List[len(ts.List)-1].Number
}

// Has reports whether the page shows a call.
func (ts turns) Has(seq uint64) bool { return ts.calls[seq] != nil }

func (ts *turns) add(found timeline.Effect) {
	e, list := found.Event, ts.effects[found.Under]
	key := describe(e)
	ofSort := 0
	for _, row := range list.Rows {
		if row.effectKey == key {
			row.Total += e.Times()
			return
		}
		if row.Sort == key.Sort {
			ofSort++
		}
	}
	if ofSort >= rowsPerCall || ts.rows[key.Sort] >= rowsInAll {
		list.Omitted += e.Times()
		return
	}
	ts.rows[key.Sort]++
	list.Rows = append(list.Rows, &effect{key, e.Seq, e.Time, e.Times()})
}

func describe(e event.Event) effectKey {
	key := effectKey{Guess: e.Guess, Text: explain.Summary(e)}
	switch {
	case e.Kind == event.Denial || e.Verdict == event.Deny:
		key.Sort, key.Who = "denial", program(e)
		if !e.Flood {
			key.Text = fmt.Sprint(layer(e), ": ", attempt(e))
		}
	case e.Kind == event.Egress:
		key.Sort, key.Who = "request", program(e)
		if e.Verdict == event.Allow && !e.Flood {
			key.Text = attempt(e)
		}
	case e.Kind == event.Change:
		key.Sort = "file"
	default:
		key.Sort, key.Text = "command", cmp.Or(explain.CommandLine(e.Command), e.Reason)
	}
	return key
}

// Shown cuts a command to about a line, since agents wrap each in a long script. The table of commands has all of it.
func (k effectKey) Shown() string {
	const maxCommand, maxOther = 96, 300
	if k.Sort == "command" {
		return escape.Clip(k.Text, maxCommand)
	}
	return escape.Clip(k.Text, maxOther)
}
