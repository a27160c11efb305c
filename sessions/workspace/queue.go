package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// Project.mu guards all state, and is never held while the guest is waited for. All guest I/O is
// made by jobs: goroutines that hold the mutex, and give it up in queue.callGuest. A queue runs one
// job at a time. Each workspace has one, and the VM's disk has another.
//
// So while a job waits for the guest, anything may change except its own workspace's mirror. The
// job keeps the hostRepo that it began with, and leaves the state fit to be saved before each wait.

// limits bound the waits for the guest. Tests shorten them.
type limits struct {
	// stalled is the lag after which a command stops waiting for the guest, and command the longest
	// that it waits for one that makes progress.
	stalled, command time.Duration
	// silence is the lag after which a connection is closed, and transfer the longest that a batch
	// of requests may take.
	silence, transfer time.Duration
	// diskWork is the lag allowed to a call that reports no progress, such as deleting a workspace.
	diskWork time.Duration
}

var defaultLimits = limits{
	stalled: 15 * time.Second, command: 2 * time.Minute,
	silence: time.Minute, transfer: 4 * time.Hour,
	diskWork: 10 * time.Minute,
}

// poll is how often a wait checks the lag.
func (l limits) poll() time.Duration { return l.stalled / 15 }

var (
	errStalled = errors.New("the VM is not answering")
	// errInterrupted is errStalled as a job gets it from a command that would wait no longer.
	errInterrupted = fmt.Errorf("%w", errStalled)
	errCopying     = errors.New("the VM is still busy with the workspace's files")
	errHalted      = errors.New("the VM is paused, has gone, or waits for room on the disk")
)

// minRate is the slowest transfer that counts as progress, in bytes a second.
const minRate = 4 << 10

// lagMeter measures a guest's lag: the time spent waiting for it, less what its bytes would have
// taken at minRate. Speed earns no credit for later, so the lag of a guest that stops is the time
// since it stopped, and that of one that drips grows nearly as fast.
type lagMeter struct {
	mu sync.Mutex
	// balance is the lag with credit counted, and lowest its minimum during the present job.
	balance, lowest time.Duration
	// waitingSince is zero unless the guest is being waited for.
	waitingSince time.Time
}

// read returns the balance and its minimum, which differ by the lag.
func (m *lagMeter) read() (balance, lowest time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waitingSince.IsZero() {
		return m.balance, m.lowest
	}
	return m.balance + time.Since(m.waitingSince), m.lowest
}

func (m *lagMeter) lag() time.Duration {
	balance, lowest := m.read()
	return balance - lowest
}

// wait counts the time until stop is called.
func (m *lagMeter) wait() (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waitingSince = time.Now()
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.balance += time.Since(m.waitingSince)
		m.waitingSince = time.Time{}
	}
}

// moved counts bytes that the guest has sent or taken.
func (m *lagMeter) moved(bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.waitingSince.IsZero() {
		m.balance += time.Since(m.waitingSince)
		m.waitingSince = time.Now()
	}
	m.balance -= time.Duration(bytes) * time.Second / minRate
	m.lowest = min(m.lowest, m.balance)
}

func (m *lagMeter) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lowest = m.balance
}

// meteredUpload counts what is read from it as taken by the guest.
type meteredUpload struct {
	source io.Reader
	meter  *lagMeter
}

func (u meteredUpload) Read(p []byte) (int, error) {
	n, err := u.source.Read(p)
	u.meter.moved(n)
	return n, err
}

// queue gives turns, in the order in which they were asked for. Project.mu guards all but meter.
type queue struct {
	p     *Project
	meter lagMeter
	// last closes when the latest turn has ended.
	last chan struct{}
	// interrupt ends the wait for the guest that is under way, if there is one.
	interrupt context.CancelCauseFunc
	// blockers counts the commands that have given up on the guest and need a turn. Until they end,
	// guest I/O fails at once.
	blockers int
}

func newQueue(p *Project) *queue {
	q := &queue{p: p, last: make(chan struct{})}
	close(q.last)
	return q
}

// reserve asks for a turn, which begins when ready closes. Someone must then call end.
func (q *queue) reserve() (ready <-chan struct{}, end func()) {
	ready = q.last
	ended := make(chan struct{})
	q.last = ended
	return ready, func() {
		q.meter.reset()
		close(ended)
	}
}

// start queues a job, which is skipped if the project closes first. The channel closes after it.
func (q *queue) start(job func()) <-chan struct{} {
	ready, end := q.reserve()
	q.p.running.Go(func() {
		<-ready
		q.p.mu.Lock()
		defer q.p.mu.Unlock()
		defer end()
		if !q.p.isClosed() {
			job()
			q.p.publish()
		}
	})
	return q.last
}

// block makes guest I/O fail, so that the jobs in the queue end soon.
func (q *queue) block() {
	q.blockers++
	if q.interrupt != nil {
		q.interrupt(errInterrupted)
	}
}

// callGuest gives up Project.mu while talk runs, so talk must not touch the state. Its context ends
// once the guest's lag is over limit.
func (q *queue) callGuest(limit time.Duration, talk func(context.Context) error) error {
	p := q.p
	if q.blockers > 0 {
		return errInterrupted
	}
	if p.options.Dial == nil || p.connected.Err() != nil {
		return errHalted
	}
	ctx, cancel := context.WithCancelCause(p.connected)
	defer cancel(nil)
	poll := p.limits.poll()
	p.running.Go(func() { q.watch(ctx, cancel, limit, poll) })
	q.interrupt = cancel
	defer func() { q.interrupt = nil }()

	p.mu.Unlock()
	defer p.mu.Lock()
	err := talk(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// watch cancels a wait for a guest that lags by limit, or at all while it is halted.
func (q *queue) watch(ctx context.Context, cancel context.CancelCauseFunc, limit, poll time.Duration) {
	ticker := time.NewTicker(poll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		switch lag := q.meter.lag(); {
		case lag > limit:
			cancel(errStalled)
		case lag > poll/2 && q.p.halted():
			cancel(errHalted)
		}
	}
}

// callSilently is callGuest for calls in which the guest says nothing until it is done.
func (q *queue) callSilently(talk func(context.Context) error) error {
	// The time that such a call takes says nothing of the transfers after it.
	defer q.meter.reset()
	return q.callGuest(q.p.limits.diskWork, func(ctx context.Context) error {
		defer q.meter.wait()()
		return talk(ctx)
	})
}
