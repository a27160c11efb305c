//go:build linux

// Package toolbox keeps the read-only layers that the host sends, and stacks them for cages.
package toolbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"atelier/guest/rpc"
	"atelier/guest/spec"
)

const (
	standard = "/toolbox"
	kept     = "/data/tools/"
	readOnly = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV
)

var (
	// layers holds a mutex for each name, so that a long transfer delays no other.
	layers sync.Map

	stacking sync.Mutex
	stacks   = map[string]string{}
)

// Serve answers wire.MountTools. A layer's id is NAME.BUILD.
func Serve(_ context.Context, id string, accept func(bool) *rpc.Conn) error {
	name, _, _ := strings.Cut(id, ".")
	lock, _ := layers.LoadOrStore(name, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	if exists(spec.LayerFolder(id)) || mount(id) == nil {
		accept(false)
		return nil
	}
	return rpc.AcceptUpload(accept(true), func(image io.Reader) (rpc.Nothing, error) {
		return rpc.Nothing{}, receive(name, id, image)
	})
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

// mount reads the image past the page cache, which would otherwise hold each of its files twice.
func mount(id string) error {
	if err := os.MkdirAll(spec.LayerFolder(id), 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kept+id, spec.LayerFolder(id), "erofs", readOnly, "directio"); err != nil {
		return errors.Join(err, os.Remove(spec.LayerFolder(id)))
	}
	return nil
}

// receive replaces the layer's other builds. One that is mounted lasts until the VM stops.
func receive(name, id string, image io.Reader) error {
	others, _ := filepath.Glob(kept + name + ".*")
	for _, other := range others {
		_ = os.Remove(other) // it only costs room
	}
	if err := os.MkdirAll(kept, 0o700); err != nil {
		return err
	}
	partial, err := os.OpenFile(kept+id+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_DIRECT, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	// An image is whole blocks, and Go puts so large a buffer at the start of a page, as O_DIRECT needs.
	blocks := bufio.NewWriterSize(struct{ io.Writer }{partial}, 4<<20)
	if _, err := blocks.ReadFrom(image); err != nil {
		return err
	}
	if err := blocks.Flush(); err != nil {
		return err
	}
	if err := partial.Sync(); err != nil {
		return err
	}
	if err := partial.Close(); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), kept+id); err != nil {
		return err
	}
	return mount(id)
}

// Folders lists what the cage's toolbox has at a path, uppermost first.
func Folders(cage spec.Cage, path string) (folders []string) {
	for _, id := range cage.Layers {
		// Only a real folder counts: a link in a layer must not lead to the guest's own files.
		how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
		if fd, err := unix.Openat2(unix.AT_FDCWD, spec.LayerFolder(id)+path, &how); err == nil {
			folders = append(folders, spec.LayerFolder(id)+path)
			_ = unix.Close(fd)
		}
	}
	if !cage.OwnToolbox && (len(folders) == 0 || exists(standard+path)) {
		folders = append(folders, standard+path)
	}
	return folders
}

// Tree returns one folder that shows all of Folders. Cages with the same layers share it.
func Tree(cage spec.Cage, path string) (string, error) {
	folders := Folders(cage, path)
	switch len(folders) {
	case 0:
		return "", os.ErrNotExist
	case 1:
		return folders[0], nil
	}
	stacking.Lock()
	defer stacking.Unlock()
	options := "lowerdir=" + strings.Join(folders, ":")
	if tree, found := stacks[options]; found {
		return tree, nil
	}
	tree := spec.LayerFolder(fmt.Sprint(len(stacks)))
	if err := os.MkdirAll(tree, 0o755); err != nil {
		return "", err
	}
	if err := unix.Mount("tools", tree, "overlay", readOnly, options); err != nil {
		return "", err
	}
	stacks[options] = tree
	return tree, nil
}
