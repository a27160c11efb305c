//go:build linux

package files

import (
	"os"
	"path/filepath"
	"strings"

	"atelier/guest/wire"
)

// isFolder tells the copy of one of the host's other folders from a workspace.
func isFolder(name string) bool { return strings.HasPrefix(name, wire.FolderPrefix) }

// seal closes a folder's copy to a program that is inside it. Where the cage's mount has been detached,
// Landlock does that: no rule lies above it. But the agent can move a mount to where it is not found.
func seal(name string) {
	mounted := mounts + name
	// Deleting is not enough for the top, whose files come back when the upper layer goes.
	if os.Chown(mounted, 0, 0) != nil || os.Chmod(mounted, 0) != nil {
		return // it is not mounted
	}
	if inAnyCage(name) {
		_ = os.RemoveAll(mounted) // slow, and fails on the mount point after all else has gone
	}
}

// inAnyCage asks the supervisor's threads, as each cage has one in its mount namespace.
func inAnyCage(name string) bool {
	tables, _ := filepath.Glob("/proc/self/task/*/mountinfo")
	for _, table := range tables {
		text, _ := os.ReadFile(table) // a thread that has ended has taken its cage with it
		for line := range strings.Lines(string(text)) {
			if strings.Contains(line, "upperdir="+stored+name+"/") && !strings.Contains(line, " "+mounts+name+" ") {
				return true
			}
		}
	}
	return len(tables) == 0
}
