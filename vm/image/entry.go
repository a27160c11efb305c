package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// entry is a folder of the cache, named for everything that decides its content.
// It appears by one rename, so it is either absent or whole.
type entry struct {
	dir   string
	build func(ctx context.Context, dir string, progress Progress) error
}

func entryPath(cache, name string, inputs ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	return filepath.Join(cache, fmt.Sprintf("%s-%x", name, sum[:8]))
}

func (e entry) exists() bool {
	_, err := os.Stat(e.dir)
	return err == nil
}

// ensure builds the entry unless it exists. Of several callers one builds and the rest wait.
func (e entry) ensure(ctx context.Context, progress Progress) error {
	if e.exists() {
		return nil
	}
	lock, err := e.lock(ctx, progress)
	if err != nil {
		return err
	}
	defer lock.Close()
	if e.exists() {
		return nil
	}
	// The name is fixed, so the next build clears what a killed one left.
	partial := e.dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := e.build(ctx, partial, progress); err != nil {
		return err
	}
	if err := syncFiles(partial); err != nil {
		return err
	}
	return os.Rename(partial, e.dir)
}

// lock waits until no other process is making the entry.
func (e entry) lock(ctx context.Context, progress Progress) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(e.dir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(e.dir + ".lock")
	if locked, _ := lock.TryLock(); locked {
		return lock, nil
	}
	progress("waiting for another atelier that is making " + filepath.Base(e.dir))
	_, err := lock.TryLockContext(ctx, 100*time.Millisecond)
	return lock, err
}

// replace makes a finished folder the entry. A machine that runs from the old files keeps them.
func (e entry) replace(ctx context.Context, finished string, progress Progress) error {
	lock, err := e.lock(ctx, progress)
	if err != nil {
		return err
	}
	defer lock.Close()
	old := e.dir + ".partial"
	defer os.RemoveAll(old)
	if err = errors.Join(syncFiles(finished), os.RemoveAll(old)); err == nil && e.exists() {
		err = os.Rename(e.dir, old)
	}
	if err != nil {
		return err
	}
	return os.Rename(finished, e.dir)
}

// syncFiles keeps a power cut from leaving a whole-looking entry of empty files.
func syncFiles(dir string) error {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		f, openErr := os.OpenFile(filepath.Join(dir, file.Name()), os.O_RDWR, 0)
		if openErr != nil {
			return openErr
		}
		err = errors.Join(err, f.Sync(), f.Close())
	}
	return err
}
