// Package egress is the gateway: the host code that every connection out of the VM has to ask.
//
// A connection arrives with the name, port and process that the guest claims for it. The gateway
// finds out what it speaks (conn.go), opens its TLS (tls.go) and judges it request by request
// (http.go). Each request or unread connection is a flow (flow.go), which rules decide (policy.go)
// or a person does (ask.go). Only then is the name looked up and its address checked (dial.go).
// A flow that is stopped midway never looks finished (cut.go). SRV and TXT queries are judged apart (records.go).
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
	MaxWaitingPerQuestion = 64
	AskTimeout            = time.Minute
	// MaxLeftQuestions bounds a session's questions whose programs have given up. They count for no other limit.
	MaxLeftQuestions = 100
	// LateOnceTime is how long a yes to one of those covers the same request.
	LateOnceTime = 5 * time.Minute
)

// Options connect the gateway to the network and to the workstation.
type Options struct {
	// Dial opens TCP to an address that has been checked, or to the user's own proxy.
	// Without it nothing is dialled or looked up.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Resolve looks up a name that has been allowed.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Records looks up the SRV and TXT records of a name that has been allowed.
	Records RecordResolver
	// Emit receives every event, from many goroutines.
	Emit func(event.Event)
	// Paused, if set, returns an error while a session is paused. All its egress is then refused.
	// Call CutAll or Session.Cut when such a pause begins.
	Paused func(session string) error
	// Waiting, if set, returns a channel while the other sessions have to wait, which is closed when that may be over.
	Waiting func() <-chan struct{}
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
	o.Records = net.DefaultResolver
	return o
}

// Gateway judges and carries the connections of one workstation.
type Gateway struct {
	options      Options
	authority    *authority
	server       *http.Server
	inspected    *handoff
	serving      sync.WaitGroup
	askTimeout   time.Duration
	bodyTimeout  time.Duration
	lateOnceTime time.Duration
	// modelRequests counts the bytes of the requests to models that are in memory.
	modelRequests model.Budget

	mu sync.Mutex
	// commonRules apply to every session.
	commonRules []*entry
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
	if options.Paused == nil {
		options.Paused = func(string) error { return nil }
	}
	if options.Waiting == nil {
		options.Waiting = func() <-chan struct{} { return nil }
	}
	if options.Changed == nil {
		options.Changed = func() {}
	}
	g := &Gateway{
		options: options, authority: authority, server: newServer(), inspected: newHandoff(), askTimeout: AskTimeout, bodyTimeout: programTimeout, lateOnceTime: LateOnceTime,
		sessions: map[string]*Session{}, flows: map[*flow]struct{}{},
	}
	g.serving.Go(func() { _ = g.server.Serve(g.inspected) }) // it fails only when the listener is closed
	return g, nil
}

// Close releases the gateway. Close its sessions first.
func (g *Gateway) Close() {
	g.inspected.close()
	g.serving.Wait()
}

// Certificate is the PEM certificate that cages must trust. Its key is only ever in this process.
func (g *Gateway) Certificate() []byte { return g.authority.pem }

// Session returns the open session with that id, or nil.
func (g *Gateway) Session(id string) *Session {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.sessions[id]
}
