package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// action is a row of the palette.
type action struct {
	binding
	// view names where the key is, if the user has to go there first.
	view string
	// hints are what the hint bar may call it.
	hints string
}

// keyedView is a view with keys of its own.
type keyedView struct {
	name string
	// entry follows the prefix. Where the view is within another, then is the key that goes on to it.
	entry binding
	then  string
	keys  []binding
}

// keyedViews lists every view. Each is made empty, only for its keys.
func (a *app) keyedViews() []keyedView {
	w, by := a.workspaces, a.prefixBinding
	review := &changesView{app: a}
	question := &questionView{app: a, rules: []control.RuleChoice{{}, {Scope: "a wider or a narrower one"}}}
	toQuestion := binding{keys: "e", decides: true, when: a.egress.canAnswer, whyNot: "No question is waiting", run: a.egress.answerOrFocus}
	toEgress := binding{keys: "e", run: do(func() { a.focus(a.egress.list) })}
	denialsKeys := slices.DeleteFunc(a.denials.list.commonKeys(), func(b binding) bool { return b.has("enter") }) // it has its own
	return []keyedView{
		{"Review", by("a"), "", review.keys()},
		{"Remarks", by("a"), "C", review.remarkMenu().keys},
		{"Board", by("w"), "", newBoard(a).menu.keys},
		{"Timeline", by(timelineKey), "", newTimelineView(a, "").menu.keys},
		{"Workspaces", by("W"), "", w.menu().keys},
		{"Checkpoints", by("W"), "b", w.checkpointMenu("", nil).keys},
		{"Left out", by("I"), "", w.omissionMenu(nil).keys},
		{"Paused sync", by("B"), "", w.pauseQuestion().keys},
		{"Allow a request", toQuestion, "", question.keys()},
		{"Egress", toEgress, "", a.egress.list.keys()},
		{"Rules", by("E"), "", newRulesView(a).menu.keys},
		{"Ports", by("P"), "", a.ports.menu(nil).keys},
		{"Denials", by("D"), "", slices.Concat(a.denials.keys(), denialsKeys)},
		{"Why", by("D"), "enter", a.whyView(control.Explanation{}).keys},
		{"Alerts", by("!"), "", a.alerts.menu().keys},
		{"People", by("s"), "", a.peopleMenu().keys},
		{"Scrollback", by("["), "", a.scrollKeys()},
	}
}

// actions lists what the user can do where they are, and all else: with the prefix, in the other views, and showing each session.
func (a *app) actions() (here, others []action) {
	for _, c := range a.actionsOf(a.bindings) {
		c.label, c.run = a.Prefix+" "+c.firstKey(), a.anywhere(c.run)
		others = append(others, c)
	}
	active := a.activeKeys()
	for _, c := range a.actionsOf(active) {
		if !slices.ContainsFunc(others, func(other action) bool { return other.help == c.help }) {
			c.label, c.run = c.firstKey(), a.ifSeen(c.binding)
			here = append(here, c)
		}
	}
	for _, p := range a.keyedViews() {
		for _, c := range a.actionsOf(p.keys) {
			if a.mayUse(p.entry) && !slices.ContainsFunc(active, c.isSame) {
				others = append(others, a.leadingTo(p, c))
			}
		}
	}
	for _, s := range a.state.Sessions {
		listed := func() bool { return a.sessionIndex(s.ID) >= 0 }
		others = append(others, action{binding: binding{
			help: escape.Line("Show session " + s.ID + " " + s.Name), when: listed, whyNot: "That session has gone", run: a.anywhere(with(a.showNumber, s.ID)),
		}})
	}
	return here, others
}

// actionsOf lists the keys that the user may use. A binding without help is a variant of the first for its key that has some.
func (a *app) actionsOf(keys []binding) (actions []action) {
	own := ownKeys(keys)
	for i, b := range own {
		if !a.mayUse(b) || b.run == nil {
			continue
		}
		isFirst := slices.IndexFunc(own, func(other binding) bool { return other.keys == b.keys }) == i
		variants := slices.DeleteFunc(slices.Clone(keys), func(other binding) bool {
			return other.keys != b.keys || other.help != b.help && (other.help != "" || !isFirst)
		})
		c := action{binding: b}
		c.when = func() bool { return slices.ContainsFunc(variants, binding.applies) }
		c.run = func() tea.Cmd {
			first, _ := find(variants, binding.applies)
			return first.run()
		}
		for _, variant := range variants {
			c.hints += " " + variant.hint + " " + variant.shownHint()
		}
		actions = append(actions, c)
	}
	return actions
}

func (a *app) anywhere(run func() tea.Cmd) func() tea.Cmd {
	return func() tea.Cmd {
		a.closeAll()
		return run()
	}
}

// leadingTo makes an action open its view and name its key. It is the user who presses that, with the view in sight.
func (a *app) leadingTo(p keyedView, c action) action {
	keys := strings.Fields(p.then + " " + c.firstKey())
	help := c.help
	c.view, c.label = p.name, a.Prefix+" "+p.entry.firstKey()+" "+strings.Join(keys, " ")
	c.when, c.whyNot = p.entry.when, p.entry.whyNot
	c.run = a.anywhere(func() tea.Cmd {
		a.pointOut(strings.Join(keys, ", then "), help) // first, since a view that has nothing to show says so
		return p.entry.run()
	})
	return c
}

func (a *app) pointOut(keys, help string) { a.mention("Press " + keys + ": " + help) }

// ifSeen runs a key of the view that the palette covers, unless that would act on what has come since.
// A question takes only its own keys.
func (a *app) ifSeen(b binding) func() tea.Cmd {
	top := a.topOverlay()
	subject := func() string {
		if top == nil || top.subject == nil {
			return ""
		}
		return top.subject()
	}
	applied, seen := b.applies(), subject()
	return func() tea.Cmd {
		now, bound := find(a.actionsOf(a.activeKeys()), func(c action) bool { return c.isSame(b) })
		switch {
		case !bound || !now.applies():
			return a.refuse("That does not apply any more")
		case !applied || subject() != seen || top != nil && !top.full:
			a.pointOut(b.firstKey(), b.help)
			return nil
		}
		return now.run()
	}
}
