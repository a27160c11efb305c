package workspace

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
)

// A file that the user's git filters, as git-crypt does, may hold in the open what git stores
// encrypted. So a workspace gets it as git stores it, and Atelier itself runs no filter.

// findFiltered returns those of a repository's tracked files that the user's git filters. One that was
// filtered counts until git stores it anew: to drop an attribute must not be enough to get its open text.
func (p *Project) findFiltered(ctx context.Context, folder string, repo *git.Repo, filters, names []string) (map[string]git.Version, error) {
	filtered, err := repo.Filtered(ctx, filters, names)
	if err != nil || len(filtered) == 0 && !p.state.Filters {
		return nil, err
	}
	p.state.Filters = true
	index, err := repo.Index(ctx)
	versions := map[string]git.Version{}
	for name, version := range index {
		if strings.HasPrefix(version.Mode, "100") && (filtered[name] != "" || p.hostAt(join(folder, name)).Stored == version.ID) {
			versions[join(folder, name)] = version
		}
	}
	return versions, err
}

// rereadAttributes finds the filtered files anew, if an attributes file is among some that have changed.
func (p *Project) rereadAttributes(ctx context.Context, files []foundPath) error {
	for _, f := range files {
		folder := p.index.owner(f.name)
		if path.Base(f.name) == ".gitattributes" && f.stamp != p.hostAt(f.name).Stamp && len(p.index.settings[folder].Filters()) > 0 {
			delete(p.index.stamps, folder)
		}
	}
	return p.trackAll(ctx)
}

// storedID names the blob that workspaces get in place of a file, or is empty if they get the file.
func (p *Project) storedID(name string) string {
	version, filtered := p.index.filtered[p.index.owner(name)][name]
	if !filtered || p.inclusion(name) == byName {
		return ""
	}
	return version.ID
}

// readForWorkspace stores the version of a file that workspaces get.
func (p *Project) readForWorkspace(ctx context.Context, f foundPath) (hostFile, error) {
	id, old := p.storedID(f.name), p.hostAt(f.name)
	if id == "" || !f.Mode.IsRegular() {
		file, err := p.readFile(f)
		file.Stored = id
		return file, err
	}
	file := hostFile{Entry: old.Entry, Stamp: f.settled(), Stored: id}
	file.Kind = p.kindOf(f)
	if old.Stored == id && !old.Applied && old.Exists() {
		return file, nil
	}
	// What the agent wrote stays in the workspace until the user changes or stages it.
	if old.Stored == id {
		if real, err := p.readFile(f); err != nil || real.Applied {
			real.Stored = id
			return real, err
		}
	}
	file.Entry = content.Entry{}
	err := p.index.repos[p.index.owner(f.name)].Read(ctx, []string{id}, func(_ string, _ int64, body io.Reader) (err error) {
		file.Entry, err = p.store.Put(p.kindOf(f), body)
		return err
	})
	return file, err
}

// restagings lists the files of a repository that workspaces get as git stores them.
func (p *Project) restagings(folder string) (edits []git.Edit) {
	for name, version := range p.index.filtered[folder] {
		if p.storedID(name) != "" {
			edits = append(edits, git.Edit{Path: strings.TrimPrefix(name[len(folder):], "/"), New: version})
		}
	}
	return edits
}

// filtered maps those of the paths of some commits that the user's git would filter to the filter.
// It goes by the project's attributes, and by those of each commit that changes them.
func (o *proposal) filtered(ctx context.Context, filters []string, edits map[string][]git.Edit) (map[string]string, error) {
	// A repository that git-crypt or transcrypt has locked has no filter, and must get no open text either.
	filters = append(filters, "git-crypt", "crypt")
	var paths []string
	for _, edit := range o.edits {
		paths = append(paths, edit.Path)
	}
	found, err := o.host.repo.Filtered(ctx, filters, paths)
	for commit, some := range edits {
		if err == nil && slices.ContainsFunc(some, func(edit git.Edit) bool { return path.Base(edit.Path) == ".gitattributes" }) {
			var more map[string]string
			more, err = o.host.private.FilteredAt(ctx, commit, filters, paths)
			maps.Copy(found, more)
		}
	}
	return found, err
}
