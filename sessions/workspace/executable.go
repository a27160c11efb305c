package workspace

import (
	"context"
	"io/fs"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
)

// Windows keeps no bit that says whether a file runs. There a file's stamp gets the bit from git's
// index, as git itself does, and a change that an apply has made is remembered.

const executableBits fs.FileMode = 0o111

// findExecutables lists what the index of the repository in folder calls executable, if that is needed.
func (p *Project) findExecutables(ctx context.Context, folder string, repo *git.Repo) (set, error) {
	if !p.modesFromIndex {
		return nil, nil
	}
	index, err := repo.Index(ctx)
	executables := set{}
	for name, version := range index {
		if version.Mode == "100755" {
			executables[join(folder, name)] = true
		}
	}
	return executables, err
}

// withMode returns a path with the mode that it has in workspaces.
func (p *Project) withMode(f foundPath) foundPath {
	if !p.modesFromIndex || !f.Mode.IsRegular() {
		return f
	}
	executables, indexRead := p.index.executables[p.index.owner(f.name)]
	f.Mode &^= executableBits
	if executables[f.name] || !indexRead && p.hostAt(f.name).Stamp.Mode&executableBits != 0 {
		f.Mode |= executableBits
	}
	return f
}

// kindOf classifies a path that has been through withMode. Until the index changes its mode, a file
// stays of the kind that it was, which may be one that an apply gave it.
func (p *Project) kindOf(f foundPath) content.Kind {
	old := p.hostAt(f.name)
	wasFile := old.Kind == content.File || old.Kind == content.Executable
	if p.modesFromIndex && wasFile && f.Mode.IsRegular() && f.Mode&executableBits == old.Stamp.Mode&executableBits {
		return old.Kind
	}
	return content.KindOf(f.Mode)
}
