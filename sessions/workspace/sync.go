package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"atelier/sessions/event"
)

// The pauses after which the mirror is compared with nobody asking, so that it is whole by the next checkpoint.
const (
	afterSession = 200 * time.Millisecond
	afterBurst   = 2 * time.Second
)

// syncMode says how much of a workspace a sync looks at.
type syncMode int

const (
	// byEvents looks only where the guest has had events.
	byEvents syncMode = iota
	// inBackground and forCommand look at all of it. Only forCommand repairs a repository that is in use.
	inBackground
	forCommand
)

// sync brings the mirror up to date with the guest's events, and the workspace with the project.
// A failure is kept as the workspace's problem: what is mirrored can still be reviewed.
func (s *space) sync() { s.exchange(byEvents) }

// compare is a sync that trusts no event. Whatever shows, writes or destroys work comes after one,
// and heeds s.incomplete.
func (s *space) compare(mode syncMode) {
	compared := s.exchange(mode)
	switch {
	case compared || !s.unknown() && !s.mayBeAhead():
		s.incomplete = nil
	case s.p.reachable():
		s.incomplete = cmp.Or(s.problem, errStalled)
	case s.Recover:
		s.incomplete = errors.New("the VM did not stop cleanly, and is not running")
	case s.Unsurveyed:
		s.incomplete = errUnsurveyed
	default:
		s.incomplete = errHalted
	}
}

// compareIfUsed spares the comparison if no cage has run since the last.
func (s *space) compareIfUsed() {
	if s.uncompared || s.unknown() || s.incomplete != nil {
		s.compare(forCommand)
	} else {
		s.sync()
	}
}

func (s *space) compareSoon(pause time.Duration) {
	if s.comparer != nil {
		s.comparer.Reset(pause)
		return
	}
	job := func() {
		if s.uncompared && s.online() {
			s.compare(inBackground)
			s.applyLive()
		}
	}
	s.comparer = time.AfterFunc(pause, func() {
		s.p.background(func() { s.start(job) })
	})
}

var errUnsurveyed = errors.New("an earlier Atelier did not look at all of it, and the VM is not running")

// unknown reports whether no clean stop's comparison stands for the workspace.
func (s *space) unknown() bool { return s.Recover || s.Unsurveyed }

// mayBeAhead reports whether a cage has run since the last comparison. A session that ends during a
// command's wait leaves it so.
func (s *space) mayBeAhead() bool { return s.Open && s.uncompared }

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

// exchange reports whether it compared all of the workspace. It goes on after a failure, as the
// host's half of a sync needs no guest, and keeps the first as the workspace's problem.
func (s *space) exchange(mode syncMode) (compared bool) {
	p := s.p
	var problems []error
	note := func(err error) { problems = append(problems, err) }
	pull := func(mode syncMode) {
		note(s.push())
		var err error
		compared, err = s.pull(mode)
		note(err)
	}
	s.dropLostConnection()
	if s.guest == nil && (s.Open || mode != byEvents && s.unknown()) && p.reachable() {
		note(s.mount())
	}
	if s.online() {
		pull(mode)
	}
	s.followBranch(p.life)
	// Where the guest may be ahead of the mirror, a merge could be of the wrong versions.
	if s.mergeIsDue() && !compared && s.uncompared && s.online() && s.needsMerge() {
		pull(cmp.Or(mode, forCommand))
		s.followBranch(p.life)
	}
	if s.mergeIsDue() {
		note(s.rebaseAll(p.life))
		note(s.mergeHostEdits(p.life))
	}
	if p.host.switching {
		p.followed = -1 // Follow comes back once the checkout has ended
	}
	// The refs that are pushed must be those that the files were merged with, whatever the user does meanwhile.
	repos, syncing := p.host.repos, s.isSyncing()
	if s.online() {
		note(s.push())
		note(s.pushCommits(p.life, repos, syncing))
	}
	s.problem = cmp.Or(problems...)
	s.dropLostConnection()
	return compared
}

// pull mirrors the agent's files and commits, and reports whether it compared all of them.
func (s *space) pull(mode syncMode) (compared bool, err error) {
	// A session that ends meanwhile may have written after the guest was asked.
	inUse := len(s.sessions) > 0
	// Commits are mirrored even if some folder cannot be read.
	all, filesErr := s.pullFiles(mode != byEvents || s.unknown())
	commitsErr := s.pullCommits(s.p.life, all, all && mode != inBackground)
	if err := cmp.Or(filesErr, commitsErr); err != nil || !all {
		return false, err
	}
	s.uncompared = inUse
	s.Recover, s.Unsurveyed = false, false
	s.incomplete = nil
	return true, nil
}

// isSyncing reports whether the project's edits may go to the workspace just now.
func (s *space) isSyncing() bool {
	return s.paused() == "" && !s.p.host.switching && s.p.host.problem == nil
}

func (s *space) mergeIsDue() bool { return s.isSyncing() && !s.Recover && s.mergedAt != s.p.revision }

// paused says why sync is paused, if that is so.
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
	s.p.record(event.Event{Kind: event.Change, Workspace: s.Name, Action: "repaired", Target: s.Name, Reason: note})
	s.p.saveSoon()
}

// takeNotes returns what the user has not been told yet.
func (p *Project) takeNotes() (notes []string) {
	for _, name := range sortedKeys(p.state.Spaces) {
		if s := p.state.Spaces[name]; len(s.Notes) > 0 {
			notes = append(notes, s.Notes...)
			s.Notes = nil
			p.saveSoon()
		}
	}
	return notes
}
