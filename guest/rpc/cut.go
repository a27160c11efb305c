package rpc

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// Leave sends Cut and keeps the connection open. It is for a side that has to stay until its peer
// has read everything and closed.
func (c *Conn) Leave() error { return c.WriteFrame(Cut, nil) }

// CloseAfterPeer closes the connection once the peer has cut or closed it, so that writes fail.
// It is for a side that expects nothing more to read.
func (c *Conn) CloseAfterPeer() {
	for {
		if _, _, err := c.ReadFrame(); err != nil {
			_ = c.Close()
			return
		}
	}
}

// maxClosing bounds the closed connections that wait for their peer. It is above what an honest
// guest has open, so only a guest that never closes them goes without a Cut.
const maxClosing = 8192

// closing has a value for each of those connections.
var closing = make(chan struct{}, maxClosing)

var errBrokenFrame = errors.New("an earlier write ended in the middle of a frame")

// WithCut is for a connection whose close does not reach the peer. Closing the result sends Cut.
// Each write to it must be whole frames, and only one may be under way, as a Conn sees to.
func WithCut(conn net.Conn) net.Conn { return &cutConn{Conn: conn} }

type cutConn struct {
	net.Conn
	// busy counts the reads and writes under way.
	busy sync.WaitGroup
	// unsent is the rest of a frame whose write was broken off. Cut can only follow a whole one.
	unsent []byte

	mu     sync.Mutex
	closed bool
}

// whileOpen runs do, which must not wait, unless the connection has been closed.
func (c *cutConn) whileOpen(do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	return do()
}

// transfer runs a read or a write. One that Close breaks off fails as on any closed connection.
func (c *cutConn) transfer(move func() (int, error)) (int, error) {
	if err := c.whileOpen(func() error { c.busy.Add(1); return nil }); err != nil {
		return 0, err
	}
	defer c.busy.Done()
	n, err := move()
	if err != nil {
		return n, c.whileOpen(func() error { return err })
	}
	return n, nil
}

func (c *cutConn) Read(p []byte) (int, error) {
	return c.transfer(func() (int, error) { return c.Conn.Read(p) })
}

func (c *cutConn) Write(frames []byte) (int, error) {
	return c.transfer(func() (int, error) {
		if len(c.unsent) > 0 {
			return 0, errBrokenFrame
		}
		n, err := c.Conn.Write(frames)
		if err != nil && n > 0 {
			c.unsent = bytes.Clone(frames[n:])
		}
		return n, err
	})
}

func (c *cutConn) SetDeadline(t time.Time) error {
	return c.whileOpen(func() error { return c.Conn.SetDeadline(t) })
}

func (c *cutConn) SetReadDeadline(t time.Time) error {
	return c.whileOpen(func() error { return c.Conn.SetReadDeadline(t) })
}

func (c *cutConn) SetWriteDeadline(t time.Time) error {
	return c.whileOpen(func() error { return c.Conn.SetWriteDeadline(t) })
}

// Close does not wait for the peer.
func (c *cutConn) Close() error {
	return c.whileOpen(func() error {
		c.closed = true
		select {
		case closing <- struct{}{}:
			_ = c.Conn.SetDeadline(time.Unix(1, 0)) // it fails only if reads and writes have ended too
			go c.cut()
			return nil
		default:
			return c.Conn.Close()
		}
	})
}

// cut sends Cut behind whatever the peer has yet to read, and closes once the peer has. It has no
// deadline, because a paused program may read on at any time; the machine's end ends it.
func (c *cutConn) cut() {
	defer func() { <-closing }()
	defer c.Conn.Close()
	c.busy.Wait()
	_ = c.Conn.SetDeadline(time.Time{})
	go c.Conn.Write(append(c.unsent, header(Cut, 0)...)) //nolint:errcheck // a peer that has gone needs no Cut
	// The peer may read nothing until its own write has gone through.
	_, _ = io.Copy(io.Discard, c.Conn)
}
