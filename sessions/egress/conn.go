package egress

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/sessions/lazy"
)

const (
	// serverFirstAfter is how long a program may stay silent before its connection is taken for plain TCP, where the server speaks first.
	serverFirstAfter = 2 * time.Second
	// programTimeout is how long a program may take over a handshake, the head of a request, or the body of a request to a model.
	programTimeout = 2 * time.Minute
	// linger is how long a program may go on sending once it has had its whole answer.
	linger = 2 * time.Second
	// spareConnections may be open beyond a limit, so that their programs can be told about the limit.
	spareConnections = 64
)

// Serve judges and carries one connection from the session's cage, and closes it.
// A connection that ends without an End frame was cut.
func (s *Session) Serve(conn *rpc.Conn, attempt Attempt) {
	defer conn.Close()
	if attempt.Local {
		attempt.Host = cmp.Or(s.policy.Models.local(attempt.Port), s.localRegistry(attempt.Port), "localhost")
	}
	c := &client{
		Conn: conn, framed: conn, session: s, described: s.describe("tcp", attempt),
		recording: true, closed: make(chan struct{}),
	}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	defer c.cancel()
	defer context.AfterFunc(c.ctx, func() { _ = conn.Close() })()
	if !s.admitConnection(c) {
		return
	}
	defer s.releaseConnection()

	host, err := rule.CanonicalHost(attempt.Host)
	c.destination = rule.Request{Host: host, Port: attempt.Port}
	switch {
	case err != nil || attempt.Port == 0:
		c.deny(rule.TCP, refuse(event.BadProtocol, "not a valid host and port"))
	case attempt.Local && slices.Contains(*s.hostPorts.Load(), attempt.Port) && s.policy.Models.local(attempt.Port) == "":
		c.relay(rule.TCP, hostPortRule(attempt.Port), s.dialHostPort)
	case s.passesUnread(c.speaking(rule.TCP)):
		c.relay(rule.TCP, "", s.dial)
	default:
		c.serveSniffed()
	}
}

// admitConnection counts a new connection, and reports whether it is to be served.
func (s *Session) admitConnection(c *client) bool {
	defer s.NoteArrival()
	g := s.gateway
	g.mu.Lock()
	open := g.sessions[s.id] == s
	excess := 0
	switch {
	case s.connections >= MaxSessionConnections:
		excess = s.connections - MaxSessionConnections
		c.refused = overLimit(MaxSessionConnections, "open connections in a session")
	case g.connections >= MaxConnections:
		excess = g.connections - MaxConnections
		c.refused = overLimit(MaxConnections, "open connections")
	}
	entered := open && excess < spareConnections
	if entered {
		s.connections++
		g.connections++
		s.serving.Add(1)
	}
	g.mu.Unlock()
	if open && !entered {
		c.deny(rule.TCP, c.refused)
	}
	return entered
}

func (s *Session) releaseConnection() {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	s.connections--
	s.gateway.connections--
	s.serving.Done()
}

var (
	requestStart       = lazy.Regexp(`^[A-Z-]{3,20} ([/*]|https?:)`)
	partOfRequestStart = lazy.Regexp(`^[A-Z-]{0,20}( (h|ht|htt|https?)?)?$`)
)

func (c *client) serveSniffed() {
	wait := serverFirstAfter
	if q := c.destination; c.refused == nil && (q.Port == 80 || q.Port == 443 || c.session.expects(q)) {
		wait = programTimeout
	}
	_ = c.SetReadDeadline(time.Now().Add(wait))
	var err error
	for start := make([]byte, 32); err == nil && partOfRequestStart().Match(c.seen); {
		_, err = c.Read(start)
	}
	_ = c.SetReadDeadline(time.Time{})
	c.rewind()
	const handshakeRecord = 0x16
	switch {
	case requestStart().Match(c.seen):
		c.serveHTTP(rule.HTTP, c)
	case len(c.seen) > 0 && c.seen[0] == handshakeRecord:
		c.serveTLS()
	case len(c.seen) == 0 && c.refused == nil && c.session.expects(c.destination):
		// The program opened a connection to an allowed host in advance, and never used it.
	case len(c.seen) == 0 && !errors.Is(err, os.ErrDeadlineExceeded) && c.refused == nil:
		c.deny(rule.TCP, c.session.noRequest(c.destination))
	default:
		c.relay(rule.TCP, "", c.session.dial)
	}
}

// noRequest is the refusal for a connection that ended before it asked for anything.
func (s *Session) noRequest(q rule.Request) error {
	q.Scheme = rule.TCP
	if err := s.forbids(q); err != nil {
		return err
	}
	return noRule()
}
