// Package snapshot keeps machines that were saved at the end of their boot's first phase.
// That is before any project, secret or certificate has entered the guest, so one serves them all.
package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"atelier/vm"
	"atelier/vm/cache"
)

const (
	// MaxAge bounds how long machines share one kernel address.
	MaxAge = 24 * time.Hour
	// dueAge lets a workstation that is running renew a snapshot before it goes stale.
	dueAge = 20 * time.Hour
	// kept bounds the cache, for someone who keeps changing the machine or the program.
	kept   = 8
	format = 1
)

// Slot is the place of one kind of machine's snapshot.
type Slot string

// For returns the slot for a hypervisor, a set of images and a machine's shape.
func For(root string, saver vm.Saver, images string, config vm.Config) Slot {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %s %d %d", format, saver.Identity(), images, config.Accelerator, config.CPUs, config.MemoryMiB))
	return Slot(filepath.Join(root, fmt.Sprintf("%x.snapshot", sum[:8])))
}

// age is huge for a slot that is empty, or whose time lies ahead.
func (s Slot) age() time.Duration {
	info, err := os.Stat(string(s))
	if err != nil || time.Until(info.ModTime()) > time.Minute {
		return 1 << 62
	}
	return time.Since(info.ModTime())
}

// Fresh reports whether a machine may start from the slot.
func (s Slot) Fresh() bool { return s.age() < MaxAge }

// Due reports whether the slot should be built again. One that has failed too often is not.
func (s Slot) Due() bool { return s.age() >= dueAge && !s.failure().GivenUp() }

// Drop empties the slot. Machines that have started from it are not affected.
func (s Slot) Drop() error { return os.RemoveAll(string(s)) }

// Renew has save fill the slot if that is due. Of several callers one builds and the rest wait.
func (s Slot) Renew(ctx context.Context, save func(dir string) error) error {
	// One machine at a time is booted to be saved, whatever its slot.
	entry := cache.Entry{Dir: string(s), Group: "snapshot"}
	built := false
	err := entry.BuildIf(ctx, s.Due, func(dir string) error {
		built = true
		return save(dir)
	})
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, s.recordFailure(err))
	}
	if err != nil || !built {
		return err
	}
	root := filepath.Dir(string(s))
	return errors.Join(ForgetFailures(root), prune(root))
}

func prune(root string) (failures error) {
	names, _ := filepath.Glob(filepath.Join(root, "*.snapshot"))
	slices.SortFunc(names, func(a, b string) int { return int(Slot(a).age()/time.Second - Slot(b).age()/time.Second) })
	for i, name := range names {
		if i >= kept || !Slot(name).Fresh() {
			failures = errors.Join(failures, Slot(name).Drop())
		}
	}
	return failures
}
