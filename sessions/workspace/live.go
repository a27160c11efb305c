package workspace

import (
	"context"
	"slices"
	"time"

	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

const (
	// quietTime lets a deletion of many files be seen whole before any of it is applied.
	quietTime = time.Second
	// More than maxDeletions files within deletionTime, or most of a project, is a mass deletion.
	maxDeletions = 20
	deletionTime = 10 * time.Minute

	byLiveMode = "live mode"
)

// liveMode applies ordinary changes as they happen.
type liveMode struct {
	// chosen is set once the user has decided, which then outranks the settings.
	on, chosen bool
	// waiting is set while there are changes that a later step may apply.
	waiting bool
	// done is the count of edits that have been seen to.
	done      int
	deletions []time.Time
	// withheld holds the files of a mass deletion.
	withheld set
	// mixed holds the files that had uncommitted work of the user's when live mode first wrote them.
	mixed set
}

func (l *liveMode) stop() {
	l.chosen = l.chosen || l.on
	l.on = false
}

// SetLive turns live mode on or off, until the workstation stops.
func (p *Project) SetLive(ctx context.Context, request review.LiveRequest) (review.Summary, error) {
	c, err := p.begin(ctx)
	if err != nil {
		return review.Summary{}, err
	}
	defer c.end()
	s, err := p.space(request.Workspace)
	if err != nil {
		return review.Summary{}, err
	}
	s.live.on = request.On
	s.live.chosen = true
	s.live.done = -1
	setting := "off"
	if request.On {
		setting = "on"
	}
	p.record(event.Event{Kind: event.Operator, Workspace: s.Name, Action: "live", By: request.By, Target: s.Name, Reason: setting})
	c.run((*space).step, s)
	return c.summary(s), nil
}

// mayApplyLive reports whether live mode is on, and nothing holds it up.
func (s *space) mayApplyLive() bool {
	frozen := s.p.options.Frozen != nil && s.p.options.Frozen()
	return s.live.on && !frozen && !s.p.isClosed()
}

func (s *space) applyLive() {
	l, p := &s.live, s.p
	ctx := p.life
	l.waiting = l.on && l.done != s.edits
	if !l.waiting || !s.mayApplyLive() {
		return
	}
	if p.refresh(ctx) != nil || !s.isSyncing() {
		return
	}
	// An event can tell of a file that is gone again, or miss one.
	if s.uncompared {
		s.compare(inBackground)
		_ = p.refresh(ctx) // kept as the project's problem, which pauses sync
	}
	// The user may have paused, or left the branch, during the comparison.
	if s.incomplete != nil || !s.mayApplyLive() || !s.isSyncing() {
		return
	}
	// The files of a checkout, or of an unfinished rebase or merge, are not for the project.
	for _, link := range s.Links {
		if link.Apart || link.Busy || link.locked {
			l.waiting = link.locked
			return
		}
	}
	changes := s.sparingUncommitted(ctx, s.changes())
	deletes := func(change review.Change) bool {
		return change.Old.Size > 0 && 2*change.New.Size <= change.Old.Size || change.Letter() == "D"
	}
	quiet, withheld := time.Since(s.lastEdit) >= quietTime, set{}
	l.deletions = slices.DeleteFunc(l.deletions, func(at time.Time) bool { return time.Since(at) > deletionTime })
	count := len(l.deletions)
	for _, change := range changes {
		if deletes(change) {
			count++
		}
	}
	mass := count > maxDeletions || count > 2 && 2*count > len(p.image.Names)
	l.waiting = false
	changes = slices.DeleteFunc(changes, func(change review.Change) bool {
		switch {
		case !deletes(change):
			return false
		case mass || l.withheld[change.Path]:
			withheld[change.Path] = true
		case !quiet:
			l.waiting = true
		default:
			l.deletions = append(l.deletions, time.Now())
			return false
		}
		return true
	})
	l.withheld = withheld
	if !l.waiting {
		l.done = s.edits
	}
	if len(changes) > 0 {
		_, err := s.apply(ctx, review.Choice{Files: changes, By: byLiveMode}, nil)
		s.sync()
		if err != nil {
			s.problem = err
			l.done = -1
		}
	}
}

// sparingUncommitted leaves out the changes that would wipe the user's uncommitted work, as a stash,
// a checkout or a clean in the cage does: they remove such a file, or put back a version that git has.
func (s *space) sparingUncommitted(ctx context.Context, changes []review.Change) []review.Change {
	p, replaced := s.p, versions{}
	for _, change := range changes {
		if name := change.Source(); change.Old.Exists() && p.host.repos[p.index.owner(name)] != nil && !p.hostAt(name).Applied {
			replaced[name] = p.hostAt(name).Entry
		}
	}
	committed := p.inGit(ctx, replaced)
	ensure(&s.live.mixed)
	for name := range replaced {
		s.live.mixed[name] = !committed[name]
	}
	return slices.DeleteFunc(changes, func(change review.Change) bool {
		host := p.host.repos[p.index.owner(change.Path)]
		if !s.live.mixed[change.Source()] || change.From != "" || host == nil {
			return false
		}
		if change.New.Exists() && !host.repo.Has(ctx, p.blobID(host, change.New)) {
			return false
		}
		// The user may have committed it since.
		return len(p.inGit(ctx, versions{change.Path: p.hostAt(change.Path).Entry})) == 0
	})
}
