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

func (p *ports) segment() string {
	t := p.theme
	var published []string
	for _, port := range p.state.Egress.Ports {
		if p.isNew(port) && !p.Watch {
			return t.info.Render(fmt.Sprintf("port %d: ", port.Cage)) + t.key.Render(p.Prefix+" P") + t.info.Render(" publishes")
		}
		if port.Host != 0 {
			published = append(published, fmt.Sprint(port.Host))
		}
	}
	if published == nil {
		return ""
	}
	return t.info.Render(p.cut("localhost:"+strings.Join(published, ","), 26))
}

func (p *ports) list() tea.Cmd {
	// The menu has a copy, so that a cage cannot move another port under the selection.
	listed := slices.Clone(p.state.Egress.Ports)
	if len(listed) == 0 {
		return p.refuse("No session is listening on a port")
	}
	m := newMenu(p.app, "Ports", fixed(listed), p.row)
	m.position.selected = max(slices.IndexFunc(listed, p.isNew), 0)
	p.seen = p.state.Egress.Ports
	m.bind(binding{keys: "enter", hint: "publish or stop"}, func(port control.Port) tea.Cmd {
		at := m.position.selected
		request := control.PublishRequest{Port: control.Port{Session: port.Session, Cage: port.Cage}, Stop: port.Host != 0, By: p.Name}
		return call(p.app, control.Publish.Call, request, func(after control.Port) tea.Cmd {
			listed[at] = after
			return nil
		})
	})
	return p.open(m.overlay)
}

func (p *ports) row(port control.Port, width int) string {
	session, _ := p.session(port.Session)
	where := p.theme.dim.Render("not published")
	if port.Host != 0 {
		where = p.theme.good.Render(fmt.Sprint("http://localhost:", port.Host))
	}
	owner := p.theme.dim.Render(escape.Line("session " + port.Session + " " + session.Name))
	return p.spread(fmt.Sprintf("%5d  %s", port.Cage, where), owner, width)
}
