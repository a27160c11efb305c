package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"atelier/sessions/workspace/review"
)

// Use is a session's claim on a workspace.
type Use struct {
	Session, Name string
	// Fresh and Throwaway ask for a new workspace, whose name may be left to Enter.
	Fresh, Throwaway bool
	// Live turns live mode on, unless the user has chosen otherwise.
	Live bool
}

// Enter makes a workspace ready for a cage, and up to date. The guest must be up.
func (p *Project) Enter(ctx context.Context, use Use) (none review.Summary, _ error) {
	defer p.operate()()
	if use.Name == "" {
		use.Name = p.nameFor(use)
	}
	name, err := CheckName(use.Name)
	if err != nil {
		return none, err
	}
	s, problem := p.state.Spaces[name], p.settle(ctx)
	switch {
	case s != nil && (use.Fresh || use.Throwaway && !s.Throwaway):
		return none, fmt.Errorf("workspace %s exists already; choose another name, or none", name)
	case s != nil:
	case len(p.state.Spaces) >= MaxWorkspaces:
		return none, errTooManyWorkspaces
	case problem != nil:
		return none, problem
	default:
		s = p.newSpace(name)
		s.Throwaway = use.Throwaway
	}
	if s.guest == nil {
		if err := s.mount(ctx); err != nil {
			return none, fmt.Errorf("workspace %s: %w", name, err)
		}
	}
	_ = p.tidyDisk(ctx) // a full disk gives up removed workspaces; if that fails, the session can still free some
	if use.Live && !s.live.chosen && !s.Throwaway {
		s.live.on = true
	}
	// The checkpoint before this session's work is of the mirror, so that has to be whole.
	s.compareIfUsed(ctx)
	s.uncompared = true
	s.sessions, s.author, s.lastEdit = append(s.sessions, use.Session), use.Session, time.Time{}
	return s.summary(), nil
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

// Leave ends a session's claim, once all that it wrote is known.
func (p *Project) Leave(ctx context.Context, name, session string) review.Summary {
	defer p.operate()()
	s := p.state.Spaces[name]
	s.sessions = slices.DeleteFunc(s.sessions, func(id string) bool { return id == session })
	if s.Throwaway || s.live.on {
		s.compare(ctx) // these are dropped or applied at once
	} else {
		s.sync(ctx)
		s.compareSoon(afterSession)
	}
	if s.edits != s.flushed {
		s.flush()
		s.flushed, s.lastEdit = s.edits, time.Now().Add(-quietTime)
		s.applyLive(ctx)
		s.problem = cmp.Or(s.problem, p.save())
	}
	summary := s.summary()
	s.dropIfEmpty(ctx)
	return summary
}

// Part is the last call to the guest, after its cages have ended. A workspace that cannot be
// compared and written out now is left as after a crash.
func (p *Project) Part(ctx context.Context) {
	defer p.operate()()
	for _, s := range p.state.Spaces {
		if s.Open {
			s.compareIfUsed(ctx)
			s.Open = s.incomplete != nil || !s.flushNow()
			s.disconnect()
			p.unsaved = true
		}
	}
	p.options.Dial = nil
}
