//go:build linux

// Package vmtest is a hypervisor for tests. Its machines live in this process and start at once.
//
// The guest speaks the real protocol (guest.go). It serves workspaces with the real guest's code,
// on plain folders (disk.go). It has no cages: a command is a Go function (process.go), by default
// a very small shell (shell.go). A test can watch the host's calls, stall or fail them, and have
// the guest say anything.
package vmtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"atelier/vm"
)

// Name is that of the back end, for the vmm setting.
const Name = "memory"

// Hypervisor makes machines. Set its fields before the first starts. The zero value is an honest one.
type Hypervisor struct {
	// Programs run the commands with these base names. Shell runs every other.
	Programs map[string]Program
	// Snapshots makes its machines able to save.
	Snapshots bool

	// These may wait, and may return an error for the host to get. Each context ends with the caller's patience.
	OnStart                func(context.Context, vm.Config) error
	OnPause, OnRetryWrites func(context.Context) error
	// OnCall sees each of the host's calls before the guest serves it.
	OnCall func(context.Context, Call) error

	mu      sync.Mutex
	guests  []*Guest
	stalled bool
	setUp   atomic.Bool
}

// Backend is for sessions.Options, or for backends.All in a test's binary.
func (h *Hypervisor) Backend() vm.Backend {
	return vm.Backend{
		Name: Name, Kernel: vm.NoKernel,
		Check: func() (vm.Accelerator, error) { return vm.TCG, nil },
		New: func(config vm.Config) (vm.Machine, error) {
			if h.Snapshots {
				return saver{newMachine(h, config)}, nil
			}
			return newMachine(h, config), nil
		},
	}
}

// Guest returns that of the machine that was started last, or nil.
func (h *Hypervisor) Guest() *Guest {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.guests) == 0 {
		return nil
	}
	return h.guests[len(h.guests)-1]
}

// SetDiskFull makes the machines say that they wait for room on the host's disk.
func (h *Hypervisor) SetDiskFull(full bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stalled = full
}

// SkipSetup has the guests say that every setup command has run already.
func (h *Hypervisor) SkipSetup() { h.setUp.Store(true) }

type saver struct{ *machine }

func (saver) Identity() string { return Name }

func (saver) Save(_ context.Context, dir string) error {
	return os.WriteFile(filepath.Join(dir, "memory"), nil, 0o600)
}

var errStopped = errors.New("the machine was stopped")
