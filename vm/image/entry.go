package image

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"atelier/vm/cache"
)

// entry is a folder of the image cache, and how to fill it.
type entry struct {
	dir   string
	build func(ctx context.Context, dir string, progress Progress) error
}

// entryPath names a folder for everything that decides its content.
func entryPath(root, name string, inputs ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	return filepath.Join(root, fmt.Sprintf("%s-%x", name, sum[:8]))
}

// cached returns the cache's entry at dir, which tells progress of any wait.
func cached(dir string, progress Progress) cache.Entry {
	return cache.Entry{Dir: dir, Waiting: func() { progress("waiting for another atelier that is making " + filepath.Base(dir)) }}
}

func (e entry) exists() bool { return cache.Entry{Dir: e.dir}.Exists() }

func (e entry) ensure(ctx context.Context, progress Progress) error {
	return cached(e.dir, progress).Ensure(ctx, func(dir string) error { return e.build(ctx, dir, progress) })
}

func (e entry) rebuild(ctx context.Context, progress Progress) error {
	return cached(e.dir, progress).Rebuild(ctx, func(dir string) error { return e.build(ctx, dir, progress) })
}

// Remove takes a folder out of the cache in one step. Machines that have it open are not affected.
func Remove(dir string) error { return cache.Remove(dir) }

// Sweep removes what builds that were killed have left.
func Sweep(root string) error { return cache.Sweep(root) }
