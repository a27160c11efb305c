//go:build linux

package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The attributes with which overlayfs marks a folder that was renamed, and one that hides those below it.
const (
	redirectMark = "trusted.overlay.redirect"
	opaqueMark   = "trusted.overlay.opaque"
)

// Trim deletes what the workspace in dir has removed or replaced from the layers that no other has.
// It shows the same files after each step. It must not be mounted.
func (s *Shared) Trim(dir string) error {
	own := s.OnlyOf(dir, dir)
	if len(own) == 0 {
		return nil
	}
	for _, folder := range writable {
		layers, err := s.Below(dir, folder)
		if err != nil {
			return err
		}
		above, renamed := []string{dir + "/" + folder}, formerNames{}
		for _, layer := range layers {
			if err := renamed.add(above[len(above)-1]); err != nil {
				return err
			}
			if slices.Contains(own, filepath.Dir(layer)) {
				for _, higher := range above {
					if err := removeHidden(layer, higher, renamed); err != nil {
						return err
					}
				}
			}
			above = append(above, layer)
		}
	}
	return nil
}

// formerNames holds each part of the paths from which folders were renamed. A renamed folder's files
// stay where they were, so what has such a name may show elsewhere.
type formerNames map[string]bool

func (n formerNames) add(layer string) error {
	return filepath.WalkDir(layer, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		from, err := markOf(path, redirectMark)
		for name := range strings.SplitSeq(from, "/") {
			n[name] = true
		}
		return err
	})
}

// removeHidden removes from a layer's folder what the same folder of a higher layer hides.
func removeHidden(folder, higher string, renamed formerNames) error {
	entries, err := os.ReadDir(higher)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		below, above := folder+"/"+entry.Name(), higher+"/"+entry.Name()
		info, err := os.Lstat(below)
		if err != nil || renamed[entry.Name()] {
			continue
		}
		if opaque, _ := markOf(above, opaqueMark); entry.IsDir() && info.IsDir() && opaque != "y" {
			err = removeHidden(below, above, renamed)
		} else {
			err = os.RemoveAll(below)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// markOf returns "" for a mark that is not there.
func markOf(path, mark string) (string, error) {
	var value [unix.PathMax]byte
	size, err := unix.Lgetxattr(path, mark, value[:])
	if errors.Is(err, unix.ENODATA) {
		return "", nil
	}
	return string(value[:max(size, 0)]), err
}
