package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// ProjectAbove returns the nearest folder above this one that has state, or "" if there is none or
// the folder has state of its own.
func (d Dirs) ProjectAbove(folder string) string {
	start, err := resolveFolder(folder)
	if err != nil || hasState(d.stateDir(start, 0)) && originOf(d.stateDir(start, 0)) == start {
		return ""
	}
	origins, _ := d.origins() // opening the project reports a failure
	for at := start; at != filepath.Dir(at); at = filepath.Dir(at) {
		identity := folderIdentity(at)
		for state, o := range origins {
			renamed := identity != "" && o.Identity == identity && folderIdentity(o.Root) != identity
			if (o.Root == at || renamed) && hasState(state) {
				if at == start {
					return ""
				}
				return at
			}
		}
	}
	return ""
}

func originOf(state string) string {
	o, _ := originRecord(state).Read()
	return o.Root
}

// HasState tells a project from a folder that a command has only looked at.
func (p Project) HasState() bool { return hasState(p.State) }

// hasState reports whether a session has run in a project, or the user has decided something for it.
// A read-only command also creates a state folder, which must not make the folders below part of that project.
func hasState(state string) bool {
	files := os.DirFS(state)
	images, _ := fs.Glob(files, "files/base-*")
	records, _ := fs.Glob(files, "*.json")
	return len(images) > 0 || slices.ContainsFunc(records, func(name string) bool { return name != "project.json" })
}
