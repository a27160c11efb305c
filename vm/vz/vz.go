//go:build unix

// Package vz runs a machine under macOS's Virtualization.framework, by way of the vfkit program,
// which has the entitlement that the framework asks for.
package vz

import (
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

	"atelier/vm"
	"atelier/vm/socket"
)

const (
	program    = "vfkit"
	minVersion = "v0.6.2"
	answerTime = time.Minute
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
	keeper    *keeper
	hostPorts []uint32
	closers   []io.Closer
	// running ends with vfkit, and its cause says how.
	running context.Context
}

func newMachine(config vm.Config) (vm.Machine, error) {
	return &machine{config: config}, nil
}

func (m *machine) ensureKeeper() (err error) {
	if m.keeper == nil {
		m.keeper, err = startKeeper()
	}
	return err
}

func (m *machine) Listen(port uint32) (net.Listener, error) {
	if err := m.ensureKeeper(); err != nil {
		return nil, err
	}
	listener, err := socket.Listen(m.keeper.dir, portSocket(toHost, port))
	if err != nil {
		return nil, err
	}
	m.hostPorts, m.closers = append(m.hostPorts, port), append(m.closers, listener)
	return listener, nil
}

func (m *machine) Dial(ctx context.Context, port uint32) (net.Conn, error) {
	return socket.Dial(ctx, m.keeper.dir, portSocket(toGuest, port))
}

func (m *machine) Start(ctx context.Context) error {
	if err := m.ensureKeeper(); err != nil {
		return err
	}
	// vfkit has no way to escape a comma in a path, so it is given links.
	for _, disk := range m.config.Disks.Slots() {
		if err := os.Symlink(disk.Path, filepath.Join(m.keeper.dir, disk.Name)); err != nil {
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
	cmd := exec.Command(program, arguments(m.config, m.keeper.dir, m.hostPorts)...)
	cmd.Env, cmd.Dir = []string{"HOME=" + m.keeper.dir}, m.keeper.dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = terminal, &m.console, &m.console, time.Second
	if err := m.keeper.start(cmd); err != nil {
		return err
	}
	running, ended := context.WithCancelCause(context.Background())
	m.running = running
	go func() { ended(vm.Ending(program, cmd.Wait())) }()

	// vfkit makes its sockets once the machine runs, and only logs a failure to.
	starting, cancel := context.WithTimeoutCause(running, answerTime, errors.New("vfkit did not open its sockets"))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	for _, name := range []string{apiSocket, portSocket(toGuest, m.config.GuestPort)} {
		for ; !socket.Answers(starting, m.keeper.dir, name); time.Sleep(2 * time.Millisecond) {
			if starting.Err() != nil {
				return context.Cause(starting)
			}
		}
	}
	return nil
}

func (m *machine) setState(state string) error {
	ctx, cancel := context.WithTimeout(m.running, answerTime)
	defer cancel()
	return socket.Request(ctx, m.keeper.dir, apiSocket, http.MethodPost, "/vm/state", map[string]string{"state": state})
}

func (m *machine) Pause(_ context.Context) error  { return m.setState("Pause") }
func (m *machine) Resume(_ context.Context) error { return m.setState("Resume") }

func (m *machine) Wait() error {
	<-m.running.Done()
	return context.Cause(m.running)
}

func (m *machine) Stop() {
	for _, closer := range m.closers {
		_ = closer.Close()
	}
	if m.keeper != nil {
		m.keeper.release()
	}
	if m.running != nil {
		<-m.running.Done()
	}
}

func (m *machine) Console() string { return m.console.String() }
