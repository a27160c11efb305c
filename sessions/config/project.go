package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Project is a project folder and the place on the host for what Atelier keeps about it.
type Project struct {
	Dirs  Dirs
	Root  string // absolute, with links resolved
	State string // owner-only, outside the project
	// realRoot is the folder of the real project, where this one is a scratch project made from it.
	realRoot string
}

// JournalDir is the folder of the project's journal.
func (p Project) JournalDir() string { return filepath.Join(p.State, "journal") }

// TextsDir is the folder of the texts of the journal's turns and tool calls.
func (p Project) TextsDir() string { return filepath.Join(p.State, "texts") }

// RecordingsDir is the folder of what the project's terminals showed.
func (p Project) RecordingsDir() string { return filepath.Join(p.State, "recordings") }

// origin ties a state folder to its project folder.
type origin struct {
	Root string `json:"root"`
	// Identity stays the same when the folder is renamed. Not every file system gives one.
	Identity string `json:"identity,omitempty"`
}

func originRecord(state string) Record[origin] {
	return Record[origin](filepath.Join(state, "project.json"))
}

func (d Dirs) projectsDir() string { return filepath.Join(d.State, "projects") }

// stateDir is short, because the paths of sockets inside it are limited.
func (d Dirs) stateDir(root string, attempt int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", attempt, root))
	return filepath.Join(d.projectsDir(), fmt.Sprintf("%x", sum[:5]))
}

// Project returns the project in folder, and creates its state folder on first use.
// State follows a project folder that was renamed, and stays with a path that was cloned afresh.
func (d Dirs) Project(folder string) (Project, error) {
	root, err := resolveFolder(folder)
	if err != nil {
		return Project{}, err
	}
	here := origin{root, folderIdentity(root)}
	if known, _ := originRecord(d.stateDir(root, 0)).Read(); known == here {
		return Project{Dirs: d, Root: root, State: d.stateDir(root, 0)}, nil
	}
	unlock, err := lock(filepath.Join(d.State, "projects.lock"))
	if err != nil {
		return Project{}, fmt.Errorf("cannot keep state: %w; set ATELIER_HOME to a folder that you can write", err)
	}
	defer unlock()
	state, known, err := d.findState(here)
	if err == nil && known != here {
		err = originRecord(state).Write(here)
	}
	return Project{Dirs: d, Root: root, State: state}, err
}

func resolveFolder(folder string) (string, error) {
	root, err := filepath.Abs(folder)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return "", fmt.Errorf("cannot open the project folder: %w", err)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder: name the project's folder with -C", root)
	}
	return root, nil
}

func (d Dirs) findState(here origin) (state string, known origin, err error) {
	origins, err := d.origins()
	if err != nil {
		return "", known, err
	}
	for candidate, o := range origins {
		if here.Identity != "" && o.Identity == here.Identity && (o.Root == here.Root || folderIdentity(o.Root) != o.Identity) {
			return candidate, o, nil
		}
		if o.Root == here.Root {
			state = candidate
			known = o
		}
	}
	for attempt := 0; state == ""; attempt++ {
		if _, taken := origins[d.stateDir(here.Root, attempt)]; !taken {
			state = d.stateDir(here.Root, attempt)
		}
	}
	return state, known, nil
}

// origins leaves out what it cannot read, so that one project's damage does not stop the others.
func (d Dirs) origins() (map[string]origin, error) {
	entries, err := os.ReadDir(d.projectsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	origins := map[string]origin{}
	for _, entry := range entries {
		state := filepath.Join(d.projectsDir(), entry.Name())
		if o, err := originRecord(state).Read(); err == nil && o.Root != "" {
			origins[state] = o
		}
	}
	return origins, nil
}

// Projects lists every project that has state, by its last known folder.
func (d Dirs) Projects() ([]Project, error) {
	origins, err := d.origins()
	var projects []Project
	for state, o := range origins {
		projects = append(projects, Project{Dirs: d, Root: o.Root, State: state})
	}
	slices.SortFunc(projects, func(a, b Project) int { return strings.Compare(a.Root, b.Root) })
	return projects, err
}
