//go:build linux

package workspace

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/workspace/review"
)

// slowdown delays the guest's answers on the connections whose request has some text in it.
type slowdown struct {
	request string
	// Each read takes pause and gives up to size bytes. With no size, reads wait for lifted.
	size  int
	pause time.Duration
	// reached closes at the first read that is delayed.
	reached, lifted chan struct{}
	reach           func()
}

// slowConn is the host's end of a connection to the rig's guest.
type slowConn struct {
	net.Conn
	rig     *rig
	request string
	note    sync.Once
	ctx     context.Context
	cancel  context.CancelFunc
}

func (r *rig) slowable(conn net.Conn) net.Conn {
	ctx, cancel := context.WithCancel(context.Background())
	return &slowConn{Conn: conn, rig: r, ctx: ctx, cancel: cancel}
}

func (c *slowConn) Write(p []byte) (int, error) {
	c.note.Do(func() { c.request = string(p) })
	return c.Conn.Write(p)
}

func (c *slowConn) Read(p []byte) (int, error) {
	slow := c.rig.slowdown.Load()
	if slow == nil || !strings.Contains(c.request, slow.request) {
		return c.Conn.Read(p)
	}
	slow.reach()
	var next <-chan time.Time
	if slow.size > 0 {
		next = time.After(slow.pause)
		p = p[:min(len(p), slow.size)]
	}
	select {
	case <-next:
	case <-slow.lifted:
	case <-c.ctx.Done():
	}
	return c.Conn.Read(p)
}

func (c *slowConn) Close() error {
	c.cancel()
	return c.Conn.Close()
}

// filesOf matches the connection that carries a workspace's files.
func filesOf(name string) string { return string(wire.Mount) + `","body":{"workspace":"` + name + `"` }

func (r *rig) slow(request string, size int, pause time.Duration) *slowdown {
	slow := &slowdown{request: request, size: size, pause: pause, reached: make(chan struct{}), lifted: make(chan struct{})}
	slow.reach = sync.OnceFunc(func() { close(slow.reached) })
	r.slowdown.Store(slow)
	return slow
}

func (r *rig) stall(request string) *slowdown { return r.slow(request, 0, 0) }

// recover lifts the slowdown, and puts the usual limits back.
func (r *rig) recover() {
	close(r.slowdown.Swap(nil).lifted)
	r.limit(func(l *limits) { *l = defaultLimits })
	_, done := r.takeTurn()
	done()
}

func (r *rig) limit(change func(*limits)) { r.background(func() { change(&r.limits) }) }

func impatient(l *limits) { l.stalled = 30 * time.Millisecond }

// endless leaves only a cancellation or Close to end a wait.
func endless(l *limits) { *l = limits{time.Hour, time.Hour, time.Hour, time.Hour, time.Hour} }

// stallAJob leaves a job of the workspace waiting for the guest.
func (r *rig) stallAJob() {
	slow := r.stall(filesOf(r.name))
	r.background(func() { r.state.Spaces[r.name].queueStep() })
	<-slow.reached
}

// hangUpAt stalls a request, and returns a context that ends when its answer is awaited.
func (r *rig) hangUpAt(request string) context.Context {
	slow := r.stall(request)
	ctx, hangUp := context.WithCancel(r.ctx)
	go func() {
		<-slow.reached
		hangUp()
	}()
	return ctx
}

// awaitState waits for a condition on the project's state.
func (r *rig) awaitState(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		met := false
		r.background(func() { met = holds() })
		if met {
			return
		}
	}
	r.Fatalf("still waiting for %s", what)
}

func expectIs(t failer, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func TestAStalledWorkspaceHoldsUpNothingElse(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("echo stalled >c")
	r.expectChanges("M c", 0)
	r.limit(endless)
	r.stallAJob()
	waiting := make(chan error)
	go func() {
		_, err := r.Review(r.ctx, review.Request{Workspace: review.Main})
		waiting <- err
	}()

	r.enter(Use{Name: "other"})
	r.agent("echo other >b")
	r.apply()
	expect(t, "applied", r.user("cat b"), "other")
	r.undo()
	r.discard()
	expect(t, "the problem", r.Leave(r.ctx, "other", "1").Problem, "")
	expect(t, "the status", r.Status().Workspaces[0].Changes, 1)
	r.Close()
	expectIs(t, <-waiting, ErrClosed)

	r.slowdown.Store(nil)
	r.name = review.Main
	r.start()
	r.expectChanges("M c", 0)
}

func TestCommandsGiveUpOnAGuestThatStallsOrDrips(t *testing.T) {
	for name, size := range map[string]int{"stalls": 0, "drips": 1} {
		t.Run(name, func(t *testing.T) {
			r := quickRig(t, someFiles)
			r.agent("echo seen >b")
			shown := r.review()
			_, done := r.takeTurn()
			sh(t, r.cage(r.name), "seq 10000 >unseen")
			r.slow(filesOf(r.name), size, 5*time.Millisecond)
			endless(&r.limits)
			impatient(&r.limits)
			done()

			got := r.review()
			expect(t, "the host's copy", describe(got.Files), "M b")
			expect(t, "why there may be more", got.Incomplete, errStalled.Error())
			_, err := r.Discard(r.ctx, choiceOf(shown))
			expectError(t, err, "may have work that is not listed")
			r.applyChoice(choiceOf(shown))
			expect(t, "applied", r.user("cat b"), "seen")
			r.undo()
			expect(t, "undone", r.user("cat b"), "b")
			expect(t, "on leaving", r.Leave(r.ctx, r.name, "1").Problem, "it may have more changes: "+errStalled.Error())

			r.recover()
			r.expectChanges("M b, A unseen", 0)
			expect(t, "complete again", r.review().Incomplete, "")
		})
	}
}

func TestALongTransferIsNotCut(t *testing.T) {
	r := quickRig(t, someFiles)
	shown := r.review()
	s, done := r.takeTurn()
	connection := s.guest
	sh(t, r.cage(r.name), "head -c 4000000 /dev/zero >big")
	// This takes minutes, unless it is lifted.
	slow := r.slow(filesOf(r.name), 256, 10*time.Millisecond)
	r.limits.command = 50 * time.Millisecond
	done()

	expect(t, "why there may be more", r.review().Incomplete, errCopying.Error())
	<-slow.reached
	_, err := r.Apply(r.ctx, choiceOf(shown))
	expectError(t, err, "nothing was applied in workspace main: the VM is still busy")
	expect(t, "on leaving", r.Leave(r.ctx, r.name, "1").Problem, "it may have more changes: "+errCopying.Error())
	// What has come so far must outlive a tidying.
	r.background(func() {
		r.state.Untidy = tidyAt
		r.tidy()
	})

	r.recover()
	r.apply()
	expect(t, "applied", r.user("wc -c <big"), "4000000")
	r.background(func() { expect(t, "the connection", s.guest, connection) })
}

func TestOnlyProgressPaysForTheTimeWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var meter lagMeter
		transfer := func(bytesPerSecond, seconds int) {
			defer meter.wait()()
			for range seconds {
				time.Sleep(time.Second)
				meter.moved(bytesPerSecond)
			}
		}
		transfer(1<<20, 3600)
		expect(t, "after an hour's progress", meter.lag(), 0)
		transfer(0, 10)
		expect(t, "after a stall", meter.lag(), 10*time.Second)
		time.Sleep(time.Hour)
		expect(t, "after the host's own work", meter.lag(), 10*time.Second)
		transfer(minRate/4, 20)
		expect(t, "after a drip", meter.lag(), 25*time.Second)
		transfer(1<<20, 1)
		expect(t, "after more progress", meter.lag(), 0)
	})
}

func TestAWaitThatNobodyWatchesHasADeadline(t *testing.T) {
	for name, shorten := range map[string]func(*limits){
		"silence":  func(l *limits) { l.silence = time.Millisecond },
		"transfer": func(l *limits) { l.transfer = 20 * time.Millisecond },
	} {
		t.Run(name, func(t *testing.T) {
			r := quickRig(t, someFiles)
			s, done := r.takeTurn()
			defer done()
			endless(&r.limits)
			impatient(&r.limits)
			shorten(&r.limits)
			r.stall(filesOf(r.name))
			s.sync()
			expectIs(t, s.problem, errStalled)

			r.limits.diskWork = time.Millisecond
			expectIs(t, s.mount(), errStalled)
		})
	}
}

func TestLeaveAndPartObeyTheirContext(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("echo agent >b")
	r.limit(endless)
	r.stallAJob()
	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
	defer cancel()
	after := r.Leave(ctx, r.name, "1")
	expect(t, "the sessions", len(after.Sessions), 0)
	expect(t, "the problem", after.Problem, "it may have more changes: "+context.DeadlineExceeded.Error())
	r.Disconnect(ctx)
	r.Close()

	r.slowdown.Store(nil)
	r.open(Options{})
	expect(t, "it counts as a crash", r.review().NeedsVM, true)
	r.Close()
	r.start()
	r.expectChanges("M b", 0)
}

func TestTheProjectMayChangeWhileTheGuestIsWaitedFor(t *testing.T) {
	r := quickRig(t, someRepo)
	r.agent("echo agent >b; git commit -qam agent")
	r.stallAJob()
	r.user("echo user >c; git commit -qam user")
	_, err := r.Omissions(r.ctx, rpc.Nothing{}) // this reads the project, and needs no guest
	check(t, err)
	r.recover()
	r.expectChanges("M b", 1)
	expect(t, "in the cage", r.agent("cat c;"+subjects), "user\nagent user first")
}

func TestAWorkspaceComesBackWhileItIsBeingMovedAway(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("mkdir build; echo ignored >build/x")
	r.Leave(r.ctx, r.name, "1")
	choice := choiceOf(r.review())
	choice.Remove = true
	ctx := r.hangUpAt(string(wire.MoveWorkspace))
	_, err := r.Discard(ctx, choice)
	check(t, err)
	r.undo()
	r.recover()
	r.enter(Use{Name: r.name})
	expect(t, "its ignored file", r.agent("cat build/x"), "ignored")
}

func TestACancelledEnterLeavesAUsableWorkspace(t *testing.T) {
	r := quickRig(t, someFiles)
	for name, request := range map[string]string{
		"drop": string(wire.DropWorkspace), "layer": string(wire.AddLayer), "mount": filesOf("mount"),
		"signals": string(wire.AwaitChanges) + `","body":"signals"`,
	} {
		r.user("echo " + name + " >b")
		ctx := r.hangUpAt(request)
		_, err := r.Enter(ctx, Use{Name: name, Session: "gone"})
		expectIs(t, err, context.Canceled)
		r.user("echo later >>c")
		r.recover()
		r.enter(Use{Name: name})
		expect(t, "the sessions", strings.Join(r.summary().Sessions, " "), "1")
		r.expectChanges("", 0)
		r.expectAlike()
	}
}

func TestACancelledEnterLeavesNoThrowaway(t *testing.T) {
	r := quickRig(t, someFiles)
	ctx := r.hangUpAt(filesOf("throwaway-1"))
	_, err := r.Enter(ctx, Use{Throwaway: true, Session: "gone"})
	expectIs(t, err, context.Canceled)
	r.recover()
	r.awaitState("the drop", func() bool { return len(r.state.Spaces) == 1 })
}
