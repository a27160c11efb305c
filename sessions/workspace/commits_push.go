package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
)

// latestRef names the project's commit in the guest, where the agent has to rebase by hand.
const latestRef = "refs/remotes/project/latest"

var errBusy = errors.New("git is at work in the cage")

// pushCommits gives the guest the project's new commits and refs, and the moves that are queued.
func (s *space) pushCommits(ctx context.Context, repos map[string]*hostRepo, syncing bool) (problem error) {
	for _, folder := range sortedKeys(repos) {
		var err error
		switch l := s.Links[folder]; {
		case l != nil:
			err = s.pushLink(ctx, folder, repos[folder], syncing && repos[folder].Busy == "")
			l.retry = errors.Is(err, errBusy) || errors.Is(err, errStale)
			if l.retry {
				err = nil
			}
		case syncing:
			err = s.addRepository(ctx, folder, repos[folder])
		}
		problem = cmp.Or(problem, err)
	}
	return problem
}

func (s *space) pushLink(ctx context.Context, folder string, host *hostRepo, syncing bool) error {
	l := s.Links[folder]
	news := syncing && (l.View != host.view || l.Branch != host.Branch || !maps.Equal(l.Refs, host.refs) || !maps.Equal(l.Extras, host.extras))
	if !news && l.InGuest == nil && l.SideInGuest == nil && len(l.Unstaged) == 0 || l.damaged || l.Lost || l.Unread[l.On]+l.Unread["reftable"] != "" {
		return nil
	}
	s.p.saveSoon()
	repo, err := s.guest.readRepository(join(folder, ".git"))
	if err != nil {
		return err
	}
	was, wasSide := l.guestHas()
	if repo.busy() {
		return nil // its end raises an event
	} else if repo.locked() {
		l.dirty = true
		return errBusy
	} else if repo.head != was.Head || repo.on == "" || repo.on != cmp.Or(l.On, repo.on) {
		l.dirty = true
		return errStale
	}
	branch, refs, have := repo.on, map[string]string{}, repo.tips()
	if syncing {
		refs = l.newRefs(ctx, host, repo)
		if branch == cmp.Or(l.Branch, "HEAD") && l.Shared == host.view && l.Side.Refs[host.Branch] == "" {
			branch = cmp.Or(host.Branch, "HEAD")
		}
		if deepened(l.Extras, host.extras) {
			have = nil
		}
	}
	if branch != repo.on && repo.on != "HEAD" {
		refs[repo.on] = host.refs[repo.on] // its commits have moved to the other branch
	}
	for _, name := range union(maps.Keys(wasSide.Refs), maps.Keys(l.Side.Refs)) {
		if l.Side.Refs[name] != wasSide.Refs[name] {
			if repo.refs[name] != cmp.Or(wasSide.Refs[name], repo.refs[name]) {
				l.dirty = true
				return errStale
			}
			refs[name] = cmp.Or(l.Side.Refs[name], refs[name], l.Refs[name])
		}
	}
	delete(refs, branch)
	stashes := side{Stashes: repo.stashes}.after(side{Stashes: wasSide.Stashes}, side{Stashes: l.Side.Stashes}, "").Stashes
	tips := slices.Concat(slices.Collect(maps.Values(refs)), stashes, []string{l.Head})
	if have == nil {
		tips = append(tips, slices.Collect(maps.Values(host.refs))...)
	}
	if err := s.sendObjects(ctx, host, repo.dir, tips, have); err != nil {
		return err
	}
	// What a sparse checkout leaves out is marked in the index.
	resparse := syncing && l.Extras[sparseFile] != host.extras[sparseFile]
	if syncing {
		if err := s.sendExtras(repo, l.Extras, host.extras); err != nil {
			return err
		}
	}
	if err := s.moveHead(ctx, host, repo, branch, l.Head, resparse, l.Unstaged); err != nil {
		return err
	}
	if l.InGuest != nil {
		l.Former = remember(l.Former, was.Head)
	}
	clear(l.Unstaged)
	if l.Followed == l.On {
		l.Followed = branch
	}
	l.InGuest = nil
	l.On = branch
	files, err := repo.setRefsAndStashes(ctx, host.private, refs, stashes)
	if err != nil {
		return err
	}
	if err := s.guest.deliverAll(files); err != nil {
		return err
	}
	l.SideInGuest = nil
	if syncing {
		maps.DeleteFunc(l.Side.Refs, func(name, _ string) bool { return refs[name] != "" && refs[name] == host.refs[name] })
		l.Branch, l.View, l.Refs, l.Extras = host.Branch, host.view, host.refs, host.extras
	}
	s.flush()
	return nil
}

// newRefs returns the project's changes to those refs that the agent has not moved. A ref that holds
// its work only ever goes forward.
func (l *link) newRefs(ctx context.Context, host *hostRepo, repo *guestRepo) map[string]string {
	refs := map[string]string{}
	for _, name := range union(maps.Keys(l.Refs), maps.Keys(host.refs)) {
		there, now := repo.refs[name], host.refs[name]
		isWork := l.Side.Refs[name] != ""
		if now != l.Refs[name] && now != there && (there == l.Refs[name] && !isWork || there != "" && now != "" && host.private.Reaches(ctx, now, there)) {
			refs[name] = now
		}
	}
	if l.Shared != host.view && host.view != "" || repo.refs[latestRef] != "" {
		refs[latestRef] = host.view
	}
	return refs
}

func deliverFile(name, source string) delivery {
	file := deliverBytes(name, content.Entry{}, nil)
	file.write = func(w io.Writer) error {
		from, err := os.Open(source)
		if err != nil {
			return err
		}
		defer from.Close()
		_, err = io.Copy(w, from)
		return err
	}
	return file
}

// deliverAll takes a stale file for one that the guest has already.
func (g *guest) deliverAll(files []delivery) error {
	refusals, err := g.deliver(files...)
	if err != nil {
		return err
	}
	return cmp.Or(slices.DeleteFunc(refusals, func(err error) bool { return errors.Is(err, errStale) })...)
}

func (s *space) sendObjects(ctx context.Context, host *hostRepo, dir string, tips, have []string) error {
	tips = without(tips, append(slices.Clone(have), ""))
	if len(tips) == 0 {
		return nil
	}
	scratch, err := s.p.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	paths, err := host.private.Pack(ctx, scratch, tips, have)
	if err != nil {
		return err
	}
	var files []delivery
	for _, path := range paths {
		file := deliverFile(dir+"/objects/pack/"+filepath.Base(path), path)
		file.request.Flags = wire.Force // one of that name may have been cut short
		files = append(files, file)
	}
	return s.guest.deliverAll(files)
}

// moveHead does what git reset does to the index and the refs. The files have been pushed already.
func (s *space) moveHead(ctx context.Context, host *hostRepo, repo *guestRepo, branch, to string, resparse bool, unstaged set) error {
	var steps []delivery
	if to != repo.head || resparse || len(unstaged) > 0 {
		data, files, err := s.guest.readSmall(repo.dir + "/index")
		if err != nil {
			return err
		}
		index, err := host.private.Unstage(ctx, data[0], repo.head, unstaged)
		if err == nil && (to != repo.head || resparse) {
			index, err = host.moveIndex(ctx, index, repo.head, to, resparse)
		}
		if err != nil {
			return err
		}
		if !bytes.Equal(index, data[0]) {
			steps = append(steps, deliverBytes(repo.dir+"/index", files[0].Entry, index))
			// Git tells from the index's age which of its entries to trust.
			steps[0].request.Time = cmp.Or(files[0].version.Changed, steps[0].request.Time)
		}
	}
	if to != repo.head || branch != repo.on {
		steps = append(steps, repo.setRefs(map[string]string{branch: to})...)
	}
	if branch != repo.on && branch != "HEAD" {
		steps = append(steps, repo.put("HEAD", []byte("ref: "+branch+"\n")))
	}
	for _, step := range steps {
		refusals, err := s.guest.deliver(step)
		if err != nil {
			return err
		}
		if refusals[0] != nil {
			return refusals[0]
		}
	}
	return nil
}

// moveIndex also marks what the project's sparse checkout leaves out, if it has one or just had.
func (h *hostRepo) moveIndex(ctx context.Context, index []byte, from, to string, resparse bool) (_ []byte, err error) {
	var skipped set
	if resparse || h.extras[sparseFile] != "" {
		if skipped, err = h.repo.Skipped(ctx); err != nil {
			return nil, err
		}
	}
	return h.private.MoveIndex(ctx, index, from, to, skipped)
}

// addRepository gives the guest a repository that the project has gained, unless it has one there.
func (s *space) addRepository(ctx context.Context, folder string, host *hostRepo) error {
	if folder == "" {
		s.Branch = host.Branch
	}
	delete(s.Nested, folder)
	delete(s.Nested, join(folder, ".git"))
	repo, err := s.guest.readRepository(join(folder, ".git"))
	if err != nil {
		return err
	}
	if repo.on != "" {
		s.Links[folder] = (&link{On: repo.on, dirty: true, retry: true}).adopt()
		return s.pullCommits(ctx, false, false)
	}
	if s.p.index.repos[folder] == nil {
		return nil // the project has lost it again
	}
	scratch, err := s.p.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	seed, seedFiles, err := s.p.seedOne(ctx, folder, filepath.Join(scratch, "seed"), seeded{}, nil)
	if err != nil {
		return err
	}
	var files []delivery
	for _, file := range seedFiles {
		switch {
		case file.Mode.IsDir():
			files = append(files, deliverBytes(file.Path+"/.keep", content.Entry{}, nil))
		case file.Source != "":
			files = append(files, deliverFile(file.Path, file.Source))
		default:
			files = append(files, deliverBytes(file.Path, content.Entry{}, file.Data))
		}
	}
	if err := s.guest.deliverAll(files); err != nil {
		return err
	}
	s.linkTo(folder, seed)
	s.p.saveSoon()
	return nil
}
