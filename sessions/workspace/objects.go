package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/natefinch/atomic"

	"atelier/sessions/lazy"
	"atelier/sessions/workspace/git"
)

// keepObjects copies what is new in one of the project's repositories to the private one, so that
// no workspace depends on objects that the user may prune.
func (p *Project) keepObjects(ctx context.Context, folder string, host *hostRepo) error {
	if p.image == nil {
		return nil
	}
	kept, known := p.state.Kept[folder]
	tips := host.cageCommits()
	tips = union(slices.Values(tips))
	if known && slices.Equal(kept, tips) {
		return nil
	}
	wanted := tips
	if !known {
		// Format 1 kept no copy but the image's.
		if err := p.keepPacksOfImage(folder, host.private); err != nil {
			return err
		}
		kept = p.image.Repos[folder].Tips
		for _, s := range p.state.Spaces {
			if l := s.Links[folder]; l != nil {
				wanted = slices.Concat(wanted, []string{l.Shared, l.View}, slices.Collect(maps.Values(l.Refs)))
			}
		}
	}
	if err := host.private.Keep(ctx, wanted, kept); err != nil {
		return fmt.Errorf("keep a copy of the project's new commits: %w", err)
	}
	p.state.Kept[folder] = tips
	p.saveSoon()
	return nil
}

func (p *Project) keepPacksOfImage(folder string, private *git.Repo) error {
	// A pack comes before its index, which is what makes git use it.
	for _, name := range slices.Backward(sortedKeys(p.image.Repos[folder].Files)) {
		target := filepath.Join(private.Dir, name)
		if _, err := os.Stat(target); err == nil || parent(name) != "objects/pack" || path.Ext(name) == ".promisor" {
			continue
		}
		git.NeverPrune(target)
		pack, err := p.image.files.Open(join(folder, ".git/"+name))
		if err != nil {
			return err
		}
		if err := errors.Join(atomic.WriteFile(target, pack), pack.Close()); err != nil {
			return err
		}
	}
	return nil
}

var objectID = lazy.Regexp(`[0-9a-f]{40,}`)

// tidyObjects prunes a private repository once it has doubled, and fails if it is still over the limit.
func (p *Project) tidyObjects(ctx context.Context, private *git.Repo) error {
	size := private.Tidy(ctx)
	if size > 2*p.state.Objects+tidyAt {
		if err := p.pruneObjects(ctx, private); err != nil {
			return err
		}
		size = private.Tidy(ctx)
		p.state.Objects = size
	}
	if size > p.options.Cap {
		return fmt.Errorf("the commits that are kept for review and undo are larger than the VM's disk, %s; raise `disk`", humanize.IBytes(uint64(p.options.Cap)))
	}
	return nil
}

// pruneObjects keeps whatever the state or a record names. It searches their files, so that no field can be forgotten.
func (p *Project) pruneObjects(ctx context.Context, private *git.Repo) error {
	if err := p.save(); err != nil {
		return err
	}
	_, files, err := p.wanted()
	if err != nil {
		return err
	}
	files[p.file("state")] = true
	length, named := 2*git.BlobHash(private.Format, 0).Size(), set{}
	for file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		// The bytes around an ID may look like part of it.
		for _, run := range objectID().FindAll(data, -1) {
			for ; len(run) >= length; run = run[1:] {
				named[string(run[:length])] = true
			}
		}
	}
	return private.Prune(ctx, sortedKeys(named))
}
