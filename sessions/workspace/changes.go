package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/patch"
	"atelier/sessions/workspace/review"
)

// changes lists the unapplied changes, in order.
func (s *space) changes() []review.Change {
	var changes []review.Change
	for _, name := range s.changed() {
		if s.Unreadable[name] == "" {
			changes = append(changes, review.Change{Path: name, Old: s.base(name), New: s.work(name)})
		}
	}
	changes = s.pairRenames(changes)
	for name, unreadable := range s.unmirrored() {
		changes = append(changes, review.Change{Path: name, Old: s.base(name), New: s.base(name), Refused: unreadable})
	}
	return sorted(changes)
}

// unmirrored says, by path, why the host has no copy of some of the work.
func (s *space) unmirrored() map[string]string {
	reasons := maps.Clone(s.Unreadable)
	maps.Copy(reasons, s.Nested)
	for folder, l := range s.Links {
		for ref, reason := range l.Unread {
			reasons[join(folder, ".git/"+ref)] = reason
		}
		if s.p.host.repos != nil && s.p.host.repos[folder] == nil && (l.Head != l.Shared || len(l.Side.named()) > 0) {
			reasons[join(folder, ".git")] = "it has commits, and the project no longer has a repository here"
		}
	}
	return reasons
}

func sorted(changes []review.Change) []review.Change {
	slices.SortFunc(changes, func(a, b review.Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// Review returns all of a workspace's unapplied work. If the guest cannot be waited for, that is the
// host's copy, and Incomplete says why.
func (p *Project) Review(ctx context.Context, request review.Request) (r review.Review, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return r, err
	}
	defer c.end()
	spaces := p.candidates(request.Workspace)
	if slices.ContainsFunc(spaces, (*space).unknown) && !p.reachable() && !request.AsMirrored {
		return review.Review{Summary: review.Summary{Name: request.Workspace}, NeedsVM: true}, nil
	}
	_ = p.settle() // kept as the project's problem
	c.run(func(s *space) {
		// The project's rules and index decide what counts, and may have changed too.
		s.uncompared = s.uncompared || s.online()
		s.compareIfUsed()
	}, spaces...)
	s, err := p.space(request.Workspace)
	if errors.Is(err, errNoWorkspace) {
		return review.Review{Summary: review.Summary{Name: review.Main}}, nil
	}
	if err != nil {
		return r, err
	}
	if err := p.stillThere(); err != nil {
		return r, err
	}
	lease := p.store.Lease()
	defer lease.Release()
	ignored, needsVM, err := c.fetchNamed(s, lease, request.Paths)
	if err != nil || needsVM {
		return review.Review{Summary: s.summary(), NeedsVM: needsVM}, err
	}
	// A mirror can be read without the turn, though it may be halfway through a sync.
	incomplete := c.claimToRead(s)
	if err := c.cancelled(); err != nil {
		return r, err
	}
	if errors.Is(incomplete, errRemoved) {
		return review.Review{Summary: review.Summary{Name: s.Name}}, nil
	}
	r.Summary = c.summary(s)
	r.Incomplete = textOf(cmp.Or(incomplete, s.incomplete, c.othersBehind(s)))
	err = s.fillReview(c.ctx, &r, request, ignored)
	return r, err
}

// othersBehind fails if a workspace that the call could not wait for might have been chosen instead of s.
func (c *call) othersBehind(s *space) error {
	for other, err := range c.behind {
		if other != s {
			return fmt.Errorf("workspace %s may have changes too: %w", other.Name, err)
		}
	}
	return nil
}

func (s *space) fillReview(ctx context.Context, r *review.Review, request review.Request, ignored []review.Change) error {
	r.Files = s.changes()
	s.forgetSettled(r.Files)
	r.Seen = maps.Clone(s.Read)
	heads := s.heads()
	narrowed := len(request.Paths) > 0 || request.Branch != ""
	if len(request.Paths) > 0 {
		clear(heads)
		r.Files = slices.DeleteFunc(r.Files, func(change review.Change) bool { return !within(change, request.Paths) })
		r.Files = sorted(append(r.Files, ignored...))
	} else if request.Branch != "" {
		r.Files = nil
		heads = s.narrowHeads(heads, request.Branch)
	}
	if request.AsShown {
		s.asShown(r, heads, request, narrowed)
	}
	if len(r.Files)+len(heads) > 0 {
		if err := s.annotate(ctx, r, heads); err != nil {
			return err
		}
	}
	if request.AsShown {
		s.limitToShown(r)
	}
	s.onScreen = r.Files
	if request.Show {
		s.show(*r, request.Paths, narrowed)
	}
	r.Told = s.p.takeNotes()
	return nil
}

// headKey names a history: by its folder, and for a side ref by that too.
func headKey(folder, ref string) string { return strings.TrimSuffix(folder+"\x00"+ref, "\x00") }

// heads lists the histories that have unapplied commits.
func (s *space) heads() map[string]HeadState {
	heads := map[string]HeadState{}
	for folder, l := range s.Links {
		unapplied := s.unapplied(folder)
		if s.p.host.repos[folder] == nil {
			continue
		}
		if unapplied.commits > 0 || unapplied.err != nil && l.Head != l.Shared {
			heads[folder] = l.HeadState
		}
		for ref, id := range unapplied.refs {
			heads[headKey(folder, ref)] = HeadState{Head: id}
		}
	}
	return heads
}

// narrowHeads keeps the side refs of a name, where a branch outranks a tag. With none, the name is
// for the commits of what the cage is on.
func (s *space) narrowHeads(heads map[string]HeadState, name string) map[string]HeadState {
	// A ref on the way to HEAD has no commits of its own to list, and can be named all the same.
	for folder, l := range s.Links {
		for ref, id := range l.Side.Refs {
			heads[headKey(folder, ref)] = HeadState{Head: id}
		}
	}
	if name == "stash" {
		name = "stash@{0}"
	}
	for _, wanted := range []string{"refs/heads/" + name, "refs/tags/" + name, "refs/" + name, name + "/HEAD", name, ""} {
		named := maps.Clone(heads)
		maps.DeleteFunc(named, func(key string, _ HeadState) bool { _, ref, _ := strings.Cut(key, "\x00"); return ref != wanted })
		if len(named) > 0 {
			return named
		}
	}
	return map[string]HeadState{}
}

func (s *space) annotate(ctx context.Context, r *review.Review, heads map[string]HeadState) error {
	j, err := s.newJudge(ctx)
	if err != nil {
		return err
	}
	r.Rivals, r.Unresolved = map[string]review.Change{}, set{}
	for i, change := range r.Files {
		v := j.of(change)
		r.Files[i].Held = v.Reason
		if j.hasMarkers(change) {
			r.Unresolved[change.Path] = true
		}
		r.Files[i].Refused = cmp.Or(change.Refused, v.refused)
		for _, name := range []string{change.Path, change.From} {
			if three, conflict := s.Conflicts[name]; conflict {
				r.Files[i].Conflict = conflictReason(three[0], three[1], three[2])
				r.Rivals[change.Path] = review.Change{Path: name, Old: three[0], New: three[1]}
			}
		}
	}
	for _, key := range sortedKeys(heads) {
		folder, ref, isSide := strings.Cut(key, "\x00")
		history := review.History{Folder: folder, Ref: ref, Name: shortName(ref), Head: heads[key].Head, Shared: heads[key].Shared}
		if isSide && len(r.Others) >= maxDetailed {
			history.Blocked = "there are too many refs to show at once; name this one with --branch"
			r.Others = append(r.Others, history)
			continue
		}
		files, list := r.Files, &r.Histories
		if isSide {
			files = nil
			list = &r.Others
		}
		o, err := s.propose(ctx, j, history, isSide)
		if err == nil {
			err = s.addUnlike(ctx, o, files)
		}
		// Commits that cannot be shown can still be discarded, and hold up nothing else.
		if err != nil {
			history.Blocked = "the commits cannot be read: " + err.Error()
			*list = append(*list, history)
		} else if isSide || len(o.own) > 0 {
			o.Blocked = o.obstacle(nil)
			*list = append(*list, o.History)
		}
	}
	return ctx.Err()
}

func conflictReason(base, host, work content.Entry) string {
	switch {
	case !host.Exists():
		return "the project has deleted it"
	case !work.Exists():
		return "the project has changed it, and the workspace deleted it"
	case !base.Exists():
		return "the project has a different file of this name"
	}
	return "the project has changed the same part"
}

func within(change review.Change, paths []string) bool {
	return slices.ContainsFunc(paths, func(name string) bool {
		return under(change.Path, name) || change.From != "" && under(change.From, name)
	})
}

// Patch writes changes in git's patch format.
func (p *Project) Patch(ctx context.Context, request review.PatchRequest) ([]byte, error) {
	c, err := p.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer c.end()
	const batch = 64
	parts := make([][]byte, (len(request.Files)+batch-1)/batch)
	err = inParallel(len(parts), func(i int) error {
		out := patch.Writer{Store: p.store, Format: p.rules.Format, ForPeople: request.ForPeople, MoreContext: request.MoreContext}
		if !request.ForPeople {
			out.Prefix = p.rules.Prefix // git takes a patch's paths from the top of the repository
		}
		for _, change := range request.Files[i*batch : min(len(request.Files), (i+1)*batch)] {
			if err := out.Add(change); err != nil {
				return fmt.Errorf("%s: %w", change.Path, err)
			}
		}
		parts[i] = out.Bytes()
		return nil
	})
	return slices.Concat(parts...), err
}
