// Package cache builds the folders that several processes share, such as images and snapshots.
// A folder appears by one rename, so it is either absent or whole.
package cache

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// The names of a build's lock and work folder. They are fixed, so the next build clears what a killed one left.
const lockSuffix, workSuffix = ".lock", ".partial"

// Entry is one folder of a cache.
type Entry struct {
	Dir string
	// Group, if set, names a lock that it shares with the entries beside it: one of them is built at a time.
	Group string
	// Waiting, if set, is called before a wait for another process's build.
	Waiting func()
}

// Exists reports whether the entry has been built.
func (e Entry) Exists() bool {
	_, err := os.Stat(e.Dir)
	return err == nil
}

// stem is the path of the lock and of the work folder, without their suffixes.
func (e Entry) stem() string {
	return filepath.Join(filepath.Dir(e.Dir), cmp.Or(e.Group, filepath.Base(e.Dir)))
}

// Lock waits until no other process is building the entry.
func (e Entry) Lock(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(e.Dir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(e.stem() + lockSuffix)
	if locked, err := lock.TryLock(); locked || err != nil {
		return lock, err
	}
	if e.Waiting != nil {
		e.Waiting()
	}
	_, err := lock.TryLockContext(ctx, 100*time.Millisecond)
	return lock, err
}

// Ensure builds the entry unless it exists.
func (e Entry) Ensure(ctx context.Context, fill func(dir string) error) error {
	return e.BuildIf(ctx, func() bool { return !e.Exists() }, fill)
}

// Rebuild builds the entry even if it exists.
func (e Entry) Rebuild(ctx context.Context, fill func(dir string) error) error {
	return e.BuildIf(ctx, func() bool { return true }, fill)
}

// BuildIf has fill write to an empty folder, which then replaces the entry. Of several callers one
// builds, and the rest wait and ask needed again. Until fill has succeeded the old entry stays,
// and a machine that has its files open keeps them afterwards.
func (e Entry) BuildIf(ctx context.Context, needed func() bool, fill func(dir string) error) error {
	if !needed() {
		return nil
	}
	lock, err := e.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if !needed() {
		return nil
	}
	work := e.stem() + workSuffix
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	defer removeWork(work)
	built := filepath.Join(work, "new")
	if err := os.MkdirAll(built, 0o700); err != nil {
		return err
	}
	if err := fill(built); err != nil {
		return err
	}
	if err := syncFiles(built); err != nil {
		return err
	}
	if err := os.Rename(e.Dir, filepath.Join(work, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(built, e.Dir)
}

func removeWork(dir string) {
	if err := os.RemoveAll(dir); err != nil {
		slog.Warn("clean up after a build", "error", err)
	}
}

// syncFiles keeps a power cut from leaving a whole-looking entry of empty files.
func syncFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, found fs.DirEntry, err error) error {
		if err != nil || !found.Type().IsRegular() {
			return err
		}
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

// Remove takes an entry that has no Group out of its cache in one step, once any build of it is over.
func Remove(dir string) error {
	lock := flock.New(dir + lockSuffix)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	defer os.Remove(lock.Path())
	work := dir + workSuffix
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	if err := os.Rename(dir, work); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(work)
}

// Sweep removes the work folders of builds that were killed.
func Sweep(cache string) (failures error) {
	entries, _ := os.ReadDir(cache) // no cache, nothing to sweep
	for _, found := range entries {
		stem, isWork := strings.CutSuffix(filepath.Join(cache, found.Name()), workSuffix)
		if !isWork {
			continue
		}
		lock := flock.New(stem + lockSuffix)
		if locked, _ := lock.TryLock(); locked {
			failures = errors.Join(failures, os.RemoveAll(stem+workSuffix), lock.Close())
		}
	}
	return failures
}
