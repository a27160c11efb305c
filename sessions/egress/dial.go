package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"atelier/sessions/egress/rule"
)

// dialTimeout bounds each of a lookup, a connection to one address and a handshake.
const dialTimeout = 15 * time.Second

// upstream is a connection that the gateway opened for a session.
type upstream struct {
	net.Conn
	session *Session
	// cutBy is the refusal for which the gateway closed the connection.
	cutBy atomic.Pointer[refusal]

	// Guarded by the gateway's mutex. address is valid where it was checked, and a change of rules checks it again.
	address netip.AddrPort
	special string
}

type dialFunc func(ctx context.Context, host string, port uint16) (*upstream, error)

func (u *upstream) Read(p []byte) (int, error) {
	n, err := u.Conn.Read(p)
	if refused := u.cutBy.Load(); refused != nil && err != nil {
		return n, refused
	}
	return n, err
}

func (u *upstream) Close() error {
	u.session.gateway.mu.Lock()
	delete(u.session.upstreams, u)
	u.session.gateway.mu.Unlock()
	return u.Conn.Close()
}

func (u *upstream) CloseWrite() error {
	if half, ok := u.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (u *upstream) hangUpLocked() {
	delete(u.session.upstreams, u)
	_ = u.Conn.Close()
}

func (s *Session) hangUpAllLocked() {
	for u := range s.upstreams {
		u.hangUpLocked()
	}
}

// recheckAddressesLocked closes the connections to addresses that the rules no longer allow.
func (s *Session) recheckAddressesLocked() {
	for u := range s.upstreams {
		if !u.address.IsValid() {
			continue
		}
		if refused := s.checkAddressLocked(u.address, u.special); refused != nil {
			u.cutBy.Store(refused)
			u.hangUpLocked()
		}
	}
}

// reachable is the last check before anything touches the network.
func (s *Session) reachable(ctx context.Context) error {
	if s.policy.Offline {
		return offline()
	}
	// net/http lets a dial outlive its request, which must not go out when the pause ends.
	if f := flowOf(ctx); f != nil {
		ctx = f.ctx
	}
	return s.awaitResume(ctx)
}

// networkContext bounds one lookup or dial. net/http lets a dial outlive its request, so the session's end cancels it too.
func (s *Session) networkContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	stop := context.AfterFunc(s.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// connect dials an address that the user gave, and that needs no check.
func (s *Session) connect(ctx context.Context, address string) (*upstream, error) {
	if err := s.reachable(ctx); err != nil {
		return nil, err
	}
	return s.connectNow(ctx, address)
}

// connectNow is the only caller of the dialer. Its callers have passed reachable.
func (s *Session) connectNow(ctx context.Context, address string) (*upstream, error) {
	if f := flowOf(ctx); f != nil {
		f.markChecked()
	}
	ctx, cancel := s.networkContext(ctx)
	defer cancel()
	conn, err := s.gateway.options.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	if s.ctx.Err() != nil {
		_ = conn.Close()
		return nil, s.ctx.Err()
	}
	u := &upstream{Conn: conn, session: s}
	s.upstreams[u] = struct{}{}
	return u, nil
}

func (s *Session) route(host string, port uint16) (netip.AddrPort, bool) {
	for _, route := range s.policy.Routes {
		if route.Host.Matches(host) {
			return netip.AddrPortFrom(route.To.Addr(), cmp.Or(route.To.Port(), port)), true
		}
	}
	return netip.AddrPort{}, false
}

// dial connects to a destination that has been allowed. The address that the user has confirmed
// for their model may be private.
func (s *Session) dial(ctx context.Context, host string, port uint16) (*upstream, error) {
	return s.dialChecked(ctx, host, port, s.policy.Models.isOwn(host, port))
}

// dialRegistry is dial for the requests that the gateway builds itself. The registries that the
// user's own tools name may be private.
func (s *Session) dialRegistry(ctx context.Context, host string, port uint16) (*upstream, error) {
	return s.dialChecked(ctx, host, port, s.isRegistry(host, port))
}

// dialChecked dials the very address that it has checked, so a second lookup cannot change it.
func (s *Session) dialChecked(ctx context.Context, host string, port uint16, mayBePrivate bool) (*upstream, error) {
	if to, routed := s.route(host, port); routed {
		return s.connect(ctx, to.String())
	}
	if proxy := s.proxyFor(rule.HTTPS, host, port); proxy != nil {
		if err := s.checkBeforeProxy(ctx, host, port, mayBePrivate); err != nil {
			return nil, err
		}
		return s.tunnel(ctx, proxy, rule.Authority(host, port))
	}
	addresses, err := s.lookUp(ctx, host)
	if err != nil {
		return nil, err
	}
	var refused, failed error
	for _, address := range addresses {
		to := netip.AddrPortFrom(address, port)
		special := objectionTo(address, mayBePrivate)
		// The wait comes before the check, because rules can change during a pause.
		if err := s.reachable(ctx); err != nil {
			return nil, err
		}
		if err := s.checkAddress(to, special); err != nil {
			refused = cmp.Or(refused, err)
			continue
		}
		u, err := s.connectNow(ctx, to.String())
		if err == nil {
			return s.keepChecking(u, to, special)
		}
		failed = cmp.Or(failed, err)
	}
	return nil, cmp.Or(failed, refused, fmt.Errorf("%s has no address", host))
}

// keepChecking has each change of rules check a connection's address again, starting with any made during the dial.
func (s *Session) keepChecking(u *upstream, to netip.AddrPort, special string) (*upstream, error) {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	if refused := s.checkAddressLocked(to, special); refused != nil {
		u.hangUpLocked()
		return nil, refused
	}
	u.address, u.special = to, special
	return u, nil
}

func (s *Session) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	if err := s.reachable(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := s.networkContext(ctx)
	defer cancel()
	found, err := s.gateway.options.Resolve(ctx, host)
	addresses := make([]netip.Addr, len(found))
	for i, address := range found {
		addresses[i] = address.Unmap().WithZone("")
	}
	// IPv4 goes first, since a network with broken IPv6 would make every connection wait.
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses, err
}

func hostPortRule(port uint16) string { return fmt.Sprint("host-port ", port) }

func (s *Session) dialHostPort(ctx context.Context, _ string, port uint16) (*upstream, error) {
	u, err := s.connect(ctx, rule.Authority("127.0.0.1", port))
	if err != nil {
		if u, err := s.connect(ctx, rule.Authority("::1", port)); err == nil {
			return u, nil
		}
	}
	return u, err
}
