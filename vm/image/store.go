package image

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"atelier/vm"
)

// Folder returns a folder of cache that is named for inputs, and first has build fill it if it is missing or wanted afresh.
func Folder(ctx context.Context, cache, name string, inputs any, afresh bool, progress Progress, build func(ctx context.Context, dir string) error) (string, error) {
	e := entry{entryPath(cache, name, inputs), func(ctx context.Context, dir string, _ Progress) error { return build(ctx, dir) }}
	if afresh {
		return e.dir, e.rebuild(ctx, progress)
	}
	return e.dir, e.ensure(ctx, progress)
}

// HasFolder reports whether Folder would have nothing to build.
func HasFolder(cache, name string, inputs any) bool {
	return entry{dir: entryPath(cache, name, inputs)}.exists()
}

// Stored describes one folder of the cache.
type Stored struct {
	Dir string
	// Kind is the first word of its name, such as system, toolbox or boot.
	Kind string
	Size int64
	// Current marks what this program would boot from.
	Current bool
	// Built is when it was filled, and Used when it was last marked as used.
	Built, Used time.Time
}

var storedName = regexp.MustCompile(`^([a-z]+)-.*[0-9a-f]{16}$`)

// List describes what is in cache.
func List(cache string) (all []Stored, err error) {
	entries, err := os.ReadDir(cache)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	system, toolbox := diskEntries(cache, vm.GuestArch)
	boot, _ := bootEntry(cache) // there is none until the disks are built
	for _, e := range entries {
		name := storedName.FindStringSubmatch(e.Name())
		info, infoErr := e.Info()
		if name == nil || infoErr != nil || !e.IsDir() {
			continue
		}
		dir := filepath.Join(cache, e.Name())
		stored := Stored{Dir: dir, Kind: name[1], Used: info.ModTime(), Current: dir == system.dir || dir == toolbox.dir || dir == boot.dir}
		files, _ := os.ReadDir(dir) // it may just have been removed
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				stored.Size += info.Size()
				stored.Built = info.ModTime()
			}
		}
		all = append(all, stored)
	}
	return all, err
}

// Rebuild builds the kernel's disk, the toolbox or both from today's packages.
func Rebuild(ctx context.Context, cache string, kernel, tools bool, progress Progress) error {
	system, toolbox := diskEntries(cache, vm.GuestArch)
	group, ctx := errgroup.WithContext(ctx)
	if kernel {
		group.Go(func() error { return system.rebuild(ctx, progress) })
	}
	if tools {
		group.Go(func() error { return toolbox.rebuild(ctx, progress) })
	}
	return group.Wait()
}

// ToolboxID changes with the content of the standard toolbox, which has to be built.
func ToolboxID(cache string) (string, error) {
	_, toolbox := diskEntries(cache, vm.GuestArch)
	digest, err := os.ReadFile(filepath.Join(toolbox.dir, digestFile))
	return string(digest), err
}
