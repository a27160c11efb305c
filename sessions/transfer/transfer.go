// Package transfer copies files and folders between the host and a cage, for `atelier cp`.
//
// The cage's own tar reads and writes there, so a copy can do in the VM only what that cage can.
// The archive that comes out is the agent's word: stage.go stores it under names of the host's
// choosing, and out.go judges each entry before it is moved into place. in.go is the other way.
package transfer

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/control"
	"atelier/sessions/workspace/guard"
)

// The limits of one copy, beside those of a workspace on a file's size and depth.
const (
	MaxEntries = 100_000
	MaxBytes   = 8 << 30
	// maxNamed is how many of the files that were left out a reply names.
	maxNamed = 20
)

// Copy is one copy between the host and a cage.
type Copy struct {
	control.CopyRequest
	// Run runs a command in the cage while talk uses its input and output, and fails if either does.
	Run func(command []string, talk func(input io.Writer, output io.Reader) error) error
	// Project is the project's folder, with its links resolved.
	Project string
	// Private names Atelier's own folders, which are neither read nor written.
	Private []string
	// InProject says which of the host's paths the project's own settings hold or refuse.
	InProject func(paths []string) (map[string]guard.Verdict, error)

	done control.Copied
}

// Do copies. Even after a failure, its result counts what has crossed.
func (c *Copy) Do() (control.Copied, error) {
	c.Yes = mapped(c.Yes, resolveAbove)
	c.Private = mapped(c.Private, resolve)
	do := c.copyIn
	if c.Out {
		do = c.copyOut
	}
	err := do()
	return c.done, err
}

// script makes a command of a shell script. It takes no program from the folders that the agent installs in.
func script(text string, arguments ...string) []string {
	const prelude = `PATH=/usr/bin:/bin; LC_ALL=C; export LC_ALL; unset TAR_OPTIONS
command -v tar >/dev/null || { echo "the cage's image has no tar" >&2; exit 1; }
`
	return append([]string{"/bin/sh", "-ec", prelude + text, "cp"}, arguments...)
}

// cagePath is the request's path in the cage, made absolute.
func (c *Copy) cagePath() string {
	if rest, inHome := strings.CutPrefix(c.Cage+"/", "~/"); inHome {
		return path.Join(spec.Home, rest)
	}
	if path.IsAbs(c.Cage) {
		return path.Clean(c.Cage)
	}
	return path.Join(spec.Workspace, c.Cage)
}

func (c *Copy) leaveOut(hostPath, reason string, held bool) {
	c.done.LeftOutCount++
	if len(c.done.LeftOut) < maxNamed {
		c.done.LeftOut = append(c.done.LeftOut, control.LeftOut{Path: hostPath, Reason: reason, Held: held})
	}
}

const ownFiles = "Atelier keeps its own files there"

// isPrivate disregards letter case and the like, as the host's file system may.
func (c *Copy) isPrivate(hostPath string) bool {
	fold := func(name string) string {
		return strings.Join(mapped(strings.Split(filepath.ToSlash(name), "/"), guard.Fold), "/")
	}
	folded := fold(hostPath) + "/"
	return slices.ContainsFunc(c.Private, func(folder string) bool { return strings.HasPrefix(folded, fold(folder)+"/") })
}

// linkOutOfProject returns a link of the project's on the way to a path, if it leads out. A cloned
// repository may hold links to anywhere, and the user may not know them for links.
func (c *Copy) linkOutOfProject(name string) string {
	for ; filepath.Dir(name) != name; name = filepath.Dir(name) {
		if under(resolve(filepath.Dir(name)), c.Project) && !under(resolve(name), c.Project) {
			return name
		}
	}
	return ""
}

// under reports whether a path of the host is a folder, or lies in it.
func under(name, folder string) bool {
	rest, err := filepath.Rel(folder, name)
	return err == nil && filepath.IsLocal(rest)
}

// resolve follows the links in as much of a path as exists.
func resolve(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return resolveAbove(name)
}

// resolveAbove is resolve for all but a path's last part.
func resolveAbove(name string) string {
	if filepath.Dir(name) == name {
		return name
	}
	return filepath.Join(resolve(filepath.Dir(name)), filepath.Base(name))
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func mapped(texts []string, change func(string) string) (changed []string) {
	for _, text := range texts {
		changed = append(changed, change(text))
	}
	return changed
}
