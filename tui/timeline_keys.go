package tui

import (
	"maps"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/event"
)

const (
	// timelineKey leads to the timeline from wherever a session or an event is on show.
	timelineKey   = "l"
	timelineGroup = "In the timeline"
)

func (v *timelineView) bindKeys() {
	m := v.menu
	m.keys = nil
	folded := func(r *timelineRow) bool { return r.opens() && !v.isUnfolded(r) }
	isEffect := func(r *timelineRow) bool { return r.effect != nil }
	isEvent := func(r *timelineRow) bool { return r.seq() != 0 }
	hasScreen := func(r *timelineRow) bool { return isEvent(r) && (r.effect == nil || r.effect.Session != "") }
	unfold := func(r *timelineRow) tea.Cmd { return v.setOpen(r, true) }
	why := func(r *timelineRow) tea.Cmd { return v.showWhy(r.seq()) }
	const noEvent, empty = "That is for a request, a call or an event", "Nothing is tied to this row"

	m.bindIf(binding{keys: "enter space", hint: "open", help: "Open the row, or close it; explain an event", whyNot: empty}, folded, unfold)
	m.bindIf(binding{keys: "enter space", hint: "fold"}, v.isUnfolded, v.fold)
	m.bindIf(binding{keys: "enter space"}, isEffect, why)
	m.bindIf(binding{keys: "right l", label: "→ l", help: "Open the row", whyNot: "There is no more to open here"}, folded, unfold)
	m.bindIf(binding{keys: "left h", label: "← h", help: "Close the row, or the one that it is in", whyNot: "This turn is closed"},
		func(r *timelineRow) bool { return r.parent != nil || v.isUnfolded(r) }, v.fold)
	m.bindIf(binding{keys: "w", hint: "why", help: "Explain the row: the facts, then the story", whyNot: noEvent}, isEvent, why)
	m.bindIf(binding{keys: "v", hint: "screen then", help: "Show the screen as it was at that moment", decides: true, whyNot: "No screen belongs to this row"},
		hasScreen, func(r *timelineRow) tea.Cmd { return v.showScreenAt(r.seq()) })
	hasTurn := func(step int) func() bool { return func() bool { return v.nextTurn(step) >= 0 } }
	goToTurn := func(step int) func() tea.Cmd {
		return do(func() { v.move(v.nextTurn(step) - m.position.selected) })
	}
	m.keys = slices.Concat(m.keys, []binding{
		{keys: "/", hint: "filter", help: "Filter the requests and calls by words", run: v.askFilter},
		{keys: "d", hintNow: func() string { return choose(v.onlyDenials, "all rows", "denials") }, help: "Show only what led to a denial, or all", run: v.toggleOnlyDenials},
		{keys: "]", help: "Go to the next turn", when: hasTurn(1), whyNot: "There is no later turn", run: goToTurn(1)},
		{keys: "[", help: "Go to the previous turn", when: hasTurn(-1), whyNot: "There is no earlier turn", run: goToTurn(-1)},
		{keys: "G end", hintNow: func() string { return choose(v.isLive() && !v.following, "follow", "") }, help: "Go to the end, and follow the session", run: v.follow},
		{keys: "s", hint: "other session", help: "Show another session's timeline, also one that has ended", run: v.askTimeline},
		{keys: helpKey, hint: "help", run: with(v.showHelpOn, timelineGroup)},
	}, movementKeys(m.page, v.move))
}

func (a *app) timelineKeys() []binding { return ownKeys(newTimelineView(a, "").menu.keys) }

func (v *timelineView) isLive() bool {
	return v.timeline.Ended.IsZero() && v.isRunning(v.timeline.Session)
}

func (v *timelineView) move(by int) {
	v.menu.move(by)
	v.reveal = false
	v.following = v.menu.position.selected >= len(v.rows)-1
}

func (v *timelineView) follow() tea.Cmd {
	v.following = true
	if len(v.turns) == 0 {
		return nil
	}
	v.openUnlessClosed(v.turns[len(v.turns)-1])
	return v.relist()
}

// nextTurn returns the index of the nearest turn's row in a direction, or -1.
func (v *timelineView) nextTurn(step int) int {
	for at := v.menu.position.selected + step; 0 <= at && at < len(v.rows); at += step {
		if v.rows[at].parent == nil {
			return at
		}
	}
	return -1
}

func (v *timelineView) setOpen(r *timelineRow, open bool) tea.Cmd {
	v.opened[r.key], v.following, v.wanted = open, false, event.Event{}
	v.reveal = open
	return v.relist()
}

func (v *timelineView) fold(r *timelineRow) tea.Cmd {
	if !v.isUnfolded(r) {
		r = r.parent
	}
	return v.setOpen(r, false)
}

func (v *timelineView) askFilter() tea.Cmd {
	return v.prompt("Show only the requests and calls with these words", v.filter, func(text string) tea.Cmd {
		v.filter = strings.TrimSpace(text)
		return v.refilter()
	})
}

func (v *timelineView) toggleOnlyDenials() tea.Cmd {
	v.onlyDenials = !v.onlyDenials
	return v.refilter()
}

// refilter forgets what was closed, which would hide matches, and keeps the selected row in the list if it can.
func (v *timelineView) refilter() tea.Cmd {
	if v.timeline.Turns == nil {
		return nil
	}
	maps.DeleteFunc(v.opened, func(_ rowKey, open bool) bool { return !open })
	if r, exists := v.menu.selected(); exists {
		for r = r.parent; r != nil; r = r.parent {
			v.opened[r.key] = true
		}
	}
	if v.following {
		return v.follow()
	}
	return v.relist()
}
