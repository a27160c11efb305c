package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"atelier/guest/wire"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
	"atelier/sessions/workspace/stored"
)

// Fork makes a workspace with all that another has now: its changes, commits, ignored files and
// home. The guest must be up. If ctx ends first, the workspace is still made.
func (p *Project) Fork(ctx context.Context, request review.ForkRequest) (summary review.Summary, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return summary, err
	}
	defer c.end()
	if request.From == "" && p.state.Spaces[review.Main] != nil {
		request.From = review.Main
	}
	source, err := p.space(request.From)
	if err != nil {
		return summary, err
	}
	_ = p.settle() // kept as the project's problem
	var fork *space
	err = c.runWhole(source, func() (err error) {
		fork, err = source.fork(request)
		return err
	})
	if err != nil {
		return summary, fmt.Errorf("workspace %s was not forked: %w", source.Name, err)
	}
	return fork.summary(), nil
}

// runWhole queues a job that cannot do without the guest, and waits as long as the job's own limits allow.
func (c *call) runWhole(s *space, job func() error) error {
	jobErr := errRemoved
	done := s.start(func() { jobErr = job() })
	c.timeLeft = c.p.limits.transfer
	if err := c.wait(s.queue, done, anyLag); err != nil {
		return err
	}
	if c.p.isClosed() {
		return ErrClosed
	}
	return jobErr
}

// fork is a job of the source.
func (s *space) fork(request review.ForkRequest) (*space, error) {
	p := s.p
	if _, err := p.nameForFork(s, request.Name); err != nil {
		return nil, err
	}
	if err := s.mountAndCompare(); err != nil {
		return nil, err
	}
	// Deleting a file from a layer takes room, so layers must never fill the disk.
	if p.diskIsNearlyFull() {
		return nil, errors.New("the VM's disk is nine tenths full; free some room, or raise `disk` in your settings and run `atelier stop`")
	}
	name, err := p.nameForFork(s, request.Name) // it may have been taken meanwhile
	if err != nil {
		return nil, err
	}
	// Until it is Made, a crash leaves it like any workspace that the VM's disk has lost.
	fork := p.newSpace(name)
	fork.Branch = s.Branch
	_, endTurn := fork.queue.reserve() // the first turn is ready at once
	defer endTurn()
	if err := cmp.Or(fork.copyMirror(s), fork.awaitDiskName()); err != nil {
		return nil, errors.Join(err, fork.remove(0))
	}
	if err := s.forkOnDisk(name, len(s.sessions) > 0); err != nil {
		return nil, errors.Join(err, fork.remove(0))
	}
	fork.Made = true
	p.record(event.Event{Kind: event.Operator, Workspace: name, Action: "fork", By: request.By, Target: name, Reason: "of workspace " + s.Name})
	// A running agent may have written since the source was compared. A failure shows in the summary.
	fork.Open, fork.uncompared = true, true
	fork.compare(forCommand)
	fork.flush() // the host has no copy of the ignored files and the home
	return fork, nil
}

func (p *Project) nameForFork(source *space, wanted string) (string, error) {
	name, err := CheckName(cmp.Or(wanted, p.unusedName(source.Name)))
	switch {
	case err != nil:
		return "", err
	case p.state.Spaces[name] != nil:
		return "", fmt.Errorf("workspace %s exists already; choose another name", name)
	case len(p.state.Spaces) >= MaxWorkspaces:
		return "", errTooManyWorkspaces
	}
	return name, nil
}

func (s *space) ensureMounted() error {
	s.dropLostConnection()
	if s.guest != nil {
		return nil
	}
	return s.mount()
}

// mountAndCompare fails unless the mirror is whole.
func (s *space) mountAndCompare() error {
	if err := s.ensureMounted(); err != nil {
		return err
	}
	s.compareIfUsed()
	if !s.online() {
		return cmp.Or(s.incomplete, s.problem, errHalted)
	}
	return s.incomplete
}

// copyMirror takes what another workspace knows of its files and commits. Its checkpoints, and what
// the user was shown of it, stay its own.
func (s *space) copyMirror(other *space) error {
	from := &space{}
	if err := stored.Copy(from, other); err != nil {
		return err
	}
	from.adopt(s.p)
	s.Base, s.Work, s.Versions, s.Gone, s.Seen = from.Base, from.Work, from.Versions, from.Gone, from.Seen
	s.Unpushed, s.Conflicts, s.Unreadable, s.Nested = from.Unpushed, from.Conflicts, from.Unreadable, from.Nested
	s.Rules, s.Skipped, s.AppliedIgnored, s.Links = from.Rules, from.Skipped, from.AppliedIgnored, from.Links
	s.Read, s.HandedOver, s.Written, s.Merges = from.Read, from.HandedOver, from.Written, from.Merges
	clear(s.again)
	clear(s.stuck)
	s.p.saveSoon()
	return nil
}

// forkOnDisk has the guest fork the workspace. Unless that is in use the guest unmounts it, so it is mounted again.
func (s *space) forkOnDisk(to string, inUse bool) error {
	s.disconnect()
	s.Rescan = true // events are lost with the connection
	if err := s.queue.forkOnDisk(wire.ForkRequest{From: s.Name, To: to, InUse: inUse}); err != nil {
		return errors.Join(err, s.mount())
	}
	return s.mount()
}

func (q *queue) forkOnDisk(request wire.ForkRequest) error {
	// An earlier try may have left a part.
	if err := q.dropFromDisk(request.To); err != nil {
		return err
	}
	return q.callSilently(func(ctx context.Context) error {
		_, err := wire.ForkWorkspace.Call(ctx, q.p.options.Dial, request)
		return err
	})
}
