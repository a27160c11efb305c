//go:build linux

package cage

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"atelier/guest/launch"
	"atelier/guest/spec"
)

// Extend gives a running cage more. If it fails, the cage may have got a part, and trying again is safe.
func (c *Cage) Extend(more spec.Extension) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	select {
	case <-c.ended:
		return errEnded
	default:
	}
	old := c.Spec()
	next, err := old.With(more)
	if err != nil {
		return err
	}
	added := next.Mounts[len(old.Mounts):]
	for _, mount := range added {
		if slices.ContainsFunc(old.Mounts, func(had spec.Mount) bool { return spec.Within(had.Path, mount.Path) }) {
			return fmt.Errorf("%s would hide a folder that the cage has", mount.Path)
		}
	}
	if next.Limits != old.Limits {
		if err := c.setLimits(next.Limits); err != nil {
			return err
		}
	}
	if err := c.setFiles(next.Files); err != nil {
		return err
	}
	if !slices.Equal(next.Layers, old.Layers) {
		if err := c.replaceToolbox(next, old.Mounts); err != nil {
			return err
		}
	}
	if err := c.attachMounts(added, c.takeReserve); err != nil {
		return err
	}
	c.current.Store(&next)
	return nil
}

func (c *Cage) takeReserve(spec.Mount) (dir string, _ error) {
	if len(c.reserve) == 0 {
		return "", fmt.Errorf("a running cage takes %d more writable folders at most", launch.MaxFiles)
	}
	dir, c.reserve = c.reserve[0], c.reserve[1:]
	return dir, nil
}

// replaceToolbox covers /usr, /etc and dpkg's database with those of other layers. A program keeps the files that it has open.
// Landlock's rule for the root lets the cage read the new mounts.
func (c *Cage) replaceToolbox(cage spec.Cage, mounts []spec.Mount) (err error) {
	// The writable folders in /usr/local would be covered too, so each is mounted again.
	inUsr := map[string]int{}
	defer func() {
		for _, tree := range inUsr {
			err = errors.Join(err, unix.Close(tree))
		}
	}()
	err = c.onOwnThread(func() error {
		for _, mount := range mounts {
			if mount.Access == spec.Write && spec.Within(mount.Path, "/usr") {
				tree, err := detach(mount.Path, mount.Access)
				if err != nil {
					return err
				}
				inUsr[mount.Path] = tree
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	system := []spec.Mount{cage.MountOf("/etc"), cage.MountOf("/usr"), cage.MountOf(spec.PackageDatabase)}
	if err := c.attachMounts(system, func(mount spec.Mount) (string, error) { return c.sourceOf(cage, mount, Folders{}) }); err != nil {
		return err
	}
	return c.onOwnThread(func() (err error) {
		for path, tree := range inUsr {
			err = errors.Join(err, attach(tree, path))
		}
		return err
	})
}
