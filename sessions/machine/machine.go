// Package machine is a workstation's VM: it boots one, with or without the snapshot, takes the
// guest's calls (guest.go), and lets the host call the guest. Every wait has one of the Deadlines.
package machine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/boot"
	"atelier/sessions/coalesce"
	"atelier/vm"
)

// Workstation is where a machine sends what its guest says and does.
type Workstation struct {
	// Report takes each of the guest's reports, in order.
	Report func(wire.Report)
	// Connect serves one connection out of a cage.
	Connect func(wire.ConnectRequest, *rpc.Conn)
	// LookUp answers a cage's SRV or TXT query.
	LookUp func(context.Context, wire.LookUpRequest) wire.LookUpReply
	// Broken hears of a guest that has broken the protocol. Its connection stays open until Broken returns.
	Broken func(error)
	// Lost hears that the VM has ended, or cannot safely run on.
	Lost func(error)
}

// Machine is one VM. It can be booted once.
type Machine struct {
	// Linked lasts for as long as the guest may be called. After Unlink, new calls to it fail and its own are cut.
	Linked context.Context
	Unlink context.CancelCauseFunc

	w         Workstation
	deadlines Deadlines

	template *boot.Template // set, with project, before the guest can greet
	project  boot.Project
	vm       vm.Machine // set before ready is closed
	greeted  atomic.Bool
	ready    chan struct{} // closed by the guest's first report
	stalled  atomic.Bool
	stopping sync.Once
	dropping *coalesce.Job
	lastDrop atomic.Pointer[coalesce.Run]
}

// New returns a machine that has not been booted. Calls to it wait for that.
func New(w Workstation, deadlines Deadlines) *Machine {
	m := &Machine{w: w, deadlines: deadlines, ready: make(chan struct{})}
	m.Linked, m.Unlink = context.WithCancelCause(context.Background())
	m.dropping = coalesce.New(m.dropSnapshot)
	return m
}

// Boot returns once the guest is ready. If it fails, no VM is left. Otherwise the caller has to Stop it.
func (m *Machine) Boot(ctx context.Context, template *boot.Template, project boot.Project, cold bool) error {
	m.template, m.project = template, project
	if !cold && template.HasSnapshot() {
		restored, err := template.Restored(project)
		if err == nil {
			err = m.start(ctx, restored, m.deadlines.Restore)
		}
		// Once the guest has greeted us the snapshot has done its part, and a cold boot would do no better.
		if err == nil || m.greeted.Load() || ctx.Err() != nil {
			return err
		}
		slog.Warn("booting cold, because the snapshot failed", "error", err)
		if err := template.DropSnapshot(); err != nil {
			slog.Warn("the snapshot that failed was not removed", "error", err)
		}
	}
	fresh, err := template.Cold(project)
	if err != nil {
		return err
	}
	return m.start(ctx, fresh, m.deadlines.Boot)
}

func (m *Machine) start(ctx context.Context, next vm.Machine, greetingTime time.Duration) error {
	tooLate := func(limit time.Duration) error { return fmt.Errorf("the guest was not ready after %v", limit) }
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(m.deadlines.Boot, func() { cancel(tooLate(m.deadlines.Boot)) }).Stop()
	defer time.AfterFunc(greetingTime, func() {
		if !m.greeted.Load() {
			cancel(tooLate(greetingTime))
		}
	}).Stop()

	m.vm = next
	calls, err := next.Listen(wire.HostPort)
	if err == nil {
		m.serveGuest(next, calls)
		err = next.Start(ctx)
	}
	if err == nil {
		go func() { cancel(next.Wait()) }()
		err = m.AwaitReady(ctx)
	}
	if err != nil {
		next.Stop()
		return boot.WithConsole("the VM did not start", err, next)
	}
	go func() { m.w.Lost(boot.WithConsole("the VM has gone", next.Wait(), next)) }()
	return nil
}

// Stop unlinks the guest and cuts the power.
func (m *Machine) Stop(cause error) {
	m.Unlink(cause)
	m.stopping.Do(m.vm.Stop)
}

// KeepSnapshot builds the snapshot whenever that is due, until ctx ends.
func (m *Machine) KeepSnapshot(ctx context.Context) {
	m.template.KeepSnapshot(ctx, m.deadlines.Snapshot)
}

// DropSnapshot removes the snapshot of machines like this one, if a guest has run in this one.
// That is a large file, so it does not wait.
func (m *Machine) DropSnapshot() {
	if m.greeted.Load() {
		m.lastDrop.Store(m.dropping.Request())
	}
}

func (m *Machine) dropSnapshot() error {
	err := m.template.DropSnapshot()
	if err != nil {
		m.w.Lost(fmt.Errorf("drop the snapshot after an escape alert: %w", err))
	}
	return err
}

// AwaitSnapshotDrop returns once DropSnapshot has done its work, if it was called.
func (m *Machine) AwaitSnapshotDrop() {
	if run := m.lastDrop.Load(); run != nil {
		_ = run.Wait(context.Background()) // Lost has heard of a failure
	}
}

// Ready reports whether the guest has finished its boot.
func (m *Machine) Ready() bool {
	select {
	case <-m.ready:
		return true
	default:
		return false
	}
}

// AwaitReady waits for the boot.
func (m *Machine) AwaitReady(ctx context.Context) error {
	select {
	case <-m.ready:
		return nil
	case <-m.Linked.Done():
		return context.Cause(m.Linked)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Dial opens a connection to the guest. It waits for the boot.
func (m *Machine) Dial(ctx context.Context) (net.Conn, error) {
	if err := m.AwaitReady(ctx); err != nil {
		return nil, err
	}
	if err := m.Unavailable(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, m.deadlines.Call)
	defer cancel()
	conn, err := m.vm.Dial(ctx, wire.GuestPort)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the VM has not answered for %v; `atelier stop` ends it", m.deadlines.Call)
	} else if err != nil {
		return nil, err
	}
	// A back end may have left the dial's deadline on the connection.
	_ = conn.SetDeadline(time.Time{})
	return conn, nil
}

// Unavailable says why a guest that has booted cannot answer, if it cannot.
func (m *Machine) Unavailable(ctx context.Context) error {
	if m.Linked.Err() != nil {
		return context.Cause(m.Linked)
	}
	if m.stalled.Load() && m.Stalled(ctx) {
		return fmt.Errorf("the disk that has %s is full; the VM waits, and goes on once you free some room", filepath.Dir(m.project.Data))
	}
	return nil
}

// Stalled lets a VM that waits for room on the host's disk try again. It reports whether it still waits.
func (m *Machine) Stalled(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, m.deadlines.Pause)
	defer cancel()
	staller, canStall := m.vm.(vm.Staller)
	stalled := canStall && staller.RetryWrites(ctx)
	m.stalled.Store(stalled)
	return stalled
}

// Pause stops the VM's processors.
func (m *Machine) Pause(ctx context.Context) error { return m.command(ctx, m.vm.Pause) }

// Resume undoes Pause.
func (m *Machine) Resume(ctx context.Context) error { return m.command(ctx, m.vm.Resume) }

func (m *Machine) command(ctx context.Context, act func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, m.deadlines.Pause, fmt.Errorf("the hypervisor did not answer within %v", m.deadlines.Pause))
	defer cancel()
	err := act(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
