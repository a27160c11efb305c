package spec

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// fixed holds the top-level folders in which no setting makes anything writable: the kernel's
// interfaces, the toolbox's programs, the cage's own files, and what is writable already.
var fixed = []string{"", "proc", "sys", "dev", "run", "etc", "boot", "root", "usr", "bin", "sbin", "lib", "lib32", "lib64", "home", "tmp", "workspace"}

// CheckWritable says why the writable setting cannot name a folder, if it cannot.
func CheckWritable(folder string) error {
	if !path.IsAbs(folder) || path.Clean(folder) != folder || strings.ContainsFunc(folder, func(r rune) bool { return r < ' ' }) {
		return fmt.Errorf("writable: %q is not a full path such as /opt/tool", folder)
	}
	top, _, _ := strings.Cut(folder[1:], "/")
	inLocal := strings.HasPrefix(folder+"/", "/usr/local/")
	if !inLocal && slices.Contains(fixed, top) || folder == "/var" || strings.HasPrefix(folder+"/", "/var/run/") {
		return fmt.Errorf("writable: %s belongs to the cage itself; name a folder under /opt, /srv, /var or /usr/local, or a new one", folder)
	}
	if inLocal && strings.Count(folder, "/") > 3 {
		return fmt.Errorf("writable: nothing can be mounted as deep in the toolbox as %s; name the folder directly under /usr/local", folder)
	}
	return nil
}

// AddWritable gives the cage an empty folder of its own at each of these paths.
func (c *Cage) AddWritable(folders []string) error {
	for _, folder := range slices.Sorted(slices.Values(folders)) { // a folder comes before those within it
		folder = path.Clean(folder)
		if c.MountOf(folder).Access == Write {
			continue
		}
		if err := CheckWritable(folder); err != nil {
			return err
		}
		c.Mounts = append(c.Mounts, Mount{folder, FromScratch, Write})
	}
	return nil
}

// AllowTracing lets a process debug its own children. Debuggers set breakpoints through /proc/PID/mem.
func (c *Cage) AllowTracing() {
	c.Tracing = true
	for i, mount := range c.Mounts {
		if mount.Source == FromProc {
			c.Mounts[i].Access = Operate
		}
	}
}
