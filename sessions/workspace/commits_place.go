package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/workspace/git"
)

// blocked is why commits cannot be applied.
type blocked string

func (b blocked) Error() string { return string(b) }

// placeOnBranch works out the commits that the project's current branch would get.
func (o *proposal) placeOnBranch(ctx context.Context) (err error) {
	host, repo := o.host, o.host.private
	o.on, o.tip = basePoint{host.Head, host.view}, host.view
	o.own, err = o.link.own(ctx, host, HeadState{o.Head, o.Shared})
	if err != nil || len(o.own) == 0 {
		return err
	}
	commits := o.own
	if !repo.Reaches(ctx, o.Head, o.Shared) && !repo.Reaches(ctx, o.Head, host.view) {
		if on, replaces := o.replaceApplied(ctx); replaces {
			o.on = on
			o.tip = o.Head
			o.landing = o.own
			return nil
		}
		if commits, err = o.onShared(ctx); err != nil {
			return o.explain(ctx, err)
		}
	}
	if o.tip, err = repo.Replay(ctx, commits, host.view); err != nil {
		return o.explain(ctx, err)
	}
	o.landing = o.own
	if o.tip != o.Head {
		o.landing, err = repo.Own(ctx, o.tip, host.view)
	}
	return err
}

// explain makes advice of a conflict.
func (o *proposal) explain(ctx context.Context, err error) error {
	conflict, is := errors.AsType[git.ConflictError](err)
	if !is {
		return err
	}
	if gone := o.buildsOnWithdrawn(ctx); gone != "" {
		return blocked(fmt.Sprintf("%v; have the agent run `git rebase --onto project/latest %.12s`", conflict, gone))
	}
	return blocked(conflict.Error() + "; have the agent run `git rebase project/latest`, or apply with --branch")
}

// buildsOnWithdrawn returns a commit in the history that the user has since rewritten or dropped.
func (o *proposal) buildsOnWithdrawn(ctx context.Context) string {
	withdrawn, _ := o.link.withdrawn(ctx, o.host) // this is only for advice
	for _, id := range slices.Backward(withdrawn) {
		if o.host.private.Reaches(ctx, o.Head, id) {
			return id
		}
	}
	return ""
}

// onShared is for an agent that has rewritten commits which are the user's, or are published. Those
// stay, and what it changed of them goes on top as one commit, under its later ones.
func (o *proposal) onShared(ctx context.Context) ([]git.Commit, error) {
	repo, line := o.host.private, git.FirstParents(o.own)
	replaced, err := repo.Own(ctx, o.Shared, o.Head)
	if err != nil {
		return nil, err
	}
	// An amend or a rebase keeps a commit's author and its time.
	count := 1
	for i, commit := range line[:min(len(line), len(replaced))] {
		if slices.ContainsFunc(replaced, func(old git.Commit) bool { return old.Author == commit.Author }) {
			count = i + 1
		}
	}
	squashed := line[count-1]
	var messages []string
	for _, commit := range line[:count] {
		if !slices.ContainsFunc(replaced, func(old git.Commit) bool { return old.Message == commit.Message }) {
			messages = append(messages, commit.Message)
		}
	}
	squashed.Parents = []string{o.Shared}
	squashed.Message = cmp.Or(strings.Join(messages, "\n"), squashed.Message)
	later, err := o.link.own(ctx, o.host, HeadState{o.Head, squashed.ID})
	if err != nil {
		return nil, err
	}
	bottom, err := repo.Store(ctx, squashed)
	if err != nil {
		return nil, err
	}
	head, err := repo.Replay(ctx, later, bottom)
	if err != nil {
		return nil, err
	}
	return o.link.own(ctx, o.host, HeadState{head, o.Shared})
}

// replaceApplied lets an amend or a rebase replace commits that only this workspace put on the
// branch, and that no other ref has.
func (o *proposal) replaceApplied(ctx context.Context) (basePoint, bool) {
	host, applied := o.host, o.link.Applied
	for _, on := range slices.Backward(applied.Before) {
		if applied.After != host.Head || !host.private.Reaches(ctx, o.Head, on.View) {
			continue
		}
		head, err := o.graft(ctx, o.Head, on)
		if err != nil {
			break
		}
		dropped, err := host.private.Own(ctx, host.Head, head)
		if err != nil || len(dropped) == 0 {
			break
		}
		refs, err := host.repo.RefsWith(ctx, dropped[0].ID)
		return on, err == nil && !slices.ContainsFunc(refs, func(ref string) bool { return ref != host.Branch }) && o.buildsOnWithdrawn(ctx) == ""
	}
	return basePoint{}, false
}

// placeApart works out the commits that a ref of their own would bring.
func (o *proposal) placeApart(ctx context.Context) (err error) {
	host, repo := o.host, o.host.private
	peeled, err := repo.Peel(ctx, o.Head)
	if err != nil {
		return err
	}
	o.on, o.tip = basePoint{host.Head, host.view}, peeled[o.Head]
	// A branch that landed as a copy goes on from that copy.
	arrived := host.cageCommits()
	earlier := o.link.Taken[cmp.Or(o.Ref, o.link.On)]
	continues := earlier.Tip != earlier.To && repo.Reaches(ctx, o.tip, earlier.Tip) && host.repo.Has(ctx, earlier.To)
	if continues {
		o.on = basePoint{earlier.To, earlier.Tip}
		arrived = append(arrived, earlier.Tip)
	}
	if o.tip == "" {
		return blocked("it names no commit")
	}
	o.own, err = repo.Own(ctx, o.tip, arrived...)
	if err != nil || len(o.own) == 0 {
		return err
	}
	withdrawn, err := o.link.withdrawn(ctx, host)
	if err != nil {
		return err
	}
	if agents, err := repo.Own(ctx, o.tip, slices.Concat(arrived, withdrawn)...); err != nil {
		return err
	} else if len(agents) < len(o.own) {
		advice := fmt.Sprintf("run `git rebase --onto %s %.12s %s`", cmp.Or(shortName(host.Branch), "project/latest"), cmp.Or(o.buildsOnWithdrawn(ctx), o.own[0].ID), cmp.Or(o.Name, "HEAD"))
		if isStash(o.Ref) {
			advice = "take it back into the files with `git stash pop " + o.Name + "`"
		}
		return blocked("they build on a commit that you have since rewritten or dropped; have the agent " + advice)
	}
	// A subfolder's commits go on top of all that lies beside it now.
	o.landing = o.own
	if host.repo.Prefix != "" && !continues {
		if o.tip, err = repo.Replay(ctx, git.FirstParents(o.own), host.view); err != nil {
			return o.explain(ctx, err)
		}
		o.landing, err = repo.Own(ctx, o.tip, host.view)
	}
	return err
}

// graft turns the cage's commits up to head into the project's.
func (o *proposal) graft(ctx context.Context, head string, on basePoint) (string, error) {
	if o.host.repo.Prefix == "" && on.Head == on.View {
		return head, nil
	}
	commits, err := o.host.private.Own(ctx, head, on.View)
	if err != nil {
		return "", err
	}
	return o.host.private.Graft(ctx, commits, o.host.repo.Prefix, on.Head)
}
