package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
)

// pullCommits mirrors the git work that the agent has done: in every repository, or else in those
// that have had events. With urgent, it repairs one that a session is using.
func (s *space) pullCommits(ctx context.Context, all, urgent bool) (problem error) {
	for folder, l := range s.Links {
		host := s.p.host.repos[folder]
		if host == nil || !l.dirty && !all {
			continue
		}
		err := s.pullLink(ctx, folder, host, all, urgent)
		l.dirty = err != nil
		if err != nil {
			problem = fmt.Errorf("the commits in %s were not taken: %w", cmp.Or(folder, "the workspace"), err)
		}
	}
	return problem
}

func (s *space) pullLink(ctx context.Context, folder string, host *hostRepo, all, urgent bool) error {
	l, dir := s.Links[folder], join(folder, ".git")
	idle := len(s.sessions) == 0
	repo, err := s.guest.readRepository(dir)
	if err != nil {
		return err
	}
	if repo.has("reftable") {
		l.Unread["reftable"] = "Atelier cannot read this kind of refs; run `git refs migrate --ref-format=files` in the cage"
		return nil
	}
	damage, err := s.damageTo(repo)
	if err != nil {
		return err
	}
	// An agent that removes its repository may be about to make a new one, so only a command hurries the repair.
	l.damaged = damage != "" && !s.Recover && !l.Lost && !idle && !urgent
	if l.damaged {
		return nil
	}
	if damage != "" || s.Recover || l.Lost {
		if err := s.repair(ctx, folder, host, repo, damage); err != nil {
			return err
		}
		if repo, err = s.guest.readRepository(dir); err != nil {
			return err
		}
	}
	if idle {
		if err := s.guest.deliverAll(repo.unlock()); err != nil {
			return err
		}
	}
	return s.takeRefs(ctx, folder, host, repo, idle || all && !repo.locked())
}

// takeRefs puts a repository's refs in the mirror. Unless it is at rest, nothing is taken out: it
// may be halfway through its own removal.
func (s *space) takeRefs(ctx context.Context, folder string, host *hostRepo, repo *guestRepo, atRest bool) error {
	l := s.Links[folder]
	was, wasSide := l.guestHas()
	now := l.sideOf(repo)
	wanted := now.named()
	if repo.head != was.Head && repo.head != "" {
		wanted[repo.on] = repo.head
	}
	before := wasSide.named()
	maps.DeleteFunc(wanted, func(name, id string) bool { return before[name] == id && name != repo.on })
	failures, err := s.importCommits(ctx, folder, host, slices.Collect(maps.Values(wanted)))
	if err != nil {
		return err
	}
	unread := map[string]string{}
	for name, id := range wanted {
		if failures[id] != nil {
			unread[name] = "its commits were not taken: " + failures[id].Error()
		}
	}
	maps.DeleteFunc(now.Refs, func(_, id string) bool { return failures[id] != nil })
	now.Stashes = slices.DeleteFunc(now.Stashes, func(id string) bool { return failures[id] != nil })
	for name, id := range wasSide.Refs {
		if now.Refs[name] == "" && name != repo.on && (!atRest || unread[name] != "") {
			now.Refs[name] = id
		}
	}
	if !atRest {
		now.Stashes = append(now.Stashes, without(wasSide.Stashes, now.Stashes)...)
	}
	l.locked = repo.locked() && len(s.sessions) > 0
	if !maps.Equal(unread, l.Unread) || l.Busy != repo.busy() {
		l.Unread = unread
		l.Busy = repo.busy()
		s.p.saveSoon()
	}
	moved := repo.head != was.Head && failures[repo.head] == nil
	if moved && !atRest && repo.on == l.On && host.private.Reaches(ctx, was.Head, repo.head) {
		moved = false
	}
	if moved || !now.equal(wasSide) {
		s.noteEdits(1)
	}
	if moved {
		// Any queued move was worked out for the head that it has left.
		l.HeadState = HeadState{repo.head, was.Shared}
		l.InGuest = nil
		l.Made = repo.head
		l.Former = remember(l.Former, was.Head)
	}
	if failures[repo.head] == nil && l.On != repo.on {
		l.On = repo.on
		s.p.saveSoon()
	}
	pending := l.Side
	l.Side = now
	l.SideInGuest = nil
	l.queueSide(now.after(wasSide, pending, l.On))
	return s.rescue(ctx, folder, host, repo)
}

// rescue gives a branch to commits that the agent has left behind on a detached HEAD.
func (s *space) rescue(ctx context.Context, folder string, host *hostRepo, repo *guestRepo) error {
	l := s.Links[folder]
	left := without(repo.left, l.Rescued)
	if len(left) == 0 || l.Busy {
		return nil
	}
	failures, err := s.importCommits(ctx, folder, host, left)
	if err != nil {
		return err
	}
	taken := slices.DeleteFunc(slices.Clone(left), func(id string) bool { return failures[id] != nil })
	lost, err := host.private.Beyond(ctx, taken, slices.Concat(repo.tips(), l.arrived(host), l.Withdrawn, l.Applied.Heads))
	if err != nil {
		return err
	}
	rescued := l.Side.clone()
	for _, id := range left {
		l.Rescued = remember(l.Rescued, id)
		if lost[id] {
			rescued.Refs["refs/heads/detached-"+id[:7]] = id
			s.noteEdits(1)
		}
	}
	l.queueSide(rescued)
	s.p.saveSoon()
	return nil
}

// sideOf picks the agent's own refs. What it has fetched is not its work.
func (l *link) sideOf(repo *guestRepo) side {
	now := side{map[string]string{}, slices.Clone(repo.stashes)}
	for name, id := range repo.refs {
		if name != repo.on && !under(name, "refs/remotes") && (id != l.Refs[name] || id == l.Side.Refs[name]) {
			now.Refs[name] = id
		}
	}
	return now
}

// after makes the change from one side to another. A ref that has been moved since keeps its place,
// and the one that would have come there gets another name, as does the branch that the cage is on.
func (d side) after(from, to side, on string) side {
	d = d.clone()
	for _, name := range union(maps.Keys(from.Refs), maps.Keys(to.Refs)) {
		switch id := to.Refs[name]; {
		case id == from.Refs[name] || id == d.Refs[name]:
		case id == "" && d.Refs[name] == from.Refs[name]:
			delete(d.Refs, name)
		case id == "":
		case name != on && (d.Refs[name] == from.Refs[name] || d.Refs[name] == ""):
			d.Refs[name] = id
		default:
			d.Refs["refs/heads/"+shortName(name)+"-"+id[:7]] = id
		}
	}
	kept := without(d.Stashes, without(from.Stashes, to.Stashes))
	if slices.Equal(d.Stashes, from.Stashes) {
		d.Stashes = slices.Clone(to.Stashes)
	} else {
		d.Stashes = append(kept, without(without(to.Stashes, from.Stashes), kept)...)
	}
	return d
}

// without returns those of some IDs that are not among others.
func without(ids, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { _, found := slices.BinarySearch(others, id); return found })
}
