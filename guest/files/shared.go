//go:build linux

package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"atelier/guest/cage"
)

// maxShared bounds a workspace's shared layers. Each one slows a look-up, and a mount's options must fit in a page.
const maxShared = 32

// writable are the folders of a workspace that its cages write to. A shared layer has one of each.
var writable = []string{"upper", "home"}

// Shared keeps the layers that forks have in common. Each was once all that a workspace had
// written, and is only ever mounted as a lower layer, so no cage writes to it again.
//
// A workspace claims a layer with a hard link to the layer's file "claim", in its own folder
// "shared". The kernel then counts the claims, and no crash can leave that count wrong.
type Shared struct {
	Dir string
	// Copy copies folders into another, with their owners, times, links and extended attributes.
	Copy func(ctx context.Context, folders []string, into string) error
	// claiming keeps Sweep from a layer that is still being made.
	claiming sync.Mutex
}

// Below returns one of the writable folders from each layer of the workspace in dir, the topmost first.
func (s *Shared) Below(dir, folder string) (folders []string, _ error) {
	claims, err := claimsOf(dir)
	for _, layer := range slices.Backward(claims) {
		folders = append(folders, filepath.Join(s.Dir, layer, folder))
	}
	return folders, err
}

// claimsOf names a workspace's layers, the lowest first.
func claimsOf(dir string) (layers []string, _ error) {
	entries, err := os.ReadDir(dir + "/shared")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		layers = append(layers, entry.Name())
	}
	return layers, err
}

// Fork makes a workspace in to, with all that the one in from has. Unless from is mounted, what that
// has written becomes a layer of both. Otherwise it is copied, and nothing may write to it meanwhile.
func (s *Shared) Fork(ctx context.Context, from, to string, mounted bool) error {
	if _, err := os.Stat(from + "/upper"); err != nil {
		return err
	}
	layers, err := claimsOf(from)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(to, 0o755), os.Mkdir(to+"/shared", 0o755), cage.MakeWritable(to+"/work")); err != nil {
		return err
	}
	switch {
	case mounted || len(layers) >= maxShared:
		if err = s.Copy(ctx, []string{from + "/upper", from + "/home"}, to); err != nil {
			_ = os.RemoveAll(to) // it may have filled the disk, and the source's cages are about to go on
		}
	case isEmpty(from+"/upper") && isEmpty(from+"/home"):
		err = makeWritable(to)
	default:
		// Names sort as the layers lie.
		layer := fmt.Sprintf("%02d-%.12s", len(layers), rand.Text())
		layers = append(layers, layer)
		err = errors.Join(s.share(from, layer), makeWritable(to))
	}
	if err != nil {
		return err
	}
	for _, layer := range layers {
		if err := s.claim(to, layer); err != nil {
			return err
		}
	}
	if err := os.Link(from+"/layer", to+"/layer"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The host is about to note the fork, so a crash must not take it back.
	return syncFolder(to)
}

// share turns what a workspace has written into a layer. It shows the same files after each step,
// as the layer is claimed while it is empty.
func (s *Shared) share(dir, layer string) error {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	kept := filepath.Join(s.Dir, layer)
	if err := errors.Join(makeWritable(kept), os.WriteFile(kept+"/claim", nil, 0o444), os.MkdirAll(dir+"/shared", 0o755)); err != nil {
		return err
	}
	if err := s.claim(dir, layer); err != nil {
		return err
	}
	for _, folder := range writable {
		if err := unix.Renameat2(unix.AT_FDCWD, dir+"/"+folder, unix.AT_FDCWD, kept+"/"+folder, unix.RENAME_EXCHANGE); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shared) claim(dir, layer string) error {
	return os.Link(filepath.Join(s.Dir, layer, "claim"), filepath.Join(dir, "shared", layer))
}

// Sweep deletes the layers that no workspace claims.
func (s *Shared) Sweep() (err error) {
	for _, layer := range s.unclaimed() {
		err = errors.Join(err, os.RemoveAll(layer))
	}
	return err
}

func (s *Shared) unclaimed() (layers []string) {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	entries, _ := os.ReadDir(s.Dir) // there is none before the first fork
	for _, entry := range entries {
		layer := filepath.Join(s.Dir, entry.Name())
		var claim unix.Stat_t
		if err := unix.Stat(layer+"/claim", &claim); errors.Is(err, unix.ENOENT) || err == nil && claim.Nlink == 1 {
			layers = append(layers, layer)
		}
	}
	return layers
}

// OnlyOf returns the layers of the workspace in dir that none claims but those which match a pattern.
func (s *Shared) OnlyOf(dir, pattern string) (layers []string) {
	claims, _ := claimsOf(dir)
	for _, name := range claims {
		layer := filepath.Join(s.Dir, name)
		matching, _ := filepath.Glob(filepath.Join(pattern, "shared", name))
		var claim unix.Stat_t
		if unix.Stat(layer+"/claim", &claim) == nil && int(claim.Nlink) == 1+len(matching) {
			layers = append(layers, layer)
		}
	}
	return layers
}

func makeWritable(dir string) (err error) {
	for _, folder := range writable {
		err = errors.Join(err, cage.MakeWritable(dir+"/"+folder))
	}
	return err
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
