package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/patch"
	"atelier/sessions/workspace/review"
)

// Apply writes a choice of changes to the project. It judges them itself, whatever they say.
func (p *Project) Apply(ctx context.Context, choice review.Choice) (outcome review.Outcome, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return outcome, err
	}
	defer c.end()
	s, err := p.space(choice.Workspace)
	if err != nil {
		return outcome, err
	}
	outcome, err = c.apply(s, choice)
	if err != nil || len(outcome.Unsigned) > 0 {
		return outcome, err
	}
	s.decided(choice, outcome)
	c.conclude(s, &outcome)
	return outcome, nil
}

// apply plans again whenever a plan needs LFS files from the guest, as the project may change while they come.
func (c *call) apply(s *space, choice review.Choice) (review.Outcome, error) {
	lease := c.p.store.Lease()
	defer lease.Release()
	asked := set{}
	for {
		if err := c.claimFor(s, "applied"); err != nil {
			return review.Outcome{}, err
		}
		if err := c.p.settle(); err != nil {
			return review.Outcome{}, err
		}
		outcome, err := s.apply(c.ctx, choice, asked)
		missing, needsGuest := errors.AsType[lfsNeededError](err)
		if !needsGuest {
			return outcome, err
		}
		for _, name := range missing {
			asked[name] = true
		}
		c.run(func(s *space) {
			if s.online() {
				_, _ = s.fetch(lease, requests(wire.Read, missing)) // the next plan shows a failure
			}
		}, s)
	}
}

// conclude passes the effects of a decision on to the workspace, and drops a throwaway one that it has emptied.
func (c *call) conclude(s *space, outcome *review.Outcome) {
	decision := outcome.ID
	c.passOn(s, outcome, func(s *space) {
		s.sync()
		drop := s.dropIfEmpty()
		s.p.undoFirst(decision, drop)
	})
	if s.isRemoved() {
		outcome.After.Gone = true
		c.awaitDisk()
	}
}

// undoFirst makes a plain undo take back a decision, which brings its workspace back too, and not the drop that followed it.
func (p *Project) undoFirst(decision, drop int) {
	actions := p.state.Actions
	i := slices.IndexFunc(actions, func(r review.Record) bool { return r.ID == decision })
	j := slices.IndexFunc(actions, func(r review.Record) bool { return r.ID == drop })
	if i >= 0 && j > i {
		record := actions[j]
		copy(actions[i+1:], actions[i:j])
		actions[i] = record
		p.saveSoon()
	}
}

// passOn runs the job that gives the guest the effects of a decision, and completes the outcome.
func (c *call) passOn(s *space, outcome *review.Outcome, job func(*space)) {
	c.p.saveSoon()
	c.run(job, s)
	outcome.After = c.summary(s)
	outcome.Told = c.p.takeNotes()
}

// apply makes no guest I/O. It obeys ctx until its first write. asked holds the LFS files that the guest has been asked for.
func (s *space) apply(ctx context.Context, choice review.Choice, asked set) (outcome review.Outcome, err error) {
	if paused := s.paused(); paused != "" && choice.Branch == "" {
		return outcome, fmt.Errorf("nothing was applied: %s; go back, or move the work here with %s", paused, s.summary().Command("workspace carry"))
	}
	if choice.Whole && choice.Branch == "" && s.summary().Unfinished {
		return outcome, fmt.Errorf("nothing was applied, as git has a rebase or merge under way in workspace %s; have the agent finish or abort it, or name single files", s.Name)
	}
	if choice.Branch != "" {
		choice.Files = nil
		choice.Histories = slices.Concat(choice.Histories, choice.Others)
		if len(choice.Histories) == 0 {
			return outcome, fmt.Errorf("the workspace has no unapplied %s, and no commits to put on a new branch; %s lists what it has", choice.Branch, s.summary().Command("diff --list"))
		}
	}
	if choice.Hunk > 0 {
		if choice.Files, _, err = s.p.splitHunk(choice); err != nil {
			return outcome, err
		}
	}
	j, err := s.newJudge(ctx)
	if err != nil {
		return outcome, err
	}
	a := s.newAction("apply", choice.By)
	a.Live = choice.By == byLiveMode
	if err := s.planFiles(ctx, j, choice, a, &outcome); err != nil {
		return outcome, err
	}
	for _, history := range choice.Histories {
		var reason blocked
		if err := s.planCommits(ctx, j, choice, history, a, &outcome, asked); errors.As(err, &reason) {
			outcome.Blocked = append(outcome.Blocked, string(reason))
		} else if err != nil {
			return outcome, err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return review.Outcome{}, fmt.Errorf("nothing was applied: %w", err)
	}
	ctx = context.WithoutCancel(ctx)
	if len(a.Steps)+len(a.Moves) == 0 || len(outcome.Unsigned) > 0 {
		return outcome, nil
	}
	if err := s.p.perform(ctx, a, &outcome); err != nil {
		return outcome, err
	}
	return outcome, s.adoptSigned(ctx, a.Moves, choice.Signed)
}

// splitHunk returns the change that makes one hunk of a file, and the file without that hunk.
func (p *Project) splitHunk(choice review.Choice) (with []review.Change, without content.Entry, err error) {
	if len(choice.Files) != 1 || choice.Files[0].Letter() != "M" || choice.Files[0].New.Kind == content.Link {
		return nil, without, errors.New("a hunk can be chosen only of one file that both sides have; take the whole file")
	}
	change := choice.Files[0]
	made, unmade, err := p.splitText(change, choice.Hunk)
	if err != nil {
		return nil, without, fmt.Errorf("%s: %w", change.Path, err)
	}
	if without, err = p.store.Put(change.New.Kind, bytes.NewReader(unmade)); err != nil {
		return nil, without, err
	}
	change.New, err = p.store.Put(change.Old.Kind, bytes.NewReader(made))
	return []review.Change{change}, without, err
}

func (p *Project) splitText(change review.Change, hunk int) (made, unmade []byte, err error) {
	old, err := p.store.Read(change.Old)
	if err != nil {
		return nil, nil, err
	}
	now, err := p.store.Read(change.New)
	if err != nil {
		return nil, nil, err
	}
	return patch.Split(old, now, hunk)
}

// halves splits a rename into a removal and an addition.
func halves(change review.Change) []review.Change {
	if change.From == "" {
		return []review.Change{change}
	}
	return []review.Change{{Path: change.From, Old: change.Old}, {Path: change.Path, New: change.New}}
}

func (s *space) planFiles(ctx context.Context, j *judge, choice review.Choice, a *action, outcome *review.Outcome) error {
	var allowed []review.Change
	destinations := s.p.newDestinationCheck()
	for _, change := range choice.Files {
		v := j.of(change)
		change.Held = v.Reason
		change.Refused = cmp.Or(v.refused, change.Refused)
		change.Conflict = ""
		if change.Refused != "" || !v.allows(change.Path, choice.Yes) {
			outcome.Waiting = append(outcome.Waiting, change)
			continue
		}
		allowed = append(allowed, change)
		if name := change.Source(); change.From != "" || !change.New.Exists() {
			destinations.leaving[name] = true
		}
	}
	for _, change := range allowed {
		steps, obstacle, err := s.planChange(ctx, destinations, change, choice.OnConflict)
		if err != nil {
			return fmt.Errorf("%s: %w", change.Path, err)
		}
		change.Conflict = obstacle
		if obstacle != "" {
			outcome.Waiting = append(outcome.Waiting, change)
			continue
		}
		// Another command may have applied it a moment ago.
		if !slices.ContainsFunc(steps, func(st step) bool { return st.From != st.To || st.Base[0] != st.Base[1] }) {
			continue
		}
		if last := steps[len(steps)-1]; last.To != change.New {
			outcome.Merged = append(outcome.Merged, change.Path)
		}
		steps[0].Half = len(steps) > 1
		a.Steps = append(a.Steps, steps...)
	}
	return nil
}

// planChange returns the steps that make a change. The project's edits to a renamed file go with it.
func (s *space) planChange(ctx context.Context, destinations *destinationCheck, change review.Change, resolution review.Resolution) (steps []step, obstacle string, err error) {
	parts, followed := halves(change), false
	if change.From != "" && s.p.hostAt(change.From).Stored == "" && !s.p.leftOut(change.From) {
		if host, _ := destinations.inspect(change.From, false); host.Exists() && host.Entry != change.Old {
			parts[1].New, obstacle, err = s.p.resolveMerge(ctx, change, host.Entry, resolution)
			if err != nil || obstacle != "" {
				return nil, obstacle, err
			}
			parts[0].Old, followed = host.Entry, true
		}
	}
	for _, part := range parts {
		st, obstacle, err := s.planFile(ctx, destinations, part, resolution)
		if err != nil || obstacle != "" {
			return nil, obstacle, err
		}
		steps = append(steps, st)
	}
	// If the workspace has not had those edits yet, they are still to be synced.
	if followed && s.base(change.From) == change.Old {
		steps[0].Base[1], steps[1].Base[1] = content.Entry{}, change.New
	}
	return steps, "", nil
}

// resolveMerge returns what a change makes of the project's version of a file.
func (p *Project) resolveMerge(ctx context.Context, change review.Change, host content.Entry, resolution review.Resolution) (_ content.Entry, obstacle string, err error) {
	result, clean, err := p.merge(ctx, change.Old, host, change.New)
	switch {
	case err != nil || clean:
	case resolution == review.TakeWorkspace:
		result = change.New
	case resolution != review.WriteMarkers:
		obstacle = conflictReason(change.Old, host, change.New)
	case !result.Exists():
		obstacle = conflictReason(change.Old, host, change.New) + ", and markers cannot show that; `--conflict workspace` takes the agent's side"
	}
	return result, obstacle, err
}

func (s *space) planFile(ctx context.Context, destinations *destinationCheck, change review.Change, resolution review.Resolution) (_ step, obstacle string, err error) {
	name := change.Path
	host, obstacle := destinations.inspect(name, change.New.Exists())
	if obstacle != "" {
		return step{}, obstacle, nil
	}
	// Of a filtered file the workspace knows only what git stores, so nothing can be merged with it.
	known := host.Entry
	if given := s.p.hostAt(name); given.Stored != "" && given.Entry == change.Old {
		known = given.Entry
	}
	result, obstacle, err := s.p.resolveMerge(ctx, change, known, resolution)
	if err != nil || obstacle != "" {
		return step{}, obstacle, err
	}
	st := step{Path: name, From: host.Entry, To: result, FromMode: host.Stamp.Mode.Perm(), Ignored: change.Ignored, Ours: host.Applied}
	if host.Exists() && host.Kind != content.Link {
		st.ToMode = modeFor(result.Kind, st.FromMode)
	}
	// The project's edits may have reached the base since the change was shown.
	switch base := s.base(name); {
	case change.Ignored:
		st.Base = [2]content.Entry{s.AppliedIgnored[name], change.New}
	case base == change.Old:
		st.Base = [2]content.Entry{base, change.New}
	case base == host.Entry && s.p.hostAt(name).Stored == "":
		st.Base = [2]content.Entry{base, result}
	default:
		st.Base = [2]content.Entry{base, base}
	}
	return st, "", nil
}
