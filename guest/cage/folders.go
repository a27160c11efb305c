//go:build linux

package cage

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

// Tree is a folder of the supervisor's, and the host's path at which a cage sees it.
//
// Trees come and go while the cage runs, and need no Landlock rule: that on the root lets a cage
// read them, and that on the workspace holds wherever the workspace is mounted.
type Tree struct{ Source, Path string }

// ShowFolders mounts those of the trees that the cage does not see yet. All are read-only but the workspace.
func (c *Cage) ShowFolders(folders []Tree, workspace Tree) error {
	trees := slices.Clone(folders)
	if workspace.Path != "" {
		trees = append(trees, workspace)
	}
	// A folder comes before those within it.
	slices.SortFunc(trees, func(a, b Tree) int { return strings.Compare(a.Path, b.Path) })
	var failures error
	for _, tree := range trees {
		if tree == workspace {
			_ = c.showWorkspace(tree, folders) // a session must start even if the agent has taken this path
		} else if err := c.show(tree, spec.Read, folders); errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
			failures = errors.Join(failures, fmt.Errorf("the cage has a link or a file in the way of %s; remove that there", tree.Path))
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", tree.Path, err))
		}
	}
	return failures
}

// showWorkspace makes only a link in a place such as /tmp, which a program may clear with rm -r.
func (c *Cage) showWorkspace(tree Tree, folders []Tree) error {
	if c.Spec().MountOf(tree.Path).Access != spec.Write {
		return c.show(tree, spec.Write, folders)
	}
	return c.inParent(tree.Path, folders, func(parent int, name string) error { return unix.Symlinkat(spec.Workspace, parent, name) })
}

func (c *Cage) show(tree Tree, access spec.Access, folders []Tree) error {
	if seen, shown := c.openShown(tree); shown {
		return unix.Close(seen)
	}
	err := c.inParent(tree.Path, folders, func(parent int, name string) error {
		point, err := makeFolder(parent, name)
		if err != nil {
			return err
		}
		return unix.Close(point)
	})
	if err != nil {
		return err
	}
	mount, err := detach(tree.Source, access)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return c.onOwnThread(func() error { return attach(mount, tree.Path) })
}

// HideFolder unmounts a tree, and whatever is mounted within it. folders are those that the cage keeps.
// It misses a mount whose folder above the agent has moved; dropping the copy deals with that.
func (c *Cage) HideFolder(tree Tree, folders []Tree) error {
	seen, shown := c.openShown(tree)
	if !shown {
		return nil
	}
	defer unix.Close(seen)
	err := c.onOwnThread(func() error {
		// By now the path could lead to another mount.
		if err := unix.Fchdir(seen); err != nil {
			return err
		}
		return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
	})
	if err != nil {
		return fmt.Errorf("%s: %w", tree.Path, err)
	}
	// A mount point that is not empty stays.
	_ = c.inParent(tree.Path, folders, func(parent int, name string) error { return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR) })
	return nil
}

// openShown opens a tree's path in the cage, if the tree is what is there.
func (c *Cage) openShown(tree Tree) (fd int, shown bool) {
	fd, err := openFolder(int(c.Root.Fd()), tree.Path[1:])
	if err != nil {
		return -1, false
	}
	var seen, source unix.Stat_t
	if unix.Fstat(fd, &seen) != nil || unix.Stat(tree.Source, &source) != nil || seen.Dev != source.Dev || seen.Ino != source.Ino {
		_ = unix.Close(fd)
		return -1, false
	}
	return fd, true
}

// inParent makes the folders above a path of the cage's, and calls do with the innermost and the path's last name.
// Where the cage's own view of them is read-only, it goes through the supervisor's.
func (c *Cage) inParent(name string, folders []Tree, do func(parent int, name string) error) error {
	holder := Tree{Source: c.root()}
	if mount := c.Spec().MountOf(name); mount.Access == spec.Write {
		holder = Tree{fmt.Sprintf("/proc/self/fd/%d%s", c.Root.Fd(), mount.Path), mount.Path}
	}
	for _, folder := range folders {
		if spec.Within(path.Dir(name), folder.Path) && len(folder.Path) > len(holder.Path) {
			holder = folder
		}
	}
	below, isBelow := strings.CutPrefix(name, holder.Path+"/")
	if !isBelow {
		return unix.EEXIST // the path is that of a writable folder
	}
	parent, err := unix.Open(holder.Source, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	parts := strings.Split(below, "/")
	for _, part := range parts[:len(parts)-1] {
		next, err := makeFolder(parent, part)
		_ = unix.Close(parent)
		if err != nil {
			return err
		}
		parent = next
	}
	defer unix.Close(parent)
	return do(parent, path.Base(name))
}

// makeFolder opens a folder, and makes it for the cage if it is missing.
func makeFolder(parent int, name string) (int, error) {
	if unix.Mkdirat(parent, name, 0o755) == nil {
		_ = unix.Fchownat(parent, name, spec.UID, spec.GID, unix.AT_SYMLINK_NOFOLLOW) // fails only if it has gone
	}
	return openFolder(parent, name)
}

// openFolder follows no link: the supervisor is root, and the agent may have planted one.
func openFolder(parent int, name string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(parent, name, &how)
}

// Link adds a link to the cage's root, unless its name is taken.
func (c *Cage) Link(name, target string) {
	_ = c.inParent(name, nil, func(parent int, name string) error { return unix.Symlinkat(target, parent, name) })
}

// Unlink takes back a Link.
func (c *Cage) Unlink(name, target string) {
	if found, _ := os.Readlink(c.OwnFile(name)); found == target {
		_ = c.inParent(name, nil, func(parent int, name string) error { return unix.Unlinkat(parent, name, 0) })
	}
}
