package workspace

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"

	"atelier/sessions/workspace/git"
)

// hostRepo is one of the project's repositories, as last read.
type hostRepo struct {
	git.Position
	repo, private *git.Repo
	// view is Head as a cage sees it.
	view string
	// tips are its refs, and refs those that a cage has.
	tips, refs map[string]string
	extras     map[string]string
	// madeAt is the commit at which Branch was made, once that has been asked for.
	madeAt *string
}

// cageCommits lists the commits of the project's refs and HEAD, as a cage sees them.
func (h *hostRepo) cageCommits() []string { return append(slices.Collect(maps.Values(h.refs)), h.view) }

// ownCommits lists the commits of the project's refs and HEAD, as the user's git sees them.
func (h *hostRepo) ownCommits() []string { return append(slices.Collect(maps.Values(h.tips)), h.Head) }

func (h *hostRepo) origin(ctx context.Context) string {
	if h.madeAt == nil {
		h.madeAt = new(h.repo.Origin(ctx, h.Branch))
	}
	return *h.madeAt
}

func (p *Project) readRepos(ctx context.Context) error {
	if err := p.trackAll(ctx); err != nil {
		return err
	}
	repos := map[string]*hostRepo{}
	if p.shown != nil {
		// Its repositories count only for what they track.
		for _, repo := range p.index.repos {
			p.host.watcher.addGit(repo.Dir, repo.Common)
		}
		p.host.repos = repos
		return nil
	}
	for folder, repo := range p.index.repos {
		if _, err := os.Stat(repo.Dir); err != nil || repo == p.rules && p.repo == nil {
			continue
		}
		repos[folder] = &hostRepo{repo: repo}
	}
	folders := sortedKeys(repos)
	err := inParallel(len(folders), func(i int) error { return p.readRepo(ctx, folders[i], repos[folders[i]]) })
	for _, folder := range folders {
		if err == nil {
			err = p.keepObjects(ctx, folder, repos[folder])
		}
	}
	same := func(a, b *hostRepo) bool {
		return a.Position == b.Position && maps.Equal(a.tips, b.tips) && maps.Equal(a.extras, b.extras)
	}
	if err == nil && (p.host.repos == nil || !maps.EqualFunc(repos, p.host.repos, same)) {
		p.revision++
		p.host.repos = repos
	}
	return err
}

func (p *Project) readRepo(ctx context.Context, folder string, now *hostRepo) (err error) {
	before := p.host.repos[folder]
	p.host.watcher.addGit(now.repo.Dir, now.repo.Common)
	now.extras = p.extrasOf(folder, now.repo)
	// What git has said of commits holds for as long as history is cut off at the same ones.
	if before != nil && before.repo.Common == now.repo.Common && before.extras[shallowFile] == now.extras[shallowFile] {
		now.private = before.private
	} else if now.private, err = now.repo.Private(p.file("git")); err != nil {
		return err
	}
	askTips := sync.OnceValues(func() (map[string]string, error) { return now.repo.Tips(ctx) })
	go askTips()    //nolint:errcheck // read below
	defer askTips() //nolint:errcheck // only waits for it
	if now.Position, err = now.repo.Position(ctx); err != nil {
		return err
	}
	if before != nil && before.Head == now.Head {
		now.view = before.view
	} else if now.view, err = now.repo.View(ctx, now.private, now.Head); err != nil {
		return err
	}
	now.tips, err = askTips()
	now.refs = now.repo.ViewRefs(now.tips, now.Branch, now.view)
	return err
}
