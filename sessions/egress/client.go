package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// client is the cage's end of one connection. What is read of it while the gateway finds out
// what it speaks can be read again.
type client struct {
	net.Conn
	framed    *rpc.Conn
	session   *Session
	described event.Event
	// destination has the scheme that the connection is taken to speak.
	destination rule.Request
	// refused, if set, is the answer to whatever the connection asks.
	refused *refusal
	// ctx ends when the program closes the connection. A half-close does not end it.
	ctx    context.Context
	cancel context.CancelFunc

	reading   sync.Mutex
	seen      []byte
	position  int
	recording bool
	atEnd     atomic.Bool

	// muted drops what is written.
	muted bool
	// aborted is set when an HTTP/1 response is broken off. The connection then ends in a reset.
	aborted atomic.Bool
	// socket is the flow that has turned the connection into a WebSocket.
	socket atomic.Pointer[flow]

	closed   chan struct{}
	closing  sync.Once
	requests requestCount
}

func (c *client) Read(p []byte) (int, error) {
	if c.position < len(c.seen) {
		n := copy(p, c.seen[c.position:])
		c.position += n
		return n, nil
	}
	if c.atEnd.Load() {
		return 0, io.EOF
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	n, err := c.framed.Read(p)
	if c.recording {
		c.seen = append(c.seen, p[:n]...)
		c.position = c.position + n
	}
	if err == io.EOF {
		c.atEnd.Store(true)
	}
	return n, err
}

// rewind makes the next read start from the first byte again.
func (c *client) rewind() { c.position = 0 }

func (c *client) Write(p []byte) (int, error) {
	if c.muted {
		return len(p), nil
	}
	if c.isCut() {
		return 0, errMidway
	}
	return c.framed.Write(p)
}

// Close hands the connection back from the HTTP server. Serve does the closing.
func (c *client) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

// awaitGone discards what is left to read, and waits for the guest to drop the connection.
// A program that has only shut down its sending half is still there for the reply.
func (c *client) awaitGone() {
	c.reading.Lock()
	defer c.reading.Unlock()
	if _, err := io.Copy(io.Discard, c.framed); err == nil {
		c.atEnd.Store(true)
		_, _, _ = c.framed.ReadFrame()
	}
	c.cancel()
}

// watchForHangUp reads ahead until stop is called, to notice if the program hangs up. What it reads is kept for Read.
func (c *client) watchForHangUp() (stop func()) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		ahead, err := io.ReadAll(io.LimitReader(c.framed, MaxHeaderBytes))
		c.seen = append(c.seen, ahead...)
		if err == nil && len(ahead) < MaxHeaderBytes {
			_, _, err = c.framed.ReadFrame()
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.cancel()
		}
	}()
	return func() {
		_ = c.SetReadDeadline(time.Unix(1, 0))
		<-stopped
		_ = c.SetReadDeadline(time.Time{})
	}
}

func (c *client) speaking(scheme rule.Scheme) rule.Request {
	q := c.destination
	q.Scheme = scheme
	return q
}

// deny records a refusal that no request was read for.
func (c *client) deny(scheme rule.Scheme, refused error) {
	c.newFlow(c.ctx, c.speaking(scheme)).end(refused)
}
