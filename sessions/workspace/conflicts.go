package workspace

import (
	"bytes"
	"context"
	"errors"

	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/review"
)

// GiveConflict writes both sides of a conflict into the workspace's file, between markers, for the agent
// to resolve. It cannot see the project's side in any other way. The project is not touched.
func (p *Project) GiveConflict(ctx context.Context, request review.ConflictRequest) (outcome review.Outcome, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return outcome, err
	}
	defer c.end()
	s, err := c.syncAndClaim(request.Workspace, "changed")
	if err != nil {
		return outcome, err
	}
	if err := s.requireCompared("changed"); err != nil {
		return outcome, err
	}
	name := request.Change.Path
	three := s.three(name)
	if three[2] != request.Change.New {
		return outcome, errors.New("the file has changed since it was shown; look at it again")
	}
	marked, _, err := p.merge(c.ctx, three[0], three[1], three[2])
	if err != nil {
		return outcome, err
	}
	if s.Conflicts[name] != three || !marked.Exists() || s.withheld(name) {
		return outcome, errors.New("only a text that both sides have edited can be resolved by line; choose a side")
	}
	if err := s.checkpoint(beforeMerge); err != nil {
		return outcome, err
	}
	s.HandedOver[name] = true
	s.queuePush(name, marked, three[1])
	if err := p.save(); err != nil {
		return outcome, err
	}
	c.conclude(s, &outcome)
	return outcome, nil
}

// hasMarkers reports whether a file that was handed over is still to be resolved. It is no conflict
// any longer, so only a hold keeps a plain apply and live mode from writing the markers to the project.
func (j *judge) hasMarkers(change review.Change) bool {
	if !j.handedOver[change.Path] && !j.handedOver[change.From] {
		return false
	}
	if change.New.Size > 3*git.MaxMerged { // more than both sides and their markers
		return true
	}
	text, err := j.p.store.Read(change.New)
	return err != nil || bytes.Contains(text, []byte("<<<<<<< project")) || bytes.Contains(text, []byte(">>>>>>> workspace"))
}
