package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/event"
)

// The pauses after which the mirror is compared with nobody asking, so that it is whole by the next checkpoint.
const (
	afterSession = 200 * time.Millisecond
	afterBurst   = 2 * time.Second
)

// sync brings the mirror up to date with the guest's events, and the workspace with the project.
// A failure is kept as the workspace's problem: what is mirrored can still be reviewed.
func (s *space) sync(ctx context.Context) { s.exchange(ctx, false) }

// compare is a sync that trusts no event. Whatever shows, writes or destroys work comes after one,
// and heeds s.incomplete.
func (s *space) compare(ctx context.Context) {
	compared := s.exchange(ctx, true)
	switch {
	case compared || !s.unknown() && (!s.Open || !s.uncompared):
		s.incomplete = nil
	case s.p.reachable():
		s.incomplete = cmp.Or(s.problem, errors.New("the VM did not answer"))
	case s.Recover:
		s.incomplete = errors.New("the VM did not stop cleanly, and is not running")
	case s.Unsurveyed:
		s.incomplete = errUnsurveyed
	default:
		s.incomplete = errors.New("the VM is paused, has gone, or waits for room on the disk")
	}
}

// compareIfUsed spares the comparison if no cage has run since the last.
func (s *space) compareIfUsed(ctx context.Context) {
	if s.uncompared || s.unknown() || s.incomplete != nil {
		s.compare(ctx)
	} else {
		s.sync(ctx)
	}
}

func (s *space) compareSoon(pause time.Duration) {
	if s.comparer != nil {
		s.comparer.Reset(pause)
		return
	}
	s.comparer = time.AfterFunc(pause, func() {
		s.p.background(func() {
			if s.p.state.Spaces[s.Name] == s && s.uncompared && s.online() {
				s.unasked = true
				s.compare(s.p.life)
				s.unasked = false
				s.applyLive(s.p.life)
			}
		})
	})
}

var errUnsurveyed = errors.New("an earlier Atelier did not look at all of it, and the VM is not running")

// unknown reports whether no clean stop's comparison stands for the workspace.
func (s *space) unknown() bool { return s.Recover || s.Unsurveyed }

// uncertainty says why the workspace may have work that its summary does not count.
func (s *space) uncertainty() error {
	err := s.incomplete
	for folder := range s.Links {
		err = cmp.Or(err, s.unapplied(folder).err)
	}
	return err
}

// requireCompared fails if the workspace may have moved on from the mirror.
func (s *space) requireCompared(verb string) error {
	if s.incomplete != nil && !errors.Is(s.incomplete, errUnsurveyed) {
		return fmt.Errorf("nothing was %s, as workspace %s may have work that is not listed: %w", verb, s.Name, s.incomplete)
	}
	return nil
}

// exchange reports whether it compared all of the workspace.
func (s *space) exchange(ctx context.Context, all bool) (compared bool) {
	var problems []error
	if s.guest == nil && (s.Open || all && s.unknown()) && s.p.reachable() {
		problems = append(problems, s.mount(ctx))
	}
	pull := func(all bool) {
		problems = append(problems, s.push())
		all, err := s.pull(all)
		err = cmp.Or(err, s.pullCommits(ctx, all))
		problems = append(problems, err)
		if compared = all && err == nil; compared {
			s.uncompared, s.Recover, s.Unsurveyed, s.incomplete = len(s.sessions) > 0, false, false, nil
		}
	}
	if s.online() {
		pull(all || s.unknown())
	}
	s.followBranch(ctx)
	syncing := s.paused() == "" && !s.p.host.switching && s.p.host.problem == nil
	// Where the guest may be ahead of the mirror, a merge could be of the wrong versions.
	if syncing && !s.Recover && s.mergedAt != s.p.revision {
		if !compared && s.uncompared && s.online() && s.needsMerge() {
			pull(true)
		}
		problems = append(problems, s.rebaseAll(ctx), s.mergeHostEdits(ctx))
	}
	if s.online() {
		problems = append(problems, s.push(), s.pushCommits(ctx, syncing))
	}
	s.problem = cmp.Or(problems...)
	if s.guest != nil && s.guest.lost != nil {
		if violation, is := errors.AsType[*rpc.ProtocolError](s.guest.lost); is && s.p.options.Broken != nil {
			s.p.options.Broken(violation)
		}
		s.disconnect()
		s.Rescan = true
	}
	return compared
}

// paused says why nothing flows either way, if that is so.
func (s *space) paused() string {
	switch host := s.p.host.repos[""]; {
	case host == nil || s.Made && s.Links[""] == nil:
		return ""
	case host.Busy != "":
		return "the project is in the middle of a " + host.Busy
	case host.Branch != s.Branch:
		return fmt.Sprintf("the project is on %s, and this workspace belongs to %s", branchName(host.Branch), branchName(s.Branch))
	}
	return ""
}

// followBranch moves the workspace along when the project goes to another branch at the same commit.
func (s *space) followBranch(ctx context.Context) {
	host, l := s.p.host.repos[""], s.Links[""]
	if host == nil || l == nil || host.Branch == s.Branch || host.Branch == "" || host.Busy != "" {
		return
	}
	left := host.tips[s.Branch]
	_, known := l.Refs[host.Branch]
	// With the VM down, the user may have committed on the new branch by now.
	if host.view == l.Shared || host.Head == left || !known && left != "" && host.origin(ctx) == left {
		s.Branch = host.Branch
		s.p.saveSoon()
	}
}

func branchName(ref string) string {
	return cmp.Or(strings.TrimPrefix(ref, "refs/heads/"), "a detached HEAD")
}

// tell keeps a note for the next command, and journals it.
func (s *space) tell(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if len(s.Notes) < maxDetailed {
		s.Notes = append(s.Notes, "workspace "+s.Name+": "+note)
	}
	s.p.record(event.Event{Kind: event.Change, Action: "repaired", Target: s.Name, Reason: note})
	s.p.saveSoon()
}

// takeNotes returns what the user has not been told yet.
func (p *Project) takeNotes() (notes []string) {
	for _, name := range sortedKeys(p.state.Spaces) {
		if s := p.state.Spaces[name]; len(s.Notes) > 0 {
			notes, s.Notes = append(notes, s.Notes...), nil
			p.saveSoon()
		}
	}
	return notes
}
