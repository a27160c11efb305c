package vm

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// AnswerTime is the longest that a hypervisor may take over one command, or to end once it is killed.
const AnswerTime = time.Minute

// ErrNoAnswer means that a hypervisor let AnswerTime pass.
var ErrNoAnswer = errors.New("the hypervisor did not answer within a minute")

// WithAnswerTime bounds one wait on a hypervisor, also for a caller whose context never ends.
func WithAnswerTime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, AnswerTime, ErrNoAnswer)
}

// AwaitKilled waits until ended is closed, for AnswerTime at most: a process that is stuck in the
// kernel, as on a failed disk, outlasts any signal.
func AwaitKilled(program string, ended <-chan struct{}) {
	select {
	case <-ended:
	case <-time.After(AnswerTime):
		slog.Error("a killed process has not ended", "program", program)
	}
}
