package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"atelier/sessions/workspace/git"
)

// trackedFiles is what the indexes of the project's repositories list.
type trackedFiles struct {
	// repos maps folders to their repositories: the project's own, submodules and nested ones.
	repos map[string]*git.Repo
	// stamps holds those of each repository's index, configuration and own attributes, when they were last read.
	stamps   map[string][3]stamp
	settings map[string]git.Settings
	filtered map[string]map[string]git.Version
	// paths holds the tracked files of each repository, and the folders above them.
	paths map[string]set
	// executables is filled in only where files have no mode of their own.
	executables map[string]set
}

// owner returns the folder of the innermost repository that holds name.
func (t *trackedFiles) owner(name string) string {
	if len(t.repos) > 1 {
		for above := range upwards(parent(name)) {
			if t.repos[above] != nil {
				return above
			}
		}
	}
	return ""
}

func (t *trackedFiles) has(name string) bool { return t.paths[t.owner(name)][name] }

// track reads the index and the settings of the repository in folder, unless they are as they were.
func (p *Project) track(ctx context.Context, folder string, repo *git.Repo) error {
	t := &p.index
	if t.repos == nil {
		*t = trackedFiles{map[string]*git.Repo{}, map[string][3]stamp{}, map[string]git.Settings{}, map[string]map[string]git.Version{}, map[string]set{}, map[string]set{}}
	}
	t.repos[folder] = repo
	var stamps [3]stamp
	for i, file := range []string{filepath.Join(repo.Dir, "index"), filepath.Join(repo.Common, "config"), filepath.Join(repo.Common, "info", "attributes")} {
		if info, err := os.Stat(file); err == nil {
			stamps[i] = stampOf(info)
		}
	}
	if stamps == t.stamps[folder] || stamps[1] == (stamp{}) {
		return nil
	}
	askSettings := sync.OnceValues(func() (git.Settings, error) { return repo.Settings(ctx) })
	go askSettings() //nolint:errcheck // read below
	names, namesErr := repo.Tracked(ctx)
	settings, settingsErr := askSettings()
	if err := cmp.Or(namesErr, settingsErr); err != nil {
		return err
	}
	filtered, err := p.findFiltered(ctx, folder, repo, settings.Filters(), names)
	if err != nil {
		return err
	}
	executables, err := p.findExecutables(ctx, folder, repo)
	if err != nil {
		return err
	}
	paths := make(set, len(names))
	for _, name := range names {
		for above := range upwards(join(folder, name)) {
			if paths[above] {
				break
			}
			paths[above] = true
		}
	}
	t.stamps[folder] = stamps
	t.paths[folder] = paths
	t.executables[folder] = executables
	t.settings[folder] = settings
	t.filtered[folder] = filtered
	return nil
}

// trackAll is track for the project's own repository and for each that is known in it. It passes
// over one that has gone, as that has no settings.
func (p *Project) trackAll(ctx context.Context) error {
	if err := p.track(ctx, "", p.rules); err != nil {
		return err
	}
	for folder, repo := range p.index.repos {
		if folder == "" {
			continue
		}
		if err := p.track(ctx, folder, repo); err != nil {
			return err
		}
	}
	return nil
}

// keptOut returns those of some untracked names that git ignores, and those that it would filter.
func (t *trackedFiles) keptOut(ctx context.Context, names []string) (ignored, filtered set, _ error) {
	byOwner := map[string][]string{}
	for _, name := range names {
		owner := t.owner(name)
		byOwner[owner] = append(byOwner[owner], strings.TrimPrefix(name[len(owner):], "/"))
	}
	ignored, filtered = set{}, set{}
	for owner, names := range byOwner {
		matched, err := t.repos[owner].Ignored(ctx, names)
		if err != nil {
			return nil, nil, err
		}
		filters, err := t.repos[owner].Filtered(ctx, t.settings[owner].Filters(), names)
		if err != nil {
			return nil, nil, err
		}
		for name := range filters {
			filtered[join(owner, name)] = true
		}
		for _, name := range matched {
			ignored[join(owner, name)] = true
		}
	}
	return ignored, filtered, nil
}
