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

// key presses a key by the name that bindings give it.
func (m model) key(name string) { m.Update(tea.KeyPressMsg{Text: name}) }

func (m model) openReview(r review.Review) {
	r.Name = review.Main
	m.Update(task(with(m.workspaces.showChanges, r.Summary)))
	v := m.workspaces.changes
	v.busy = false
	m.Update(task(with(v.replaceReview, r)))
	m.Update(task(do(func() { v.patch.loaded = len(v.rows) > 0 })))
}

// Each key that the manual has ever named is here, with a word of what it does. Add to this, and change nothing.
func TestDocumentedKeysKeepTheirMeaning(t *testing.T) {
	a := newApp(t.Context(), Options{Prefix: defaultPrefix})
	for _, place := range []struct {
		bindings []binding
		keys     string
	}{
		{a.bindings, "c:shell C:command g:agent t:second ,:Rename n:next p:previous 1:session 9:session w:every l:timeline F:Fork j:needs x:End ctrl+r:Restart b:back " +
			"o:next right:next down:next left:previous up:previous z:fill %:side [:Scroll pgup:Scroll /:Search d:Leave ::Find ?:keys " +
			"!:alerts space:Pause r:Resume D:denials a:Review W:workspaces +:new L:live I:left B:branch " +
			"e:question E:rules P:Publish H:port T:atelier.toml u:URLs y:copy v:image s:who"},
		{slices.Concat(a.egress.list.keys(), a.paneKeys()), "S:session A:always h:routine w:Explain l:timeline enter:Open /:Filter s:alone m:Mark tab:next esc:back ?:keys " +
			"j:down down:down k:up up:up pgdown:page ctrl+f:page pgup:page ctrl+b:page g:start home:start G:end end:end"},
		{a.denials.list.keys(), "enter:Explain t:shell r:probes"},
		{a.timelineKeys(), "enter:Open space:Open right:Open l:Open left:Close h:Close w:Explain v:screen /:Filter d:denial ]:next [:previous G:follow s:another"},
		{a.scrollKeys(), "/:Search ?:Search n:above N:below y:Copy q:back esc:back"},
		{a.endedKeys(), "enter:Close ctrl+r:again l:timeline c:shell tab:next q:Leave ?:keys"},
		{(&changesView{app: a}).keys(), "j:next k:previous n:hunk p:hunk J:line space:Scroll +:more -:less /:Search f:match F:match v:seen i:new " +
			"c:Remark C:remarks P:Paste R:resolve A:Apply X:Discard a:Apply x:Discard s:hunk z:hunk b:branch u:Undo r:newest l:timeline"},
	} {
		for pair := range strings.FieldsSeq(place.keys) {
			colon := strings.LastIndex(pair, ":")
			key, word := pair[:colon], pair[colon+1:]
			if b, _ := find(place.bindings, func(b binding) bool { return b.has(key) && b.help != "" }); !strings.Contains(b.help, word) {
				t.Errorf("%s was about %q, and is now %q", key, word, b.help)
			}
		}
	}
}

func TestAKeyThatDoesNothingSaysWhy(t *testing.T) {
	commit := review.History{Commits: []review.Commit{{ID: "0123456789", Subject: "first"}}}
	for name, open := range map[string]func(model){
		"the prefix":         func(m model) { m.afterPrefix("") },
		"no terminal":        func(model) {},
		"an empty pane":      func(m model) { m.afterPrefix("D") },
		"an allowed request": func(m model) { m.emit(attempt(event.Allow, "a.test", "GET", "/", "a.test")); m.afterPrefix("e") },
		"the scrollback":     func(m model) { m.afterPrefix("[") },
		"the help":           func(m model) { m.afterPrefix("?") },
		"the people":         func(m model) { m.afterPrefix("s") },
		"no rules":           func(m model) { m.afterPrefix("E") },
		"an empty review":    func(m model) { m.openReview(review.Review{}) },
		"a file":             func(m model) { m.openReview(review.Review{Files: []review.Change{{Path: "a"}}}) },
		"a commit":           func(m model) { m.openReview(review.Review{Histories: []review.History{commit}}) },
		"an empty timeline":  func(m model) { m.afterPrefix("l") },
		"a bare turn":        func(m model) { m.openTimeline(control.Turn{Seq: 2, Number: 1}) },
		"a question that has gone": func(m model) {
			m.openQuestion(control.Question{ID: 1, EachTime: true})
			m.change(func(s *control.State) { s.Egress.Questions = nil })
		},
	} {
		m := newModel(t, 120, 30)
		open(m)
		bindings, prefixed := m.activeKeys(), m.prefixed
		explained := 0
		for _, b := range bindings {
			key := strings.Fields(b.keys)[0]
			if _, works := findBinding(bindings, tea.KeyPressMsg{Text: key}); works {
				continue
			}
			m.prefixed = prefixed
			m.key(key)
			explained++
			if said := m.line(-1); !strings.Contains(said, "✗") || strings.Contains(said, "does nothing") {
				t.Errorf("in %s, %s gives %q", name, key, said)
			}
		}
		if explained == 0 {
			t.Errorf("every key works in %s", name)
		}
		m.prefixed = prefixed
		m.key("~")
		m.lineHas(-1, "~ does nothing")
	}
}

func TestAnUnknownKeyLeavesTheHintsInSight(t *testing.T) {
	m := newModel(t, 120, 30)
	m.openQuestion(asking("a.test", "GET"))
	m.key("o")
	m.lineHas(-1, "Atelier", "It takes a capital O", "O once", "esc later")
}

func TestFootersSayWhatAKeyWillDoNow(t *testing.T) {
	m := newModel(t, 80, 30)
	m.change(func(s *control.State) { s.Sessions[0].State = control.Exited })
	m.lineHas(-1, "enter close and leave")
	m.afterPrefix("")
	m.lineHas(-1, "w board", ": find", "d detach", "? help")
	m.Update(tea.WindowSizeMsg{Width: 200, Height: 30})
	m.key("z")
	m.afterPrefix("")
	m.lineHas(-1, "z unzoom")
	m.key("w")
	m.lineHas(-1, "x take off the list")

	refused := asking("a.test", "GET").Attempt
	refused.Verdict = event.Deny
	m.emit(refused)
	m.afterPrefix("e")
	m.lineHas(-1, "A always", "s this session")
	m.lineLacks(-1, "S allow") // its session has ended
	m.key("s")
	m.lineHas(-1, "s all sessions")
	refused.DenyRule = true
	m.emit(refused)
	m.lineLacks(-1, "A always")

	m.change(func(s *control.State) {
		s.Egress.Ports = []control.Port{{Session: "1", Cage: 80}, {Session: "1", Cage: 81, Host: 8081}}
	})
	m.afterPrefix("P")
	m.lineHas(-1, "enter publish ")
	m.key("j")
	m.lineHas(-1, "enter stop publishing")

	m.openReview(review.Review{Files: []review.Change{{Path: "a", Conflict: "both"}, {Path: "b", Refused: "a device"}}})
	m.lineHas(-1, "a choose a side", "esc close")
	m.key("j")
	m.Update(task(do(func() { m.workspaces.changes.patch.loaded = true })))
	m.lineLacks(-1, "a apply file")
}

func TestTheHelpHasEveryKeyOnPagesThatFit(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {120, 35}, {200, 50}} {
		m := newModel(t, size[0], size[1])
		m.afterPrefix("?")
		pages := m.text()
		for strings.Contains(m.line(-1), "next page") {
			m.key("right")
			pages += m.text()
		}
		if strings.Contains(pages, "…") || strings.Contains(pages, "↑↓") {
			t.Errorf("at %v, a page is cut:\n%s", size, pages)
		}
		for _, group := range m.keyGroups() {
			for _, b := range group.keys {
				if start := b.help[:min(len(b.help), 25)]; !strings.Contains(pages, start) || !strings.Contains(pages, group.title) {
					t.Errorf("at %v, no page has %q of %q", size, start, group.title)
				}
			}
		}
	}
}

func TestTheHelpOpensAtThePlaceOfTheUser(t *testing.T) {
	m := newModel(t, 80, 24)
	m.afterPrefix("D?")
	m.shows("In a side pane")
	m.Update(tea.WindowSizeMsg{Width: 120, Height: 35})
	m.openReview(review.Review{})
	m.key("?")
	for _, b := range m.workspaces.changes.keys() {
		m.shows(b.help[:min(len(b.help), 25)])
	}
}

func TestThePaletteHasTheActionsOfTheReview(t *testing.T) {
	m := newModel(t, 120, 30)
	m.openReview(review.Review{Files: []review.Change{{Path: "a"}}})
	m.typeText(":search all changes")
	m.key("enter")
	m.shows("Changes in workspace main")
	if m.activeInput() == nil || strings.Contains(m.text(), "Find an action") {
		t.Errorf("no search has begun:\n%s", m.text())
	}
	m.key("esc")
	m.typeText(":board")
	m.shows(`ctrl+\ w`)
	m.key("enter")
	m.key("esc")
	m.lacks("Changes in")
}
