package main

import (
	"context"
	"time"

	"atelier/sessions/control"
)

// showProgress names the slow steps of a start, such as building images, until stop is called.
// A start that is over within half a second prints nothing.
func showProgress(ctx context.Context, client control.Client) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(500*time.Millisecond, func() {
		shown := ""
		// The call that waits for the start reports any failure.
		_ = control.Follow(ctx, client, control.WatchRequest{}, func(update control.Update) {
			step := update.State.Detail
			if step != shown && step != "" && update.State.Phase != control.Failed {
				shown = step
				sayText(step)
			}
		})
	})
	return func() {
		timer.Stop()
		cancel()
	}
}
