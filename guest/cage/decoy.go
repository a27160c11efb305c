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

// RedirectFromDecoys returns the variables of the redirects that apply in a home.
func RedirectFromDecoys(dir string) (env []string) {
	home, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer home.Close()
	for _, redirect := range spec.Redirects {
		target, _ := home.Readlink(redirect.Decoy) // empty where a real file has taken its place
		if target != spec.DecoyFor(spec.Home+"/"+redirect.Decoy) {
			continue
		}
		env = append(env, redirect.Variable+"="+spec.Home+"/"+redirect.File)
		if file, err := home.OpenFile(redirect.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			// The home is the agent's, so a failure here must not stop its session.
			_, _ = file.WriteString(redirect.Empty)
			_ = file.Chown(spec.UID, spec.GID)
			_ = file.Close()
		}
	}
	return env
}
