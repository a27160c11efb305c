//go:build linux

package firecracker

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"atelier/guest/wire"
	"atelier/vm"
	"atelier/vm/snapshot"
)

// Firecracker's own two files. They pass through the machine's folder: what is kept is packed and
// has checksums, and no running Firecracker can reach it.
const stateFile, memoryFile = "state", "memory"

func (m *machine) Identity() string {
	return fmt.Sprint(configuration(vm.Config{}, nil), snapshot.HostIdentity(program, m.config.Accelerator))
}

func (m *machine) Save(ctx context.Context, dir string) error {
	defer m.Stop()
	// The guest leaves a project's slots alone until it has a host, and reads their sizes then.
	m.config.Disks.Base, m.config.Disks.Data = m.path("no-base"), m.path("no-data")
	for _, path := range []string{m.config.Disks.Base, m.config.Disks.Data, m.path(stateFile), m.path(memoryFile)} {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
		defer os.Remove(path)
	}
	policy := m.policy()
	policy.Write = append(policy.Write, m.path(stateFile), m.path(memoryFile))
	if err := m.boot(ctx, policy, wire.SnapshotVariable+"=1"); err != nil {
		return err
	}
	booted := func() (bool, error) { return strings.Contains(m.Console(), wire.BootedMarker), nil }
	if err := m.process.Await(ctx, 20*time.Millisecond, booted, m.Wait); err != nil {
		return err
	}
	files := object{"snapshot_type": "Full", "snapshot_path": stateFile, "mem_file_path": memoryFile}
	if err := m.Pause(ctx); err != nil {
		return err
	}
	if err := m.request(ctx, http.MethodPut, "/snapshot/create", files); err != nil {
		return err
	}
	state, err := os.ReadFile(m.path(stateFile))
	if err != nil {
		return err
	}
	ram, err := os.Open(m.path(memoryFile))
	if err != nil {
		return err
	}
	defer ram.Close()
	if err := snapshot.WriteFile(dir, stateFile, state); err != nil {
		return err
	}
	return snapshot.SaveMemory(dir, ram)
}

func (m *machine) restore(ctx context.Context) error {
	state, err := snapshot.ReadFile(m.config.Snapshot, stateFile)
	if err != nil {
		return err
	}
	ram, err := os.Create(m.path(memoryFile))
	if err != nil {
		return err
	}
	// Firecracker keeps the memory mapped, and needs neither name again.
	defer os.Remove(m.path(stateFile))
	defer os.Remove(ram.Name())
	defer ram.Close()
	if err := os.WriteFile(m.path(stateFile), state, 0o600); err != nil {
		return err
	}
	if err := ram.Truncate(int64(m.config.MemoryMiB) << 20); err != nil {
		return err
	}
	if err := snapshot.LoadMemory(m.config.Snapshot, ram); err != nil {
		return err
	}
	policy := m.policy()
	policy.Read = append(policy.Read, m.path(stateFile), ram.Name())
	if err := m.launch(ctx, policy); err != nil {
		return err
	}
	return m.request(ctx, http.MethodPut, "/snapshot/load", object{
		"snapshot_path": stateFile, "mem_backend": object{"backend_type": "File", "backend_path": memoryFile}, "resume_vm": true,
	})
}
