//go:build linux

package cage

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

// makeDecoys makes what the decoys among files link to: empty, and closed to all.
func (c *Cage) makeDecoys(files []spec.File) error {
	if err := os.Mkdir(c.OwnFile(spec.DecoyStore), 0o755); err != nil {
		return err
	}
	for _, file := range files {
		if !file.Decoy {
			continue
		}
		kind := uint32(unix.S_IFREG)
		if strings.HasSuffix(file.Path, ".sock") {
			kind = unix.S_IFSOCK
		}
		if err := unix.Mknod(c.OwnFile(spec.DecoyFor(file.Path)), kind, 0); err != nil {
			return err
		}
	}
	return nil
}

// linkInHome makes the link and its folders the agent's, so that ssh and the like can use them.
func linkInHome(dir, name, target string) {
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
	if home.Symlink(target, name) == nil {
		_ = home.Lchown(name, spec.UID, spec.GID)
	}
}
