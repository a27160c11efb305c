//go:build linux

package qmp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"atelier/vm/qmp"
	"atelier/vm/qmp/qmptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func begin(ctx context.Context, monitor *qmp.Monitor, command string, result any) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- monitor.Run(ctx, command, nil, result) }()
	return outcome
}

func wantTimeout(t *testing.T, monitor *qmp.Monitor, arguments qmp.Object) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := monitor.Run(ctx, "stop", arguments, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestACommandGivesUpOnAQEMUThatNeverGreets(t *testing.T) {
	monitor, _ := qmptest.Connect(t, nil)
	wantTimeout(t, monitor, nil)
}

func TestACommandGivesUpWhileAnotherIsStuck(t *testing.T) {
	monitor, qemu := qmptest.Connect(t, nil)
	qemu.Greet()
	stuck := begin(t.Context(), monitor, "cont", nil)
	qemu.Expect("cont")
	wantTimeout(t, monitor, nil)
	_ = monitor.Close()
	if err := <-stuck; !errors.Is(err, net.ErrClosed) {
		t.Errorf("Close ended the stuck command with %v", err)
	}
}

func TestACommandGivesUpOnAQEMUThatReadsNothing(t *testing.T) {
	monitor, qemu := qmptest.Connect(t, nil)
	qemu.Greet()
	wantTimeout(t, monitor, qmp.Object{"more than the socket holds": strings.Repeat("x", 1<<20)})
	wantTimeout(t, monitor, nil)
}

func TestALateAnswerIsNotTakenForTheNextCommands(t *testing.T) {
	monitor, qemu := qmptest.Connect(t, nil)
	qemu.Greet()
	ctx, giveUp := context.WithCancel(t.Context())
	first := begin(ctx, monitor, "first", nil)
	late := qemu.Expect("first")
	giveUp()
	if err := <-first; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	var got string
	second := begin(t.Context(), monitor, "second", &got)
	id := qemu.Expect("second")
	qemu.Answer(late, `"late"`)
	qemu.Answer(id, `"own"`)
	if err := <-second; err != nil || got != "own" {
		t.Errorf("got %q: %v", got, err)
	}
}

func TestAnEventIsNoAnswerAndARefusalIsAnError(t *testing.T) {
	events := make(chan string, 1)
	monitor, qemu := qmptest.Connect(t, func(name string, data qmp.Object) { events <- fmt.Sprint(name, " ", data["reason"]) })
	qemu.Greet()
	outcome := begin(t.Context(), monitor, "cont", nil)
	id := qemu.Expect("cont")
	qemu.Say(`{"event": "SHUTDOWN", "data": {"reason": "guest-reset"}}`)
	qemu.Say(fmt.Sprintf(`{"id": %d, "error": {"class": "GenericError", "desc": "not now"}}`, id))
	if err := <-outcome; err == nil || !strings.Contains(err.Error(), "not now") {
		t.Errorf("got %v", err)
	}
	if event := <-events; event != "SHUTDOWN guest-reset" {
		t.Errorf("got the event %q", event)
	}
}

func TestABrokenConnectionEndsACommand(t *testing.T) {
	for want, misbehave := range map[error]func(*qmptest.QEMU){
		io.ErrUnexpectedEOF: func(qemu *qmptest.QEMU) { _ = qemu.Close() },
		bufio.ErrTooLong:    func(qemu *qmptest.QEMU) { _, _ = qemu.Write([]byte(strings.Repeat("x", 1<<20))) },
	} {
		monitor, qemu := qmptest.Connect(t, nil)
		qemu.Greet()
		outcome := begin(t.Context(), monitor, "stop", nil)
		qemu.Expect("stop")
		misbehave(qemu)
		if err := <-outcome; !errors.Is(err, want) {
			t.Errorf("want %v, got %v", want, err)
		}
	}
}
