//go:build linux

package qemu

import (
	"context"
	"time"

	"atelier/vm"
)

// retryTime is how long retried writes take to fail again.
const retryTime = 100 * time.Millisecond

func (m *machine) Pause(ctx context.Context) error  { return m.setPaused(ctx, true, "stop") }
func (m *machine) Resume(ctx context.Context) error { return m.setPaused(ctx, false, "cont") }

func (m *machine) setPaused(ctx context.Context, paused bool, command string) error {
	return m.withPauseLock(ctx, func(ctx context.Context) error {
		m.paused = paused
		return m.monitor.Run(ctx, command, nil, nil)
	})
}

// withPauseLock keeps a retry from ending a pause that was asked for. Waiting for the lock ends with ctx.
func (m *machine) withPauseLock(ctx context.Context, use func(context.Context) error) error {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	select {
	case m.pauseLock <- struct{}{}:
		defer func() { <-m.pauseLock }()
		return use(ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// RetryWrites implements vm.Staller. A QEMU that does not answer is not known to wait for room.
func (m *machine) RetryWrites(ctx context.Context) bool {
	if !m.stalled(ctx) {
		return false
	}
	retried := false
	err := m.withPauseLock(ctx, func(ctx context.Context) error {
		if m.paused {
			return nil
		}
		retried = true
		return m.monitor.Run(ctx, "cont", nil, nil)
	})
	if err != nil || !retried {
		return false
	}
	select {
	case <-time.After(retryTime):
		return m.stalled(ctx)
	case <-ctx.Done():
		return false
	}
}

func (m *machine) stalled(ctx context.Context) bool {
	var state struct{ Status string }
	err := m.monitor.Run(ctx, "query-status", nil, &state)
	return err == nil && state.Status == "io-error"
}
