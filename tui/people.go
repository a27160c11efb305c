package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

func (o Options) person() control.Person {
	switch {
	case o.Remote:
		return control.Person{Name: o.Name, Role: control.Visitor}
	case o.Watch:
		return control.Person{Name: o.Name, Role: control.Watcher}
	}
	return control.Person{Name: o.Name, Role: control.Owner}
}

func isVisitor(p control.Person) bool { return p.Role == control.Visitor }

// mayType only spares the user keys that go nowhere. It is the workstation that enforces this.
func (a *app) mayType() bool {
	if !a.Watch {
		return true
	}
	return a.Remote && a.state.Company.Keyboard == control.Keyboard{Visitor: a.Name, Session: a.slot.session}
}

// others lists who is attached, this client apart. Its user may be there again, in another window.
func (a *app) others() []control.Person {
	others := slices.Clone(a.state.Company.Present)
	if i := slices.Index(others, a.person()); i >= 0 {
		return slices.Delete(others, i, i+1)
	}
	return others
}

func (a *app) peopleSegment() segment {
	var names []string
	for _, p := range a.others() {
		names = append(names, escape.Line(p.Name))
	}
	info := a.theme.info.Render
	switch {
	case len(names) > 3:
		return segment{text: info(fmt.Sprint("with ", len(names), " others"))}
	case len(names) > 0:
		return segment{text: info("with " + strings.Join(names, ", "))}
	case len(a.state.Company.Invited) > 0:
		return segment{text: info("shared")}
	}
	return segment{}
}

func (a *app) keyboardSegment() segment {
	keyboard := a.state.Company.Keyboard
	number := keyboard.Session
	switch {
	case a.Remote && keyboard.Visitor == a.Name:
		return segment{text: a.theme.warnBadge.Render(fmt.Sprint("you can type in ", number))}
	case a.Watch:
		return segment{text: a.theme.badge.Render("watching")}
	case keyboard.Visitor != "":
		return segment{text: a.theme.warnBadge.Render(fmt.Sprint(escape.Line(keyboard.Visitor), " can type in ", number))}
	}
	return segment{}
}

// people lists the invited visitors, present or not, and then everyone else who is attached.
func (a *app) people() (people []control.Person) {
	for _, name := range a.state.Company.Invited {
		people = append(people, control.Person{Name: name, Role: control.Visitor})
	}
	return append(people, slices.DeleteFunc(slices.Clone(a.state.Company.Present), isVisitor)...)
}

func (a *app) presence(p control.Person) string {
	t := a.theme
	company := a.state.Company
	switch {
	case !slices.Contains(company.Present, p):
		return t.dim.Render("○ invited, not connected")
	case a.hasKeyboard(p):
		return t.warn.Render(fmt.Sprint("● can type in session ", company.Keyboard.Session))
	}
	return t.good.Render("●") + " here"
}

func (a *app) hasKeyboard(p control.Person) bool {
	return isVisitor(p) && a.state.Company.Keyboard.Visitor == p.Name
}

func (a *app) listPeople() tea.Cmd { return a.open(a.peopleMenu()) }

func (a *app) peopleMenu() *overlay {
	const onlyVisitors = "That is for a visitor; `atelier share` invites one"
	m := newMenu(a, "People", a.people, []column[control.Person]{
		{head: "NAME", text: func(p control.Person) string { return a.theme.bold.Render(escape.Line(p.Name)) }},
		{head: "ROLE", text: func(p control.Person) string { return string(p.Role) }},
		{head: "STATE", text: a.presence},
	})
	m.bindIf(binding{keys: "enter", hint: "take back the keyboard", decides: true}, a.hasKeyboard, a.toggleKeyboard)
	m.bindIf(binding{keys: "enter", hint: "give the keyboard", help: "Give the selected visitor the keyboard, or take it back", decides: true, whyNot: onlyVisitors}, isVisitor, a.toggleKeyboard)
	m.bindIf(binding{keys: "x", hint: "revoke", help: "Revoke the selected visitor", decides: true, whyNot: onlyVisitors}, isVisitor, func(visitor control.Person) tea.Cmd {
		return call(a, control.Revoke.Call, visitor.Name, nil)
	})
	m.note = func() string { return a.theme.dim.Render("`atelier share` invites visitors") }
	return m.overlay
}

// toggleKeyboard lets a visitor type in the session on show, or takes that back.
func (a *app) toggleKeyboard(visitor control.Person) tea.Cmd {
	to := control.Keyboard{Visitor: visitor.Name, Session: a.slot.session}
	if a.hasKeyboard(visitor) {
		to = control.Keyboard{}
	}
	return call(a, control.HandOver.Call, to, func(control.Nothing) tea.Cmd {
		a.closeAll()
		return nil
	})
}
