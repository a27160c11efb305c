//go:build linux

package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"atelier/guest/cage"
	"atelier/guest/rpc"
)

const (
	stored  = "/data/workspaces/"
	mounts  = "/run/workspaces/"
	layers  = "/run/layers/"
	options = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOATIME
)

// Overlays is the Disk of a real guest.
type Overlays struct {
	// Dropping is called before a workspace is removed.
	Dropping func()
	loops    sync.Mutex
}

// AddLayer implements Disk.
func (*Overlays) AddLayer(name string, image io.Reader) error {
	dir := stored + name
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.Create(dir + "/layer")
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.CopyBuffer(struct{ io.Writer }{file}, image, make([]byte, rpc.ChunkSize)); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Close()
}

// Mount implements Disk.
func (o *Overlays) Mount(name string, create bool) (Mounted, error) {
	dir := stored + name
	mounted := Mounted{cage.Folders{Workspace: mounts + name, Home: dir + "/home"}, dir + "/upper"}
	if create {
		for _, sub := range []string{mounted.Home, dir + "/work", mounted.Upper} {
			if err := cage.MakeWritable(sub); err != nil {
				return mounted, err
			}
		}
	} else if _, err := os.Stat(mounted.Upper); err != nil {
		return mounted, err
	}
	lower := []string{"/base"}
	if isFolder(name) {
		lower = nil
	}
	if layer, err := os.Open(dir + "/layer"); err == nil {
		defer layer.Close()
		if err := o.mountLayer(layer, layers+name); err != nil {
			return mounted, fmt.Errorf("its layer: %v", err) //nolint:errorlint // not to be taken for a missing workspace
		}
		lower = slices.Insert(lower, 0, layers+name)
	}
	parts := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s/work,redirect_dir=on,index=off,metacopy=off", strings.Join(lower, ":"), mounted.Upper, dir)
	// These errors lose their type, so that neither is taken for a missing workspace.
	if err := os.MkdirAll(mounted.Workspace, 0o755); err != nil {
		return mounted, errors.New(err.Error())
	}
	if err := unix.Mount("workspace", mounted.Workspace, "overlay", options, parts); err != nil {
		return mounted, errors.New(err.Error())
	}
	return mounted, nil
}

func (o *Overlays) mountLayer(image *os.File, target string) error {
	o.loops.Lock()
	defer o.loops.Unlock()
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return err
	}
	loop, err := os.Open(fmt.Sprintf("/dev/loop%d", number))
	if err != nil {
		return err
	}
	defer loop.Close()
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_READ_ONLY | unix.LO_FLAGS_AUTOCLEAR}}
	if err := unix.IoctlLoopConfigure(int(loop.Fd()), &config); err != nil {
		return err
	}
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return unix.Mount(loop.Name(), target, "erofs", options|unix.MS_RDONLY, "")
}

// Drop implements Disk.
func (o *Overlays) Drop(name string) error {
	if isFolder(name) {
		seal(name)
	}
	o.unmount(name)
	return os.RemoveAll(stored + name)
}

// Used implements Disk.
func (o *Overlays) Used() (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(stored, &disk)
	return int64(disk.Blocks-disk.Bfree) * disk.Bsize, err
}

// Move implements Disk.
func (o *Overlays) Move(from, to string) (size int64, err error) {
	o.unmount(from)
	err = unix.Renameat2(unix.AT_FDCWD, stored+from, unix.AT_FDCWD, stored+to, unix.RENAME_NOREPLACE)
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EEXIST) {
		return 0, err
	}
	_ = filepath.WalkDir(stored+to, func(path string, _ fs.DirEntry, _ error) error {
		var stat unix.Stat_t
		_ = unix.Lstat(path, &stat) // what is nested too deep to name goes uncounted
		size += stat.Blocks * 512
		return nil
	})
	// The host is about to note the move, so a crash must not take it back.
	unix.Sync()
	return size, nil
}

func (o *Overlays) unmount(name string) {
	o.Dropping()
	for _, target := range []string{mounts + name, layers + name} {
		_ = unix.Unmount(target, unix.MNT_DETACH) // it need not be mounted
		_ = os.Remove(target)
	}
}
