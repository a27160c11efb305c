package workspace

import (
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
func (d *destinationCheck) inspect(name string, toWrite bool) (hostFile, string) {
	if above := d.folder(parent(name)); !above.exists {
		if !toWrite {
			return hostFile{}, "" // there is nothing to remove
		}
		return hostFile{}, above.obstacle
	}
	host, err := d.p.look(name)
	if err != nil {
		return host, err.Error()
	}
	if host != (hostFile{}) {
		if other := d.alias(name); other != "" && (d.leaving[other] || !toWrite) {
			return hostFile{}, ""
		} else if other != "" {
			return host, "on this disk it is the same file as " + other
		}
	}
	if host.Stamp.Mode.IsDir() && toWrite && !d.empties(name) {
		return host, "the project has a folder of this name"
	}
	return host, ""
}

func (d *destinationCheck) folder(name string) folderState {
	state, known := d.folders[name]
	if known {
		return state
	}
	state = d.folder(parent(name))
	if state.exists {
		switch info, err := os.Lstat(d.p.hostPath(name)); {
		case errors.Is(err, fs.ErrNotExist), err == nil && !info.IsDir() && d.leaving[name]:
			state = folderState{}
		case err != nil:
			state = folderState{obstacle: err.Error()}
		case !info.IsDir():
			state = folderState{obstacle: "in the project, " + name + " is a link or a file, and nothing is written through it"}
		case d.alias(name) != "":
			state = folderState{obstacle: "on this disk " + name + " is the same folder as " + d.alias(name)}
		}
	}
	d.folders[name] = state
	return state
}

// alias returns the spelling that the disk has for an existing path, if that is another.
func (d *destinationCheck) alias(name string) string {
	folder := parent(name)
	if d.names[folder][path.Base(name)] || d.p.hostAt(name).Exists() {
		return ""
	}
	names := d.list(folder)
	if names[path.Base(name)] {
		return ""
	}
	wanted, _ := os.Lstat(d.p.hostPath(name))
	for other := range names {
		if info, err := os.Lstat(d.p.hostPath(join(folder, other))); err == nil && os.SameFile(wanted, info) {
			return join(folder, other)
		}
	}
	return ""
}

func (d *destinationCheck) list(folder string) set {
	entries, _ := os.ReadDir(d.p.hostPath(folder))
	names := make(set, len(entries))
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	d.names[folder] = names
	return names
}

// empties reports whether a folder holds nothing but what is leaving.
func (d *destinationCheck) empties(folder string) bool {
	entries, err := os.ReadDir(d.p.hostPath(folder))
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := join(folder, entry.Name())
		return !d.leaving[name] && (!entry.IsDir() || !d.empties(name))
	})
}

// clear removes a folder that holds only empty folders.
func (d *destinationCheck) clear(folder string) error {
	entries, _ := os.ReadDir(d.p.hostPath(folder))
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if err := d.clear(join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return d.p.root.Remove(folder)
}

// makeFolder makes a folder that inspect has found nothing against.
func (d *destinationCheck) makeFolder(name string) error {
	if d.folder(name).exists {
		return nil
	}
	if err := d.makeFolder(parent(name)); err != nil {
		return err
	}
	if err := d.p.root.Mkdir(name, 0o777); err != nil {
		return err
	}
	d.folders[name] = folderState{exists: true}
	return nil
}
