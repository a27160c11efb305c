package server

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStopCancelsWorkAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		life := NewLifetime()
		var cause error
		go func() {
			_ = life.Run(t.Context(), func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Hour) // such as an apply that has begun to write
				cause = context.Cause(ctx)
				return nil
			})
		}()
		synctest.Wait()
		life.Stop()
		life.Go(func() { t.Error("work began after the stop") })
		if err := life.Run(t.Context(), nil); !errors.Is(err, ErrStopped) {
			t.Errorf("a late call got %v", err)
		}
		life.Drain()
		if !errors.Is(cause, ErrStopped) || life.Failure() != nil {
			t.Errorf("the work saw %v, and the failure is %v", cause, life.Failure())
		}
	})
}
