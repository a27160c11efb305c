package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/egress/publish"
	"atelier/sessions/event"
)

// ports holds what the cages listen on, and what of that is published.
type ports struct {
	mu        sync.Mutex
	listening map[string][]uint16
	published map[cagePort]*publish.Port
}

type cagePort struct {
	session string
	port    uint16
}

func (g *gateway) publishCall(_ context.Context, request control.PublishRequest) (control.Port, error) {
	if !request.Stop {
		return g.publish(request.Port, request.By)
	}
	g.ports.close(func(p cagePort) bool { return p == cagePort{request.Session, request.Cage} })
	g.w.record(event.Event{Kind: event.Operator, Session: request.Session, Action: "unpublish", Target: fmt.Sprint("port ", request.Cage), By: request.By})
	g.w.changed()
	return request.Port, nil
}

func (g *gateway) publish(port control.Port, by string) (control.Port, error) {
	p, key := &g.ports, cagePort{port.Session, port.Cage}
	p.mu.Lock()
	defer p.mu.Unlock()
	share := g.share(port.Session) // under the lock, so that the session's end closes what is opened here
	switch {
	case share == nil:
		return port, fmt.Errorf("session %.40q is not running", port.Session)
	case slices.Contains(share.LocalPorts(), port.Cage):
		return port, fmt.Errorf("port %d of the cage already leads to the host", port.Cage)
	case p.published[key] != nil:
		return port, fmt.Errorf("port %d is published already, at localhost:%d", port.Cage, p.published[key].Number)
	}
	enter := func(ctx context.Context) (*rpc.Conn, error) {
		<-share.owner.opened
		_, conn, err := wire.Enter.Open(ctx, g.w.dial, wire.EnterRequest{Session: key.session, Port: key.port})
		return conn, err
	}
	opened, err := publish.Open(cmp.Or(port.Host, port.Cage), enter)
	if err != nil && port.Host == 0 {
		opened, err = publish.Open(0, enter)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return port, fmt.Errorf("cannot publish at %v: %w; free it, or name another with --publish HOST-PORT:%d", failure.Addr, failure.Err, port.Cage)
	} else if err != nil {
		return port, err
	}
	if p.published == nil {
		p.published = map[cagePort]*publish.Port{}
	}
	p.published[key], port.Host = opened, opened.Number
	g.w.record(event.Event{Kind: event.Operator, Session: port.Session, Action: "publish", Target: fmt.Sprint("port ", port.Cage), Reason: fmt.Sprint("at localhost:", port.Host), By: by})
	g.w.changed()
	return port, nil
}

func (p *ports) close(chosen func(cagePort) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, port := range p.published {
		if chosen(key) {
			port.Close()
			delete(p.published, key)
		}
	}
}

func (p *ports) closeAll(session string) {
	p.close(func(key cagePort) bool { return key.session == session })
}

// hearPorts takes a heartbeat's word on what the cages listen on.
func (g *gateway) hearPorts(report wire.Report) {
	if report.Clock.IsZero() {
		return
	}
	listening := map[string][]uint16{}
	for _, usage := range report.Usage {
		if share := g.share(usage.Session); share != nil && !share.owner.hidden && len(usage.Listening) > 0 {
			listening[usage.Session] = usage.Listening[:min(len(usage.Listening), wire.MaxListeners)]
		}
	}
	if g.ports.setListening(listening) {
		g.w.changed()
	}
}

func (p *ports) setListening(listening map[string][]uint16) (changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	changed, p.listening = !maps.EqualFunc(listening, p.listening, slices.Equal), listening
	return changed
}

func (p *ports) list() []control.Port {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := map[cagePort]control.Port{}
	for session, numbers := range p.listening {
		for _, number := range numbers {
			all[cagePort{session, number}] = control.Port{Session: session, Cage: number}
		}
	}
	for key, port := range p.published {
		all[key] = control.Port{Session: key.session, Cage: key.port, Host: port.Number}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b control.Port) int {
		return cmp.Or(cmp.Compare(a.Session, b.Session), cmp.Compare(a.Cage, b.Cage))
	})
}
