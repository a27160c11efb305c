//go:build unix

package conformance

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"atelier/vm"
)

// freeze stops the processes of the rig's hypervisor, which then answers nothing.
func (r *rig) freeze() {
	pids := r.processes()
	r.equal(len(pids) > 0, true)
	for _, pid := range pids {
		r.check(syscall.Kill(pid, syscall.SIGSTOP))
	}
}

// wantPrompt fails unless call returns well before the back end's own deadline.
func (r *rig) wantPrompt(name string, call func(context.Context)) {
	ctx, cancel := context.WithTimeout(r.Context(), 200*time.Millisecond)
	defer cancel()
	began := time.Now()
	call(ctx)
	if took := time.Since(began); took > vm.AnswerTime/2 {
		r.Errorf("%s took %v", name, took)
	}
}

func TestNoCallWaitsForAFrozenHypervisor(t *testing.T) {
	forEach(t, func(r *rig) {
		r.check(r.start())
		r.check(r.machine.Pause(r.Context()))
		r.freeze()
		// A signal takes a moment to stop every thread.
		r.eventually("the hypervisor is silent", func() bool {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			return errors.Is(r.machine.Pause(ctx), context.DeadlineExceeded)
		})
		stuck := make(chan error, 1)
		go func() { stuck <- r.machine.Resume(r.Context()) }()
		r.wantPrompt("Pause", func(ctx context.Context) { r.equal(errors.Is(r.machine.Pause(ctx), context.DeadlineExceeded), true) })
		r.wantPrompt("Resume", func(ctx context.Context) { r.equal(errors.Is(r.machine.Resume(ctx), context.DeadlineExceeded), true) })
		r.wantPrompt("Dial", func(ctx context.Context) {
			if conn, err := r.dial(ctx); err == nil {
				r.check(conn.Close())
			}
		})
		if staller, stalls := r.machine.(vm.Staller); stalls {
			r.wantPrompt("RetryWrites", func(ctx context.Context) { r.equal(staller.RetryWrites(ctx), false) })
		}
		r.wantPrompt("Stop", func(context.Context) {
			r.machine.Stop()
			r.equal(<-stuck != nil, true)
		})
		r.eventually("nothing of the machine is left", func() bool { return !r.running() })
	})
}
