//go:build linux

package firecracker

import (
	"log/slog"
	"net"
	"sync"
)

// maxGuestConnections keeps room for the host's own calls, such as the one that kills a session.
// Firecracker carries 1,023 connections in all, and fewer under the usual limit of 1,024 descriptors.
const maxGuestConnections = 896

// roomyListener closes the connections that are over a limit. Leaving them unaccepted would not do,
// because Firecracker counts those too.
type roomyListener struct {
	net.Listener
	places   chan struct{}
	warnOnce func()
}

func leavingRoom(listener net.Listener, limit int) net.Listener {
	warn := func() { slog.Warn("Firecracker has no room for more connections, so some are reset", "limit", limit) }
	return roomyListener{listener, make(chan struct{}, limit), sync.OnceFunc(warn)}
}

func (l roomyListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		select {
		case l.places <- struct{}{}:
			return countedConn{conn, sync.OnceFunc(func() { <-l.places })}, nil
		default:
			l.warnOnce()
			_ = conn.Close()
		}
	}
}

type countedConn struct {
	net.Conn
	release func()
}

func (c countedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}
