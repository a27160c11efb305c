package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
)

// destinationCheck looks at the places in the project where files are about to be written.
type destinationCheck struct {
	p *Project
	// leaving holds the files that go first.
	leaving set
	// folders holds what is known of each folder, and names what is in those that were listed.
	folders map[string]folderState
	names   map[string]set
}

type folderState struct {
	exists   bool
	obstacle string
}

func (p *Project) newDestinationCheck() *destinationCheck {
	return &destinationCheck{p, set{}, map[string]folderState{"": {exists: true}}, map[string]set{}}
}

// inspect returns the project's file at a path, or says why none can be written there.
func (g *destinationCheck) inspect(name string, toWrite bool) (hostFile, string) {
	if above := g.folder(parent(name)); !above.exists {
		if !toWrite {
			return hostFile{}, "" // there is nothing to remove
		}
		return hostFile{}, above.obstacle
	}
	host, err := g.p.look(name)
	if err != nil {
		return host, err.Error()
	}
	if host != (hostFile{}) {
		if other := g.alias(name); other != "" && (g.leaving[other] || !toWrite) {
			return hostFile{}, ""
		} else if other != "" {
			return host, "on this disk it is the same file as " + other
		}
	}
	if host.Stamp.Mode.IsDir() && toWrite && !g.empties(name) {
		return host, "the project has a folder of this name"
	}
	return host, ""
}

func (g *destinationCheck) folder(name string) folderState {
	state, known := g.folders[name]
	if known {
		return state
	}
	if state = g.folder(parent(name)); state.exists {
		switch info, err := os.Lstat(g.p.hostPath(name)); {
		case errors.Is(err, fs.ErrNotExist), err == nil && !info.IsDir() && g.leaving[name]:
			state = folderState{}
		case err != nil:
			state = folderState{obstacle: err.Error()}
		case !info.IsDir():
			state = folderState{obstacle: "in the project, " + name + " is a link or a file, and nothing is written through it"}
		case g.alias(name) != "":
			state = folderState{obstacle: "on this disk " + name + " is the same folder as " + g.alias(name)}
		}
	}
	g.folders[name] = state
	return state
}

// alias returns the spelling that the disk has for an existing path, if that is another.
func (g *destinationCheck) alias(name string) string {
	folder := parent(name)
	if g.names[folder][path.Base(name)] || g.p.hostAt(name).Exists() {
		return ""
	}
	names := g.list(folder)
	if names[path.Base(name)] {
		return ""
	}
	wanted, _ := os.Lstat(g.p.hostPath(name))
	for other := range names {
		if info, err := os.Lstat(g.p.hostPath(join(folder, other))); err == nil && os.SameFile(wanted, info) {
			return join(folder, other)
		}
	}
	return ""
}

func (g *destinationCheck) list(folder string) set {
	entries, _ := os.ReadDir(g.p.hostPath(folder))
	names := make(set, len(entries))
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	g.names[folder] = names
	return names
}

// empties reports whether a folder holds nothing but what is leaving.
func (g *destinationCheck) empties(folder string) bool {
	entries, err := os.ReadDir(g.p.hostPath(folder))
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := join(folder, entry.Name())
		return !g.leaving[name] && (!entry.IsDir() || !g.empties(name))
	})
}

// clear removes a folder that holds only empty folders.
func (g *destinationCheck) clear(folder string) (err error) {
	entries, _ := os.ReadDir(g.p.hostPath(folder))
	for _, entry := range entries {
		if entry.IsDir() {
			err = cmp.Or(err, g.clear(join(folder, entry.Name())))
		}
	}
	return cmp.Or(err, g.p.root.Remove(folder))
}

// makeFolder makes a folder that inspect has found nothing against.
func (g *destinationCheck) makeFolder(name string) error {
	if g.folder(name).exists {
		return nil
	}
	err := g.makeFolder(parent(name))
	if err == nil {
		err = g.p.root.Mkdir(name, 0o777)
	}
	if err == nil {
		g.folders[name] = folderState{exists: true}
	}
	return err
}
