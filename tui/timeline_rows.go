package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

type rowKind int

const (
	turnRow rowKind = iota
	callRow
	untiedRow // holds what happened in a turn and is tied to no call
	effectRow
	remarkRow // says why effects are missing
)

// rowKey names a row from one read of the timeline to the next.
type rowKey struct {
	kind rowKind
	seq  uint64
}

// timelineRow is a node of the timeline's tree.
type timelineRow struct {
	key    rowKey
	time   time.Time
	parent *timelineRow
	depth  int
	// children are its calls, and a turn's untiedRow. Its effects are read only once it is open.
	children []*timelineRow
	// own counts its effects, and total those of its children too.
	own, total control.Tally

	turn   *control.Turn
	call   *control.ToolCall
	effect *eventRow
	remark string
}

func (r *timelineRow) hasEffects() bool { return r.own != control.Tally{} }

func (r *timelineRow) opens() bool { return r.hasEffects() || len(r.children) > 0 }

// seq is that of the event which the row stands for, or 0.
func (r *timelineRow) seq() uint64 {
	switch r.key.kind {
	case effectRow:
		return r.effect.Seq
	case turnRow, callRow:
		return r.key.seq
	}
	return 0
}

func (r *timelineRow) below(kind rowKind, seq uint64, at time.Time) *timelineRow {
	return &timelineRow{key: rowKey{kind, seq}, time: at, parent: r, depth: r.depth + 1, turn: r.turn}
}

// turnRows makes the tree. What came before the first request has a row only if there is any.
func turnRows(timeline control.Timeline) (rows []*timelineRow) {
	for i := range timeline.Turns {
		turn := &timeline.Turns[i]
		top := &timelineRow{key: rowKey{turnRow, turn.Seq}, time: turn.Time, turn: turn}
		if turn.Seq == 0 && len(turn.Calls) == 0 {
			top.own = turn.Untied
		} else if turn.Untied != (control.Tally{}) {
			top.children = append(top.children, top.below(untiedRow, turn.Seq, turn.Time))
			top.children[0].own = turn.Untied
		}
		calls := make(map[uint64]*timelineRow, len(turn.Calls))
		for j := range turn.Calls {
			call, parent := &turn.Calls[j], top
			if caller := calls[call.Parent]; caller != nil {
				parent = caller
			}
			r := parent.below(callRow, call.Seq, call.Time)
			r.call, r.own = call, call.Tally
			parent.children, calls[call.Seq] = append(parent.children, r), r
		}
		if top.addUp(); turn.Seq != 0 || top.opens() {
			rows = append(rows, top)
		}
	}
	return rows
}

func (r *timelineRow) addUp() {
	r.total = r.own
	for _, child := range r.children {
		child.addUp()
		r.total.Commands += child.total.Commands
		r.total.Requests += child.total.Requests
		r.total.Denials += child.total.Denials
		r.total.Files += child.total.Files
		r.total.Guesses += child.total.Guesses
	}
}

// homeOf returns the row that has an event among its effects: its call's, or else that for the untied of its time.
func homeOf(turns []*timelineRow, e event.Event) (home *timelineRow) {
	if r := findRow(turns, rowKey{callRow, e.Cause}); r != nil {
		return r
	}
	for _, turn := range turns {
		if turn.key.seq < e.Seq {
			home = turn
		}
	}
	if home != nil && len(home.children) > 0 && home.children[0].key.kind == untiedRow {
		return home.children[0]
	}
	return home
}

func findRow(rows []*timelineRow, key rowKey) *timelineRow {
	for _, r := range rows {
		if r.key == key {
			return r
		}
		if found := findRow(r.children, key); found != nil {
			return found
		}
	}
	return nil
}

// effectRows are a row's effects, as they were when it had this tally.
type effectRows struct {
	tally control.Tally
	rows  []*timelineRow
}

// effectKey is the same for the effects that share a row. They fold as in the side panes, but a guess never hides among ties.
func (v *timelineView) effectKey(e event.Event) string {
	same := fmt.Sprintf("%q", []any{e.Action, e.Target, e.Command})
	switch e.Kind {
	case event.Egress:
		same = v.egress.foldKey(e)
	case event.Denial:
		same = v.denials.foldKey(e)
	}
	return fmt.Sprint(e.Kind, e.Guess, e.Flood, same)
}

func (v *timelineView) foldEffects(of *timelineRow, effects control.Effects, err error) effectRows {
	folded := effectRows{tally: of.own}
	byKey := map[string]*eventRow{}
	for _, e := range effects.Events {
		key := v.effectKey(e)
		if byKey[key] == nil {
			r := of.below(effectRow, e.Seq, e.Time)
			r.effect = &eventRow{key: key}
			folded.rows, byKey[key] = append(folded.rows, r), r.effect
		}
		byKey[key].add(e)
	}
	if err != nil {
		folded.rows = append(folded.rows, of.remarking("These could not be read: "+err.Error()))
	} else if effects.Omitted > 0 {
		folded.rows = append(folded.rows, of.remarking(fmt.Sprintf("%d more; `atelier log --session %s` has them all", effects.Omitted, v.timeline.Session)))
	}
	return folded
}

func (r *timelineRow) remarking(text string) *timelineRow {
	row := r.below(remarkRow, r.key.seq, time.Time{})
	row.remark = text
	return row
}

func isRefusal(e event.Event) bool { return e.Kind == event.Denial || e.Verdict == event.Deny }

// rowLister lists the rows that are in open ones, and that the filters let through.
type rowLister struct {
	view  *timelineView
	words []string
	// opensDenials lists each denial without being asked.
	opensDenials bool
	rows         []*timelineRow
	// outdated is the first open row whose effects have to be read.
	outdated *timelineRow
}

func (v *timelineView) listRows() rowLister {
	const fewDenials = 200 // each call's take a read of their own
	denials := 0
	for _, turn := range v.turns {
		denials += turn.total.Denials
	}
	l := rowLister{view: v, words: strings.Fields(strings.ToLower(v.filter)), opensDenials: v.onlyDenials && denials <= fewDenials}
	for _, turn := range v.turns {
		l.add(turn, false)
	}
	return l
}

// add lists a row, and reports whether the filters let it through. All within a row that has the words counts as having them.
func (l *rowLister) add(r *timelineRow, withinMatch bool) bool {
	v := l.view
	if v.onlyDenials && r.total.Denials == 0 {
		return false
	}
	open, decided := v.opened[r.key]
	matches := withinMatch || l.matches(r)
	at, outdated := len(l.rows), l.outdated
	l.rows = append(l.rows, r)
	if matches && (open || l.opensDenials && !decided && r.own.Denials > 0) {
		l.addEffects(r)
	}
	found := false
	if open || !matches || v.filtered() && !decided {
		for _, child := range r.children {
			found = l.add(child, matches) || found
		}
	}
	if decided && !open {
		l.rows, l.outdated = l.rows[:at+1], outdated
	}
	if !matches && !found {
		l.rows = l.rows[:at]
	}
	return matches || found
}

func (l *rowLister) matches(r *timelineRow) bool {
	if len(l.words) == 0 {
		return true
	}
	text := ""
	if r.call != nil {
		text = r.call.Name + " " + r.call.Summary
	} else if r.key.kind == turnRow {
		text = r.turn.Request.Text
	}
	return hasWords(strings.ToLower(text), l.words)
}

func (l *rowLister) addEffects(r *timelineRow) {
	if !r.hasEffects() {
		return
	}
	effects, read := l.view.effects[r.key]
	if l.outdated == nil && effects.tally != r.own {
		l.outdated = r
	}
	if !read {
		l.rows = append(l.rows, r.remarking("Reading…"))
	}
	for _, row := range effects.rows {
		if !l.view.onlyDenials || row.effect == nil || isRefusal(row.effect.Event) {
			l.rows = append(l.rows, row)
		}
	}
}

// isUnfolded reports whether the list shows what is within a row.
func (v *timelineView) isUnfolded(r *timelineRow) bool {
	next := slices.Index(v.rows, r) + 1
	return 0 < next && next < len(v.rows) && v.rows[next].depth > r.depth
}
