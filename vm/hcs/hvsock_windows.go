package hcs

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"atelier/vm"
)

// From hvsocket.h.
const hyperVFamily, rawProtocol, connectedSuspend = 34, 1, 4

// hyperVEndpoint is a port of one machine. Without the option, Windows drops a connection when its
// machine pauses, as it does when the host sleeps.
func hyperVEndpoint(address *winio.HvsockAddr) endpoint {
	machine, service := address.VMID.ToWindowsArray(), address.ServiceID.ToWindowsArray()
	return endpoint{
		Addr: address, family: hyperVFamily, protocol: rawProtocol,
		raw: slices.Concat([]byte{hyperVFamily, 0, 0, 0}, machine[:], service[:]),
		prepare: func(socket windows.Handle) error {
			return windows.SetsockoptInt(socket, rawProtocol, connectedSuspend, 1)
		},
	}
}

func (m *machine) endpoint(port uint32) endpoint {
	return hyperVEndpoint(&winio.HvsockAddr{VMID: m.runtimeID, ServiceID: winio.VsockServiceID(port)})
}

func (m *machine) Listen(port uint32) (net.Listener, error) {
	if err := m.ensureCreated(context.Background()); err != nil {
		return nil, err
	}
	listener, err := m.endpoint(port).listen()
	if err != nil {
		return nil, fmt.Errorf("listen for the guest on port %d: %w", port, err)
	}
	m.closers = append(m.closers, listener)
	return listener, nil
}

func (m *machine) Dial(ctx context.Context, port uint32) (net.Conn, error) {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	conn, err := m.endpoint(port).dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to guest port %d: %w", port, err)
	}
	return conn, nil
}
