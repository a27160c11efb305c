package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"atelier/sessions/workspace/review"
)

// Use is a session's claim on a workspace.
type Use struct {
	Session, Name string
	// Parent is a session that runs nothing until this one has ended, as for a setup command.
	Parent string
	// AwaitsSetUp promises that the session writes nothing to the workspace or its home before PassSetUp.
	AwaitsSetUp bool
	// Fresh and Throwaway ask for a new workspace, whose name may be left to Enter.
	Fresh, Throwaway bool
	// Live turns live mode on, unless the user has chosen otherwise.
	Live bool
}

// Enter makes a workspace ready for a cage, and up to date. The guest must be up. If ctx ends first,
// the workspace is still made, and the session has no claim on it.
func (p *Project) Enter(ctx context.Context, use Use) (review.Summary, error) {
	c, err := p.begin(ctx)
	if err != nil {
		return review.Summary{}, err
	}
	defer c.end()
	for {
		s, err := p.spaceFor(use)
		if err != nil {
			return review.Summary{}, err
		}
		entered, err := c.enter(s, use)
		// Another command has given up on the guest, which may only be slow.
		for errors.Is(err, errInterrupted) {
			c.pause()
			entered, err = c.enter(s, use)
		}
		if err != nil {
			return review.Summary{}, fmt.Errorf("workspace %s: %w", s.Name, err)
		}
		if entered {
			// A full disk gives up removed workspaces. If that fails, the session can still free some.
			p.queueDiskWork()
			c.awaitDisk()
			return s.summary(), nil
		}
	}
}

// spaceFor finds or adds the workspace that a session asks for.
func (p *Project) spaceFor(use Use) (*space, error) {
	name, err := CheckName(cmp.Or(use.Name, p.nameFor(use)))
	if err != nil {
		return nil, err
	}
	problem := p.settle()
	s := p.state.Spaces[name]
	switch {
	case s != nil && (use.Fresh || use.Throwaway && !s.Throwaway):
		return nil, fmt.Errorf("workspace %s exists already; choose another name, or none", name)
	case s != nil:
		return s, nil
	case len(p.state.Spaces) >= MaxWorkspaces:
		return nil, errTooManyWorkspaces
	case problem != nil:
		return nil, problem
	}
	s = p.newSpace(name)
	s.Throwaway = use.Throwaway
	s.untouched = true
	return s, nil
}

// enter mounts a workspace and adds a session to it. It reports false if the workspace was removed first.
func (c *call) enter(s *space, use Use) (bool, error) {
	var entered, abandoned bool
	var jobErr error
	done := s.start(func() {
		if s.guest == nil {
			jobErr = s.mount()
		}
		if jobErr != nil {
			return
		}
		// The checkpoint before this session's work is of the mirror, so that has to be whole.
		s.compareIfUsed()
		if abandoned {
			s.dropIfEmpty()
			return
		}
		if errors.Is(s.problem, errInterrupted) {
			jobErr = s.problem
			return
		}
		s.addSession(use)
		entered = true
	})
	// No session can start without the guest, so this wait lasts as long as the job's own limits allow.
	c.timeLeft = c.p.limits.transfer
	if err := c.wait(s.queue, done, anyLag); err != nil {
		abandoned = true
		return false, err
	}
	switch {
	case c.p.isClosed():
		return false, ErrClosed
	case entered || jobErr != nil:
		return entered, jobErr
	}
	return false, c.cancelled()
}

func (s *space) addSession(use Use) {
	if use.Live && !s.live.chosen && !s.Throwaway {
		s.live.on = true
	}
	s.untouched = s.untouched && (use.AwaitsSetUp || use.Parent != "")
	s.uncompared = true
	s.sessions = append(s.sessions, use.Session)
	s.authors.add(use)
	s.lastEdit = time.Time{}
}

var errTooManyWorkspaces = fmt.Errorf("a project can have %d workspaces; remove one with `atelier workspace remove`", MaxWorkspaces)

func (p *Project) nameFor(use Use) string {
	switch {
	case use.Throwaway:
		return p.unusedName("throwaway")
	case use.Fresh:
		return p.unusedName("work")
	}
	return review.Main
}

func (p *Project) unusedName(stem string) string {
	for n := 1; ; n++ {
		if name := fmt.Sprintf("%.36s-%d", stem, n); p.state.Spaces[name] == nil {
			return name
		}
	}
}

// Leave ends a session's claim, and waits until all that it wrote is known. If the guest stalls or
// ctx ends first, the summary's Problem says so, and the rest is done in the background.
func (p *Project) Leave(ctx context.Context, name, session string) review.Summary {
	c, err := p.beginAlways(ctx)
	if err != nil {
		return review.Summary{Name: name, Problem: err.Error()}
	}
	defer c.end()
	s := p.state.Spaces[name]
	if s == nil {
		return review.Summary{Name: name}
	}
	s.sessions = slices.DeleteFunc(s.sessions, func(id string) bool { return id == session })
	p.publish()
	c.run(func(s *space) { s.finishSession(session) }, s)
	if s.isRemoved() {
		c.awaitDisk()
	}
	return c.summary(s)
}

func (s *space) finishSession(session string) {
	// Every edit must be found now if the workspace is about to be dropped or applied, or if one that
	// was found later would be put down to another session.
	if s.Throwaway || s.live.on || len(s.sessions) > 0 {
		s.compare(forCommand)
	} else {
		s.sync()
		s.compareSoon(afterSession)
	}
	s.authors.remove(session)
	if s.edits != s.flushed {
		s.flush()
		s.flushed = s.edits
		s.lastEdit = time.Now().Add(-quietTime)
		s.applyLive()
		// Close decides for itself whether the state is fit to be saved.
		if !s.p.isClosed() {
			err := s.p.save()
			s.problem = cmp.Or(s.problem, err)
		}
	}
	s.dropIfEmpty()
}

// Disconnect is the last use of the guest, after its cages have ended. A workspace that cannot be
// compared and written out in time is left as after a crash.
func (p *Project) Disconnect(ctx context.Context) {
	c, err := p.beginAlways(ctx)
	if err != nil {
		return
	}
	defer c.end()
	defer p.disconnect(errHalted)
	c.maxLag = p.limits.silence // the guest is silent while it writes its disk out
	c.run((*space).unmount, p.candidates("")...)
	c.awaitDisk()
}

func (s *space) unmount() {
	if !s.Open {
		return
	}
	s.compareIfUsed()
	if s.incomplete == nil && s.online() && s.guest.flushNow() {
		s.Open = false
	}
	s.disconnect()
	s.p.unsaved = true
}
