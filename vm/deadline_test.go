package vm

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsEndWithoutTheCallersHelp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := WithAnswerTime(context.Background())
		defer cancel()
		began := time.Now()
		AwaitKilled("stuck", make(chan struct{}))
		<-ctx.Done()
		if waited := time.Since(began); waited != AnswerTime || !errors.Is(context.Cause(ctx), ErrNoAnswer) {
			t.Errorf("waited %v, and got %v", waited, context.Cause(ctx))
		}
	})
}
