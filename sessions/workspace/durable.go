package workspace

import (
	"cmp"
	"errors"
	"os"
	"slices"
)

// makeDurable writes some files of one disk out. Empty names are passed over.
func makeDurable(folder string, paths []string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	if len(paths) > 256 && syncDisk(folder) == nil {
		return nil
	}
	failures := make([]error, len(paths))
	_ = inParallel(len(paths), func(i int) error {
		file, err := os.OpenFile(paths[i], syncFlags, 0)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		failures[i] = err
		return nil
	})
	return cmp.Or(failures...)
}
