package network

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

// ports holds what one cage listens on, and which of its ports are published.
type ports struct {
	mu        sync.Mutex
	listening []uint16
	published map[uint16]*publish.Port // by the cage's number
	ofHost    []uint16                 // opened since the start
	closed    bool
}

// Publish brings a port of a cage to the host's loopback, or takes it away.
func (n *Network) Publish(_ context.Context, request control.PublishRequest) (control.Port, error) {
	s, err := n.session(request.Session)
	if err != nil {
		return request.Port, err
	}
	if !request.Stop {
		return s.publish(request.Port, request.By)
	}
	s.ports.close(request.Cage)
	n.w.Project.Record(event.Event{Kind: event.Operator, Session: s.id, Action: "unpublish", Target: fmt.Sprint("port ", request.Cage), By: request.By})
	n.w.Changed()
	return request.Port, nil
}

func (s *Session) publish(port control.Port, by string) (control.Port, error) {
	if slices.Contains(s.gateway.LocalPorts(), port.Cage) {
		return port, fmt.Errorf("port %d of the cage already leads to the host", port.Cage)
	}
	number, err := s.ports.open(port, func(ctx context.Context) (*rpc.Conn, error) { return s.enter(ctx, port.Cage) })
	if err != nil {
		return port, err
	}
	s.n.w.Project.Record(event.Event{Kind: event.Operator, Session: s.id, Action: "publish", Target: fmt.Sprint("port ", port.Cage), Reason: fmt.Sprint("at localhost:", number), By: by})
	s.n.w.Changed()
	return control.Port{Session: s.id, Cage: port.Cage, Host: number}, nil
}

// enter connects to a port of the cage, once the cage is there.
func (s *Session) enter(ctx context.Context, port uint16) (*rpc.Conn, error) {
	select {
	case <-s.opened:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, s.n.w.CallTime)
	defer cancel()
	_, conn, err := wire.Enter.Open(ctx, s.n.w.GuestStream, wire.EnterRequest{Session: s.id, Port: port})
	return conn, err
}

// open listens on the host, and returns the number that it got there.
func (p *ports) open(port control.Port, enter func(context.Context) (*rpc.Conn, error)) (uint16, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return 0, errors.New("the session has ended")
	case p.published[port.Cage] != nil:
		return 0, fmt.Errorf("port %d is published already, at localhost:%d", port.Cage, p.published[port.Cage].Number)
	}
	opened, err := publish.Open(cmp.Or(port.Host, port.Cage), enter)
	if err != nil && port.Host == 0 {
		opened, err = publish.Open(0, enter)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return 0, fmt.Errorf("cannot publish at %v: %w; free it, or name another with --publish HOST-PORT:%d", failure.Addr, failure.Err, port.Cage)
	} else if err != nil {
		return 0, err
	}
	if p.published == nil {
		p.published = map[uint16]*publish.Port{}
	}
	p.published[port.Cage] = opened
	return opened.Number, nil
}

func (p *ports) close(number uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if port := p.published[number]; port != nil {
		port.Close()
		delete(p.published, number)
	}
}

func (p *ports) closeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range p.published {
		port.Close()
	}
	p.published = nil
	p.listening = nil
	p.closed = true
}

// SetListening takes a heartbeat's list of the cage's ports, and reports whether it is news.
func (s *Session) SetListening(numbers []uint16) (changed bool) {
	s.ports.mu.Lock()
	defer s.ports.mu.Unlock()
	if s.hidden || s.ports.closed || slices.Equal(numbers, s.ports.listening) {
		return false
	}
	s.ports.listening = numbers
	return true
}

// Listens reports whether the cage listened on any port at the last heartbeat.
func (s *Session) Listens() bool {
	s.ports.mu.Lock()
	defer s.ports.mu.Unlock()
	return len(s.ports.listening) > 0
}

func (s *Session) listPorts() []control.Port {
	s.ports.mu.Lock()
	defer s.ports.mu.Unlock()
	all := map[uint16]control.Port{}
	for _, number := range s.ports.listening {
		all[number] = control.Port{Session: s.id, Cage: number}
	}
	for number, port := range s.ports.published {
		all[number] = control.Port{Session: s.id, Cage: number, Host: port.Number}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b control.Port) int { return cmp.Compare(a.Cage, b.Cage) })
}
