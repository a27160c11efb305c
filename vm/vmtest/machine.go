//go:build linux

package vmtest

import (
	"context"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"atelier/vm"
)

type machine struct {
	h      *Hypervisor
	config vm.Config
	// power lasts until the machine ends. Its cause says how.
	power    context.Context
	powerOff context.CancelCauseFunc
	running  gate
	toHost   chan net.Conn
	guest    *Guest
}

func newMachine(h *Hypervisor, config vm.Config) *machine {
	m := &machine{h: h, config: config, toHost: make(chan net.Conn)}
	m.power, m.powerOff = context.WithCancelCause(context.Background())
	return m
}

func (m *machine) Listen(uint32) (net.Listener, error) { return listener{m}, nil }

func (m *machine) Start(ctx context.Context) error {
	if m.h.OnStart != nil {
		if err := m.h.OnStart(ctx, m.config); err != nil {
			return err
		}
	}
	m.guest = newGuest(m)
	m.h.mu.Lock()
	m.h.guests = append(m.h.guests, m.guest)
	m.h.mu.Unlock()
	m.guest.spawn(m.guest.run)
	return nil
}

func (m *machine) Dial(context.Context, uint32) (net.Conn, error) {
	host, guest, err := m.connect()
	if err != nil {
		return nil, err
	}
	if !m.guest.spawn(func() { _ = m.guest.mux.ServeConn(m.power, guest) }) {
		_ = guest.Close()
	}
	return host, nil
}

// connect returns the two ends of a new connection. It is a pair of sockets, which buffer as vsock does.
func (m *machine) connect() (host, guest net.Conn, _ error) {
	if m.power.Err() != nil {
		return nil, nil, context.Cause(m.power)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	var ends [2]net.Conn
	for i, fd := range pair {
		file := os.NewFile(uintptr(fd), "vmtest")
		defer file.Close()
		ends[i], err = net.FileConn(file)
		if err != nil {
			return nil, nil, err
		}
	}
	stop := context.AfterFunc(m.power, func() { _ = ends[1].Close() })
	return ends[0], guestConn{ends[1], m, stop}, nil
}

func (m *machine) Pause(ctx context.Context) error {
	if m.h.OnPause != nil {
		if err := m.h.OnPause(ctx); err != nil {
			return err
		}
	}
	m.running.set(false)
	return nil
}

func (m *machine) Resume(context.Context) error {
	m.running.set(true)
	return nil
}

func (m *machine) RetryWrites(ctx context.Context) bool {
	if m.h.OnRetryWrites != nil && m.h.OnRetryWrites(ctx) != nil {
		return false
	}
	m.h.mu.Lock()
	defer m.h.mu.Unlock()
	return m.h.stalled
}

func (m *machine) Stop() {
	m.powerOff(errStopped)
	if m.guest != nil {
		m.guest.wait()
	}
}

func (m *machine) Wait() error {
	<-m.power.Done()
	return context.Cause(m.power)
}

func (m *machine) Console() string { return "" }

// listener accepts the guest's calls until the machine ends.
type listener struct{ m *machine }

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.m.toHost:
		return conn, nil
	case <-l.m.power.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error   { return nil }
func (listener) Addr() net.Addr { return &net.UnixAddr{Name: Name, Net: "unix"} }

// guestConn is the guest's end of a connection. Nothing passes it while the machine is paused.
type guestConn struct {
	net.Conn
	m    *machine
	stop func() bool
}

func (c guestConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.m.running.pass(c.m.power)
	return n, err
}

func (c guestConn) Write(p []byte) (int, error) {
	c.m.running.pass(c.m.power)
	if c.m.power.Err() != nil {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c guestConn) Close() error {
	c.stop()
	return c.Conn.Close()
}

// gate holds goroutines up while it is shut. The zero value is open.
type gate struct {
	mu      sync.Mutex
	opening chan struct{} // nil while it is open
}

func (g *gate) set(open bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case open && g.opening != nil:
		close(g.opening)
		g.opening = nil
	case !open && g.opening == nil:
		g.opening = make(chan struct{})
	}
}

func (g *gate) shut() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opening != nil
}

// pass returns once the gate is open or ctx has ended.
func (g *gate) pass(ctx context.Context) {
	g.mu.Lock()
	opening := g.opening
	g.mu.Unlock()
	if opening != nil {
		select {
		case <-opening:
		case <-ctx.Done():
		}
	}
}
