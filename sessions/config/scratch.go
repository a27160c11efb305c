package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// EmptyScratch returns an empty scratch project in two other folders. Like p, it runs no program from p's folder on the host.
func (p Project) EmptyScratch(root, state string) Project {
	return Project{Dirs: p.Dirs, Root: root, State: state, realRoot: p.Root}
}

// IsScratch reports whether the project is one of Atelier's own making.
func (p Project) IsScratch() bool { return p.realRoot != "" }

// Scratch returns a scratch project in two other folders that has p's settings, trust and rules, and none
// of its files or history. Projects does not list it.
func (p Project) Scratch(root, state string) (Project, error) {
	scratch := p.EmptyScratch(root, state)
	if _, err := p.Load(); err != nil {
		return scratch, err // so that a mistake is reported with the real file's path
	}
	for from, to := range map[string]string{
		p.File(): scratch.File(), string(p.acceptedDigest()): string(scratch.acceptedDigest()), string(p.savedRules()): string(scratch.savedRules()),
	} {
		if err := copyIfExists(from, to); err != nil {
			return scratch, err
		}
	}
	return scratch, nil
}

func copyIfExists(from, to string) error {
	content, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}
