//go:build unix

// Package vz runs a machine under macOS's Virtualization.framework, by way of the vfkit program,
// which has the entitlement that the framework asks for.
package vz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/creack/pty"
	"golang.org/x/mod/semver"

	"atelier/guest/rpc"
	"atelier/vm"
	"atelier/vm/socket"
)

const (
	program    = "vfkit"
	minVersion = "v0.6.2"
)

// Backend is Virtualization.framework.
var Backend = vm.Backend{Name: "vz", Check: check, New: newMachine, Kernel: vm.ShippedKernel}

func check() (vm.Accelerator, error) {
	version, err := vm.ProgramVersion(program)
	switch {
	case err != nil && runtime.GOOS != "darwin":
		return "", errors.New("the vz back end is for macOS; leave out --vmm to use this system's own")
	case err != nil:
		return "", fmt.Errorf("%w; install it with `brew install vfkit`", err)
	case semver.Compare(version, minVersion) < 0:
		return "", fmt.Errorf("vfkit is %s and Atelier needs %s or later; run `brew upgrade vfkit`", version, minVersion)
	}
	return vm.Hardware, nil
}

type machine struct {
	config    vm.Config
	console   vm.Tail
	watchdog  *watchdog
	hostPorts []uint32
	closers   []io.Closer
	// running ends with vfkit, and its cause says how.
	running context.Context
}

func newMachine(config vm.Config) (vm.Machine, error) {
	return &machine{config: config}, nil
}

func (m *machine) ensureWatchdog() (err error) {
	if m.watchdog == nil {
		m.watchdog, err = startWatchdog()
	}
	return err
}

func (m *machine) Listen(port uint32) (net.Listener, error) {
	if err := m.ensureWatchdog(); err != nil {
		return nil, err
	}
	listener, err := socket.Listen(m.watchdog.dir, portSocket(toHost, port))
	if err != nil {
		return nil, err
	}
	m.hostPorts = append(m.hostPorts, port)
	m.closers = append(m.closers, listener)
	return cutListener{listener}, nil
}

// cutListener is needed, as rpc.WithCut is in Dial, because vfkit's relay does not tell the guest of a close.
type cutListener struct{ net.Listener }

func (l cutListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return rpc.WithCut(conn), nil
}

func (m *machine) Dial(ctx context.Context, port uint32) (net.Conn, error) {
	conn, err := socket.Dial(ctx, m.watchdog.dir, portSocket(toGuest, port))
	if err != nil {
		return nil, err
	}
	return rpc.WithCut(conn), nil
}

func (m *machine) Start(ctx context.Context) error {
	if err := m.ensureWatchdog(); err != nil {
		return err
	}
	// vfkit has no way to escape a comma in a path, so it is given links.
	for _, disk := range m.config.Disks.Slots() {
		if err := os.Symlink(disk.Path, filepath.Join(m.watchdog.dir, disk.Name)); err != nil {
			return err
		}
	}
	// vfkit wants a terminal for the console's input. Its log file would let the guest fill the host's disk.
	master, terminal, err := pty.Open()
	if err != nil {
		return err
	}
	defer terminal.Close()
	m.closers = append(m.closers, master)
	// vfkit is killed when healthy ends.
	healthy, fail := context.WithCancelCause(context.Background())
	cmd := exec.CommandContext(healthy, program, arguments(m.config, m.watchdog.dir, m.hostPorts)...)
	cmd.Env = []string{"HOME=" + m.watchdog.dir}
	cmd.Dir = m.watchdog.dir
	cmd.Stdin = terminal
	cmd.Stdout = &panicWatch{&m.console, func() { fail(errPanicked) }}
	cmd.Stderr = cmd.Stdout
	cmd.WaitDelay = time.Second
	if err := m.watchdog.start(cmd); err != nil {
		return err
	}
	running, ended := context.WithCancelCause(context.Background())
	m.running = running
	go func() {
		ending := vm.Ending(program, cmd.Wait())
		ended(cmp.Or(context.Cause(healthy), ending))
	}()
	return m.awaitSockets(ctx)
}

// awaitSockets polls, because vfkit makes its sockets once the machine runs, and only logs a failure to.
func (m *machine) awaitSockets(ctx context.Context) error {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	for _, name := range []string{apiSocket, portSocket(toGuest, m.config.GuestPort)} {
		for !socket.Answers(ctx, m.watchdog.dir, name) {
			select {
			case <-time.After(2 * time.Millisecond):
			case <-m.running.Done():
				return context.Cause(m.running)
			case <-ctx.Done():
				return fmt.Errorf("vfkit did not open its sockets: %w", context.Cause(ctx))
			}
		}
	}
	return nil
}

func (m *machine) setState(ctx context.Context, state string) error {
	return socket.Request(ctx, m.watchdog.dir, apiSocket, http.MethodPost, "/vm/state", map[string]string{"state": state})
}

func (m *machine) Pause(ctx context.Context) error  { return m.setState(ctx, "Pause") }
func (m *machine) Resume(ctx context.Context) error { return m.setState(ctx, "Resume") }

func (m *machine) Wait() error {
	<-m.running.Done()
	return context.Cause(m.running)
}

func (m *machine) Stop() {
	for _, closer := range m.closers {
		_ = closer.Close()
	}
	if m.watchdog != nil {
		m.watchdog.stop()
	}
	if m.running != nil {
		vm.AwaitKilled(program, m.running.Done())
	}
}

func (m *machine) Console() string { return m.console.String() }
