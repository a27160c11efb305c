//go:build linux

package qemu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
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
	if err := m.launch(ctx, saving, ram, nil); err != nil {
		return err
	}
	booted := func() (bool, error) { return strings.Contains(m.Console(), wire.BootedMarker), nil }
	if err := m.await(ctx, 20*time.Millisecond, booted); err != nil {
		return err
	}
	stream, err := memoryFile(stateFile, nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := m.Pause(ctx); err != nil {
		return err
	}
	if err := m.monitor.Run(ctx, "migrate-set-capabilities", leaveOutMemory, nil); err != nil {
		return err
	}
	if err := m.monitor.SendFile(ctx, stateFile, stream); err != nil {
		return err
	}
	if err := m.monitor.Run(ctx, "migrate", qmp.Object{"uri": "fd:" + stateFile}, nil); err != nil {
		return err
	}
	if err := m.awaitMigration(ctx); err != nil {
		return err
	}
	state, err := io.ReadAll(io.NewSectionReader(stream, 0, math.MaxInt64))
	if err != nil {
		return err
	}
	if err := snapshot.WriteFile(dir, stateFile, state); err != nil {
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
	stream, err := memoryFile("state", state)
	if err != nil {
		return err
	}
	defer stream.Close()
	var steps errgroup.Group
	steps.Go(func() error { return snapshot.LoadMemory(m.config.Snapshot, ram) })
	steps.Go(func() error {
		if err := m.launch(ctx, restoring, ram, stream); err != nil {
			return err
		}
		return m.monitor.Run(ctx, "migrate-set-capabilities", leaveOutMemory, nil)
	})
	if err := steps.Wait(); err != nil {
		return err
	}
	// Loading a device reads its rings, so this has to follow the copy.
	if err := m.monitor.Run(ctx, "migrate-incoming", qmp.Object{"uri": fmt.Sprintf("fd:%d", stateFD)}, nil); err != nil {
		return err
	}
	if err := m.awaitMigration(ctx); err != nil {
		return err
	}
	if err := m.monitor.Run(ctx, "device_add", qmp.Object{"driver": vsockDevice, "chardev": "vsock", "bus": plugBus}, nil); err != nil {
		return err
	}
	return m.Resume(ctx)
}

func (m *machine) awaitMigration(ctx context.Context) error {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	return m.await(ctx, time.Millisecond, func() (bool, error) {
		var migration struct{ Status string }
		err := m.monitor.Run(ctx, "query-migrate", nil, &migration)
		if migration.Status == "failed" {
			err = errors.New("QEMU could not migrate the machine")
		}
		return migration.Status == "completed", err
	})
}

// await polls until something is done, or QEMU has gone.
func (m *machine) await(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	return m.qemu.Await(ctx, every, done, m.Wait)
}
