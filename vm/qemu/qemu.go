//go:build linux

// Package qemu runs a machine under QEMU, with KVM or with software emulation.
package qemu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"atelier/vm"
	"atelier/vm/confine"
	"atelier/vm/qmp"
	"atelier/vm/socket"
	"atelier/vm/vsock"
)

const monitorSocket = "qmp"

type machine struct {
	config        vm.Config
	console       vm.Tail
	monitor       *qmp.Monitor
	qemu, backend *confine.Process
	closers       []io.Closer
	// The ports that the host listens on, and the back end's descriptor for each.
	ports     []string
	portFiles []*os.File

	// pauseLock guards paused. It is a channel so that waiting for it can be given up.
	pauseLock chan struct{}
	paused    bool
}

// New prepares a machine.
func New(config vm.Config) (vm.Machine, error) { return newMachine(config), nil }

func newMachine(config vm.Config) *machine {
	return &machine{config: config, pauseLock: make(chan struct{}, 1)}
}

// listenForChild lets us connect at once, however long the child takes to start.
// We keep no copy of the socket, so that connections fail once the child has gone.
func (m *machine) listenForChild(name string) (*os.File, error) {
	listener, err := socket.Listen(m.config.Dir, name)
	if err != nil {
		return nil, err
	}
	m.closers = append(m.closers, listener)
	defer listener.UnixListener.Close()
	return listener.File()
}

func (m *machine) Listen(port uint32) (net.Listener, error) {
	listener, inherited, err := vsock.NewPort()
	if err != nil {
		return nil, err
	}
	m.closers = append(m.closers, listener, inherited)
	m.ports = append(m.ports, fmt.Sprint(port))
	m.portFiles = append(m.portFiles, inherited)
	return listener, nil
}

func (m *machine) Dial(ctx context.Context, port uint32) (net.Conn, error) {
	return vsock.Dial(ctx, m.config.Dir, port)
}

func (m *machine) Start(ctx context.Context) error {
	ram, err := newRAM(m.config.MemoryMiB)
	if err != nil {
		return err
	}
	defer ram.Close()
	if m.config.Snapshot != "" {
		return m.restore(ctx, ram)
	}
	return m.launch(ctx, cold, ram)
}

// launch returns once QEMU has built the machine.
func (m *machine) launch(ctx context.Context, how purpose, ram *os.File) error {
	if err := m.startChildren(ctx, how, ram); err != nil {
		return err
	}
	return m.awaitStartup(ctx)
}

// startChildren starts QEMU and the vsock back end.
func (m *machine) startChildren(ctx context.Context, how purpose, ram *os.File) error {
	monitor, err := m.listenForChild(monitorSocket)
	if err != nil {
		return err
	}
	defer monitor.Close()
	m.monitor, err = qmp.Dial(ctx, m.config.Dir, monitorSocket, nil)
	if err != nil {
		return err
	}
	m.closers = append(m.closers, m.monitor)
	hostSide, err := m.listenForChild(vsock.Socket)
	if err != nil {
		return err
	}
	defer hostSide.Close()
	frontEnd, backEnd, err := socketPair()
	if err != nil {
		return err
	}
	defer frontEnd.Close()
	defer backEnd.Close()

	qemu, err := confined(m.config, arguments(m.config, how))
	if err == nil {
		m.qemu, err = m.startChild(qemu, ram, monitor, frontEnd)
	}
	if err != nil {
		return fmt.Errorf("start QEMU: %w", err)
	}
	m.backend, err = m.startChild(vsock.Command(m.ports...), append([]*os.File{backEnd, hostSide}, m.portFiles...)...)
	if err != nil {
		return fmt.Errorf("start the vsock back end: %w", err)
	}
	return nil
}

func (m *machine) startChild(cmd *exec.Cmd, inherited ...*os.File) (*confine.Process, error) {
	cmd.Dir = m.config.Dir
	cmd.Stdout, cmd.Stderr = &m.console, &m.console
	cmd.ExtraFiles = inherited
	return confine.Start(cmd)
}

func socketPair() (a, b *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// newRAM makes the guest's memory. Its size is sealed, so that QEMU cannot fault the back end.
func newRAM(mib int) (*os.File, error) {
	fd, err := unix.MemfdCreate("guest-ram", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("make the guest's memory: %w", err)
	}
	ram := os.NewFile(uintptr(fd), "guest-ram")
	if err := ram.Truncate(int64(mib) << 20); err != nil {
		return nil, errors.Join(err, ram.Close())
	}
	if _, err := unix.FcntlInt(ram.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL); err != nil {
		return nil, errors.Join(err, ram.Close())
	}
	return ram, nil
}

func (m *machine) Wait() error {
	select {
	case <-m.backend.Done:
		if m.backend.Err != nil {
			m.qemu.Kill()
			return fmt.Errorf("the vsock back end ended: %w", m.backend.Err)
		}
	case <-m.qemu.Done:
	}
	<-m.qemu.Done
	return vm.Ending("QEMU", m.qemu.Err)
}

func (m *machine) Stop() {
	m.qemu.Kill()
	m.backend.Kill()
	for _, closer := range m.closers {
		_ = closer.Close()
	}
}

func (m *machine) Console() string { return m.console.String() }
