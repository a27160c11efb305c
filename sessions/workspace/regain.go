package workspace

import (
	"context"
	"errors"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
)

// A fork and its source have work in common. Once one has applied it, the other no longer counts it as
// its own, and would lose it to an undo as it would any edit of the project's. So a workspace notes what
// it had before such a merge, and goes back to that if the project does.

// keptMerges is how many undos in a row a file or a branch can follow.
const keptMerges = 10

// fileMerge is a merge of an applied file with a workspace's own change to it.
type fileMerge struct {
	Base   content.Entry `cbor:"base"`
	Host   content.Entry `cbor:"host"`
	Work   content.Entry `cbor:"work"`
	Merged content.Entry `cbor:"merged"`
}

// headMerge is a move of HEAD after which some of the agent's commits were the project's.
type headMerge struct {
	Before HeadState `cbor:"before"`
	After  HeadState `cbor:"after"`
}

func pushMerge[T any](merges []T, merge T) []T {
	return append(merges[max(0, len(merges)+1-keptMerges):], merge)
}

// noteMerge is called before a file takes the project's edit.
func (s *space) noteMerge(name string, merged content.Entry) {
	host := s.p.hostAt(name)
	// A deletion does not say who made it.
	if s.work(name) != s.base(name) && (host.Applied || !host.Exists()) {
		s.Merges[name] = pushMerge(s.Merges[name], fileMerge{s.base(name), host.Entry, s.work(name), merged})
	}
}

// regainFiles takes back each merge whose file the project has as it was before. Later work stays.
func (s *space) regainFiles(ctx context.Context) error {
	regained := versions{}
	for name, merges := range s.Merges {
		last := merges[len(merges)-1]
		if s.base(name) != last.Host || s.p.hostAt(name).Entry != last.Base || s.withheld(name) {
			continue
		}
		work, clean, err := s.p.merge(ctx, last.Merged, last.Work, s.work(name))
		if err != nil {
			return err
		} else if clean {
			regained[name] = work
		}
	}
	if len(regained) == 0 {
		return nil
	}
	if err := s.checkpoint(beforeMerge); err != nil {
		return err
	}
	for name, work := range regained {
		s.queuePush(name, work, s.p.hostAt(name).Entry)
		if s.Merges[name] = s.Merges[name][:len(s.Merges[name])-1]; len(s.Merges[name]) == 0 {
			delete(s.Merges, name)
		}
	}
	return nil
}

// noteMerge is called before a rebase moves HEAD to a commit on top of the project's.
func (l *link) noteMerge(ctx context.Context, host *hostRepo, head string) error {
	if l.Head == l.Shared {
		return nil
	}
	before, beforeErr := host.private.Own(ctx, l.Head, l.Shared)
	after, afterErr := host.private.Own(ctx, head, host.view)
	if len(after) < len(before) {
		l.Merges = pushMerge(l.Merges, headMerge{l.HeadState, HeadState{head, host.view}})
	}
	return errors.Join(beforeErr, afterErr)
}

// regainCommits is regainFiles for HEAD.
func (l *link) regainCommits(ctx context.Context, host *hostRepo) error {
	if len(l.Merges) == 0 || l.Apart {
		return nil
	}
	last := l.Merges[len(l.Merges)-1]
	if l.Shared != last.After.Shared || host.view != last.Before.Shared || !host.private.Reaches(ctx, l.Head, last.After.Head) {
		return nil
	}
	later, err := host.private.Own(ctx, l.Head, last.After.Head)
	if err != nil {
		return err
	}
	head, err := host.private.Replay(ctx, later, last.Before.Head)
	if _, conflict := errors.AsType[git.ConflictError](err); conflict {
		return nil
	} else if err != nil {
		return err
	}
	l.Merges = l.Merges[:len(l.Merges)-1]
	return l.moveTo(ctx, host, head)
}
