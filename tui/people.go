package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// maxSeqs is how many repeats back a row still knows a mark for its own.
const maxSeqs = 64

func init() {
	register(func(a *app) {
		shared := func() bool { return len(a.company.Invited) > 0 }
		a.bind(binding{keys: "s", help: "See who is here; hand over the keyboard, or revoke a guest", run: a.showPeople})
		a.addSegment(10, func() string {
			var names []string
			for _, p := range a.others() {
				names = append(names, escape.Line(p.Name))
			}
			switch {
			case len(names) > 3:
				return a.theme.info.Render(fmt.Sprint("with ", len(names), " others"))
			case len(names) > 0:
				return a.theme.info.Render("with " + strings.Join(names, ", "))
			case shared():
				return a.theme.info.Render("shared")
			}
			return ""
		})
		a.addSegment(80, a.keyboardBadge)
	})
}

func (o Options) person() control.Person {
	switch {
	case o.Remote:
		return control.Person{Name: o.Name, Role: control.Visitor}
	case o.Watch:
		return control.Person{Name: o.Name, Role: control.Watcher}
	}
	return control.Person{Name: o.Name, Role: control.Owner}
}

// mayType is a courtesy to the user. It is the workstation that decides.
func (a *app) mayType() bool {
	return !a.Watch || a.Remote && a.company.Keyboard == control.Keyboard{Visitor: a.Name, Session: a.slot.session}
}

func (a *app) others() []control.Person {
	others := slices.Clone(a.company.Present)
	if i := slices.Index(others, a.person()); i >= 0 {
		return slices.Delete(others, i, i+1)
	}
	return others
}

func (a *app) keyboardBadge() string {
	switch keyboard := a.company.Keyboard; {
	case a.Remote && keyboard.Visitor == a.Name:
		return a.theme.warnBadge.Render(fmt.Sprint("you can type in ", a.sessionIndex(keyboard.Session)+1))
	case a.Watch:
		return a.theme.badge.Render("watching")
	case keyboard.Visitor != "":
		return a.theme.warnBadge.Render(fmt.Sprint(escape.Line(keyboard.Visitor), " can type in ", a.sessionIndex(keyboard.Session)+1))
	}
	return ""
}

// people lists the guests, present or not, and then everyone else who is attached.
func (a *app) people() (people []control.Person) {
	for _, name := range a.company.Invited {
		people = append(people, control.Person{Name: name, Role: control.Visitor})
	}
	return append(people, slices.DeleteFunc(slices.Clone(a.company.Present), func(p control.Person) bool { return p.Role == control.Visitor })...)
}

func (a *app) peopleRows(int) (rows []string) {
	t := a.theme
	for _, p := range a.people() {
		sign, about := t.good.Render("●"), t.dim.Render(string(p.Role))
		if !slices.Contains(a.company.Present, p) {
			sign, about = t.dim.Render("○"), t.dim.Render("invited, not connected")
		} else if p.Role == control.Visitor && a.company.Keyboard.Visitor == p.Name {
			about += t.warn.Render(fmt.Sprint(" · can type in session ", a.sessionIndex(a.company.Keyboard.Session)+1))
		}
		rows = append(rows, sign+" "+a.fit(t.bold.Render(escape.Line(p.Name)), 24)+" "+about)
	}
	return rows
}

func (a *app) showPeople() tea.Cmd {
	selected := 0
	guest := func() string {
		if selected < len(a.company.Invited) {
			return a.company.Invited[selected]
		}
		return ""
	}
	isGuest := func() bool { return guest() != "" }
	handOver := func() tea.Cmd {
		to := control.Keyboard{Visitor: guest(), Session: a.slot.session}
		if a.company.Keyboard.Visitor == to.Visitor {
			to = control.Keyboard{}
		}
		return call(a, control.HandOver.Call, to, func(control.Nothing) tea.Cmd { a.closeAll(); return nil })
	}
	view := a.menu("People", &selected, a.peopleRows,
		binding{keys: "enter", hint: "give or take back the keyboard", decides: true, when: isGuest, run: handOver},
		binding{keys: "x", hint: "revoke", decides: true, when: isGuest, run: func() tea.Cmd { return call(a, control.Revoke.Call, guest(), nil) }})
	view.note = func() string { return a.theme.dim.Render("`atelier share` invites guests") }
	return a.open(view)
}

func (l *eventList) mark() tea.Cmd {
	return call(l.app, control.Mark.Call, control.MarkRequest{Seq: l.selected().Seq, By: l.app.Name}, nil)
}

func (l *eventList) sawMark(mark event.Event) {
	for _, r := range l.rows {
		if len(mark.Evidence) > 0 && slices.Contains(r.seqs, mark.Evidence[0]) {
			if r.markedBy = mark.By; time.Since(mark.Time) < noticeTime {
				l.app.say(fmt.Sprintf("%s marked a row in %s", mark.By, l.name))
			}
		}
	}
}
