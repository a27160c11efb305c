//go:build linux

package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"atelier/guest/cage"
	"atelier/guest/child"
	"atelier/guest/rpc"
)

const (
	stored  = "/data/workspaces/"
	mounts  = "/run/workspaces/"
	layers  = "/run/layers/"
	homes   = "/run/homes/"
	options = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOATIME
)

// Overlays is the Disk of a real guest.
type Overlays struct {
	unmounting func()
	shared     Shared
	loops      sync.Mutex
}

// NewOverlays returns a Disk that calls unmounting before it unmounts a workspace.
func NewOverlays(unmounting func()) *Overlays {
	return &Overlays{unmounting: unmounting, shared: Shared{Dir: "/data/shared", Copy: copyFolders}}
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
	mounted := Mounted{Folders: cage.Folders{Workspace: mounts + name, Home: dir + "/home"}, Upper: dir + "/upper"}
	if create {
		for _, sub := range []string{mounted.Home, dir + "/work", mounted.Upper} {
			if err := cage.MakeWritable(sub); err != nil {
				return mounted, err
			}
		}
	} else if _, err := os.Stat(mounted.Upper); err != nil {
		return mounted, err
	}
	// Looking slows the start, so it waits until the room is wanted.
	if used, size, _ := usage(); used > size/2 {
		_ = o.shared.Trim(dir) // what stays is hidden, and is tried again next time
	}
	// These errors lose their type, so that none is taken for a missing workspace.
	if err := o.mountOverlays(name, &mounted); err != nil {
		o.unmount(name)
		return mounted, errors.New(err.Error())
	}
	return mounted, nil
}

func (o *Overlays) mountOverlays(name string, mounted *Mounted) (err error) {
	dir := stored + name
	lower := []string{"/base"}
	if isFolder(name) {
		lower = nil
	}
	if layer, err := os.Open(dir + "/layer"); err == nil {
		defer layer.Close()
		if err := o.mountLayer(layer, layers+name); err != nil {
			return fmt.Errorf("its layer: %w", err)
		}
		lower = slices.Insert(lower, 0, layers+name)
	}
	if mounted.Shared, err = o.shared.Below(dir, "upper"); err != nil {
		return err
	}
	if err := mountOverlay(mounted.Workspace, slices.Concat(mounted.Shared, lower), mounted.Upper, dir+"/work"); err != nil {
		return err
	}
	// A home with no layers is a plain folder.
	if lower, err = o.shared.Below(dir, "home"); len(lower) == 0 || err != nil {
		return err
	}
	mounted.Home = homes + name
	return mountOverlay(mounted.Home, lower, dir+"/home", dir+"/home-work")
}

func mountOverlay(target string, lower []string, upper, work string) error {
	if err := errors.Join(os.MkdirAll(target, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	parts := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,redirect_dir=on,index=off,metacopy=off", strings.Join(lower, ":"), upper, work)
	return unix.Mount("workspace", target, "overlay", options, parts)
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
	return errors.Join(os.RemoveAll(stored+name), o.shared.Sweep())
}

// Fork implements Disk.
func (o *Overlays) Fork(ctx context.Context, from, to string, inUse bool) error {
	if !inUse {
		o.unmount(from)
	}
	return o.shared.Fork(ctx, stored+from, stored+to, inUse)
}

// copyFolders keeps the devices and attributes with which an overlay marks deletions and renames.
func copyFolders(ctx context.Context, folders []string, into string) error {
	complaints, output, err := os.Pipe()
	if err != nil {
		return err
	}
	defer complaints.Close()
	command := slices.Concat([]string{"cp", "--archive", "--preserve=xattr"}, folders, []string{into})
	pid, exit, err := child.Start("/usr/bin/cp", command, &syscall.ProcAttr{Files: []uintptr{0, 1, output.Fd()}})
	_ = output.Close()
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = unix.Kill(pid, unix.SIGKILL) })
	first, _ := bufio.NewReader(complaints).ReadString('\n')
	_, _ = io.Copy(io.Discard, complaints)
	stop()
	if code := <-exit; code != 0 {
		return fmt.Errorf("the copy ended with %d: %.300s", code, strings.TrimSpace(first))
	}
	return nil
}

// Used implements Disk.
func (o *Overlays) Used() (int64, error) {
	used, _, err := usage()
	return used, err
}

func usage() (used, size int64, err error) {
	var disk unix.Statfs_t
	err = unix.Statfs(stored, &disk)
	return int64(disk.Blocks-disk.Bfree) * disk.Bsize, int64(disk.Blocks) * disk.Bsize, err
}

// Move implements Disk.
func (o *Overlays) Move(from, to string) (size int64, err error) {
	o.unmount(from)
	err = unix.Renameat2(unix.AT_FDCWD, stored+from, unix.AT_FDCWD, stored+to, unix.RENAME_NOREPLACE)
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EEXIST) {
		return 0, err
	}
	// A layer counts once only removed workspaces have it, whose names start with a dot.
	for _, dir := range append(o.shared.OnlyOf(stored+to, stored+".*"), stored+to) {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			var stat unix.Stat_t
			_ = unix.Lstat(path, &stat) // what is nested too deep to name goes uncounted
			size += stat.Blocks * 512
			return nil
		})
	}
	// The host is about to note the move, so a crash must not take it back.
	unix.Sync()
	return size, nil
}

func (o *Overlays) unmount(name string) {
	o.unmounting()
	for _, target := range []string{mounts + name, homes + name, layers + name} {
		_ = unix.Unmount(target, unix.MNT_DETACH) // it need not be mounted
		_ = os.Remove(target)
	}
}
