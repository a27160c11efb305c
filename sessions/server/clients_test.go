package server

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWorkstationStopsOnlyWhenLeftEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hasSession atomic.Bool
		hasSession.Store(true)
		c := &Clients{life: NewLifetime()}
		go c.StopWhenEmpty(hasSession.Load)
		after := func(wait time.Duration, what string, want error) {
			t.Helper()
			time.Sleep(wait)
			if cause := context.Cause(c.life); !errors.Is(cause, want) {
				t.Errorf("%s: got %v, want %v", what, cause, want)
			}
		}
		after(time.Hour, "with a session", nil)
		c.count(1)
		hasSession.Store(false)
		after(time.Hour, "with a client", nil)
		c.count(-1)
		after(emptyTime/2, "just left", nil)
		after(emptyTime, "left empty", ErrStopped)
	})
}
