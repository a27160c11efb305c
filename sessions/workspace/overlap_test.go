//go:build linux

package workspace

import (
	"context"
	"testing"
	"time"

	"atelier/sessions/workspace/review"
)

// startCommand runs a command, and returns once that waits in the queue of the rig's workspace.
func (r *rig) startCommand(command func() error) <-chan error {
	r.Helper()
	var before chan struct{}
	r.background(func() { before = r.state.Spaces[r.name].queue.last })
	ended := make(chan error, 1)
	go func() { ended <- command() }()
	r.awaitState("the command", func() bool { return r.state.Spaces[r.name].queue.last != before })
	return ended
}

// reserveTurn stands for a job that waits for the guest, from when ready closes until end is called.
func (r *rig) reserveTurn() (ready <-chan struct{}, end func()) {
	r.background(func() { ready, end = r.state.Spaces[r.name].queue.reserve() })
	return ready, end
}

func TestAReviewDoesNotDisconnectASlowGuest(t *testing.T) {
	r := quickRig(t, someFiles)
	s, done := r.takeTurn()
	connection := s.guest
	endless(&r.limits)
	impatient(&r.limits)
	done()
	r.stallAJob()
	expect(t, "why there may be more", r.review().Incomplete, errStalled.Error())
	r.recover()
	r.background(func() { expect(t, "the same connection", s.guest == connection, true) })
}

func TestASessionStartsThoughACommandGaveUpOnItsSlowGuest(t *testing.T) {
	for _, name := range []string{review.Main, "unmounted"} {
		t.Run(name, func(t *testing.T) {
			r := quickRig(t, someFiles)
			r.user("echo user >b")
			r.limit(endless)
			r.limit(impatient)
			slow := r.stall(filesOf(name))
			entered := make(chan error)
			go func() {
				_, err := r.Enter(r.ctx, Use{Name: name, Session: "2"})
				entered <- err
			}()
			<-slow.reached
			r.applyChoice(review.Choice{Workspace: name})
			r.recover()
			check(t, <-entered)
			expect(t, "in the cage", sh(t, r.cage(name), "cat b"), "user")
		})
	}
}

func TestASessionThatEndsDuringARemovalKeepsItsLastWork(t *testing.T) {
	for name, force := range map[string]bool{"refused": false, "forced and undone": true} {
		t.Run(name, func(t *testing.T) {
			r := quickRig(t, someFiles)
			choice := choiceOf(r.review())
			choice.Remove, choice.Force = true, force
			_, endFirst := r.reserveTurn()
			removed := r.startCommand(func() error {
				_, err := r.Discard(r.ctx, choice)
				return err
			})
			compared, endSecond := r.reserveTurn()
			var second chan struct{}
			r.background(func() { second = r.state.Spaces[r.name].queue.last })
			endFirst()
			<-compared
			r.awaitState("the claim", func() bool { return r.state.Spaces[r.name].queue.last != second })

			sh(t, r.cage(r.name), "echo last >b")
			gone, cancel := context.WithCancel(r.ctx)
			cancel()
			r.Leave(gone, r.name, "1")
			endSecond()
			if force {
				check(t, <-removed)
				r.undo()
			} else {
				expectError(t, <-removed, "try again")
			}
			r.expectChanges("M b", 0)
		})
	}
}

const otherBranch = "git checkout -qb other; echo other >c; git commit -qm other c; git checkout -q -"

func TestAnUndoSeesACheckoutMadeWhileItWaited(t *testing.T) {
	r := newRig(t, someRepo+otherBranch)
	r.agent("echo agent >b; git commit -qam agent")
	r.apply()
	_, end := r.reserveTurn()
	undone := r.startCommand(func() error {
		_, err := r.Undo(r.ctx, review.Target{})
		return err
	})
	r.user("git checkout -q other; git merge -q --no-edit -")
	end()
	expectError(t, <-undone, "nothing was undone")
	expect(t, "the other branch", r.user("git status --short"), "")
}

func TestLiveModeSeesACheckoutMadeWhileItWaited(t *testing.T) {
	r := newRig(t, someRepo+otherBranch)
	r.agent("echo agent >b")
	r.expectChanges("M b", 0)
	s, done := r.takeTurn()
	defer done()
	slow := r.stall(filesOf(r.name))
	go func() {
		defer close(slow.lifted)
		<-slow.reached
		r.user("git checkout -q other")
	}()
	s.live.on = true
	r.limits.stalled = time.Hour
	s.applyLive()
	s.live.on = false
	expect(t, "the other branch", r.user("git status --short"), "")
}

func TestAWorkspaceThatWasNeverMadeTakesNoOthersFilesWithIt(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("mkdir build; echo ignored >build/x")
	r.Leave(r.ctx, r.name, "1")
	// The disk's queue is busy, so the removed workspace keeps its name there.
	var diskIsFree func()
	r.background(func() { _, diskIsFree = r.disk.reserve() })
	s, done := r.takeTurn()
	removal := s.newAction("remove", "")
	check(t, s.rewrite(removal))
	check(t, s.remove(removal.ID))
	done()
	r.limit(impatient)
	r.limit(func(l *limits) { l.diskWork = time.Millisecond })
	_, err := r.Enter(r.ctx, Use{Name: r.name, Throwaway: true, Session: "2"})
	expectIs(t, err, errStalled)
	r.limit(func(l *limits) { *l = defaultLimits })
	s, done = r.takeTurn()
	s.dropIfEmpty()
	expect(t, "dropped", s.isRemoved(), true)
	done()
	diskIsFree()
	r.awaitState("the disk", func() bool { return isDone(r.disk.last) })

	r.undo()
	r.enter(Use{Name: r.name})
	expect(t, "its ignored file", r.agent("cat build/x || true"), "ignored")
}
