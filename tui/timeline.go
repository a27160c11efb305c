package tui

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

// timelineDelay is the time from an event until the timeline is read again. One read then serves a burst of them.
const timelineDelay = 250 * time.Millisecond

// timelineView shows a session as a tree: its turns, their tool calls, and what each of those caused.
type timelineView struct {
	*app
	menu     *menu[*timelineRow]
	timeline control.Timeline
	turns    []*timelineRow
	rows     []*timelineRow // those that are listed now
	// opened has the rows that were opened or closed. Any other is open only if a filter has found something in it.
	opened  map[rowKey]bool
	effects map[rowKey]effectRows

	filter      string
	onlyDenials bool
	// following keeps the selection on the last row.
	following bool
	// reveal is set from when a row is opened until its contents have been scrolled to.
	reveal bool
	// wanted is an event to select once it is listed.
	wanted event.Event
	// stale says that events have come since the read that is under way was asked for.
	reading, stale, readingEffects bool
}

func newTimelineView(a *app, session string) *timelineView {
	v := &timelineView{app: a, opened: map[rowKey]bool{}, effects: map[rowKey]effectRows{}}
	v.timeline.Session = session
	m := newMenu(a, "", func() []*timelineRow { return v.rows }, nil)
	v.menu = m
	m.snug, m.view, m.note, m.empty = false, v.view, v.note, "Reading…"
	m.point = func(line, wheel int) {
		m.pointAt(line, wheel)
		v.move(0)
	}
	v.bindKeys()
	return v
}

func (a *app) showCurrentTimeline() tea.Cmd {
	if session, listed := a.current(); listed {
		return a.showTimeline(event.Event{Session: session.ID})
	}
	return a.askTimeline()
}

// askTimeline reaches a session that is no longer listed, since the journal outlasts it.
func (a *app) askTimeline() tea.Cmd {
	return a.prompt("Number of a session, running or ended", "", func(text string) tea.Cmd {
		return call(a, control.ReadTimeline.Call, strings.TrimSpace(text), ifStillHere(a, func(timeline control.Timeline) tea.Cmd {
			v := a.openTimeline(event.Event{Session: timeline.Session})
			return v.replace(timeline, nil)
		}))
	})
}

// showTimeline opens that of an event's session, at the event. One with no Seq stands for the end.
func (a *app) showTimeline(at event.Event) tea.Cmd {
	if at.Session == "" {
		return a.refuse("This belongs to no session, so it is in no timeline")
	}
	v := a.openTimeline(at)
	return v.read()
}

func (a *app) openTimeline(at event.Event) *timelineView {
	if a.timeline != nil {
		a.close(a.timeline.menu.overlay)
	}
	v := newTimelineView(a, at.Session)
	v.wanted, v.following, v.reading = at, at.Seq == 0, true
	v.menu.title = v.title()
	a.timeline = v
	a.open(v.menu.overlay)
	return v
}

// followTimeline has an open timeline read again if any of these events may be in it.
func (a *app) followTimeline(events []event.Event) tea.Cmd {
	v := a.timeline
	if v == nil || !v.isOpen() {
		a.timeline = nil
		return nil
	}
	// A changed file has no session where several share its workspace.
	v.stale = v.stale || slices.ContainsFunc(events, func(e event.Event) bool { return e.Session == v.timeline.Session || e.Session == "" && e.Cause != 0 })
	return v.readIfStale()
}

func (v *timelineView) isOpen() bool { return slices.Contains(v.overlays, v.menu.overlay) }

func (v *timelineView) read() tea.Cmd {
	return try(v.app, control.ReadTimeline.Call, v.timeline.Session, v.replace)
}

func (v *timelineView) readIfStale() tea.Cmd {
	if !v.stale || v.reading {
		return nil
	}
	v.stale, v.reading = false, true
	return v.delayed(timelineDelay, v.read())
}

func (v *timelineView) replace(timeline control.Timeline, err error) tea.Cmd {
	v.reading = false
	isFirst := v.timeline.Turns == nil
	switch {
	case !v.isOpen():
		return nil
	case err != nil && isFirst:
		v.close(v.menu.overlay)
		return v.fail(err)
	case err != nil:
		return v.refuse("The timeline is out of date: " + err.Error()) // a box would take the user's keys
	}
	v.timeline, v.turns = timeline, turnRows(timeline)
	if last := len(v.turns) - 1; last >= 0 && v.following {
		v.openUnlessClosed(v.turns[last])
	}
	if isFirst && v.wanted.Seq != 0 {
		v.openWanted()
	}
	return tea.Batch(v.relist(), v.readIfStale())
}

func (v *timelineView) openUnlessClosed(r *timelineRow) {
	if _, decided := v.opened[r.key]; !decided && !v.filtered() {
		v.opened[r.key] = true
	}
}

// openWanted opens the rows that lead to the wanted event, and selects the innermost.
func (v *timelineView) openWanted() {
	home := homeOf(v.turns, v.wanted)
	for r := home; r != nil; r = r.parent {
		v.opened[r.key] = true
	}
	if home != nil {
		v.rows, v.reveal = []*timelineRow{home}, true
	}
	if home == nil || !home.hasEffects() {
		v.mention(notListed)
	}
}

const notListed = "That event is routine, or one of too many to list; it belongs here"

// relist lists the rows anew, and keeps the selection on its row, or else on the nearest that holds it.
func (v *timelineView) relist() tea.Cmd {
	was, _ := v.menu.selected()
	list := v.listRows()
	v.rows = list.rows
	v.menu.empty = choose(v.filtered(), "No request or call matches", "This session has done nothing yet")
	for was != nil && !v.selectRow(was.key) {
		was = was.parent
	}
	if v.following {
		v.menu.move(toEnd)
	}
	v.menu.move(0)
	return v.readEffects(list.outdated)
}

func (v *timelineView) selectRow(key rowKey) bool {
	at := slices.IndexFunc(v.rows, func(r *timelineRow) bool { return r.key == key })
	if at >= 0 {
		v.menu.position.selected = at
	}
	return at >= 0
}

// readEffects reads those of one row at a time. Listing them finds the next row that needs it.
func (v *timelineView) readEffects(r *timelineRow) tea.Cmd {
	if r == nil || v.readingEffects {
		return nil
	}
	v.readingEffects = true
	request := control.EffectsRequest{Session: v.timeline.Session, Turn: r.turn.Seq}
	if r.call != nil {
		request.Call = r.call.Seq
	}
	return try(v.app, control.ReadEffects.Call, request, func(effects control.Effects, err error) tea.Cmd {
		v.readingEffects = false
		if !v.isOpen() {
			return nil
		}
		v.effects[r.key] = v.foldEffects(r, effects, err)
		next := v.relist()
		v.selectWanted(r)
		return next
	})
}

// selectWanted moves from a row to the wanted event among its effects, unless the user has moved meanwhile.
func (v *timelineView) selectWanted(of *timelineRow) {
	if now, _ := v.menu.selected(); v.wanted.Seq == 0 || now == nil || now.key != of.key {
		return
	}
	key := v.effectKey(v.wanted)
	hasIt := func(r *timelineRow) bool {
		return r.effect != nil && (r.effect.key == key || slices.Contains(r.effect.seqs, v.wanted.Seq))
	}
	if r, found := find(v.effects[of.key].rows, hasIt); found {
		v.selectRow(r.key)
	} else {
		v.mention(notListed)
	}
	v.wanted = event.Event{}
}

func (v *timelineView) filtered() bool { return v.filter != "" || v.onlyDenials }
