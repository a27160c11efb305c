package network

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"sync/atomic"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/coalesce"
	"atelier/sessions/egress"
	"atelier/sessions/plan"
)

// Session is one cage's way out.
type Session struct {
	n       *Network
	id      string
	hidden  bool
	service bool
	// localhost names the cages with which this one shares its ports.
	localhost string
	gateway   *egress.Session
	// opened is closed once the guest has answered the request to open the cage.
	opened <-chan struct{}
	ports  ports

	running  atomic.Bool
	updating *coalesce.Job
	told     wire.Network // only the updating job uses it, once the cage runs
}

// Open completes a plan's policy, and has the gateway enforce it. The plan gets what the cage needs
// in turn: the gateway's certificate, its tools' settings, and a placeholder for each secret.
func (n *Network) Open(ctx context.Context, p *plan.Plan, opened <-chan struct{}) (*Session, error) {
	if err := n.reload(); err != nil {
		return nil, err
	}
	if err := n.addUserPolicy(&p.Policy, p); err != nil {
		return nil, err
	}
	n.addTrust(p)
	n.addRegistries(ctx, p)
	for _, secret := range p.Policy.Secrets {
		p.AddEnv(secret.Name + "=" + secret.Placeholder)
	}

	gateway, err := n.gateway.Open(p.ID, p.Policy)
	if err != nil {
		return nil, err
	}
	s := &Session{n: n, id: p.ID, hidden: p.Hidden, service: p.Service, gateway: gateway, opened: opened}
	if !p.Hidden && !p.Policy.Offline {
		s.localhost = p.Open.Workspace
	}
	s.updating = coalesce.New(s.updateCage)
	s.told = s.cageNetwork()
	p.Open.Network = s.told
	for _, port := range p.Request.Egress.Publish {
		if _, err := s.publish(port, ""); err != nil {
			s.Close(0)
			return nil, err
		}
	}
	return s, nil
}

// Started says that the cage runs. It now hears of any rule that was added while it opened.
func (s *Session) Started() {
	s.running.Store(true)
	s.updating.Request()
}

// Close returns once the session's connections have ended and are in the journal.
// connections is how many the guest says it made, so that the last is waited for.
func (s *Session) Close(connections int) {
	s.running.Store(false)
	s.ports.closeAll()
	s.gateway.Close(connections)
}

func (s *Session) cageNetwork() wire.Network {
	network := wire.Network{LocalPorts: s.gateway.LocalPorts(), PublicRoots: s.gateway.PassesUnread(), Localhost: s.localhost}
	for _, address := range s.gateway.Addresses() {
		network.Routes = append(network.Routes, address.Addr().String())
	}
	return network
}

// updateCage lets the cage try what the rules now allow. What it may do never depends on this.
func (s *Session) updateCage() error {
	if !s.running.Load() {
		return nil
	}
	network := s.cageNetwork()
	if reflect.DeepEqual(network, s.told) {
		return nil
	}
	_, err := wire.SetNetwork.Call(s.n.life, s.n.w.Guest, wire.NetworkRequest{Session: s.id, Network: network})
	if err != nil {
		slog.Warn("a cage was not told of new rules", "session", s.id, "error", err)
		return fmt.Errorf("the rule is in force, but the cage of session %s was not told: %w", s.id, err)
	}
	s.told = network
	return nil
}

// Serve judges and carries one connection out of the cage.
func (s *Session) Serve(conn *rpc.Conn, request wire.ConnectRequest) {
	attempt := attemptBy(request.Process, request.Host, request.Port)
	attempt.Local = request.Local
	s.gateway.Serve(conn, attempt)
}

// Bypass counts a connection out of the cage that the workstation answers itself.
func (s *Session) Bypass() { s.gateway.NoteArrival() }

// LookUp judges and answers one of the cage's SRV or TXT queries.
func (s *Session) LookUp(ctx context.Context, request wire.LookUpRequest) wire.LookUpReply {
	return s.gateway.LookUp(ctx, request.Type, attemptBy(request.Process, request.Name, 0))
}

// Report records an attempt that ended inside the guest: wire.LookedUp or wire.Unrouted.
func (s *Session) Report(seen wire.Observation) {
	if seen.Seen == wire.LookedUp {
		s.gateway.Report("dns", attemptBy(seen.Process, seen.Target, 0), seen.Count)
		return
	}
	host, portText, err := net.SplitHostPort(seen.Target)
	if err != nil {
		host = seen.Target
	}
	port, _ := strconv.ParseUint(portText, 10, 16)
	protocol := seen.Protocol
	if protocol != "tcp" && protocol != "icmp" {
		protocol = "udp"
	}
	s.gateway.Report(protocol, attemptBy(seen.Process, host, uint16(port)), seen.Count)
}

func attemptBy(process wire.Process, host string, port uint16) egress.Attempt {
	return egress.Attempt{Host: host, Port: port, Exe: process.Exe, PID: process.PID, Run: process.Run, Command: process.Command}
}

// Transport carries the host's own requests, such as the refresh of a token, by a session's routes,
// roots and proxy. It can be made before the session is open.
func (n *Network) Transport(session string) http.RoundTripper { return transport{n, session} }

type transport struct {
	n       *Network
	session string
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	s, err := t.n.session(t.session)
	if err != nil {
		return nil, err
	}
	return s.gateway.Transport().RoundTrip(r)
}

// EarlyTransport is Transport for a request that has to be made before Open.
func (n *Network) EarlyTransport(p *plan.Plan) (_ http.RoundTripper, done func(), _ error) {
	var policy egress.Policy
	if err := n.addUserPolicy(&policy, p); err != nil {
		return nil, nil, err
	}
	early, err := n.gateway.Open(p.ID+" (starting)", policy)
	if err != nil {
		return nil, nil, err
	}
	return early.Transport(), func() { early.Close(0) }, nil
}
