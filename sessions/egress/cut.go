package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
)

// A stream that was cut must not look finished to the program, to the registry store or in the
// journal. Two things could make it look so. Closing a TLS connection tells the server first, and
// the server may then end its response properly. And net/http closes the program's TLS connection
// with a close_notify alert, which is all that marks the end of a response with no length.

var (
	errMidway       = errors.New("the response was cut short")
	errServerLost   = errors.New("the connection ended")
	errSessionEnded = errors.New("the session ended while it was open")
)

// midway marks a failure after a response has begun. The only way to report one is to break the response off.
func midway(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errMidway, err)
}

// fromServer reads and counts a flow's response. Once the flow has been cut, it returns io.EOF only
// for a response that has come to its declared length.
type fromServer struct {
	source io.Reader
	flow   *flow
	// sized says that the response has a declared length, which net/http checks.
	sized bool
}

func (r fromServer) Read(p []byte) (int, error) {
	f := r.flow
	n, err := r.source.Read(p)
	f.received.Add(int64(n))
	switch {
	case err == nil, err == io.EOF && r.sized:
	case f.ctx.Err() != nil:
		return n, context.Cause(f.ctx)
	case err != io.EOF && !errors.Is(err, net.ErrClosed):
		if refused, ok := errors.AsType[*refusal](err); ok {
			f.refusedMidway.Store(refused)
		}
		f.serverLost.Store(true)
	}
	return n, err
}

// interruption returns why a flow was cut, or nil if it ran to its end or its program hung up.
func (f *flow) interruption() error {
	if refused := f.cause(nil); refused != nil {
		return refused
	}
	if f.session.ctx.Err() != nil {
		return errSessionEnded
	}
	if f.serverLost.Load() {
		return errServerLost
	}
	return nil
}

// isCut reports whether the connection's response was broken off, so that nothing more may be written.
func (c *client) isCut() bool {
	if c.aborted.Load() {
		return true
	}
	// net/http closes a WebSocket's connection before the handler can mark it as aborted.
	socket := c.socket.Load()
	return socket != nil && (socket.ctx.Err() != nil || socket.serverLost.Load())
}
