package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

const (
	// maxRows bounds an event list: it keeps so many important rows, and so many others.
	maxRows = 1000
	// maxSeqs is how many of its latest events a row remembers, to match a mark on one of them.
	maxSeqs = 64
)

// eventRow stands for an event and its repeats.
type eventRow struct {
	// Event is the latest of them.
	event.Event
	// count, sent and received are totals.
	count          int
	sent, received int64
	key            string
	seqs           []uint64
	// pathsDiffer and commandsDiffer say that the latest event's does not stand for all.
	pathsDiffer, commandsDiffer bool
	// markedBy is who has pointed the row out to everyone.
	markedBy string
}

// eventStyle is what sets one list of events apart from another.
type eventStyle interface {
	// accepts picks the list's events.
	accepts(event.Event) bool
	// foldKey is the same for the events that go in one row. Each session has rows of its own.
	foldKey(event.Event) string
	// important picks the rows that others may push neither out of the list nor out of sight.
	important(*eventRow) bool
	// row draws a row in a width. It must escape what the event says.
	row(r *eventRow, width int) string
	// heads names the columns of a row of that width.
	heads(width int) string
	// note returns text for the top border.
	note() string
}

// eventList is a pane of events, oldest first, with folding, a filter and a selection.
type eventList struct {
	app   *app
	style eventStyle
	name  string
	// empty says what will appear here.
	empty string
	// ownKeys outrank the keys that all lists have.
	ownKeys func() []binding
	// caption, if set, returns plain text on the selected row, or else the newest, to go below the rows.
	caption func(r *eventRow, width int, focused bool) string
	// pinned, if set, returns lines that stay at the bottom. They may take the whole height.
	pinned func(width, height int) []string

	rows   []*eventRow
	byKey  map[string]*eventRow
	chosen *eventRow
	onShow []*eventRow
	// headLines is how many lines were drawn above the rows.
	headLines int

	filter      string
	thisSession bool // only the current session's rows are listed
	showRoutine bool
}

func newEventList(a *app, style eventStyle, name, empty string) *eventList {
	return &eventList{app: a, style: style, name: name, empty: empty, byKey: map[string]*eventRow{}}
}

func (l *eventList) receive(events []event.Event) {
	for _, e := range events {
		if l.style.accepts(e) {
			l.add(e)
		} else if e.Kind == event.Operator && e.Action == control.MarkAction {
			l.receiveMark(e)
		}
	}
	l.trim()
}

func (l *eventList) keyOf(e event.Event) string { return e.Session + "\x00" + l.style.foldKey(e) }

func (l *eventList) add(e event.Event) {
	key := l.keyOf(e)
	r := l.byKey[key]
	switch {
	case r == nil:
		r = &eventRow{key: key}
		l.byKey[key] = r
		l.rows = append(l.rows, r)
	case l.app.focused == pane(l): // rows stay in place while the user chooses among them
	case r != l.rows[len(l.rows)-1]:
		l.rows = append(remove(l.rows, r), r)
	}
	r.add(e)
}

func (r *eventRow) add(e event.Event) {
	if r.seqs != nil {
		r.pathsDiffer = r.pathsDiffer || e.Path != r.Path
		r.commandsDiffer = r.commandsDiffer || !slices.Equal(e.Command, r.Command)
	}
	r.Event = e
	r.count += e.Times()
	r.sent += e.Sent
	r.received += e.Received
	r.seqs = append(r.seqs[max(len(r.seqs)-maxSeqs, 0):], e.Seq)
}

func (l *eventList) receiveMark(mark event.Event) {
	if len(mark.Evidence) == 0 {
		return
	}
	r, found := find(l.rows, func(r *eventRow) bool { return slices.Contains(r.seqs, mark.Evidence[0]) })
	if !found {
		return
	}
	r.markedBy = mark.By
	if time.Since(mark.Time) < noticeTime {
		l.app.say(fmt.Sprintf("%s marked a row in %s", mark.By, l.name))
	}
}

// newest keeps the last so many important rows and the last so many others.
func (l *eventList) newest(rows []*eventRow, important, others int) (kept []*eventRow) {
	for _, r := range slices.Backward(rows) {
		room := &others
		if r.markedBy != "" || l.style.important(r) {
			room = &important
		}
		if *room > 0 {
			kept = append(kept, r)
			*room--
		}
	}
	slices.Reverse(kept)
	return kept
}

func (l *eventList) trim() {
	if len(l.rows) <= maxRows {
		return
	}
	l.rows = l.newest(l.rows, maxRows, maxRows)
	clear(l.byKey)
	for _, r := range l.rows {
		l.byKey[r.key] = r
	}
}

// listed returns the rows that the filters let through.
func (l *eventList) listed() []*eventRow {
	words := strings.Fields(strings.ToLower(l.filter))
	return slices.DeleteFunc(slices.Clone(l.rows), func(r *eventRow) bool {
		if r.Routine && !l.showRoutine || l.thisSession && r.Session != l.app.slot.session {
			return true
		}
		return len(words) > 0 && !hasWords(searchText(r.Event), words)
	})
}

// selected returns the row that keys act on, or nil. It stays the same while new rows arrive.
func (l *eventList) selected() *eventRow {
	rows := l.listed()
	if len(rows) == 0 {
		l.chosen = nil
	} else if !slices.Contains(rows, l.chosen) {
		l.chosen = rows[len(rows)-1]
	}
	return l.chosen
}

func (l *eventList) hasSelection() bool { return l.selected() != nil }

// position finds the selection and the top row on show among the listed rows. The list remembers
// the rows and not their indexes, which change as rows come and go.
func (l *eventList) position(rows []*eventRow) listPosition {
	p := listPosition{selected: slices.Index(rows, l.selected()), first: len(rows)}
	if len(l.onShow) > 0 && slices.Contains(rows, l.onShow[0]) {
		p.first = slices.Index(rows, l.onShow[0])
	}
	return p
}

func (l *eventList) move(by int) {
	rows := l.listed()
	if len(rows) == 0 {
		return
	}
	p := l.position(rows)
	p.move(by, len(rows))
	l.chosen = rows[p.selected]
}

func (l *eventList) point(row, wheel int) {
	if wheel != 0 {
		l.move(wheel)
	} else if row -= l.headLines; row >= 0 && row < len(l.onShow) {
		l.chosen = l.onShow[row]
	}
}

func (l *eventList) keys() []binding {
	page := func() int { return max(len(l.onShow)-1, 1) }
	return slices.Concat(l.ownKeys(), l.commonKeys(), movementKeys(page, l.move))
}

const noRow = "There is no row yet"

// commonKeys are the same in every list of events.
func (l *eventList) commonKeys() []binding {
	return []binding{
		{keys: "enter", hint: "detail", help: "Open the selected row", when: l.hasSelection, whyNot: noRow, run: l.showSelected},
		{keys: timelineKey, hint: "timeline", help: "Go to its tool call in the timeline", when: l.hasSelection, whyNot: noRow, run: l.showInTimeline},
		{keys: "/", hint: "filter", help: "Filter by words", run: l.askFilter},
		{keys: "s", hint: choose(l.thisSession, "all sessions", "this session"), help: "Show this session's rows alone, or all", run: do(func() { l.thisSession = !l.thisSession })},
		{keys: "m", hint: "mark", help: "Mark the row for everyone who is attached", when: l.hasSelection, whyNot: noRow, run: l.markSelected},
	}
}

func (l *eventList) toggleRoutine() { l.showRoutine = !l.showRoutine }

func (l *eventList) showSelected() tea.Cmd { return l.app.showEvent(l.selected()) }

func (l *eventList) explainSelected() tea.Cmd { return l.app.showWhy(l.selected().Seq) }

func (l *eventList) showInTimeline() tea.Cmd { return l.app.showTimeline(l.selected().Event) }

func (l *eventList) markSelected() tea.Cmd {
	return call(l.app, control.Mark.Call, control.MarkRequest{Seq: l.selected().Seq, By: l.app.Name}, nil)
}

func (l *eventList) askFilter() tea.Cmd {
	return l.app.prompt("Show only rows with these words", l.filter, func(text string) tea.Cmd {
		l.filter = text
		return nil
	})
}
