package git

import (
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Private returns a repository under dir that reads the objects of r, and nobody's settings.
func (r *Repo) Private(dir string) (*Repo, error) {
	private, err := Bare(dir, r.Format)
	if err != nil {
		return nil, err
	}
	if private.answers, err = lru.New[[sha256.Size]byte, answer](256); err != nil {
		return nil, err
	}
	return private.Unconfigured().With(alternates(r), "GIT_SHALLOW_FILE="+filepath.Join(r.Common, "shallow")), nil
}

// alternates is the variable by which git reads the objects of another repository.
func alternates(r *Repo) string {
	return `GIT_ALTERNATE_OBJECT_DIRECTORIES="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(r.Common, "objects")) + `"`
}

// Alone returns a private repository without the objects that it reads from the user's.
func (r *Repo) Alone() *Repo {
	alone := r.With("GIT_ALTERNATE_OBJECT_DIRECTORIES=")
	alone.answers = nil
	return alone
}

// Inbox returns a repository under dir for objects that have not been checked. It reads only r's own.
func (r *Repo) Inbox(dir string) (*Repo, error) {
	inbox, err := Bare(dir, r.Format)
	inbox.env = slices.Concat(r.env, inbox.env, []string{alternates(r)})
	return inbox, err
}

// Complete reports whether r has all that tips reach and have does not.
func (r *Repo) Complete(ctx context.Context, tips, have []string) bool {
	if len(tips) > 1000 {
		return false // too many for a command line
	}
	_, err := r.Output(ctx, revisions(nil, have), slices.Concat([]string{"rev-list", "--quiet", "--objects"}, tips, []string{"--ignore-missing", "--stdin"})...)
	return err == nil
}

func (r *Repo) packFolder() string { return filepath.Join(r.Dir, "objects", "pack") }

// Keep copies into a private repository what tips reach and have does not. It then no longer
// matters whether the repository that they came from prunes them.
func (r *Repo) Keep(ctx context.Context, tips, have []string) error {
	_, err := r.Pack(ctx, r.packFolder(), tips, have)
	r.Alone().Tidy(ctx)
	return err
}

// NeverPrune marks a pack that a workspace was made with. The workspace may come to name anything in it.
func NeverPrune(pack string) {
	_ = os.WriteFile(strings.TrimSuffix(pack, filepath.Ext(pack))+".keep", nil, 0o600) // a full disk shows at the next write
}

// prunable lists the packs that may be replaced, without their extensions.
func (r *Repo) prunable() (stems []string, size int64) {
	files, _ := os.ReadDir(r.packFolder())
	for _, file := range files {
		stem, isPack := strings.CutSuffix(filepath.Join(r.packFolder(), file.Name()), ".pack")
		if _, err := os.Stat(stem + ".keep"); !isPack || err == nil {
			continue
		}
		if info, err := file.Info(); err == nil {
			stems = append(stems, stem)
			size += info.Size()
		}
	}
	return stems, size
}

// maxPacks is how many packs a private repository gathers before they are joined.
const maxPacks = 50

// Tidy joins a private repository's packs if they are many, and returns the size of those that may be pruned.
func (r *Repo) Tidy(ctx context.Context) int64 {
	packs, size := r.prunable()
	if len(packs) > maxPacks {
		// This kind of repack keeps every object, whether or not a ref reaches it.
		_, _ = r.Output(ctx, "", "repack", "-q", "-d", "-n", "--geometric=2", "--window=0", "--no-write-bitmap-index") // many packs are only slower
	}
	return size
}

// Prune replaces a private repository's packs by one that has what some IDs reach.
func (r *Repo) Prune(ctx context.Context, ids []string) error {
	old, _ := r.prunable()
	objects, err := r.objects(ctx, ids, nil)
	if err != nil {
		return err
	}
	id, err := r.Output(ctx, objects, "pack-objects", "-q", "--honor-pack-keep", "--window=0", "--delta-base-offset", filepath.Join(r.packFolder(), "pack"))
	if err != nil {
		return err
	}
	for _, stem := range old {
		if strings.HasSuffix(stem, id) {
			continue
		}
		// The index goes first, as it is what makes git use a pack.
		for _, extension := range []string{".idx", ".pack", ".rev"} {
			if err := os.RemoveAll(stem + extension); err != nil {
				return err
			}
		}
	}
	return nil
}
