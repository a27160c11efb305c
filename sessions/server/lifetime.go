// Package server has the plain machinery of a background process: a lifetime that drains its work,
// a status that wakes its watchers, and the serving of a socket.
package server

import (
	"context"
	"errors"
	"sync"
)

// ErrStopped is the cause of an orderly end.
var ErrStopped = errors.New("the workstation was stopped")

// Lifetime lets a workstation finish its work before it closes what that work uses.
type Lifetime struct {
	// Context ends when the workstation begins to stop. Its cause says why.
	context.Context
	End context.CancelCauseFunc

	admitting sync.Mutex
	work      sync.WaitGroup
}

// NewLifetime returns one that only End ends.
func NewLifetime() *Lifetime {
	l := &Lifetime{}
	l.Context, l.End = context.WithCancelCause(context.Background())
	return l
}

// Stop begins an orderly end, unless an end has begun.
func (l *Lifetime) Stop() { l.End(ErrStopped) }

// Failure is the cause of an end that was not orderly, or else nil.
func (l *Lifetime) Failure() error {
	if cause := context.Cause(l); !errors.Is(cause, ErrStopped) {
		return cause
	}
	return nil
}

// Admit refuses work once the end has begun. Otherwise Drain waits until done is called.
func (l *Lifetime) Admit() (done func(), _ error) {
	l.admitting.Lock()
	defer l.admitting.Unlock()
	if l.Err() != nil {
		return nil, context.Cause(l)
	}
	l.work.Add(1)
	return l.work.Done, nil
}

// Run admits work, and gives it a context that also ends with the lifetime.
func (l *Lifetime) Run(ctx context.Context, work func(context.Context) error) error {
	done, err := l.Admit()
	if err != nil {
		return err
	}
	defer done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l, func() { cancel(context.Cause(l)) })()
	return work(ctx)
}

// Go admits work and runs it in the background. Once the end has begun it does nothing.
func (l *Lifetime) Go(work func()) {
	if done, err := l.Admit(); err == nil {
		go func() {
			defer done()
			work()
		}()
	}
}

// Drain returns when the end has begun and all the work that was admitted is over.
func (l *Lifetime) Drain() {
	<-l.Done()
	_, _ = l.Admit() // refused; by now every Admit that saw no end has been counted
	l.work.Wait()
}
