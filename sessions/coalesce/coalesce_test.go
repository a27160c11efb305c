package coalesce

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
)

func TestRequestsDuringARunShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs, proceed := 0, make(chan struct{})
		job := New(func() error {
			<-proceed
			runs++
			return fmt.Errorf("run %d", runs)
		})
		first := job.Request()
		synctest.Wait()
		second, third := job.Request(), job.Request()

		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		if err := first.Wait(impatient); !errors.Is(err, context.Canceled) {
			t.Errorf("a wait that was cancelled gave %v", err)
		}
		close(proceed)
		got := fmt.Sprint(first.Wait(t.Context()), ", ", second.Wait(t.Context()), ", ", third.Wait(t.Context()))
		synctest.Wait()
		got += fmt.Sprint(", ", job.Request().Wait(t.Context()))
		if got != "run 1, run 2, run 2, run 3" {
			t.Errorf("got %s", got)
		}
	})
}
