package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Seed is the .git folder of a cage. It is made anew rather than copied: the user's holds hooks,
// credentials, stashes and objects that were staged once and never meant to be kept.
type Seed struct {
	Position
	// View is Head as the cage sees it; see Repo.View.
	View string
	Refs map[string]string
	// Written and Copied map names under .git to their content and to host files.
	Written map[string][]byte
	Copied  map[string]string
}

// Tips lists the objects that reach all of the seed's history, and the tree of its head.
func (s *Seed) Tips() []string {
	tips := slices.Sorted(maps.Values(s.Refs))
	if s.View != "" {
		tips = append(tips, s.View, s.View+"^{tree}")
	}
	return slices.Compact(tips)
}

// Seed describes the cage's copy of r, apart from its objects. It may leave files in scratch.
// The filtered files go in as they are stored, so the index must forget their sizes.
func (r *Repo) Seed(ctx context.Context, private *Repo, scratch string, filtered []Edit) (*Seed, error) {
	seed := &Seed{Written: map[string][]byte{}, Copied: map[string]string{}}
	settings, err := r.Settings(ctx)
	if err != nil {
		return nil, err
	}
	if seed.Position, err = r.Position(ctx); err != nil {
		return nil, err
	}
	if seed.View, err = r.View(ctx, private, seed.Head); err != nil {
		return nil, err
	}
	if seed.Refs, err = r.Tips(ctx); err != nil {
		return nil, err
	}
	seed.Refs = r.ViewRefs(seed.Refs, seed.Branch, seed.View)
	if r.Prefix == "" {
		seed.copy(r.Dir, "index", "sharedindex.*", "info/sparse-checkout")
		seed.copy(r.Common, "shallow")
		if len(filtered) > 0 {
			seed.Copied["index"] = filepath.Join(scratch, "index")
			err = r.restaged(ctx, seed.Copied["index"], filtered)
		}
	} else if seed.View != "" {
		seed.Copied["index"] = filepath.Join(scratch, "index")
		err = private.In(r.Folder).With("GIT_INDEX_FILE="+seed.Copied["index"]).index(ctx, seed.View)
	}
	head := "ref: " + seed.Branch
	if seed.Branch == "" {
		head = cmp.Or(seed.View, "ref: refs/heads/main")
	}
	seed.Written["HEAD"] = []byte(head + "\n")
	seed.Written["packed-refs"] = PackedRefs(seed.Refs)
	maps.Copy(seed.Written, r.CageFiles(settings))
	return seed, err
}

// restaged writes a copy of r's index in which edits are staged anew.
func (r *Repo) restaged(ctx context.Context, copy string, edits []Edit) error {
	data, err := os.ReadFile(filepath.Join(r.Dir, "index"))
	if err != nil {
		return err
	}
	if err := os.WriteFile(copy, data, 0o600); err != nil {
		return err
	}
	return r.With("GIT_INDEX_FILE="+copy).Stage(ctx, StagingOf(edits))
}

// CageFiles returns the settings and the ignore rules of the cage's copy of r.
func (r *Repo) CageFiles(settings Settings) map[string][]byte {
	return map[string][]byte{"config": r.cageConfig(settings), "info/exclude": r.Excludes(settings)}
}

// PackedRefs writes a packed-refs file.
func PackedRefs(refs map[string]string) (packed []byte) {
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		packed = fmt.Appendf(packed, "%s %s\n", refs[name], name)
	}
	return packed
}

// Tips returns the branches, tags and remote branches.
func (r *Repo) Tips(ctx context.Context) (map[string]string, error) {
	return r.Refs(ctx, "refs/heads", "refs/tags", "refs/remotes")
}

// ViewRefs returns the refs that the cage has of r's tips. A subfolder has only its own branch.
func (r *Repo) ViewRefs(tips map[string]string, branch, view string) map[string]string {
	switch {
	case r.Prefix == "":
		return tips
	case branch == "" || view == "":
		return map[string]string{}
	}
	return map[string]string{branch: view}
}

func (s *Seed) copy(dir string, patterns ...string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			s.Copied[name] = filepath.Join(dir, name)
		}
	}
}

// index builds an index with sizes and times, so that git in the cage need not read every file.
func (r *Repo) index(ctx context.Context, commit string) error {
	if _, err := r.Output(ctx, "", "read-tree", commit); err != nil {
		return err
	}
	_, err := r.Output(ctx, "", "update-index", "-q", "--refresh")
	return err
}

// AddObjects packs the seed's history and staged files into scratch, less what have reaches.
func (r *Repo) AddObjects(ctx context.Context, private *Repo, seed *Seed, have []string, scratch string) error {
	source, args := private, []string{}
	if r.Prefix == "" {
		source = r
		args = []string{"--single-worktree", "--indexed-objects"}
	}
	objects, err := source.objects(ctx, seed.Tips(), have, args...)
	if err != nil || objects == "" {
		return err
	}
	files, err := private.pack(ctx, objects, scratch)
	for _, file := range files {
		name := "objects/pack/" + filepath.Base(file)
		seed.Copied[name] = file
		if stem, isPack := strings.CutSuffix(name, ".pack"); isPack && strings.Contains(string(seed.Written["config"]), "promisor") {
			seed.Written[stem+".promisor"] = nil
		}
	}
	return err
}

// pack reuses the deltas that exist; looking for more would cost more than it saves.
func (r *Repo) pack(ctx context.Context, objects, scratch string) ([]string, error) {
	stem := filepath.Join(scratch, "pack")
	id, err := r.Output(ctx, objects, "pack-objects", "-q", "--window=0", "--compression=0", "--delta-base-offset", stem)
	if err != nil {
		return nil, err
	}
	return []string{stem + "-" + id + ".pack", stem + "-" + id + ".idx"}, nil
}

// objects lists what tips reach and have does not, as input for pack-objects. It passes over
// those of either that r lacks.
func (r *Repo) objects(ctx context.Context, tips, have []string, args ...string) (string, error) {
	var out strings.Builder
	err := r.Run(ctx, strings.NewReader(revisions(tips, have)), &out,
		slices.Concat([]string{"rev-list", "--objects", "--no-object-names", "--missing=allow-any"}, args, []string{"--ignore-missing", "--stdin"})...)
	return out.String(), err
}

// present resolves those of names that r has.
func (r *Repo) present(ctx context.Context, names []string) (ids []string, err error) {
	none := func(name string) bool { return name == "" }
	ids, err = r.Lookup(ctx, slices.DeleteFunc(slices.Clone(names), none))
	return slices.DeleteFunc(ids, none), err
}

// UsesLFS reports whether Git LFS has ever run in r.
func (r *Repo) UsesLFS() bool {
	_, err := os.Stat(filepath.Join(r.Common, "lfs"))
	return err == nil
}

// AddLargeFiles adds the LFS objects that are as large as some file of the project, which the
// checked-out ones are.
func (r *Repo) AddLargeFiles(seed *Seed, sizes map[int64]bool) error {
	err := fs.WalkDir(os.DirFS(r.Common), "lfs/objects", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		if info, err := file.Info(); err == nil && sizes[info.Size()] {
			seed.Copied[name] = filepath.Join(r.Common, name)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// IsID reports whether text is the full name of an object.
func IsID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}
