package workspace

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/review"
	"atelier/sessions/workspace/stored"
)

const (
	// burstGap is the pause after which an agent's edits count as a new burst of work.
	burstGap        = 10 * time.Second
	keptCheckpoints = 50

	beforeBurst = "before a burst of work"
	beforeMerge = "before a merge"
)

// noteEdits is called before the agent's edits are put in the mirror.
func (s *space) noteEdits(count int) {
	if time.Since(s.lastEdit) > burstGap {
		if err := s.checkpoint(beforeBurst); err != nil {
			slog.Warn("cannot take a checkpoint", "workspace", s.Name, "error", err)
		}
	}
	s.edits += count
	s.lastEdit = time.Now()
	clear(s.stuck)
	s.p.saveSoon()
}

// checkpoint records the workspace's changes. All else is as in the project, and follows it.
func (s *space) checkpoint(reason string) error {
	s.p.state.LastID++
	a := s.newAction(reason, "")
	a.ID = s.p.state.LastID
	a.Time = time.Now()
	for _, name := range s.changed() {
		a.note(name)
		a.Rewrites = append(a.Rewrites, rewrite{Path: name, From: s.work(name), Base: s.base(name)})
	}
	for folder, l := range s.Links {
		a.Heads[folder] = [2]HeadState{l.HeadState}
		a.Sides[folder] = [2]side{l.Side}
		unapplied := s.unapplied(folder)
		a.Commits += unapplied.commits
		for ref := range unapplied.refs {
			a.Count(ref)
		}
	}
	if err := stored.Write(s.p.recordFile(a.ID), a); err != nil {
		return err
	}
	s.Checkpoints = append(s.Checkpoints[max(0, len(s.Checkpoints)+1-keptCheckpoints):], a.Record)
	s.p.saveSoon()
	return nil
}

// Rollback puts a workspace's changes back as they were at a checkpoint: by default the one before
// the agent's last burst of work. The project is not touched.
func (p *Project) Rollback(ctx context.Context, target review.Target) (outcome review.Outcome, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return outcome, err
	}
	defer c.end()
	s, err := c.syncAndClaim(target.Workspace, "rolled back")
	if err != nil {
		return outcome, err
	}
	if err := s.requireCompared("rolled back"); err != nil {
		return outcome, err
	}
	record, found := latest(slices.DeleteFunc(slices.Clone(s.Checkpoints), func(r review.Record) bool { return target.ID == 0 && r.Action != beforeBurst }), review.Target{ID: target.ID})
	if !found {
		return outcome, errors.New("there is no such checkpoint; " + s.summary().Command("workspace checkpoints") + " lists them")
	}
	point, err := p.readRecord(record.ID)
	if err != nil {
		return outcome, err
	}
	then := map[string]rewrite{}
	for _, r := range point.Rewrites {
		then[r.Path] = r
	}
	a := s.newAction("rollback", target.By)
	for _, name := range union(maps.Keys(then), slices.Values(s.changed())) {
		to := s.base(name)
		if r, changed := then[name]; changed {
			to = r.From
		}
		if to != s.work(name) {
			a.Rewrites = append(a.Rewrites, rewrite{name, s.work(name), to, s.base(name)})
		}
	}
	for folder, heads := range point.Heads {
		l := s.Links[folder]
		if l == nil {
			continue
		}
		to := heads[0]
		if !point.fits(folder, l) {
			to = HeadState{l.Shared, l.Shared}
		}
		if now := s.unapplied(folder).commits; l.Head != to.Head && (now > 0 || to.Head != to.Shared) {
			a.Heads[folder] = [2]HeadState{l.HeadState, to}
			a.Commits += max(0, now-point.Commits)
		}
		if sides, kept := point.Sides[folder]; kept {
			then := sides[0].clone()
			// The branch that the cage has left since keeps the commits that it had.
			if on := point.Checkouts[folder].On; l.Side.Refs[on] != "" && heads[0].Head != "" {
				then.Refs[on] = heads[0].Head
			}
			delete(then.Refs, l.On)
			if !then.equal(l.Side) {
				a.Sides[folder] = [2]side{l.Side.clone(), then}
			}
		}
	}
	coming := versions{}
	for _, r := range a.Rewrites {
		coming[r.Path] = r.To
	}
	// Each file of the agent's is among those, so only the project's can be in the way.
	yielding, _ := s.makeRoom(coming)
	if err := s.rewrite(a); err != nil {
		return outcome, err
	}
	for _, name := range yielding {
		s.queuePush(name, content.Entry{}, content.Entry{})
	}
	s.Shown = shown{Files: map[string]review.Change{}}
	// With its base of that time, a file takes the project's later edits again, and never reverts them.
	for _, r := range a.Rewrites {
		if old, changed := then[r.Path]; changed {
			p.put(s.Base, r.Path, old.Base)
			if record.Action == beforeMerge {
				s.Conflicts[r.Path] = [3]content.Entry{old.Base, p.hostAt(r.Path).Entry, r.To}
			}
		}
	}
	outcome.Record = a.Record
	c.conclude(s, &outcome)
	return outcome, nil
}

// Past lists what can be undone, and a workspace's checkpoints.
func (p *Project) Past(ctx context.Context, target review.Target) (past review.Past, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return past, err
	}
	defer c.end()
	c.sync(p.candidates(target.Workspace)...)
	for _, record := range slices.Backward(p.state.Actions) {
		if record.Workspace == cmp.Or(target.Workspace, record.Workspace) {
			past.Actions = append(past.Actions, record)
		}
	}
	for name, s := range p.state.Spaces {
		if name == cmp.Or(target.Workspace, name) {
			past.Checkpoints = append(past.Checkpoints, s.Checkpoints...)
		}
	}
	slices.SortFunc(past.Checkpoints, func(a, b review.Record) int { return b.ID - a.ID })
	return past, nil
}
