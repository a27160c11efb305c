package egress

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// quiet takes net/http's own complaints, which could quote what a server sent.
var quiet = log.New(io.Discard, "", 0)

type clientKey struct{}

func clientOf(conn net.Conn) *client {
	if inside, ok := conn.(*tls.Conn); ok {
		conn = inside.NetConn()
	}
	return conn.(*client)
}

// newServer makes the HTTP server that cages talk to. A stream may be silent for any time.
func newServer() *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Protocols: protocols, ErrorLog: quiet, ReadHeaderTimeout: programTimeout, DisableGeneralOptionsHandler: true,
		// This is above the stated limit, so that most requests over that limit get the gateway's own explanation.
		MaxHeaderBytes: 2 * MaxHeaderBytes,
		HTTP2:          &http.HTTP2Config{MaxReadFrameSize: 64 << 10},
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, clientKey{}, clientOf(conn))
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateActive {
				clientOf(conn).requests.begin()
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c := r.Context().Value(clientKey{}).(*client)
			if !c.requests.enter() {
				panic(http.ErrAbortHandler)
			}
			defer c.requests.handling.Done()
			c.handle(w, r)
		}),
	}
}

// requestCount follows a connection's requests, to notice one that net/http refused by itself.
type requestCount struct {
	mu                         sync.Mutex
	handling                   sync.WaitGroup
	pending, served, finishing bool
}

func (r *requestCount) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = true
}

func (r *requestCount) enter() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = false
	r.served = true
	if !r.finishing {
		r.handling.Add(1)
	}
	return !r.finishing
}

func (r *requestCount) finish() (unread, served bool) {
	r.mu.Lock()
	r.finishing = true
	unread = r.pending
	served = r.served
	r.mu.Unlock()
	r.handling.Wait()
	return unread, served
}

// serveHTTP has the server read requests from conn, which is c or the inside of its TLS.
func (c *client) serveHTTP(scheme rule.Scheme, conn net.Conn) {
	c.recording = false
	c.destination.Scheme = scheme
	if !c.session.gateway.inspected.offer(conn) {
		return
	}
	<-c.closed
	inside, _ := conn.(*tls.Conn)
	multiplexed := inside != nil && inside.ConnectionState().NegotiatedProtocol == "h2"
	unread, served := c.requests.finish()
	switch {
	case unread && !multiplexed:
		c.deny(scheme, refuse(event.BadProtocol, "not a valid HTTP request with a head of at most %d KiB; other protocols need a tcp:// or tls:// rule", MaxHeaderBytes>>10))
	case !served && !c.session.expects(c.destination):
		c.deny(scheme, c.session.noRequest(c.destination))
	}
	_ = c.SetWriteDeadline(time.Time{}) // closing TLS sets one
	if !c.aborted.Load() && c.framed.CloseWrite() == nil {
		// Closing while the program still sends would reset the connection, and it could lose the response.
		_ = c.SetReadDeadline(time.Now().Add(linger))
		c.awaitGone()
	}
}

// handoff is a listener that accepts the connections offered to it.
type handoff struct {
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func newHandoff() *handoff {
	h := &handoff{conns: make(chan net.Conn)}
	h.closed, h.close = context.WithCancel(context.Background())
	return h
}

func (h *handoff) offer(conn net.Conn) bool {
	select {
	case h.conns <- conn:
		return true
	case <-h.closed.Done():
		return false
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed.Done():
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.close()
	return nil
}

func (h *handoff) Addr() net.Addr { return &net.UnixAddr{Name: "gateway"} }
