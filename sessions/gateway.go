package sessions

import (
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/registry"
)

// maxShownFlows bounds the open connections that each update lists.
const maxShownFlows = 16

// gateway ties package egress to the workstation: its sessions (gateway_session.go), the user's
// rules (gateway_rules.go) and registries (gateway_registries.go), and the published ports (gateway_ports.go).
type gateway struct {
	*egress.Gateway
	w     *workstation
	store *registry.Store
	files ruleFiles
	ports ports

	mu         sync.Mutex
	shares     map[string]*share
	deciders   int
	discovered map[string]discovery
}

func useGateway(w *workstation) (err error) {
	g := &gateway{w: w, store: registry.StoreIn(w.Project.State), shares: map[string]*share{}, discovered: map[string]discovery{}}
	options := egress.Options{}.OnHostNetwork()
	if w.Network != nil {
		options = *w.Network
	}
	options.Emit, options.Changed, options.Held = w.record, w.changed, w.held
	if g.Gateway, err = egress.New(options); err != nil {
		return err
	}
	w.gateway, w.onClose = g, append(w.onClose, g.Close)
	// A command line that holds a secret has to be refused before any hook records it.
	w.onOpen = append(append([]func(context.Context, *session) error{g.bindSecrets}, w.onOpen...), g.open)
	w.onHold(g.CutAll)
	w.onReady = append(w.onReady, g.keepUp)
	w.onReport = append(w.onReport, g.hearPorts)
	w.onObserve = append(w.onObserve, g.observe)
	w.onWatch = append(w.onWatch, func(ctx context.Context, watcher control.WatchRequest) {
		if watcher.Decides {
			g.countDeciders(1)
			context.AfterFunc(ctx, func() { g.countDeciders(-1) })
		}
	})
	w.onDescribe = append(w.onDescribe, func(state *control.State) {
		open := g.Flows()
		part := control.EgressState{Questions: g.Questions(), Open: open[:min(len(open), maxShownFlows)], OpenCount: len(open), Ports: g.ports.list()}
		part.Untrusted, part.Problem = g.files.status()
		state.Egress = part
	})
	wire.Connect.HandleRaw(w.fromGuest, func(_ context.Context, request wire.ConnectRequest, conn *rpc.Conn) error {
		if share := g.Session(request.Session); share != nil {
			attempt := attemptBy(request.Process, request.Host, request.Port)
			attempt.Local = request.Local
			share.Serve(conn, attempt)
		}
		return nil
	})
	g.handleRuleCalls(w.fromClients)
	control.Publish.Handle(w.fromClients, g.publishCall)
	return nil
}

func attemptBy(process wire.Process, host string, port uint16) egress.Attempt {
	return egress.Attempt{Host: host, Port: port, Exe: process.Exe, PID: process.PID, Command: process.Command}
}

// observe records the attempts that ended inside the guest.
func (g *gateway) observe(s *session, seen wire.Observation) {
	share := g.Session(s.id)
	switch {
	case share == nil:
	case seen.Seen == wire.LookedUp:
		share.Report("dns", attemptBy(seen.Process, seen.Target, 0), seen.Count)
	case seen.Seen == wire.Unrouted:
		host, portText, err := net.SplitHostPort(seen.Target)
		if err != nil {
			host = seen.Target
		}
		port, _ := strconv.ParseUint(portText, 10, 16)
		protocol := seen.Protocol
		if protocol != "tcp" && protocol != "icmp" {
			protocol = "udp"
		}
		share.Report(protocol, attemptBy(seen.Process, host, uint16(port)), seen.Count)
	}
}

func (g *gateway) countDeciders(change int) (attended bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deciders += change
	g.SetAttended(g.deciders > 0)
	return g.deciders > 0
}

// keepUp follows what changes with no call: the user's files, and a stream's bytes.
func (g *gateway) keepUp() {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for ; g.w.life.Err() == nil; <-tick.C {
		_ = g.reload() // a failure is in the state
		if g.countDeciders(0) && len(g.Flows()) > 0 {
			g.w.changed()
		}
	}
}
