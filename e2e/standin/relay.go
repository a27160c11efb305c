//go:build linux

package main

import (
	"io"
	"net"
	"sync"
	"time"
)

type dialer func() (net.Conn, error)

// carrier carries one connection as a hypervisor would, and returns when that would close both ends.
type carrier func(host, guest net.Conn)

// relayToHost gives each of the guest's connections a new one to the host.
func relayToHost(guests net.Listener, dial dialer, carry carrier) {
	relay(guests, dial, func(guest, host net.Conn) { carry(host, guest) })
}

// relay joins each connection to a new one, or closes it if there is none to be had.
func relay(listener net.Listener, dial dialer, join func(accepted, dialled net.Conn)) {
	for accepted, err := listener.Accept(); err == nil; accepted, err = listener.Accept() {
		go func() {
			defer accepted.Close()
			if dialled, err := dial(); err == nil {
				defer dialled.Close()
				join(accepted, dialled)
			}
		}()
	}
}

// carryAsVfkit behaves as inetaf/tcpproxy does at c4b9df066048, which vfkit pins. That waits for
// both directions, and passes the end of one on as a half-close. Only the host's socket has those,
// so the guest learns of the host's close by writing, or not at all.
func carryAsVfkit(host, guest net.Conn) {
	socket := host.(*net.UnixConn)
	var directions sync.WaitGroup
	directions.Go(func() {
		_, _ = io.Copy(guest, socket)
		_ = socket.CloseRead()
	})
	directions.Go(func() {
		_, _ = io.Copy(socket, guest)
		_ = socket.CloseWrite()
	})
	directions.Wait()
}

// From Firecracker's vsock device: MAX_CONNECTIONS, and CONN_SHUTDOWN_TIMEOUT_MS.
const (
	firecrackerConnections = 1023
	firecrackerLinger      = 2 * time.Second
)

// firecrackerPlaces has a value for each open connection, whichever side began it.
var firecrackerPlaces = make(chan struct{}, firecrackerConnections)

// carryAsFirecracker refuses a connection over the limit. Once the guest has closed one, it drops
// what the host is too slow to read. It holds more of that than Firecracker's 64 KiB, so that a test
// need not guess how much the host's socket takes.
func carryAsFirecracker(host, guest net.Conn) {
	select {
	case firecrackerPlaces <- struct{}{}:
		defer func() { <-firecrackerPlaces }()
	default:
		return
	}
	go func() {
		_, _ = io.Copy(guest, host)
		_, _ = io.Copy(io.Discard, host) // if it is the guest that has closed, its last bytes are still to be read
		_ = guest.Close()
	}()
	held := make(chan []byte, 256)
	go func() {
		defer close(held)
		for buffer := make([]byte, 32<<10); ; {
			n, err := guest.Read(buffer)
			if err != nil {
				_ = host.SetWriteDeadline(time.Now().Add(firecrackerLinger))
				return
			}
			held <- append([]byte(nil), buffer[:n]...)
		}
	}()
	for bytes := range held {
		if _, err := host.Write(bytes); err != nil {
			_ = guest.Close()
		}
	}
}
