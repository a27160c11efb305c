package hcs

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOperationIsGivenUpWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func() (string, error) {
			time.Sleep(time.Minute)
			return "done", nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := waitUnlessCancelled(ctx, slow); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if answer, err := waitUnlessCancelled(t.Context(), slow); answer != "done" || err != nil {
			t.Errorf("got %q: %v", answer, err)
		}
	})
}
