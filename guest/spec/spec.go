// Package spec says what a cage allows, as plain data. The mounts, the Landlock rules and the
// layer named in a denial all derive from it.
package spec

import (
	"slices"
	"strings"
)

// Who and where a caged command is.
const (
	UID       = 1001
	GID       = 1001
	User      = "agent"
	Hostname  = "atelier"
	Home      = "/home/agent"
	Workspace = "/workspace"
	// Resolver is the address of the DNS stub in each cage.
	Resolver = "127.0.0.53"
)

// Cage is all that a session may see and use.
type Cage struct {
	// Mounts are made in order. Whatever they do not name does not exist in the cage.
	Mounts []Mount `json:"mounts"`
	// Files are added to the root, to /etc or to the home. Those outside the home belong to root.
	Files  []File `json:"files"`
	Limits Limits `json:"limits"`
	// Layers are laid over the toolbox, uppermost first. With OwnToolbox they are all of it.
	Layers     []string `json:"layers,omitempty"`
	OwnToolbox bool     `json:"own_toolbox,omitempty"`
	// Tracing lets a process trace its own children.
	Tracing bool `json:"tracing,omitempty"`
}

// LayerFolder is where the supervisor has a layer.
func LayerFolder(id string) string { return "/run/tools/" + id }

// A cage has dpkg's database at PackageDatabase, where no writable folder can cover it, and a link
// to that at DpkgFolder. A toolbox keeps it at PackagesInToolbox.
const (
	PackageDatabase   = "/run/atelier/dpkg"
	DpkgFolder        = "/var/lib/dpkg"
	PackagesInToolbox = "/dpkg" + DpkgFolder
)

// Source is what a mount shows.
type Source string

// The sources.
const (
	FromFiles     Source = "files"     // the cage's Files and the mount points
	FromToolbox   Source = "toolbox"   // the same path in the toolbox
	FromPackages  Source = "packages"  // dpkg's record of what the toolbox has, if it has one
	FromEtc       Source = "etc"       // the toolbox's /etc under the cage's Files
	FromWorkspace Source = "workspace" // the private copy of the project
	FromHome      Source = "home"      // kept with the workspace
	FromScratch   Source = "scratch"   // on disk, this session's alone, dropped when it ends
	FromMemory    Source = "memory"    // the same, in memory
	FromProc      Source = "proc"
	FromDevices   Source = "devices" // null, zero, full, random, urandom, tty and the cage's own PTYs
)

// Access is what Landlock grants beneath a path.
type Access string

// The kinds of access.
const (
	Read    Access = "read"    // read, list and execute
	Operate Access = "operate" // also write to and control what exists, but make or remove nothing
	Write   Access = "write"   // everything but making devices
)

// Mount is one tree in the cage.
type Mount struct {
	Path   string `json:"path"`
	Source Source `json:"source"`
	Access Access `json:"access"`
}

// File is a file of the cage's own.
type File struct {
	Path    string `json:"path"`
	Content []byte `json:"content,omitempty"`
	// Decoy makes it a link to something unreadable, whose use is reported.
	Decoy bool `json:"decoy,omitempty"`
	// Link makes it a symbolic link to this path, Folder an empty folder, and Program executable.
	Link    string `json:"link,omitempty"`
	Folder  bool   `json:"folder,omitempty"`
	Program bool   `json:"program,omitempty"`
}

// Limits are a cage's cgroup limits. Zero takes the guest's default.
type Limits struct {
	MemoryBytes int64   `json:"memory,omitempty"`
	Processes   int     `json:"processes,omitempty"`
	CPUs        float64 `json:"cpus,omitempty"`
}

// Default is the cage that a session gets unless the user says otherwise.
func Default() Cage {
	return Cage{
		Mounts: []Mount{
			{"/", FromFiles, Read},
			{"/proc", FromProc, Read},
			{"/dev", FromDevices, Operate},
			{"/dev/shm", FromMemory, Write},
			{"/usr", FromToolbox, Read},
			{"/etc", FromEtc, Read},
			{PackageDatabase, FromPackages, Read},
			{"/tmp", FromScratch, Write},
			{Home, FromHome, Write},
			{Workspace, FromWorkspace, Write},
		},
		Files: slices.Concat(etcFiles(), decoys(), standIns()),
	}
}

// MountOf returns the innermost mount that holds a clean, absolute path.
func (c Cage) MountOf(path string) (found Mount) {
	for _, mount := range c.Mounts {
		if Within(path, mount.Path) && len(mount.Path) > len(found.Path) {
			found = mount
		}
	}
	return found
}

// Within reports whether a clean path is dir or lies beneath it.
func Within(path, dir string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && (dir == "/" || rest == "" || rest[0] == '/')
}
