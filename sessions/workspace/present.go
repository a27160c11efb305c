package workspace

import (
	"fmt"
	"maps"
	"os"
	"slices"
)

// stillThere fails if the project's folder has gone, or an empty one has taken its place, as when a
// drive is unmounted. That must not count as the user deleting every file.
func (p *Project) stillThere() error {
	top, err := os.Stat(p.folder)
	if p.shown != nil {
		// The user granted this folder, and not wherever a link in its place may lead.
		if now, _ := resolve(p.folder); now != p.folder {
			return fmt.Errorf("%s has gone; put it back, or withdraw it with `atelier folder remove`", p.folder)
		}
	}
	if err != nil {
		return fmt.Errorf("the project is no longer at %s; if it has moved, run `atelier stop` in its new place, and go on from there", p.folder)
	}
	if !os.SameFile(top, p.host.top) && isEmpty(p.folder) && p.hadFiles() {
		return fmt.Errorf("%s is empty, as if its drive were not mounted; mount it again, or put any file there if you have emptied it", p.folder)
	}
	return nil
}

func isEmpty(folder string) bool {
	dir, err := os.Open(folder)
	if err != nil {
		return false // reading it reports that
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) == 0
}

func (p *Project) hadFiles() bool {
	if p.image == nil {
		return false
	}
	return slices.ContainsFunc(p.namesBelow([]string{""}, maps.Keys(p.state.Host)), func(name string) bool { return p.hostAt(name).Exists() })
}
