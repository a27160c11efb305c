package tui

import (
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

// busyModel has something to show in every view.
func busyModel(t *testing.T) model {
	m := newModel(t, 120, 30)
	m.change(func(s *control.State) {
		s.Workspaces.Workspaces = []review.Summary{{Name: review.Main, Paused: "another branch", Carriable: true}, {Name: "other"}}
		s.Egress.Ports = []control.Port{{Session: "1", Cage: 80}}
	})
	m.emit(attempt(event.Deny, "a.test", "GET", "/", event.NoRule), event.Event{Kind: event.Denial, Session: "1"}, event.Event{Kind: event.Alert})
	return m
}

// choose reports whether the palette's action had anything to ask of the workstation.
func (m model) choose(words string) (calls bool) {
	m.typeText(words)
	_, cmd := m.app.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	return cmd != nil
}

func TestThePaletteHasEveryKeyOfEveryView(t *testing.T) {
	open := func(view func(model) *overlay) func(model) { return func(m model) { m.open(view(m)) } }
	views := map[string]func(model){
		"e":       func(m model) { m.openQuestion(asking("a.test", "GET")) },
		"a C":     open(func(m model) *overlay { return (&changesView{app: m.app, remarks: &remarks{}}).remarkMenu() }),
		"W b":     open(func(m model) *overlay { return m.workspaces.checkpointMenu("", nil) }),
		"I ":      open(func(m model) *overlay { return m.workspaces.omissionMenu(nil) }),
		"D enter": open(func(m model) *overlay { return m.whyView(control.Explanation{}) }),
	}
	for _, b := range busyModel(t).bindings {
		views[b.firstKey()+"  "] = func(m model) { m.prefixed = true; m.key(b.firstKey()) }
	}
	_, fromTerminal := busyModel(t).actions()
	checked := 0
	for way, open := range views {
		m := busyModel(t)
		open(m)
		way = strings.TrimSpace(way)
		top := m.topOverlay()
		isView := top == nil && (m.focused != nil || m.slot.scroll != nil) || top != nil && (top.full || way == "e" || way == "B")
		if !isView || way == helpKey || m.focused != nil && !slices.Contains([]string{"e", "D"}, way) {
			continue
		}
		common := slices.Concat(movementKeys(nil, nil), m.paneKeys())
		for _, b := range m.activeKeys() {
			key := strings.Fields(b.keys)[0]
			isShadowed := way == "D" && b.hint == "detail"
			if b.help+b.shownHint() == "" || isShadowed || way == "e" && key == "R" || slices.ContainsFunc(common, func(c binding) bool { return c.has(key) && (b.help == "" || b.isSame(c)) }) {
				continue
			}
			checked++
			if !slices.ContainsFunc(fromTerminal, func(c action) bool {
				return strings.HasPrefix(c.label, m.Prefix+" "+way+" ") && c.has(key) && c.hasWords(wordsOf(b.help+" "+b.hint))
			}) {
				t.Errorf("the palette lacks %s %s: %q, %q", way, key, b.hint, b.help)
			}
		}
	}
	if checked < 100 {
		t.Errorf("only %d keys were checked", checked)
	}
}

func TestThePaletteLeadsToTheViewOfAnAction(t *testing.T) {
	for words, want := range map[string][]string{
		"undo":             {"Changes in workspace main", "Press u: Undo"},
		"apply file":       {"Changes in workspace main", "Press a: Apply this file"},
		"remove workspace": {"Workspaces", "Press x: Remove it"},
		"rollback":         {"Workspaces", "Press b, then enter: Roll back"},
		"carry":            {"Sync is paused in workspace main", "Press c: Carry"},
		"allow always":     {"Allow a.test:443?", "Press A: Always"},
		"fork":             {"Name for the fork of workspace main"},
	} {
		m := busyModel(t)
		m.change(func(s *control.State) { s.Egress.Questions = []control.Question{asking("a.test", "GET")} })
		m.afterPrefix(":")
		if calls := m.choose(words); calls != strings.HasPrefix(want[0], "Changes") { // a review has to be read
			t.Errorf("for %q, it is %t that the workstation is called", words, calls)
		}
		m.shows(want...)
		m.lacks("Find an action")
	}
}

func TestEveryListHasThePaletteAndItsHelp(t *testing.T) {
	for key, action := range map[string]string{"w": "Rename the selected session", "W": "List its checkpoints", "E": "Add a rule that denies", "s": "Revoke the selected visitor"} {
		m := busyModel(t)
		m.afterPrefix(key)
		list := m.topOverlay()
		for _, open := range []func(){func() { m.typeText(":" + action) }, func() { m.afterPrefix(":" + action) }, func() { m.key("?") }} {
			open()
			m.shows(action)
			if len(m.overlays) != 2 || m.overlays[0] != list {
				t.Fatalf("nothing has opened over the list:\n%s", m.text())
			}
			m.key("esc")
		}
	}
	m := busyModel(t)
	m.afterPrefix("Wj")
	m.afterPrefix(":")
	m.choose("fork")
	m.shows("Name for the fork of workspace other")
}

func TestThePaletteActsOnlyOnWhatWasSeen(t *testing.T) {
	m := busyModel(t)
	m.openReview(review.Review{})
	m.key(":")
	m.Update(task(with(m.workspaces.changes.replaceReview, review.Review{Files: []review.Change{{Path: "new"}}})))
	if m.choose("apply all") {
		t.Error("what came behind the palette is applied")
	}
	m.shows("new", "Press A")
	m.key(":")
	if !m.choose("apply all") {
		t.Error("what was on show is not applied")
	}

	m.afterPrefix("W:")
	m.change(func(s *control.State) { s.Workspaces.Workspaces = s.Workspaces.Workspaces[1:] })
	if m.choose("live mode") {
		t.Error("a workspace that was not selected goes live")
	}

	m.openQuestion(asking("a.test", "GET"))
	m.afterPrefix(":")
	if m.choose("once") {
		t.Error("the question is answered")
	}
	m.shows("Allow a.test:443?", "Press O")
}

func TestThePaletteOffersAVisitorNoDecision(t *testing.T) {
	m := busyModel(t)
	m.Watch = true
	_, all := m.actions()
	views := map[string]bool{}
	for _, c := range all {
		views[c.view] = true
		if c.decides {
			t.Errorf("%q is offered", c.help)
		}
	}
	if !views["Timeline"] || views["Review"] || views["Rules"] || views["Allow a request"] {
		t.Errorf("the views are %v", views)
	}
}
