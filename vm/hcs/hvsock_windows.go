package hcs

import (
	"context"
	"errors"
	"net"
	"os"
	"reflect"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"atelier/vm"
)

func (m *machine) address(port uint32) *winio.HvsockAddr {
	return &winio.HvsockAddr{VMID: m.runtimeID, ServiceID: winio.VsockServiceID(port)}
}

func (m *machine) Listen(port uint32) (net.Listener, error) {
	if err := m.ensureCreated(context.Background()); err != nil {
		return nil, err
	}
	listener, err := winio.ListenHvsock(m.address(port))
	if err != nil {
		return nil, err
	}
	keepThroughPause(listener)
	m.closers = append(m.closers, listener)
	return keepingListener{listener}, nil
}

func (m *machine) Dial(ctx context.Context, port uint32) (net.Conn, error) {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	conn, err := winio.Dial(ctx, m.address(port))
	if err != nil {
		return nil, err
	}
	keepThroughPause(conn)
	return conn, nil
}

type keepingListener struct{ net.Listener }

func (l keepingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if errors.Is(err, os.ErrClosed) {
		return nil, net.ErrClosed
	}
	if err != nil {
		return nil, err
	}
	keepThroughPause(conn)
	return conn, nil
}

// keepThroughPause sets the option without which Windows drops a Hyper-V socket when its machine
// pauses, as it does when the host sleeps. go-winio neither sets it nor gives out the handle.
func keepThroughPause(socket any) {
	const protocolRaw, connectedSuspend = 1, 4
	handle := reflect.ValueOf(socket).Elem().FieldByName("sock").Elem().FieldByName("handle").Uint()
	_ = windows.SetsockoptInt(windows.Handle(handle), protocolRaw, connectedSuspend, 1) // the socket works without it
}
