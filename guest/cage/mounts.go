//go:build linux

package cage

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
	"atelier/guest/toolbox"
)

// enterMounts moves the calling thread into a mount namespace, permanently.
func enterMounts(namespace *os.File) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS)
}

// attachMounts mounts trees in the cage, over whatever it has there. sourceOf gives the supervisor's path of each.
func (c *Cage) attachMounts(mounts []spec.Mount, sourceOf func(spec.Mount) (string, error)) error {
	root, err := os.OpenRoot(c.root()) // its links are meant for the cage, and must not be followed here
	if err != nil {
		return err
	}
	defer root.Close()
	trees := make([]int, len(mounts))
	for i, mount := range mounts {
		source, err := sourceOf(mount)
		if err == nil {
			trees[i], err = detach(source, mount.Access)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", mount.Path, err)
		}
		defer unix.Close(trees[i])
		if err := root.MkdirAll(mount.Path[1:], 0o755); err != nil {
			return err
		}
	}
	return c.onOwnThread(func() error {
		for i, mount := range mounts {
			if err := attach(trees[i], mount.Path); err != nil {
				return fmt.Errorf("%s: %w", mount.Path, err)
			}
		}
		return nil
	})
}

// sourceOf returns the supervisor's path for what a mount shows.
func (c *Cage) sourceOf(cage spec.Cage, mount spec.Mount, host Folders) (string, error) {
	switch mount.Source {
	case spec.FromToolbox:
		return toolbox.Tree(cage, mount.Path)
	case spec.FromPackages:
		tree, err := toolbox.Tree(cage, spec.PackagesInToolbox)
		if errors.Is(err, os.ErrNotExist) {
			return c.root() + mount.Path, nil // which is empty
		}
		return tree, err
	case spec.FromEtc:
		dir := fmt.Sprintf("%s/etc-%d", c.dir, len(c.overlays))
		if err := os.Mkdir(dir, 0o755); err != nil {
			return "", err
		}
		c.overlays = append(c.overlays, dir)
		layers := fmt.Sprintf("lowerdir=%s/etc:%s", c.root(), strings.Join(toolbox.Folders(cage, "/etc"), ":"))
		return dir, unix.Mount("etc", dir, "overlay", unix.MS_RDONLY, layers)
	case spec.FromWorkspace:
		return host.Workspace, nil
	case spec.FromHome:
		return host.Home, nil
	case spec.FromScratch:
		return c.newScratch()
	case spec.FromMemory:
		dir := c.dir + "/memory" + mount.Path
		return dir, MakeWritable(dir)
	}
	return "", fmt.Errorf("a mount of %q has to come before the others", mount.Source)
}

// newScratch makes a folder on the disk that goes with the cage.
func (c *Cage) newScratch() (string, error) {
	dir := fmt.Sprintf("%s-%d", c.scratch, len(c.scratches))
	c.scratches = append(c.scratches, dir)
	return dir, MakeWritable(dir)
}

// MakeWritable makes a folder for a cage to own. No cage may be able to write to the folders above it.
func MakeWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chown(dir, spec.UID, spec.GID)
}

// detach returns a copy of a tree that is in no namespace yet.
func detach(source string, access spec.Access) (tree int, err error) {
	if tree, err = unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC); err != nil {
		return -1, err
	}
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
	if access != spec.Write {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &attributes); err != nil {
		return -1, errors.Join(err, unix.Close(tree))
	}
	return tree, nil
}

// attach follows no link: a mount point may lie in a folder that an earlier session could write.
func attach(tree int, path string) error {
	target, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}
