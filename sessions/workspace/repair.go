package workspace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
)

// damageTo says what keeps git from working in a repository, or is empty.
func (s *space) damageTo(repo *guestRepo) (string, error) {
	switch {
	case len(repo.entries) == 0:
		return "was gone", nil
	case repo.on == "" || slices.Contains(repo.garbled, repo.on):
		return "had lost its HEAD", nil
	case !repo.has("refs") || !repo.has("objects") || repo.entries["config"].Size == 0:
		return "had lost some of its files", nil
	}
	for name := range repo.entries {
		if path.Ext(name) == ".pack" {
			return "", nil
		}
	}
	folders, err := s.guest.list(repo.dir + "/objects")
	if repo.head != "" && !slices.ContainsFunc(folders, func(entry wire.Record) bool { return looseFolder().MatchString(entry.Path) }) {
		return "had lost its objects", err
	}
	return "", err
}

// repair puts back, from the host's copy, what a crash or the agent has destroyed of a repository.
// All in it that is whole and newer stays.
func (s *space) repair(ctx context.Context, folder string, host *hostRepo, repo *guestRepo, damage string) error {
	l := s.Links[folder]
	leftovers, lostObjects, err := s.crashLeftovers(repo)
	if err != nil {
		return err
	}
	want, err := s.refsToRestore(ctx, folder, host, repo, lostObjects || damage != "")
	if err != nil {
		return err
	}
	if len(repo.entries) == 0 {
		// A file of that name would be in the way.
		leftovers = append(leftovers, deliverBytes(repo.dir, content.Entry{}, nil))
		leftovers[len(leftovers)-1].request.Type, leftovers[len(leftovers)-1].request.Flags = wire.NoFile, wire.Force
	}
	if err := s.guest.deliverAll(leftovers); err != nil {
		return err
	}
	var have []string
	if l.Lost {
		have = repo.tips()
	} else if seed := s.p.image.Repos[folder]; !slices.ContainsFunc(sortedKeys(seed.Files), func(name string) bool { return parent(name) == "objects/pack" && !repo.has(name) }) {
		have = seed.Tips
	}
	if err := s.sendObjects(ctx, host, repo.dir, want.tips(), have); err != nil {
		return err
	}
	files, err := s.rewriteRepository(ctx, host, repo, want, lostObjects)
	if err != nil {
		return err
	}
	if err := s.guest.deliverAll(files); err != nil {
		return err
	}
	if !l.Lost && (damage != "" || lostObjects || len(files) > 0) {
		s.tell("%s %s, and was repaired from the host's copy", repo.dir, cmp.Or(damage, "had lost its last writes"))
	}
	if gone := without(slices.Concat(sortedKeys(repo.refs), repo.garbled), sortedKeys(want.refs)); len(gone) > 0 && !l.Lost {
		s.tell("the commits of %s had not reached the disk or the host, so that is gone; the files are not", sampleOf(gone))
	}
	l.Lost = false
	l.Extras = nil
	s.flush()
	return nil
}

// crashLeftovers returns the removal of what a crash leaves behind: locks, and objects with no content.
func (s *space) crashLeftovers(repo *guestRepo) (removals []delivery, lostObjects bool, err error) {
	if !s.Recover {
		return nil, false, nil
	}
	folders, err := s.guest.written([]string{repo.dir + "/objects"}, func(entry wire.Record) bool { return entry.Type == wire.Folder })
	if err != nil {
		return nil, false, err
	}
	empty, err := s.guest.written(folders, func(entry wire.Record) bool {
		return entry.Size == 0 && entry.Type != wire.Folder && slices.Contains([]string{"", ".pack", ".idx", ".rev"}, path.Ext(entry.Path))
	})
	for _, name := range empty {
		removals = append(removals, repo.force(strings.TrimPrefix(name, repo.dir+"/"), nil))
	}
	return append(removals, repo.unlock()...), len(empty) > 0, err
}

// unlock returns the removal of git's locks, for when no git can be running.
func (r *guestRepo) unlock() (removals []delivery) {
	for name, entry := range r.entries {
		if path.Ext(name) == ".lock" && entry.Type != wire.Folder {
			removals = append(removals, r.force(name, nil))
		}
	}
	return removals
}

// refsToRestore works out the refs that a repository is to have: the mirror's, or its own where those are newer.
func (s *space) refsToRestore(ctx context.Context, folder string, host *hostRepo, repo *guestRepo, damaged bool) (*guestRepo, error) {
	l := s.Links[folder]
	was, wasSide := l.guestHas()
	want := &guestRepo{refs: map[string]string{}, on: cmp.Or(l.On, repo.on, l.Branch, "HEAD"), stashes: wasSide.Stashes}
	maps.Copy(want.refs, l.Refs)
	maps.Copy(want.refs, wasSide.Refs)
	want.refs[want.on] = was.Head
	if !l.Lost {
		// What the agent has fetched stays as it is, unchecked.
		own := l.sideOf(repo)
		if repo.head != "" {
			own.Refs[repo.on] = repo.head
		}
		failures, err := s.importCommits(ctx, folder, host, slices.Collect(maps.Values(own.named())))
		if err != nil {
			return nil, err
		}
		// A ref that the host cannot take is not for that reason broken: it may come from a shallow fetch.
		for name, id := range own.Refs {
			if l.Unread[name] != "" || !damaged && !errors.Is(failures[id], errNoCommit) {
				delete(failures, id)
			}
		}
		isNewer := func(id, mirrored string) bool {
			return id != "" && failures[id] == nil && !slices.Contains(l.Former, id) && !host.private.Reaches(ctx, mirrored, id)
		}
		for name, id := range repo.refs {
			if under(name, "refs/remotes") || id == own.Refs[name] && isNewer(id, want.refs[name]) {
				want.refs[name] = id
			}
		}
		if isNewer(repo.head, was.Head) || repo.on != "" && repo.head == was.Head {
			want.on = repo.on
			want.refs[repo.on] = repo.head
		}
		newer := slices.DeleteFunc(without(repo.stashes, want.stashes), func(id string) bool { return failures[id] != nil })
		want.stashes = append(newer, want.stashes...)
	}
	want.head = want.refs[want.on]
	maps.DeleteFunc(want.refs, func(name, id string) bool { return name == "HEAD" || id == "" })
	return want, nil
}

// rewriteRepository returns the files, objects aside, that make a repository as wanted.
func (s *space) rewriteRepository(ctx context.Context, host *hostRepo, repo, want *guestRepo, lostObjects bool) (files []delivery, err error) {
	for _, folder := range []string{"refs", "objects"} {
		if !repo.has(folder) {
			files = append(files, repo.force(folder+"/.keep", []byte{}))
		}
	}
	if repo.entries["config"].Size == 0 {
		settings, err := host.repo.Settings(ctx)
		if err != nil {
			return nil, err
		}
		for name, data := range host.repo.CageFiles(settings) {
			files = append(files, repo.force(name, append([]byte{}, data...)))
		}
	}
	values := map[string]string{}
	for _, name := range union(maps.Keys(repo.refs), maps.Keys(want.refs), slices.Values(repo.garbled)) {
		if want.refs[name] != repo.refs[name] || slices.Contains(repo.garbled, name) {
			values[name] = want.refs[name]
		}
	}
	refs, err := repo.setRefsAndStashes(ctx, host.private, values, want.stashes)
	if err != nil {
		return nil, err
	}
	files = append(files, refs...)
	index, _, err := s.guest.readSmall(repo.dir + "/index")
	if err != nil {
		return nil, err
	}
	// An index may name objects that were lost, or belong to another HEAD.
	if lostObjects || repo.head != want.head || want.head != "" && !host.private.IndexIsWhole(index[0]) {
		fresh, err := host.moveIndex(ctx, nil, "", want.head, false)
		if err != nil {
			return nil, err
		}
		files = append(files, repo.force("index", fresh))
	}
	if want.on == "HEAD" && (repo.on != want.on || repo.head != want.head) {
		files = append(files, repo.force("HEAD", []byte(want.head+"\n")))
	} else if repo.on != want.on {
		files = append(files, repo.force("HEAD", []byte("ref: "+want.on+"\n")))
	}
	return files, nil
}
