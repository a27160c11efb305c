// Package egress is the gateway: the host code that every connection out of the VM has to ask.
//
// A connection arrives with the name, port and process that the guest claims for it. The gateway
// finds out what it speaks (conn.go), opens its TLS (tls.go) and judges it request by request
// (http.go). Each request or unread connection is a flow (flow.go), which rules decide (policy.go)
// or a person does (ask.go). Only then is the name looked up and its address checked (dial.go).
package egress

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"atelier/sessions/egress/model"
	"atelier/sessions/event"
)

// The limits, each for a whole workstation unless it says otherwise.
const (
	MaxConnections        = 4096
	MaxSessionConnections = 2048
	MaxFlows              = 4096
	MaxHeaderBytes        = 64 << 10
	MaxSessionQuestions   = 16
	MaxQuestions          = 64
	MaxHeldPerQuestion    = 64
	AskTimeout            = time.Minute
)

// Options are the gateway's ties to the world.
type Options struct {
	// Dial opens TCP to an address that has been checked, or to the user's own proxy.
	// Without it nothing is dialled or looked up.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Resolve looks up a name that has been allowed.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Emit receives every event, from many goroutines.
	Emit func(event.Event)
	// Held, if set, stops all egress while it returns an error. Call CutAll when that begins.
	Held func() error
	// Changed, if set, is called when Questions, Flows or a session's Addresses may differ.
	Changed func()
}

// OnHostNetwork returns o with the host's real dialer and resolver.
func (o Options) OnHostNetwork() Options {
	o.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	o.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
		return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	return o
}

// Gateway judges and carries the connections of one workstation.
type Gateway struct {
	options     Options
	authority   *authority
	server      *http.Server
	inspected   *handoff
	askTimeout  time.Duration
	bodyTimeout time.Duration
	// modelRequests counts the bytes of those that are held in memory.
	modelRequests model.Budget

	mu          sync.Mutex
	standing    []*entry
	sessions    map[string]*Session
	flows       map[*flow]struct{}
	connections int
	attended    bool
	questions   []*question
	lastID      uint64
}

// New makes a gateway that allows nothing yet, with a certificate authority of its own.
func New(options Options) (*Gateway, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, fmt.Errorf("make the gateway's certificate authority: %w", err)
	}
	if options.Held == nil {
		options.Held = func() error { return nil }
	}
	if options.Changed == nil {
		options.Changed = func() {}
	}
	g := &Gateway{
		options: options, authority: authority, server: newServer(), inspected: newHandoff(), askTimeout: AskTimeout, bodyTimeout: patience,
		sessions: map[string]*Session{}, flows: map[*flow]struct{}{},
	}
	go func() { _ = g.server.Serve(g.inspected) }()
	return g, nil
}

// Close releases the gateway. Close its sessions first.
func (g *Gateway) Close() { _ = g.inspected.Close() }

// Certificate is the PEM certificate that cages must trust. Its key is only ever in this process.
func (g *Gateway) Certificate() []byte { return g.authority.pem }

// CutAll ends every open request and connection and every question.
func (g *Gateway) CutAll(reason string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for f := range g.flows {
		f.cancel(&refusal{rule: event.Paused, reason: reason})
	}
	for _, s := range g.sessions {
		s.hangUpAllLocked()
	}
}

// Session returns the open session with that id, or nil.
func (g *Gateway) Session(id string) *Session {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.sessions[id]
}
