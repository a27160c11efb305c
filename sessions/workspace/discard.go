package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/review"
	"atelier/sessions/workspace/stored"
)

// Discard drops a choice of changes from a workspace.
func (p *Project) Discard(ctx context.Context, choice review.Choice) (outcome review.Outcome, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return outcome, err
	}
	defer c.end()
	s, err := c.syncAndClaim(choice.Workspace, "discarded")
	if err != nil {
		return outcome, err
	}
	a := s.newAction("discard", choice.By)
	if outcome.Waiting, err = s.planDiscard(a, choice); err != nil {
		return outcome, err
	}
	if choice.Remove {
		a.Action = "remove"
		err = s.checkRemoval(a, choice, outcome.Waiting)
	} else {
		err = cmp.Or(s.requireCompared("discarded"), s.checkIdle(a, "discarded"))
	}
	if err != nil {
		return outcome, err
	}
	if err := s.rewrite(a); err != nil {
		return outcome, err
	}
	outcome.Record = a.Record
	if choice.Remove {
		err = s.remove(a.ID)
		c.awaitDisk()
		if i := slices.IndexFunc(p.state.Removed, func(r *removal) bool { return r.Action == a.ID }); i >= 0 && p.state.Removed[i].DiskName == "" && s.Made {
			outcome.Told = []string{"its ignored files and its home were too large to keep for an undo"}
		}
		return outcome, err
	}
	s.decided(choice, outcome)
	c.conclude(s, &outcome)
	return outcome, nil
}

// checkIdle refuses, as git does, to move a branch in the middle of a rebase or the like.
func (s *space) checkIdle(a *action, verb string) error {
	for _, folder := range union(maps.Keys(a.Heads), maps.Keys(a.Sides)) {
		if s.Links[folder].Busy {
			return fmt.Errorf("nothing was %s, as git has a rebase or merge under way in workspace %s; finish or abort that in a session, or remove the workspace", verb, s.Name)
		}
	}
	return nil
}

func (s *space) checkRemoval(a *action, choice review.Choice, waiting []review.Change) error {
	if len(s.sessions) > 0 {
		return fmt.Errorf("session %s runs in workspace %s; end it with `atelier kill` first", s.sessions[0], s.Name)
	}
	if choice.Force {
		return nil
	}
	if err := s.uncertainty(); err != nil {
		return fmt.Errorf("nothing was removed, as workspace %s may have work that is not listed: %w; --force removes it all the same", s.Name, err)
	}
	if now := s.summary(); s.mayBeAhead() || len(waiting) > 0 || now.Changes != len(choice.Files) || now.Commits != a.Commits || now.Refs != a.Refs {
		return errors.New("the workspace has changed since its changes were listed; try again")
	}
	return nil
}

func (s *space) planDiscard(a *action, choice review.Choice) (waiting []review.Change, err error) {
	unmirrored := s.unmirrored()
	for _, change := range choice.Files {
		parts := halves(change)
		switch {
		case change.Ignored || unmirrored[change.Path] != "":
			if !choice.Remove {
				change.Refused = "the host has no copy to undo that from; delete it in the cage"
				waiting = append(waiting, change)
			}
		case slices.ContainsFunc(parts, func(part review.Change) bool { return s.work(part.Path) != part.New }):
			change.Refused, change.Conflict = "", "it has changed since it was shown"
			waiting = append(waiting, change)
		default:
			for _, part := range parts {
				a.Rewrites = append(a.Rewrites, rewrite{part.Path, part.New, s.base(part.Path), s.base(part.Path)})
			}
		}
	}
	if choice.Hunk > 0 && len(a.Rewrites) > 0 {
		_, a.Rewrites[0].To, err = s.p.splitHunk(choice)
	}
	for _, history := range choice.Histories {
		if l := s.Links[history.Folder]; l != nil && l.Head == history.Head {
			a.Commits += s.unapplied(history.Folder).commits
			a.Heads[history.Folder] = [2]HeadState{l.HeadState, {l.Shared, l.Shared}}
		}
	}
	for _, history := range choice.Others {
		if l := s.Links[history.Folder]; l != nil && a.dropSide(l, history) {
			a.Count(history.Ref)
			a.Sample = append(a.Sample[:min(len(a.Sample), sampleSize-1)], history.Name)
		}
	}
	// Another branch at the same commits is listed with them, so it goes with them.
	for folder, heads := range a.Heads {
		l, host := s.Links[folder], s.p.host.repos[folder]
		if host == nil {
			continue
		}
		own, _ := l.own(s.p.life, host, heads[0]) // or else it is listed next
		for ref, id := range l.Side.Refs {
			if slices.ContainsFunc(own, func(commit git.Commit) bool { return commit.ID == id }) && id != l.Refs[ref] {
				a.dropSide(l, review.History{Folder: folder, Ref: ref, Head: id})
			}
		}
	}
	return waiting, err
}

// dropSide adds a side ref or a stash to a discard, if it is still as it was shown.
func (a *action) dropSide(l *link, history review.History) bool {
	sides, begun := a.Sides[history.Folder]
	if !begun {
		sides = [2]side{l.Side.clone(), l.Side.clone()}
	}
	if i := slices.Index(sides[1].Stashes, history.Head); isStash(history.Ref) && i >= 0 {
		sides[1].Stashes = slices.Delete(sides[1].Stashes, i, i+1)
	} else if sides[1].Refs[history.Ref] == history.Head {
		delete(sides[1].Refs, history.Ref)
	} else {
		return false
	}
	a.Sides[history.Folder] = sides
	return true
}

// rewrite carries out an action that changes only the workspace.
func (s *space) rewrite(a *action) error {
	if len(a.Rewrites)+len(a.Heads)+len(a.Sides) == 0 && a.Action != "remove" && a.Action != "drop" {
		return nil
	}
	p := s.p
	p.state.LastID++
	a.ID = p.state.LastID
	a.Time = time.Now()
	var kept []string
	for _, r := range a.Rewrites {
		if p.store.Holds(r.From) {
			kept = append(kept, p.store.Path(r.From.Hash))
		}
	}
	if err := makeDurable(p.dir, kept); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if err := stored.Write(p.recordFile(a.ID), a); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	for _, r := range a.Rewrites {
		s.queuePush(r.Path, r.To, s.base(r.Path))
		delete(s.Shown.Files, r.Path)
		if folder := p.index.owner(r.Path); s.Links[folder] != nil && a.Action != "remove" {
			s.Links[folder].Unstaged[strings.TrimPrefix(r.Path[len(folder):], "/")] = true
		}
	}
	for folder, heads := range a.Heads {
		s.Links[folder].queueMove(heads[1])
		delete(s.Shown.Heads, folder)
	}
	for folder, sides := range a.Sides {
		s.Links[folder].queueSide(sides[1])
	}
	p.addToHistory(p.life, a, true)
	return p.save()
}
