package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/review"
)

// sign gets signatures for a move's new commits, where the user signs. The keys are the client's,
// so it first adds a request to the outcome. Given the client's answer, it moves to the signed commits.
func (o *proposal) sign(ctx context.Context, settings git.Settings, m *refMove, signed map[string]string, outcome *review.Outcome) error {
	host := o.host
	have := host.ownCommits()
	commits, err := host.private.Own(ctx, m.To, have...)
	if err != nil || len(commits) == 0 {
		return err
	}
	m.First = commits[0].ID
	if !settings.On("commit.gpgsign") || isStash(o.Ref) {
		return nil
	}
	if signed[m.To] == "" {
		request := review.Unsigned{Folder: host.repo.Folder, Objects: filepath.Join(host.private.Dir, "objects")}
		for _, commit := range commits {
			request.Commits = append(request.Commits, review.Object{ID: commit.ID, Tree: commit.Tree, Parents: commit.Parents, Author: commit.Author, Message: commit.Message})
		}
		outcome.Unsigned = append(outcome.Unsigned, request)
		return nil
	}
	errUnlike := errors.New("nothing was applied, as the signed commits are not those that were shown; try again")
	if !git.IsID(signed[m.To]) {
		return errUnlike
	}
	copies, err := host.private.Own(ctx, signed[m.To], have...)
	if err != nil {
		return err
	}
	byID := map[string]git.Commit{}
	for _, commit := range copies {
		byID[commit.ID] = commit
	}
	for _, commit := range commits {
		replacement := byID[signed[commit.ID]]
		isReplaced := func(parent, other string) bool { return cmp.Or(signed[parent], parent) == other }
		if len(copies) != len(commits) || replacement.Tree != commit.Tree || replacement.Message != commit.Message || !slices.EqualFunc(commit.Parents, replacement.Parents, isReplaced) {
			return errUnlike
		}
	}
	m.To, m.First = signed[m.To], signed[m.First]
	return nil
}

// Sign runs in the client, which has the user's terminal and agents. It returns the signed copy of each commit.
func Sign(ctx context.Context, requests []review.Unsigned) (map[string]string, error) {
	signed := map[string]string{}
	for _, request := range requests {
		repo, err := git.Find(ctx, request.Folder)
		if repo == nil {
			return nil, cmp.Or(err, fmt.Errorf("there is no repository in %s", request.Folder))
		}
		for _, object := range request.Commits {
			commit := git.Commit{Tree: object.Tree, Author: object.Author, Message: object.Message}
			for _, parent := range object.Parents {
				commit.Parents = append(commit.Parents, cmp.Or(signed[parent], parent))
			}
			if signed[object.ID], err = repo.Sign(ctx, commit, request.Objects); err != nil {
				return nil, fmt.Errorf("nothing was applied, as the commits could not be signed: %w", err)
			}
		}
	}
	return signed, nil
}

// adoptSigned moves the workspace's refs to the signed copies of their commits, or each would land again.
func (s *space) adoptSigned(ctx context.Context, moves []refMove, signed map[string]string) error {
	if len(signed) == 0 {
		return nil
	}
	for _, m := range moves {
		l, host := s.Links[m.Folder], s.p.host.repos[m.Folder]
		if l == nil || host == nil || host.repo.Prefix != "" {
			continue
		}
		replacements, have := maps.Clone(signed), host.cageCommits()
		now := l.Side.clone()
		for ref, id := range l.Side.Refs {
			replacement, err := host.private.Rewrite(ctx, id, have, replacements)
			if err != nil {
				return err
			}
			now.Refs[ref] = replacement
		}
		head, err := host.private.Rewrite(ctx, l.Head, have, replacements)
		if err != nil {
			return err
		}
		l.queueSide(now)
		l.queueMove(HeadState{head, cmp.Or(replacements[l.Shared], l.Shared)})
	}
	return s.p.save()
}
