package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"atelier/sessions/workspace/review"
)

// ErrClosed is the answer of a Project that has been closed.
var ErrClosed = errors.New("the project's workspaces have been closed; run the command again")

var errRemoved = errors.New("it has just been removed")

func (p *Project) isClosed() bool { return p.closed.Load() }

// call is one use of an exported method. It holds Project.mu, except while it waits for a queue. It
// makes no guest I/O itself, so it can stop waiting without cutting a transfer short.
type call struct {
	p *Project
	// ctx is the caller's, and also ends with Project.life.
	ctx    context.Context
	cancel func()
	// maxLag is the guest's lag at which a wait gives up, and timeLeft how long the call may still wait.
	maxLag, timeLeft time.Duration
	// behind says why the call stopped waiting for a workspace's job.
	behind map[*space]error
	// endTurn is set while the call has a workspace's turn.
	endTurn func()
	blocked []*queue
}

// begin takes the lock, unless the project is closed or the caller has gone.
func (p *Project) begin(ctx context.Context) (*call, error) {
	c, err := p.beginAlways(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.cancelled(); err != nil {
		c.end()
		return nil, err
	}
	return c, nil
}

// beginAlways is begin for work that is due even if the caller has gone.
func (p *Project) beginAlways(ctx context.Context) (*call, error) {
	p.mu.Lock()
	if p.isClosed() {
		p.mu.Unlock()
		return nil, ErrClosed
	}
	p.running.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.life, cancel)
	return &call{
		p: p, ctx: ctx, cancel: func() { stop(); cancel() },
		maxLag: p.limits.stalled, timeLeft: p.limits.command, behind: map[*space]error{},
	}, nil
}

// end publishes the status and gives the lock up.
func (c *call) end() {
	defer c.p.running.Done()
	defer c.p.mu.Unlock()
	c.release()
	for _, q := range c.blocked {
		q.blockers--
	}
	c.cancel()
	c.p.publish()
}

// cancelled says why the call must not begin to write. Once it has begun, it runs to its end.
func (c *call) cancelled() error {
	if c.p.isClosed() {
		return ErrClosed
	}
	return context.Cause(c.ctx)
}

func isDone(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

const anyLag time.Duration = math.MaxInt64

// wait gives up the lock until done closes. It fails if the guest of q lags, time runs out or the caller goes.
func (c *call) wait(q *queue, done <-chan struct{}, maxLag time.Duration) error {
	if isDone(done) {
		return nil
	}
	began := time.Now()
	limits := c.p.limits
	c.p.mu.Unlock()
	err := c.waitUnlocked(q, done, maxLag, limits)
	c.p.mu.Lock()
	c.timeLeft -= time.Since(began)
	if isDone(done) {
		return nil
	}
	return err
}

func (c *call) waitUnlocked(q *queue, done <-chan struct{}, maxLag time.Duration, limits limits) error {
	ticker := time.NewTicker(limits.poll())
	defer ticker.Stop()
	// A call that has used up its time still waits a moment, which is enough for a job that needs no guest.
	timeout := time.After(max(c.timeLeft, limits.command/100))
	// The lag adds up over all the jobs that are waited for.
	_, lowest := q.meter.read()
	for {
		select {
		case <-done:
			return nil
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		case <-timeout:
			return errCopying
		case <-ticker.C:
		}
		balance, lowestInJob := q.meter.read()
		lowest = min(lowest, lowestInJob)
		if balance-lowest > maxLag {
			return errStalled
		}
	}
}

// pause gives up the lock for a moment.
func (c *call) pause() {
	poll := c.p.limits.poll()
	c.p.mu.Unlock()
	defer c.p.mu.Lock()
	select {
	case <-time.After(poll):
	case <-c.ctx.Done():
	}
}

// run queues a job for each of some workspaces and waits for them. A job outlives a wait that
// fails, and c.behind then says why.
func (c *call) run(job func(*space), spaces ...*space) {
	c.release()
	done := make([]<-chan struct{}, len(spaces))
	for i, s := range spaces {
		done[i] = s.start(func() { job(s) })
	}
	for i, s := range spaces {
		if err := c.wait(s.queue, done[i], c.maxLag); err != nil {
			c.behind[s] = err
		}
	}
}

// claim takes a workspace's turn, so that the call may change its mirror. It disconnects a guest
// that has stalled, which leaves the mirror as the last whole exchange made it.
func (c *call) claim(s *space) error { return c.takeTurn(s, true) }

// claimToRead is claim for a call that can do without the turn. It leaves the guest connected, as
// one that is only slow would have to begin its transfer again.
func (c *call) claimToRead(s *space) error { return c.takeTurn(s, false) }

func (c *call) takeTurn(s *space, mayInterrupt bool) error {
	c.release()
	ready, end := s.queue.reserve()
	err := c.behind[s]
	if err == nil {
		err = c.wait(s.queue, ready, c.maxLag)
	}
	if mayInterrupt && errors.Is(err, errStalled) {
		s.queue.block()
		c.blocked = append(c.blocked, s.queue)
		err = c.wait(s.queue, ready, anyLag)
	}
	if err != nil && !isDone(ready) {
		c.p.running.Go(func() {
			<-ready
			end()
		})
		return cmp.Or(c.cancelled(), err)
	}
	c.endTurn = end
	delete(c.behind, s)
	if s.isRemoved() {
		return errRemoved
	}
	return c.cancelled()
}

// claimFor is claim with a message for the user, in which verb is what the command does.
func (c *call) claimFor(s *space, verb string) error {
	err := c.claim(s)
	if errors.Is(err, errCopying) || errors.Is(err, errStalled) {
		return fmt.Errorf("nothing was %s in workspace %s: %w; try again, or run `atelier stop` first", verb, s.Name, err)
	}
	if err != nil {
		return fmt.Errorf("nothing was %s in workspace %s: %w", verb, s.Name, err)
	}
	return nil
}

func (c *call) release() {
	if c.endTurn != nil {
		c.endTurn()
		c.endTurn = nil
	}
}

// sync reads the project's edits, and brings some workspaces up to date with both sides.
func (c *call) sync(spaces ...*space) {
	_ = c.p.settle() // kept as the project's problem
	c.run((*space).compareIfUsed, spaces...)
}

// syncAndClaim finds a workspace as Project.space does, brings it up to date and takes its turn.
func (c *call) syncAndClaim(name, verb string) (*space, error) {
	c.sync(c.p.candidates(name)...)
	s, err := c.p.space(name)
	if err != nil {
		return nil, err
	}
	return s, c.claimFor(s, verb)
}

// summary describes a workspace, and says so if the call could not wait for it.
func (c *call) summary(s *space) review.Summary {
	summary := s.summary()
	if err := c.behind[s]; err != nil && c.p.reachable() {
		summary.Problem = "it may have more changes: " + err.Error()
	}
	return summary
}

// awaitDisk waits for the work that is queued for the VM's disk. If that fails, the next mount tries again.
func (c *call) awaitDisk() {
	c.release()
	_ = c.wait(c.p.disk, c.p.disk.last, c.maxLag)
}
