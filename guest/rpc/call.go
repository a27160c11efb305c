package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// requestTimeout bounds how long a caller may take to say what it wants.
const requestTimeout = time.Minute

// Dialer opens a connection to the other side.
type Dialer func(context.Context) (net.Conn, error)

// Method names a call and fixes the types of its request and reply.
type Method[Request, Reply any] string

// Nothing is an empty request or reply.
type Nothing struct{}

// RemoteError is a failure that the callee reported. From the guest, it is untrusted text.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

type request[T any] struct {
	Method string `json:"method"`
	Body   T      `json:"body"`
}

type reply[T any] struct {
	Error string `json:"error,omitempty"`
	Body  T      `json:"body"`
}

// Call makes one call and closes its connection.
func (m Method[Request, Reply]) Call(ctx context.Context, dial Dialer, body Request) (Reply, error) {
	answer, conn, err := m.Open(ctx, dial, body)
	if err == nil {
		_ = conn.Close()
	}
	return answer, err
}

// Open makes a streaming call and returns its connection, which outlives ctx.
func (m Method[Request, Reply]) Open(ctx context.Context, dial Dialer, body Request) (Reply, *Conn, error) {
	var answer reply[Reply]
	raw, err := dial(ctx)
	if err != nil {
		return answer.Body, nil, err
	}
	conn := NewConn(raw)
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = conn.Send(request[Request]{string(m), body})
	if err == nil {
		err = conn.Receive(&answer)
	}
	switch {
	case !stop():
		err = context.Cause(ctx)
	case err == nil && answer.Error != "":
		err = RemoteError(answer.Error)
	}
	if err != nil {
		_ = conn.Close()
		return answer.Body, nil, err
	}
	return answer.Body, conn, nil
}

// Begin sends the request and waits for no reply. It pairs with HandleRaw.
func (m Method[Request, Reply]) Begin(ctx context.Context, dial Dialer, body Request) (*Conn, error) {
	raw, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := NewConn(raw)
	if err := conn.Send(request[Request]{string(m), body}); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// Rehearse has encoding/json study the method's types ahead of the first call.
func (m Method[Request, Reply]) Rehearse() {
	for _, sample := range []any{request[Request]{}, request[json.RawMessage]{}, reply[Reply]{}} {
		_, _ = json.Marshal(sample) // decoding shares what it learns
	}
}

// Mux routes calls to their handlers. Register them all before serving.
type Mux map[string]func(context.Context, json.RawMessage, *Conn) error

// Handle serves a plain call.
func (m Method[Request, Reply]) Handle(mux Mux, handler func(context.Context, Request) (Reply, error)) {
	m.HandleStream(mux, func(ctx context.Context, body Request, accept func(Reply) *Conn) error {
		answer, err := handler(ctx, body)
		if err == nil {
			accept(answer)
		}
		return err
	})
}

// HandleStream serves a streaming call. The handler either returns an error, which the caller
// receives, or calls accept to reply and take the connection. That closes when it returns.
// If the caller hangs up before the reply, the handler's context ends with ErrHungUp.
func (m Method[Request, Reply]) HandleStream(mux Mux, handler func(ctx context.Context, body Request, accept func(Reply) *Conn) error) {
	m.HandleRaw(mux, func(ctx context.Context, body Request, conn *Conn) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		stopWatching := conn.OnHangUp(cancel)
		defer stopWatching()
		accepted := false
		err := handler(ctx, body, func(answer Reply) *Conn {
			stopWatching()
			accepted = true
			// A failed write shows again on the handler's next use of conn.
			_ = conn.Send(reply[Reply]{Body: answer})
			return conn
		})
		if err != nil && !accepted {
			_ = conn.Send(reply[any]{Error: err.Error()})
		}
		return err
	})
}

// ErrHungUp is why a handler's context ends when its caller has gone.
var ErrHungUp = errors.New("cancelled: the command that asked for it has gone")

// OnHangUp calls cancel with ErrHungUp if the peer cuts or closes the connection while it has nothing to say.
// Nothing may read the connection until stop has returned.
func (c *Conn) OnHangUp(cancel context.CancelCauseFunc) (stop func()) {
	var watching sync.WaitGroup
	var stopped atomic.Bool
	watching.Go(func() {
		next, err := c.in.Peek(1)
		if (err != nil || Kind(next[0]) == Cut) && !stopped.Load() {
			cancel(ErrHungUp)
		}
	})
	return sync.OnceFunc(func() {
		stopped.Store(true)
		_ = c.SetReadDeadline(time.Unix(1, 0)) // it fails only on a closed connection, whose read has ended too
		watching.Wait()
		_ = c.SetReadDeadline(time.Time{})
	})
}

// HandleRaw serves a call that has no reply, which saves a round trip.
func (m Method[Request, Reply]) HandleRaw(mux Mux, handler func(context.Context, Request, *Conn) error) {
	mux[string(m)] = func(ctx context.Context, payload json.RawMessage, conn *Conn) error {
		var body Request
		if err := Decode(payload, &body); err != nil {
			return err
		}
		return handler(ctx, body, conn)
	}
}

// ServeConn serves the one call on raw and closes it, early if ctx ends.
func (mux Mux) ServeConn(ctx context.Context, raw net.Conn) error {
	return mux.serveConn(ctx, raw, MaxFrame)
}

func (mux Mux) serveConn(ctx context.Context, raw net.Conn, maxRequest int) error {
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := NewConn(raw)
	var call request[json.RawMessage]
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
	conn.maxFrame = maxRequest
	if err := conn.Receive(&call); err != nil {
		return err
	}
	conn.maxFrame = MaxFrame
	_ = conn.SetReadDeadline(time.Time{})
	handler, known := mux[call.Method]
	if !known {
		_ = conn.Send(reply[any]{Error: fmt.Sprintf("unknown method %.40q", call.Method)})
		return Violation("unknown method %.40q", call.Method)
	}
	return handler(ctx, call.Body, conn)
}

// Serve serves calls until the listener closes. It passes protocol violations to broken, such as
// a request of over maxRequest bytes.
func (mux Mux) Serve(ctx context.Context, listener net.Listener, maxRequest int, broken func(error)) error {
	for {
		raw, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return err
		}
		if err != nil {
			// Out of descriptors, most likely; calls in progress will free some.
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go func() {
			if err, ok := errors.AsType[*ProtocolError](mux.serveConn(ctx, raw, maxRequest)); ok {
				broken(err)
			}
		}()
	}
}
