//go:build linux

package qemu

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"atelier/vm"
	"atelier/vm/qmp/qmptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const waitsForRoom = `{"status": "io-error"}`

func scripted(t *testing.T) (*machine, *qmptest.QEMU) {
	m := newMachine(vm.Config{})
	monitor, qemu := qmptest.Connect(t, nil)
	m.monitor = monitor
	qemu.Greet()
	return m, qemu
}

func begin[T any](ctx context.Context, call func(context.Context) T) <-chan T {
	outcome := make(chan T, 1)
	go func() { outcome <- call(ctx) }()
	return outcome
}

func briefly[T any](t *testing.T, call func(context.Context) T) T {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	return call(ctx)
}

func TestCallsGiveUpWhileARetryIsStuck(t *testing.T) {
	m, qemu := scripted(t)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	stuck := begin(ctx, m.RetryWrites)
	qemu.Answer(qemu.Expect("query-status"), waitsForRoom)
	qemu.Expect("cont")
	for name, call := range map[string]func(context.Context) error{"Pause": m.Pause, "Resume": m.Resume} {
		if err := briefly(t, call); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if briefly(t, m.RetryWrites) {
		t.Error("a silent QEMU passes for one that waits for room")
	}
	giveUp()
	if <-stuck {
		t.Error("a retry that gave up reports a stall")
	}
}

func TestARetryDoesNotEndAPause(t *testing.T) {
	m, qemu := scripted(t)
	retry := begin(t.Context(), m.RetryWrites)
	status := qemu.Expect("query-status")
	// QEMU may still carry out a pause whose caller has given up.
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	pause := begin(ctx, m.Pause)
	qemu.Expect("stop")
	giveUp()
	if err := <-pause; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	qemu.Answer(status, waitsForRoom)
	if <-retry {
		t.Error("a paused machine is reported as stalled")
	}
	pause = begin(t.Context(), m.Pause)
	qemu.Answer(qemu.Expect("stop"), "{}") // and no cont before it
	if err := <-pause; err != nil {
		t.Error(err)
	}
}

func TestARetrySaysWhetherTheDiskIsStillFull(t *testing.T) {
	m, qemu := scripted(t)
	for after, want := range map[string]bool{waitsForRoom: true, `{"status": "running"}`: false} {
		retry := begin(t.Context(), m.RetryWrites)
		qemu.Answer(qemu.Expect("query-status"), waitsForRoom)
		qemu.Answer(qemu.Expect("cont"), "{}")
		qemu.Answer(qemu.Expect("query-status"), after)
		if got := <-retry; got != want {
			t.Errorf("after %s: got %v", after, got)
		}
	}
}
