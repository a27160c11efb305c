package boot

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"atelier/sessions/config"
	"atelier/vm"
	"atelier/vm/image"
	"atelier/vm/snapshot"
)

const (
	// saveTime allows for software emulation on a busy host.
	saveTime     = 5 * time.Minute
	renewalCheck = 10 * time.Minute
)

// HasSnapshot reports whether there is one that a machine may start from.
func (t *Template) HasSnapshot() bool { return t.slot != "" && t.slot.Fresh() }

// DropSnapshot removes the snapshot. KeepSnapshot then builds another.
func (t *Template) DropSnapshot() error {
	if t.slot == "" {
		return nil
	}
	if err := t.slot.Drop(); err != nil {
		return err
	}
	select {
	case t.dropped <- struct{}{}:
	default:
	}
	return nil
}

// KeepSnapshot builds the snapshot whenever that is due, until ctx ends. It first waits for delay,
// so that the session that started the VM has the processors to itself.
func (t *Template) KeepSnapshot(ctx context.Context, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return
	}
	for {
		if err := t.renew(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("no snapshot was made, so starts stay cold", "error", err)
		}
		select {
		case <-time.After(renewalCheck):
		case <-t.dropped:
		case <-ctx.Done():
			return
		}
	}
}

// renew builds the snapshot in a machine of its own, if that is due.
func (t *Template) renew(ctx context.Context) error {
	if t.slot == "" || !t.slot.Due() {
		return nil
	}
	return t.slot.Renew(ctx, func(dir string) error {
		ctx, cancel := context.WithTimeout(ctx, saveTime)
		defer cancel()
		config := t.config
		config.Dir = filepath.Join(dir, "vm")
		if err := os.Mkdir(config.Dir, 0o700); err != nil {
			return err
		}
		defer os.RemoveAll(config.Dir)
		machine, err := t.hypervisor.New(config)
		if err != nil {
			return err
		}
		if err := machine.(vm.Saver).Save(ctx, dir); err != nil {
			return WithConsole("make a snapshot", err, machine)
		}
		return nil
	})
}

// Prepare builds the images and the snapshot now, so that the next start waits for neither.
// It also tries a snapshot that has been given up.
func Prepare(ctx context.Context, dirs config.Dirs, progress image.Progress) error {
	settings, err := dirs.Settings()
	if err != nil {
		return err
	}
	hypervisor, err := Choose(settings.VMM)
	if err != nil {
		return err
	}
	t, err := NewTemplate(ctx, dirs, settings, hypervisor, progress)
	if err != nil {
		return err
	}
	if err := snapshot.ForgetFailures(dirs.SnapshotCache()); err != nil {
		return err
	}
	return t.renew(ctx)
}
