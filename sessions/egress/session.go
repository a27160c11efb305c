package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/net/http/httpproxy"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// Policy is what applies to one session alone.
type Policy struct {
	Rules   []Entry
	Routes  []rule.Route
	Secrets []Secret
	// Roots are trusted upstream beside the host's own trust store.
	Roots []*x509.Certificate
	// Proxy is the user's upstream proxy, if there is one.
	Proxy httpproxy.Config
	// HostPorts are the ports of the host's loopback that appear on the cage's.
	HostPorts []uint16
	// Offline refuses every lookup and dial, and freezes the registries.
	Offline bool
	// Patient keeps a question until it is answered, though nobody is attached or its program has given up.
	Patient bool
	// Registries may be read with no rule. Store is needed unless RegistryMode is Live, the default.
	Registries   []registry.Registry
	RegistryMode RegistryMode
	Store        *registry.Store
	// Setup, if set, returns what the user's settings say about an ecosystem, whether the session
	// opens it or not. The first call for one may have to wait for their tool.
	Setup func(ecosystem registry.Kind) registry.Setup
	// Routine is what is refused with no question and folded out of view, such as telemetry.
	// An allow rule outranks it.
	Routine []rule.Rule
	// Models are the hosts whose requests are read for what they ask of a vendor.
	Models Models
	// Listener, if set, hears what is said to those models, and what they answer.
	Listener Listener
	// Inspectors see each HTTP request before the rules do, with its placeholders still in place.
	Inspectors []Inspector
	// Wrap, if set, stands between the gateway and the server for each allowed request. It sees
	// the request with its secrets in place, and the response before they are masked.
	Wrap func(q rule.Request, next http.RoundTripper) http.RoundTripper
}

// Attempt is what the guest claims about a connection.
type Attempt struct {
	Host    string // a name or a bare address
	Port    uint16
	Exe     string
	PID     int
	Run     uint64
	Command []string
	// Local marks a connection to the cage's own loopback, at one of the session's LocalPorts.
	Local bool
}

// Session is the gateway's state for one cage.
type Session struct {
	gateway   *Gateway
	id        string
	policy    Policy
	concealed concealed
	indexes   *indexMemory
	// readable holds the policy's registries, and those that the user has opened since.
	readable atomic.Pointer[[]registry.Registry]
	// hostPorts holds the policy's, and those that the user has opened since.
	hostPorts atomic.Pointer[[]uint16]
	// behindProxy holds the host's own look-ups of the names that go to the user's proxy.
	behindProxy *lru.Cache[string, []netip.Addr]
	transports  transports
	ctx         context.Context
	cancel      context.CancelFunc
	serving     sync.WaitGroup
	// arrived counts the connections so far. arrival is signalled after each, for Close.
	arrived atomic.Int64
	arrival chan struct{}
	vendor  vendorState

	// Guarded by the gateway's mutex.
	rules        []*entry
	implicitHits map[string]int64 // by implicit rule, such as that for a registry or a host port
	lateOnce     []lateOnce
	connections  int
	lookUps      int
	upstreams    map[*upstream]struct{}
}

// Open starts judging connections for a session.
func (g *Gateway) Open(id string, policy Policy) (*Session, error) {
	if policy.Offline && policy.Store != nil {
		policy.RegistryMode = Frozen
	}
	policy.Offline = policy.Offline || g.options.Dial == nil
	policy.RegistryMode = cmp.Or(policy.RegistryMode, Live)
	s := &Session{
		gateway: g, id: id, policy: policy, arrival: make(chan struct{}, 1),
		upstreams: map[*upstream]struct{}{}, implicitHits: map[string]int64{},
	}
	for _, secret := range policy.Secrets {
		if !secret.fixed {
			continue
		}
		if _, err := s.reveal(context.Background(), secret); err != nil {
			return nil, err
		}
	}
	s.hostPorts.Store(new([]uint16))
	for _, port := range policy.HostPorts {
		s.SetHostPort(port, true)
	}
	s.addRegistriesLocked(policy.Registries)
	s.indexes = newIndexMemory()
	s.behindProxy, _ = lru.New[string, []netip.Addr](256) // only a size below one fails
	s.rules = keepHits(nil, policy.Rules)
	s.transports = s.newTransports()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sessions[id] != nil {
		return nil, errors.New("session " + id + " is open already")
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	g.sessions[id] = s
	return s, nil
}

const (
	// arrivalTime is how long Close waits for the connections that the guest has counted and not yet delivered.
	arrivalTime = 5 * time.Second
	// closeGrace lets the last bytes of a command that has just exited go out.
	closeGrace = time.Second
)

// Close ends the session's connections, once as many as the guest says it made have arrived.
// When it returns, all their events have been emitted.
func (s *Session) Close(made int) {
	s.awaitArrivals(made)
	g := s.gateway
	g.mu.Lock()
	delete(g.sessions, s.id)
	g.dropLeftLocked(func(f *flow) bool { return f.session == s })
	g.mu.Unlock()
	defer time.AfterFunc(closeGrace, s.cancel).Stop()
	s.serving.Wait()
	s.cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	s.hangUpAllLocked()
}

// NoteArrival counts one of the guest's connections, for Close. Serve does so for those that it gets.
func (s *Session) NoteArrival() {
	s.arrived.Add(1)
	select {
	case s.arrival <- struct{}{}:
	default: // a signal is pending already
	}
}

func (s *Session) awaitArrivals(made int) {
	timeout := time.After(arrivalTime)
	for s.arrived.Load() < int64(made) {
		select {
		case <-s.arrival:
		case <-timeout:
			slog.Warn("a session ended before all its connections reached the gateway", "session", s.id, "made", made, "arrived", s.arrived.Load())
			return
		}
	}
}

// Addresses lists the bare addresses that the session's rules allow. The cage needs routes to them.
func (s *Session) Addresses() []netip.AddrPort {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	var addresses []netip.AddrPort
	for e := range s.entriesLocked {
		if address, bare := e.Rule.Address(); bare && !e.Deny && !address.Addr().IsLoopback() {
			addresses = append(addresses, address)
		}
	}
	for _, r := range s.registries() {
		if address, err := netip.ParseAddr(r.Host); err == nil && !address.IsLoopback() {
			addresses = append(addresses, netip.AddrPortFrom(address, r.Port))
		}
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	return slices.Compact(addresses)
}

// SetHostPort opens a port of the host's loopback to the session, or closes it to new connections.
func (s *Session) SetHostPort(port uint16, open bool) {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	ports := slices.DeleteFunc(slices.Clone(*s.hostPorts.Load()), func(other uint16) bool { return other == port })
	delete(s.implicitHits, hostPortRule(port))
	if open {
		ports = append(ports, port)
		s.implicitHits[hostPortRule(port)] = 0
	}
	s.hostPorts.Store(&ports)
}

// LocalPorts lists the ports of the cage's own loopback that lead to the gateway.
func (s *Session) LocalPorts() []uint16 {
	ports := slices.Concat(*s.hostPorts.Load(), s.policy.Models.localPorts())
	for _, r := range s.registries() {
		if s.localRegistry(r.Port) != "" {
			ports = append(ports, r.Port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// PassesUnread reports whether the session has a tcp:// or tls:// rule. The cage then sees servers' own certificates.
func (s *Session) PassesUnread() bool { return s.find(rule.Rule.Unread) != nil }

// routeProbe is where Chromium connects a UDP socket, sending nothing, to learn whether IPv6 has a route.
const routeProbe = "[2001:4860:4860::8888]:443"

// Report records an attempt that never became a connection: a name that was only looked up
// (protocol "dns"), or "tcp", "udp" or "icmp" to an address with no route.
func (s *Session) Report(protocol string, attempt Attempt, count int) {
	e := s.describe(protocol, attempt)
	e.Verdict, e.Rule = event.Deny, event.NoRule
	if count > 1 {
		e.Count = count
	}
	switch protocol {
	case "dns":
		e.Reason = "looked up and never dialled; the name did not leave the VM"
		if allowedBy := s.ruleForName(e.Target); allowedBy != "" {
			e.Verdict = event.Allow
			e.Rule = allowedBy
			e.Routine = true
		}
		e.Routine = e.Routine || s.isRoutineHost(e.Target)
	case "tcp":
		e.Reason = "no rule names this address"
	default:
		e.Rule = event.BadProtocol
		e.Reason = "only TCP leaves the VM"
		e.Routine = protocol == "udp" && e.Target == routeProbe
		if attempt.Host == protocol { // its socket was refused, before it named an address
			e.Target = "any address"
		}
	}
	s.gateway.options.Emit(e)
}

func (s *Session) describe(protocol string, attempt Attempt) event.Event {
	// A name that is not valid is quoted, so that it cannot be taken for a rule such as *.com.
	host, _ := rule.CanonicalHost(attempt.Host)
	target := cmp.Or(host, strconv.Quote(escape.Clip(attempt.Host, maxField)))
	if attempt.Port != 0 {
		target = rule.Authority(target, attempt.Port)
	}
	return event.Event{
		Kind: event.Egress, Session: s.id, Protocol: protocol, Target: target,
		Exe: escape.Clip(attempt.Exe, maxField), PID: attempt.PID, Run: attempt.Run, Command: clipCommand(attempt.Command),
	}
}

// clipCommand keeps the first words of a command: about 1 KiB, and at most 32.
func clipCommand(command []string) (kept []string) {
	room := 1024
	for _, word := range command[:min(len(command), 32)] {
		if room <= 0 {
			break
		}
		word = escape.Clip(word, maxField)
		kept = append(kept, word)
		room -= len(word)
	}
	return kept
}

// maxField bounds each string of an event that the guest or a server chose.
const maxField = 512
