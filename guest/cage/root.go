//go:build linux

package cage

import (
	"errors"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

// Scratch holds each cage's /tmp. It is emptied at boot.
const Scratch = "/data/scratch"

// The links of a merged /usr, and the other folders that programs take for granted.
var rootLinks = map[string]string{
	"bin": "usr/bin", "sbin": "usr/sbin", "lib": "usr/lib", "lib64": "usr/lib64", "var/tmp": "../tmp", "var/run": "../run",
}

func (c *Cage) root() string { return c.dir + "/root" }

// buildRoot lays out the cage's own root, and returns bubblewrap's arguments for the template's mounts.
func (c *Cage) buildRoot() (arguments []string, err error) {
	root := c.root()
	for _, dir := range []string{root + "/var", root + "/run"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
	}
	for link, target := range rootLinks {
		if err := os.Symlink(target, root+"/"+link); err != nil {
			return nil, err
		}
	}
	for _, mount := range c.Template.Mounts {
		switch mount.Source {
		case spec.FromFiles:
			arguments = append(arguments, "--ro-bind", root, mount.Path)
		case spec.FromMemory:
			arguments = append(arguments, "--tmpfs", mount.Path)
		case spec.FromProc:
			arguments = append(arguments, "--proc", mount.Path)
		case spec.FromDevices:
			arguments = append(arguments, "--dev", mount.Path)
		}
	}
	// What nearly every session will want is put in place now, while nobody waits.
	usual := spec.Default()
	for _, mount := range slices.Concat(c.Template.Mounts, usual.Mounts) {
		if err := os.MkdirAll(root+mount.Path, 0o755); err != nil {
			return nil, err
		}
	}
	if err := c.makeDecoys(usual.Files); err != nil {
		return nil, err
	}
	return arguments, c.setFiles(usual.Files)
}

// setFiles makes the cage's root hold these files, and no others that it was given before.
func (c *Cage) setFiles(files []spec.File) error {
	wanted := map[string]spec.File{}
	for _, file := range files {
		if !spec.Within(file.Path, spec.Home) {
			wanted[file.Path] = file
		}
	}
	for name, old := range c.files {
		if file, kept := wanted[name]; !kept || !reflect.DeepEqual(file, old) {
			if err := os.Remove(c.OwnFile(name)); err != nil {
				return err
			}
			delete(c.files, name)
		}
	}
	for name, file := range wanted {
		if _, there := c.files[name]; !there {
			if err := createFile(c.root(), name[1:], file); err != nil {
				return err
			}
			c.files[name] = file
		}
	}
	return nil
}

// CreateInHome makes those of a spec's files that lie in the home, which Mount leaves out.
// It leaves alone whatever the agent has put in a file's place: the home is its own.
func CreateInHome(home string, files []spec.File) {
	for _, file := range files {
		if rest, inHome := strings.CutPrefix(file.Path, spec.Home+"/"); inHome {
			createInHome(home, rest, file)
		}
	}
}

// createInHome makes a file and its folders the agent's, so that ssh, Chromium and the like can use them.
func createInHome(dir, name string, file spec.File) {
	if _, err := os.Lstat(dir + "/" + name); err == nil {
		return
	}
	home, err := os.OpenRoot(dir) // which no link leads out of
	if err != nil {
		return
	}
	defer home.Close()
	for i, r := range name {
		if r == '/' && home.Mkdir(name[:i], 0o700) == nil {
			_ = home.Lchown(name[:i], spec.UID, spec.GID)
		}
	}
	if createFile(dir, name, file) == nil {
		_ = home.Lchown(name, spec.UID, spec.GID)
	}
}

// createFile makes a new file, and never leaves dir by a link.
func createFile(dir, name string, file spec.File) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	mode := os.FileMode(0o444)
	switch {
	case file.Decoy:
		return root.Symlink(spec.DecoyFor(file.Path), name)
	case file.Link != "":
		return root.Symlink(file.Link, name)
	case file.Folder:
		return root.Mkdir(name, 0o755)
	case file.Program:
		mode = 0o555
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = out.Write(file.Content)
	return errors.Join(err, out.Close())
}

// OwnFile is the supervisor's path for one of the spec's Files outside /etc and the home.
// What it writes there the cage can read and not change.
func (c *Cage) OwnFile(name string) string { return c.root() + name }

func (c *Cage) removeRoot() error {
	for _, dir := range c.overlays {
		_ = unix.Unmount(dir, unix.MNT_DETACH) // mounting it may have failed
	}
	err := os.RemoveAll(c.dir)
	for _, dir := range c.scratches {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}
