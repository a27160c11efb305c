package workspace

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"atelier/guest/rpc"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (s *space) summary() review.Summary {
	if s.counted != s.p.revision {
		s.count = len(s.changes())
		s.counted = s.p.revision
	}
	summary := review.Summary{
		Name: s.Name, Branch: strings.TrimPrefix(s.Branch, "refs/heads/"), Changes: s.count, Conflicts: len(s.Conflicts),
		Sessions: slices.Clone(s.sessions), Live: s.live.on, Throwaway: s.Throwaway, Paused: s.paused(), Problem: textOf(s.problem), Edits: s.edits,
	}
	summary.Carriable = summary.Paused != "" && s.p.host.repos[""].Busy == ""
	for folder := range s.Links {
		unapplied := s.unapplied(folder)
		summary.Commits += unapplied.commits
		for ref := range unapplied.refs {
			summary.Count(ref)
		}
		summary.Problem = cmp.Or(summary.Problem, textOf(unapplied.err))
		summary.Unfinished = summary.Unfinished || s.Links[folder].Busy
	}
	if !s.unknown() {
		summary.Problem = cmp.Or(summary.Problem, textOf(s.incomplete))
	}
	if s.Recover {
		summary.Problem = cmp.Or(summary.Problem, "the VM did not stop cleanly, so it may have more changes")
	}
	return summary
}

// wholeMiB keeps each small write from being news.
func wholeMiB(size int64) int64 { return (size + 1<<20 - 1) &^ (1<<20 - 1) }

func (p *Project) describe(summary func(*space) review.Summary) *review.Status {
	status := &review.Status{
		Workspaces: []review.Summary{}, Used: wholeMiB(p.state.Used), Cap: p.options.Cap,
		Stored: wholeMiB(p.state.Stored + p.state.Untidy), Problem: textOf(p.host.problem),
	}
	for _, name := range sortedKeys(p.state.Spaces) {
		status.Workspaces = append(status.Workspaces, summary(p.state.Spaces[name]))
	}
	for name, reason := range p.state.LeftOut {
		if reason == Secret && p.leftOut(name) {
			status.Secrets++
		}
	}
	return status
}

func (p *Project) publish() {
	status := p.describe((*space).summary)
	old := p.status.Swap(status)
	if !reflect.DeepEqual(old, status) && old != nil && p.options.Changed != nil {
		p.options.Changed()
	}
}

// Status never waits, and may be a moment old. After Close it is the last one.
func (p *Project) Status() review.Status { return *p.status.Load() }

// Survey is Status with all that either side has done so far.
func (p *Project) Survey(ctx context.Context, _ rpc.Nothing) (review.Status, error) {
	c, err := p.begin(ctx)
	if err != nil {
		return review.Status{}, err
	}
	defer c.end()
	c.sync(p.candidates("")...)
	if err := c.cancelled(); err != nil {
		return review.Status{}, err
	}
	return *p.describe(c.summary), nil
}

// Carry moves a workspace's work to the branch that the project is on.
func (p *Project) Carry(ctx context.Context, target review.Target) (summary review.Summary, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return summary, err
	}
	defer c.end()
	s, err := c.syncAndClaim(target.Workspace, "carried")
	switch {
	case err != nil:
		return summary, err
	case s.paused() == "":
		return s.summary(), nil
	case !s.summary().Carriable:
		return summary, errors.New(s.paused() + "; finish or abort that first")
	}
	s.Branch = p.host.repos[""].Branch
	p.record(event.Event{Kind: event.Operator, Workspace: s.Name, Action: "carry", By: target.By, Target: s.Name, Reason: "to " + branchName(s.Branch)})
	var outcome review.Outcome
	c.conclude(s, &outcome)
	return outcome.After, nil
}
