package workspace

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
)

type rebaseInput struct {
	HeadState
	on   string
	host *hostRepo
}

// rebaseAll puts the agent's commits, where it has any, on top of the project's. The guest gets the
// result at the next push.
func (s *space) rebaseAll(ctx context.Context) (problem error) {
	for folder, l := range s.Links {
		host := s.p.host.repos[folder]
		if host == nil || host.Busy != "" || l.Busy || l.damaged || l.Unread[l.On] != "" || l.rebaseInput == (rebaseInput{l.HeadState, l.On, host}) {
			continue
		}
		if err := s.rebase(ctx, folder); err != nil {
			problem = err
		} else {
			l.rebaseInput = rebaseInput{l.HeadState, l.On, host}
		}
		s.p.saveSoon()
	}
	return problem
}

func (s *space) rebase(ctx context.Context, folder string) error {
	l, host := s.Links[folder], s.p.host.repos[folder]
	repo := host.private
	if err := l.regainCommits(ctx, host); err != nil {
		return err
	}
	// After an apply that had to rewrite them, Shared is the agent's own copy of its commits.
	isProjects := !l.Apart && (!slices.Contains(l.Applied.Heads, l.Shared) || l.Applied.After == l.Shared)
	if isProjects && !repo.Reaches(ctx, host.view, l.Shared) {
		l.Withdrawn = remember(l.Withdrawn, l.Shared)
	}
	if err := s.followCheckout(ctx, folder); err != nil {
		return err
	}
	if l.Apart {
		return s.withhold(ctx, folder)
	}
	// The agent may have done the rebase that could not be done for it.
	if len(l.Withheld) > 0 && repo.Reaches(ctx, l.Head, l.View) && !repo.Reaches(ctx, l.Shared, l.View) {
		if err := s.moveBase(ctx, folder, l.View, l.Withheld); err != nil {
			return err
		}
		clear(l.Withheld)
	}
	// An agent that has rewritten the project's commits is left as it is, until an apply.
	rewrote := !repo.Reaches(ctx, l.Head, l.Shared) && (!repo.Reaches(ctx, l.Head, host.view) || repo.Reaches(ctx, l.Shared, host.view))
	if l.Shared == host.view || rewrote {
		clear(l.Withheld)
		return nil
	}
	own, err := l.own(ctx, host, l.HeadState)
	if err != nil {
		return err
	}
	head, err := repo.Replay(ctx, own, host.view)
	if _, conflict := errors.AsType[git.ConflictError](err); conflict {
		return s.withhold(ctx, folder)
	} else if err != nil {
		return err
	}
	if err := l.noteMerge(ctx, host, head); err != nil {
		return err
	}
	return l.moveTo(ctx, host, head)
}

// followCheckout handles a cage that has gone to a branch which lacks the project's commit, or has come
// back. What such a checkout does to the files is no change, and the branch is not rebased.
func (s *space) followCheckout(ctx context.Context, folder string) error {
	l, host := s.Links[folder], s.p.host.repos[folder]
	repo, home := host.private, cmp.Or(host.Branch, "HEAD")
	if !l.Apart && (l.On == "" || l.On == cmp.Or(l.Followed, l.Branch, "HEAD") || l.Head == "" || repo.Reaches(ctx, l.Head, l.Shared)) {
		l.Followed = l.On
		return nil
	}
	fork := host.view
	if !repo.Reaches(ctx, l.Head, host.view) {
		own, err := repo.Own(ctx, l.Head, slices.Concat(host.cageCommits(), l.Withdrawn, l.Applied.Heads)...)
		if err != nil {
			return err
		}
		fork = l.Head
		if len(own) > 0 {
			fork = git.FirstParents(own)[0].Parent()
		}
	}
	if err := s.moveBase(ctx, folder, fork, nil); err != nil {
		return err
	}
	l.Apart = fork != host.view && (l.On != home || home == "HEAD")
	if !l.Apart {
		l.Followed = l.On
	}
	return nil
}

// moveTo queues a move to a head that is on top of the project's.
func (l *link) moveTo(ctx context.Context, host *hostRepo, head string) error {
	// A merge does not write what the user's repository has already, and that may be pruned.
	if head != l.Head && head != host.view {
		if err := host.private.Keep(ctx, []string{head}, []string{host.view}); err != nil {
			return err
		}
	}
	l.queueMove(HeadState{head, host.view})
	clear(l.Withheld)
	return nil
}

func (s *space) withheld(name string) bool {
	for _, l := range s.Links {
		if l.Withheld[name] {
			return true
		}
	}
	return false
}

// withhold keeps the files of the project's new commits out of the workspace, and takes back those
// that have been synced already. They would be in the way of the rebase that the agent has to do.
func (s *space) withhold(ctx context.Context, folder string) error {
	l, host := s.Links[folder], s.p.host.repos[folder]
	edits, err := host.private.Diff(ctx, l.Shared, host.view)
	if err != nil {
		return err
	}
	agents, err := host.private.Diff(ctx, l.Shared, l.Head)
	if err != nil {
		return err
	}
	changes, err := s.p.changesOf(ctx, folder, edits)
	if err != nil {
		return err
	}
	committed := map[string]git.Edit{}
	for _, edit := range agents {
		committed[edit.Path] = edit
	}
	already := l.Withheld
	l.Withheld = set{}
	for i, change := range changes {
		name, base, work := change.Path, s.base(change.Path), s.work(change.Path)
		l.Withheld[name] = true
		own, agentHas := committed[edits[i].Path]
		if already[name] || base == change.Old || agentHas && s.p.isVersion(host, work, own.New) || !s.p.isVersion(host, change.Old, edits[i].Old) || s.p.leftOut(name) {
			continue
		}
		if agentHas && work == base {
			was, err := s.p.changesOf(ctx, folder, []git.Edit{own})
			if err != nil {
				return err
			} else if s.p.isVersion(host, was[0].New, own.New) {
				s.queuePush(name, was[0].New, change.Old)
			}
			continue
		}
		earlier, clean, err := s.p.merge(ctx, base, change.Old, work)
		if err != nil {
			return err
		} else if clean {
			s.queuePush(name, earlier, change.Old)
		}
	}
	return nil
}

// moveBase notes that git in the cage has itself brought the files from Shared to another commit:
// all that differ, or only some.
func (s *space) moveBase(ctx context.Context, folder, to string, only set) error {
	l, host := s.Links[folder], s.p.host.repos[folder]
	edits, err := host.private.Diff(ctx, l.Shared, to)
	if err != nil {
		return err
	}
	changes, err := s.p.changesOf(ctx, folder, edits)
	if err != nil {
		return err
	}
	for i, change := range changes {
		if (only == nil || only[change.Path]) && s.p.isVersion(host, change.New, edits[i].New) {
			s.p.put(s.Base, change.Path, change.New)
			delete(s.Conflicts, change.Path)
		}
	}
	l.Shared = to
	return nil
}

// isVersion reports whether a file is exactly as git has it.
func (p *Project) isVersion(host *hostRepo, entry content.Entry, version git.Version) bool {
	if !entry.Exists() || version.Mode == git.NoMode {
		return !entry.Exists() && version.Mode == git.NoMode
	}
	return entry.Kind == cmp.Or(kinds[version.Mode], content.File) && p.blobID(host, entry) == version.ID
}

// blobID names a file as git does. It is empty if the file cannot be read.
func (p *Project) blobID(host *hostRepo, entry content.Entry) string {
	sum := git.BlobHash(host.repo.Format, entry.Size)
	if !entry.Exists() || p.store.Copy(sum, entry) != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}
