package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/review"
)

// rewrite replaces one file of a workspace.
type rewrite struct {
	Path string `cbor:"path"`
	// From and Base are the file and its base before.
	From content.Entry `cbor:"from"`
	To   content.Entry `cbor:"to"`
	Base content.Entry `cbor:"base"`
}

// Undo takes back an apply, a discard, a rollback or a removal.
func (p *Project) Undo(ctx context.Context, target review.Target) (outcome review.Outcome, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return outcome, err
	}
	defer c.end()
	record, done, err := c.claimLatest(target)
	if err != nil {
		return outcome, err
	}
	if err := p.stillThere(); err != nil {
		return outcome, err
	}
	a := &action{Record: review.Record{Workspace: done.Workspace, Action: "undo"}, By: target.By, Undoes: done.ID, Space: done.Space}
	isApply := len(done.Steps)+len(done.Moves) > 0
	if isApply {
		if err := p.planUndo(c.ctx, done, a); err != nil {
			return outcome, err
		}
	}
	if err := c.cancelled(); err != nil {
		return outcome, fmt.Errorf("nothing was undone: %w", err)
	}
	ctx = context.WithoutCancel(ctx)
	s, whole := p.spaceOf(done), true
	if s == nil {
		if s, whole, err = p.revive(done); err != nil {
			return outcome, err
		}
		// Or it would be dropped again at once.
		s.Throwaway = s.Throwaway && done.Action != "drop" && done.Action != "remove"
	}
	a.Workspace, record.Workspace = s.Name, s.Name
	if isApply {
		err = p.perform(ctx, a, &outcome)
	} else {
		err = s.undoRewrite(ctx, done, a)
	}
	if err != nil {
		return outcome, err
	}
	if !whole {
		s.restore(done)
	}
	s.live.stop()
	outcome.Record = record
	// The undo is saved before the guest is waited for, and again with the guest's answer.
	if err := p.save(); err != nil {
		s.queueStep()
		return outcome, err
	}
	c.passOn(s, &outcome, (*space).sync)
	return outcome, p.save()
}

// claimLatest finds the action that target names, and claims its workspace if that is still there.
func (c *call) claimLatest(target review.Target) (review.Record, *action, error) {
	p := c.p
	c.sync()
	var claimed *space
	for {
		record, found := latest(p.state.Actions, target)
		if !found {
			return record, nil, errors.New("there is nothing of the kind to undo; `atelier undo --list` shows what there is")
		}
		done, err := p.readRecord(record.ID)
		if err != nil {
			return record, nil, err
		}
		s := p.spaceOf(done)
		if s == nil || s == claimed {
			return record, done, nil
		}
		// Another action may become the latest during this wait.
		c.run((*space).compareIfUsed, s)
		if err := c.claimFor(s, "undone"); err != nil && !errors.Is(err, errRemoved) {
			return record, nil, err
		}
		_ = p.settle() // the user may have left the branch during the waits; kept as the project's problem
		claimed = s
	}
}

func latest(records []review.Record, target review.Target) (review.Record, bool) {
	for _, record := range slices.Backward(records) {
		if (target.ID == 0 || record.ID == target.ID) && (target.Workspace == "" || strings.EqualFold(record.Workspace, target.Workspace)) {
			return record, true
		}
	}
	return review.Record{}, false
}

func editedSince(names []string, where string) error {
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was undone, as that would overwrite later edits in %s to %s; put those back as they were first", where, sampleOf(names))
}

// planUndo fills a with the steps and moves that take an apply back.
func (p *Project) planUndo(ctx context.Context, done, a *action) error {
	s := p.spaceOf(done)
	if s != nil && s.paused() != "" && len(done.Steps) > 0 {
		return errors.New("nothing was undone: " + s.paused())
	}
	var edited []string
	destinations := p.newDestinationCheck()
	for _, st := range done.Steps {
		destinations.leaving[st.Path] = !st.From.Exists()
	}
	for _, st := range done.Steps {
		host, obstacle := destinations.inspect(st.Path, st.From.Exists())
		back := step{Path: st.Path, From: st.To, To: st.From, FromMode: st.ToMode, ToMode: st.FromMode, Base: [2]content.Entry{st.Base[1], st.Base[0]}, Ignored: st.Ignored, Half: st.Half}
		switch {
		case obstacle == "" && (host.Entry == st.To || host.Entry == st.From):
		case obstacle == "" && done.Live && s != nil && (host.Applied || !host.Exists()) && s.work(st.Path) == host.Entry:
			back.From = host.Entry // live mode's own later version, which the workspace keeps
		default:
			edited = append(edited, st.Path)
		}
		a.Steps = append(a.Steps, back)
	}
	for _, m := range done.Moves {
		back, err := p.reverse(ctx, m)
		if err != nil {
			return err
		}
		a.Moves = append(a.Moves, back)
	}
	return editedSince(edited, "the project")
}

func (p *Project) reverse(ctx context.Context, m refMove) (refMove, error) {
	host := p.host.repos[m.Folder]
	if host == nil {
		return m, errors.New("nothing was undone, as the repository has gone")
	}
	now, err := host.repo.Resolve(ctx, m.Ref)
	if err != nil {
		return m, err
	}
	elsewhere, err := host.repo.CheckedOut(ctx, m.Ref)
	if err != nil {
		return m, err
	}
	current, wasCurrent := m.Ref == cmp.Or(host.Branch, "HEAD"), m.Shared != [2]string{}
	if now != m.To && now != m.From || current != wasCurrent || elsewhere && !current {
		return m, fmt.Errorf("nothing was undone, as %s has moved since, or another branch is checked out", cmp.Or(shortName(m.Ref), "HEAD"))
	}
	if now == m.To && m.Commits > 0 {
		refs, err := host.repo.RefsWith(ctx, cmp.Or(m.First, m.To))
		if err != nil {
			return m, err
		}
		for _, ref := range refs {
			if remote, pushed := strings.CutPrefix(ref, "refs/remotes/"); pushed {
				return m, fmt.Errorf("nothing was undone, as the commits have been pushed to %s; take them back with `git revert`", remote)
			}
		}
	}
	m.From, m.To = m.To, m.From
	m.Stage, m.Unstage = m.Unstage, m.Stage
	slices.Reverse(m.Shared[:])
	slices.Reverse(m.Applied[:])
	slices.Reverse(m.Taken[:])
	return m, stagedInTheWay(ctx, host, m, "undone")
}

// restore gives a workspace that was made anew the work of an apply that has been undone.
func (s *space) restore(done *action) {
	for _, st := range done.Steps {
		if !st.Ignored {
			s.queuePush(st.Path, st.Base[1], st.Base[0])
		}
	}
	for _, m := range done.Moves {
		l := s.linkOf(m.Folder)
		if m.Shared != [2]string{} {
			l.HeadState = HeadState{m.Shared[1], m.Shared[0]}
		} else if m.Ref == git.Stash {
			l.Side.Stashes = []string{m.To}
		} else {
			l.Side.Refs[m.Ref] = cmp.Or(m.Taken[1].Tip, m.To)
		}
	}
}

// linkOf returns the link of a folder, which a workspace that was never mounted does not have yet.
func (s *space) linkOf(folder string) *link {
	if s.Links[folder] == nil {
		l := (&link{}).adopt()
		if host := s.p.host.repos[folder]; host != nil {
			l.HeadState = HeadState{host.view, host.view}
		}
		s.Links[folder] = l
	}
	return s.Links[folder]
}

func (s *space) undoRewrite(ctx context.Context, done, a *action) error {
	var edited []string
	for _, r := range done.Rewrites {
		if work := s.work(r.Path); work != r.To && work != r.From && work != s.base(r.Path) {
			edited = append(edited, r.Path)
		}
	}
	for folder, heads := range done.Heads {
		if l := s.linkOf(folder); !done.fits(folder, l) && s.Made {
			return fmt.Errorf("nothing was undone, as those commits were on %s; check that out in the workspace first", shortName(done.Checkouts[folder].On))
		}
		if s.Links[folder].Head != heads[1].Head && s.unapplied(folder).commits > 0 {
			edited = append(edited, "the commits")
		}
	}
	restored := versions{}
	for _, r := range done.Rewrites {
		restored[r.Path] = r.From
	}
	yielding, inTheWay := s.makeRoom(restored)
	if err := editedSince(append(edited, inTheWay...), "the workspace"); err != nil {
		return err
	}
	for _, name := range yielding {
		s.queuePush(name, content.Entry{}, content.Entry{})
	}
	for _, r := range done.Rewrites {
		s.queuePush(r.Path, r.From, r.Base)
		if pending, is := s.Unpushed[r.Path]; is && r.From.Exists() {
			pending.Undoes = done.ID
			s.Unpushed[r.Path] = pending
		}
	}
	for folder, heads := range done.Heads {
		s.Links[folder].queueMove(heads[0])
	}
	for folder, sides := range done.Sides {
		l := s.linkOf(folder)
		l.queueSide(l.Side.after(sides[1], sides[0], l.On))
	}
	a.Rewrites, a.Commits, a.Refs = done.Rewrites, done.Commits, done.Refs
	s.p.addToHistory(ctx, a, true)
	return nil
}

// makeRoom sorts the files that are in the way of some that are to come back. The project's own
// can give way, and are synced again when there is room. The agent's cannot.
func (s *space) makeRoom(coming versions) (yielding, inTheWay []string) {
	obstacles := s.obstacles()
	for name, entry := range coming {
		if !entry.Exists() {
			continue
		}
		for _, other := range obstacles(name) {
			if _, changes := coming[other]; changes {
				continue
			} else if s.work(other) == s.base(other) {
				yielding = append(yielding, other)
			} else {
				inTheWay = append(inTheWay, other)
			}
		}
	}
	return yielding, inTheWay
}
