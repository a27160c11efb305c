//go:build linux

package qemu

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"atelier/guest/wire"
	"atelier/vm"
	"atelier/vm/qmp"
	"atelier/vm/snapshot"
)

// stateFile is QEMU's migration stream. The guest's memory is not in it, because that is shared.
const stateFile = "state"

// streamName is what QEMU calls its descriptor for that stream.
const streamName = "migration"

var leaveOutMemory = qmp.Object{"capabilities": []qmp.Object{{"capability": "x-ignore-shared", "state": true}}}

func (m *machine) Identity() string {
	return strings.Join(arguments(vm.Config{Accelerator: m.config.Accelerator}, saving), " ") + snapshot.HostIdentity(native.program, m.config.Accelerator)
}

// Save boots with no vsock device, which QEMU cannot migrate. A restore plugs it in.
func (m *machine) Save(ctx context.Context, dir string) error {
	ram, err := newRAM(m.config.MemoryMiB)
	if err != nil {
		return err
	}
	defer ram.Close()
	defer m.Stop()
	if err := m.launch(ctx, saving, ram); err != nil {
		return err
	}
	booted := func() (bool, error) { return strings.Contains(m.Console(), wire.BootedMarker), nil }
	if err := m.await(ctx, 20*time.Millisecond, booted); err != nil {
		return err
	}
	if err := m.Pause(ctx); err != nil {
		return err
	}
	var state bytes.Buffer
	err = m.migrate(ctx, "migrate", func(stream net.Conn) error {
		_, err := state.ReadFrom(stream)
		return err
	})
	if err != nil {
		return err
	}
	if err := snapshot.WriteFile(dir, stateFile, state.Bytes()); err != nil {
		return err
	}
	return snapshot.SaveMemory(dir, ram)
}

// restore copies the memory while QEMU starts.
func (m *machine) restore(ctx context.Context, ram *os.File) error {
	state, err := snapshot.ReadFile(m.config.Snapshot, stateFile)
	if err != nil {
		return err
	}
	var steps errgroup.Group
	steps.Go(func() error { return snapshot.LoadMemory(m.config.Snapshot, ram) })
	steps.Go(func() error { return m.launch(ctx, restoring, ram) })
	if err := steps.Wait(); err != nil {
		return err
	}
	// Loading a device reads its rings, so this has to follow the copy.
	err = m.migrate(ctx, "migrate-incoming", func(stream net.Conn) error {
		_, err := stream.Write(state)
		return err
	})
	if err != nil {
		return err
	}
	if err := m.monitor.Run(ctx, "device_add", qmp.Object{"driver": vsockDevice, "chardev": "vsock", "bus": plugBus}, nil); err != nil {
		return err
	}
	return m.Resume(ctx)
}

// migrate runs one of QEMU's two migration commands, while transfer works our end of the stream.
func (m *machine) migrate(ctx context.Context, command string, transfer func(stream net.Conn) error) error {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	if err := m.monitor.Run(ctx, "migrate-set-capabilities", leaveOutMemory, nil); err != nil {
		return err
	}
	stream, err := m.openStream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	if err := m.monitor.Run(ctx, command, qmp.Object{"uri": "fd:" + streamName}, nil); err != nil {
		return err
	}
	if err := transfer(stream); err != nil {
		return fmt.Errorf("transfer the machine's state: %w", cmp.Or(context.Cause(ctx), err))
	}
	return m.awaitMigration(ctx)
}

// openStream gives QEMU one end of a socket pair. QEMU 11 refuses the descriptor of a file, and
// 7.2 lacks the file: address that replaces it.
func (m *machine) openStream(ctx context.Context) (net.Conn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	defer theirs.Close()
	if err := m.monitor.SendFile(ctx, streamName, theirs); err != nil {
		return nil, err
	}
	return net.FileConn(ours)
}

func (m *machine) awaitMigration(ctx context.Context) error {
	return m.await(ctx, time.Millisecond, func() (bool, error) {
		var migration struct {
			Status string
			Reason string `json:"error-desc"`
		}
		err := m.monitor.Run(ctx, "query-migrate", nil, &migration)
		if migration.Status == "failed" {
			err = fmt.Errorf("QEMU could not migrate the machine: %.200q", migration.Reason)
		}
		return migration.Status == "completed", err
	})
}

// await polls until something is done, or QEMU has gone.
func (m *machine) await(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	return m.qemu.Await(ctx, every, done, m.Wait)
}
