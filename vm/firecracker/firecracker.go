//go:build linux

// Package firecracker runs a machine under Firecracker, with its own seccomp filters on and ours around them.
package firecracker

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"atelier/vm"
	"atelier/vm/confine"
	"atelier/vm/socket"
	"atelier/vm/vsock"
)

const (
	program   = "firecracker"
	apiSocket = "api"
)

type object = map[string]any

type machine struct {
	config    vm.Config
	console   vm.Tail
	process   *confine.Process
	listeners []io.Closer
}

func newMachine(config vm.Config) (vm.Machine, error) { return &machine{config: config}, nil }

func (m *machine) path(name string) string { return filepath.Join(m.config.Dir, name) }

func (m *machine) Listen(port uint32) (net.Listener, error) {
	listener, err := socket.Listen(m.config.Dir, vsock.ListenPath(vsock.Socket, port))
	if err != nil {
		return nil, err
	}
	m.listeners = append(m.listeners, listener)
	return leavingRoom(listener, maxGuestConnections), nil
}

func (m *machine) Dial(ctx context.Context, port uint32) (net.Conn, error) {
	return vsock.Dial(ctx, m.config.Dir, port)
}

func (m *machine) Start(ctx context.Context) error {
	if m.config.Snapshot != "" {
		return m.restore(ctx)
	}
	return m.boot(ctx, m.policy())
}

func (m *machine) boot(ctx context.Context, policy confine.Policy, kernelArguments ...string) error {
	if err := writeConfiguration(m.path(configurationFile), m.config, kernelArguments); err != nil {
		return err
	}
	policy.Read = append(policy.Read, m.path(configurationFile), m.config.Kernel, m.config.Initramfs)
	return m.launch(ctx, policy, "--config-file", configurationFile)
}

// launch returns once Firecracker listens. It is given names in its folder and not paths,
// because a snapshot remembers them and has to serve every project.
func (m *machine) launch(ctx context.Context, policy confine.Policy, args ...string) error {
	m.removeSockets()
	for _, disk := range m.config.Disks.Slots() {
		_ = os.Remove(m.path(disk.Name))
		if err := os.Symlink(disk.Path, m.path(disk.Name)); err != nil {
			return err
		}
	}
	cmd, err := confine.CommandInNamespaces(policy, m.config.Dir, program, append([]string{"--api-sock", apiSocket, "--level", "Warning"}, args...)...)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = &m.console, &m.console
	if m.process, err = confine.Start(cmd); err != nil {
		return err
	}
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	listens := func() (bool, error) { return socket.Answers(ctx, m.config.Dir, apiSocket), nil }
	return m.process.Await(ctx, time.Millisecond, listens, m.Wait)
}

// removeSockets clears what Firecracker neither removes nor replaces.
func (m *machine) removeSockets() {
	_ = os.Remove(m.path(apiSocket))
	_ = os.Remove(m.path(vsock.Socket))
}

func (m *machine) request(ctx context.Context, method, path string, body object) error {
	return socket.Request(ctx, m.config.Dir, apiSocket, method, path, body)
}

func (m *machine) setState(ctx context.Context, state string) error {
	return m.request(ctx, http.MethodPatch, "/vm", object{"state": state})
}

func (m *machine) Pause(ctx context.Context) error  { return m.setState(ctx, "Paused") }
func (m *machine) Resume(ctx context.Context) error { return m.setState(ctx, "Resumed") }

func (m *machine) Wait() error {
	<-m.process.Done
	if m.process.Err != nil && m.config.Accelerator != vm.KVM {
		return errors.New("Firecracker ended: it needs KVM, and ATELIER_ACCEL keeps that from it; unset it, or leave out --vmm") //nolint:staticcheck // a name
	}
	return vm.Ending("Firecracker", m.process.Err)
}

func (m *machine) Stop() {
	if m.process != nil {
		m.process.Kill()
		m.removeSockets()
	}
	for _, listener := range m.listeners {
		_ = listener.Close()
	}
}

func (m *machine) Console() string { return m.console.String() }
