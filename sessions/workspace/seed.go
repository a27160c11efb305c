package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/disk"
	"atelier/sessions/workspace/git"
)

// seeded describes a .git folder that was made for the cage.
type seeded struct {
	git.Position `cbor:"position"`
	View         string            `cbor:"view"`
	Refs         map[string]string `cbor:"refs"`
	Tips         []string          `cbor:"tips"`
	// Files tells each file's version from any other.
	Files map[string]content.Hash `cbor:"files"`
}

// seed makes a .git folder for each of the project's repositories. It returns only the files that
// differ from those in earlier, over which they are to be laid.
func (p *Project) seed(ctx context.Context, scratch string, earlier map[string]seeded, project []foundPath) (map[string]seeded, []*disk.File, error) {
	sizes := map[int64]bool{}
	for _, f := range project {
		sizes[f.Length] = true
	}
	repos := map[string]seeded{}
	var files []*disk.File
	for i, folder := range sortedKeys(p.index.repos) {
		if folder == "" && p.repo == nil || p.shown != nil {
			continue
		}
		now, changed, err := p.seedOne(ctx, folder, filepath.Join(scratch, strconv.Itoa(i)), earlier[folder], sizes)
		if err != nil {
			return nil, nil, fmt.Errorf("the repository in %s: %w", p.hostPath(folder), err)
		}
		repos[folder] = now
		files = append(files, changed...)
	}
	return repos, files, nil
}

func (p *Project) seedOne(ctx context.Context, folder, scratch string, earlier seeded, sizes map[int64]bool) (now seeded, changed []*disk.File, err error) {
	repo := p.index.repos[folder]
	private, err := repo.Private(p.file("git"))
	if err != nil {
		return now, nil, err
	}
	if err := os.Mkdir(scratch, 0o700); err != nil {
		return now, nil, err
	}
	seed, err := repo.Seed(ctx, private, scratch, p.restagings(folder))
	if err != nil {
		return now, nil, err
	}
	if err := repo.AddLargeFiles(seed, sizes); err != nil {
		return now, nil, err
	}
	now = seeded{seed.Position, seed.View, seed.Refs, seed.Tips(), map[string]content.Hash{}}
	top := join(folder, ".git")
	changed, err = seedFiles(top, seed, earlier.Files, now.Files)
	if err != nil || len(changed) == 0 {
		return now, nil, err
	}
	if err := repo.AddObjects(ctx, private, seed, earlier.Tips, scratch); err != nil {
		return now, nil, err
	}
	for name, source := range seed.Copied {
		if parent(name) == "objects/pack" {
			git.NeverPrune(filepath.Join(private.Dir, name))
			_ = os.Link(source, filepath.Join(private.Dir, name)) // or else keepObjects copies it
		}
	}
	changed, err = seedFiles(top, seed, earlier.Files, now.Files)
	for _, name := range []string{"refs/heads", "refs/tags", "objects/pack", "objects/info", "hooks"} {
		changed = append(changed, &disk.File{Path: top + "/" + name, Mode: fs.ModeDir | 0o755, Modified: time.Now()})
	}
	for name := range earlier.Files {
		if _, kept := now.Files[name]; !kept && !strings.Contains(name, "objects/") {
			changed = append(changed, disk.Whiteout(top+"/"+name))
		}
	}
	return now, changed, err
}

// seedFiles notes each file's version in now, and returns those that differ from earlier.
func seedFiles(top string, seed *git.Seed, earlier, now map[string]content.Hash) (changed []*disk.File, err error) {
	add := func(name string, version []byte, file *disk.File) {
		file.Path = top + "/" + name
		file.Mode = 0o644
		now[name] = content.Of(content.File, version).Hash
		if now[name] != earlier[name] {
			changed = append(changed, file)
		}
	}
	for name, data := range seed.Written {
		add(name, data, &disk.File{Data: data, Modified: time.Now()})
	}
	for name, source := range seed.Copied {
		info, err := os.Stat(source)
		if err != nil {
			return nil, err
		}
		file := &disk.File{Modified: info.ModTime(), Source: source, Size: info.Size()}
		if !strings.Contains(name, "objects/") {
			// Read at once, as git replaces these at any time. Objects never change.
			if file.Data, err = os.ReadFile(source); err != nil {
				return nil, err
			}
			file.Source = ""
		}
		add(name, file.Data, file)
	}
	return changed, nil
}

func checkUnchanged(files []*disk.File) error {
	if i := slices.IndexFunc(files, func(file *disk.File) bool { return file.Failed }); i >= 0 {
		return fmt.Errorf("%s changed while it was being copied; try again", files[i].Path)
	}
	return nil
}
