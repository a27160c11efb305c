package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// ports offers to publish the ports on which cages listen.
type ports struct {
	*app
	// seen holds the ports that the user has seen in the list.
	seen []control.Port
}

func (p *ports) isNew(port control.Port) bool {
	// A service's port is there for the sessions, at every start.
	owner, _ := p.session(port.Session)
	return port.Host == 0 && !owner.Service && !slices.Contains(p.seen, port)
}

func (p *ports) segment() segment {
	t := p.theme
	var published []string
	for _, port := range p.state.Egress.Ports {
		if p.isNew(port) && !p.Watch {
			name := fmt.Sprint("port ", port.Cage)
			return segment{t.info.Render(name+": ") + t.key.Render(p.Prefix+" P") + t.info.Render(" publishes"), t.info.Render(name)}
		}
		if port.Host != 0 {
			published = append(published, fmt.Sprint(port.Host))
		}
	}
	if published == nil {
		return segment{}
	}
	return segment{text: t.info.Render(p.cut("localhost:"+strings.Join(published, ","), 26))}
}

func (p *ports) list() tea.Cmd {
	// The menu has a copy, so that a cage cannot move another port under the selection.
	listed := slices.Clone(p.state.Egress.Ports)
	if len(listed) == 0 {
		return p.refuse("No session is listening on a port")
	}
	m := p.menu(listed)
	m.position.selected = max(slices.IndexFunc(listed, p.isNew), 0)
	p.seen = p.state.Egress.Ports
	return p.open(m.overlay)
}

func (p *ports) menu(listed []control.Port) *menu[control.Port] {
	m := newMenu(p.app, "Ports", fixed(listed), []column[control.Port]{
		{head: "PORT", text: func(port control.Port) string { return fmt.Sprint(port.Cage) }},
		{head: "SESSION", text: p.owner},
		{head: "ON THIS MACHINE", text: p.address},
	})
	toggle := func(port control.Port) tea.Cmd {
		at := m.position.selected
		request := control.PublishRequest{Port: control.Port{Session: port.Session, Cage: port.Cage}, Stop: port.Host != 0, By: p.Name}
		return call(p.app, control.Publish.Call, request, func(after control.Port) tea.Cmd {
			listed[at] = after
			return nil
		})
	}
	m.bindIf(binding{keys: "enter", hint: "stop publishing"}, func(port control.Port) bool { return port.Host != 0 }, toggle)
	m.bind(binding{keys: "enter", hint: "publish", help: "Publish the selected port, or stop"}, toggle)
	return m
}

func (p *ports) owner(port control.Port) string {
	session, _ := p.session(port.Session)
	return escape.Line(port.Session + " " + session.Name)
}

func (p *ports) address(port control.Port) string {
	if port.Host == 0 {
		return p.theme.dim.Render("not published")
	}
	return p.theme.good.Render(fmt.Sprint("http://localhost:", port.Host))
}
