// Package publish forwards a port of a cage to the host's loopback, and nowhere else.
package publish

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"atelier/guest/rpc"
)

// MaxConnections bounds the open connections to one port. Further ones wait their turn.
const MaxConnections = 1024

// Port is a published port.
type Port struct {
	Number uint16
	// Close stops listening, and cuts the open connections.
	Close func()
}

func listen(address netip.Addr, port uint16) (*net.TCPListener, error) {
	return net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
}

// Open listens at a port of both loopback addresses, or with 0 at any, and passes each connection to enter.
func Open(number uint16, enter func(context.Context) (*rpc.Conn, error)) (*Port, error) {
	v4, err := listen(netip.AddrFrom4([4]byte{127, 0, 0, 1}), number)
	if err != nil {
		return nil, err
	}
	number = v4.Addr().(*net.TCPAddr).AddrPort().Port()
	listeners := []*net.TCPListener{v4}
	// Were another program to listen on one of the two, "localhost" would reach either.
	if v6, err := listen(netip.IPv6Loopback(), number); err == nil {
		listeners = append(listeners, v6)
	} else if hasIPv6() {
		_ = v4.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	room := make(chan struct{}, MaxConnections)
	for _, listener := range listeners {
		go serve(ctx, listener, room, enter)
	}
	return &Port{number, func() {
		cancel()
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}}, nil
}

func hasIPv6() bool {
	listener, err := listen(netip.IPv6Loopback(), 0)
	return err == nil && listener.Close() == nil
}

func serve(ctx context.Context, listener *net.TCPListener, room chan struct{}, enter func(context.Context) (*rpc.Conn, error)) {
	failing := false
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			if !failing {
				slog.Warn("a published port cannot accept connections", "address", listener.Addr(), "error", err)
			}
			failing = true
			time.Sleep(50 * time.Millisecond) // out of descriptors
			continue
		}
		failing = false
		room <- struct{}{}
		go func() {
			defer func() { <-room }()
			defer client.Close()
			if cage, err := enter(ctx); err != nil || splice(ctx, client, cage) != nil {
				_ = client.SetLinger(0) // a reset, so that a cut stream cannot pass for a whole one
			}
		}()
	}
}

func splice(ctx context.Context, client *net.TCPConn, cage *rpc.Conn) error {
	defer cage.Close()
	defer context.AfterFunc(ctx, func() {
		_ = cage.Close()
		_ = client.SetDeadline(time.Unix(1, 0))
	})()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if _, err := cage.Pump(rpc.Data, client); err == nil {
			_ = cage.CloseWrite()
		} else if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "read" {
			_ = cage.Close() // but if the cage has hung up, its last words are still to be read
		}
	}()
	if _, err := io.Copy(struct{ io.Writer }{client}, struct{ io.Reader }{cage}); err != nil {
		return err
	}
	_ = client.CloseWrite()
	go cage.CloseAfterPeer() // an idle client must not keep the guest's side open
	<-sent
	return nil
}
