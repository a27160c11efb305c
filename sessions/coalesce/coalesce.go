// Package coalesce runs a job in the background, once for any number of requests that came before
// it began. A job that talks to the guest thus needs no lock, and nobody has to wait for it.
package coalesce

import (
	"context"
	"sync"
)

// Job runs one function, never twice at a time.
type Job struct {
	work func() error

	mu      sync.Mutex
	running bool
	next    *Run
}

// Run is one run of a Job.
type Run struct {
	done chan struct{}
	err  error
}

// New returns a job that has not been requested yet. It has a goroutine only while it runs.
func New(work func() error) *Job { return &Job{work: work} }

// Request returns at once, with a run that begins after the call.
func (j *Job) Request() *Run {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.next == nil {
		j.next = &Run{done: make(chan struct{})}
	}
	if !j.running {
		j.running = true
		go j.runAll()
	}
	return j.next
}

func (j *Job) runAll() {
	for run := j.take(); run != nil; run = j.take() {
		run.err = j.work()
		close(run.done)
	}
}

func (j *Job) take() *Run {
	j.mu.Lock()
	defer j.mu.Unlock()
	run := j.next
	j.next = nil
	j.running = run != nil
	return run
}

// Wait returns the run's result. If ctx ends first, the run goes on.
func (r *Run) Wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
