package hcs

import "context"

// waitUnlessCancelled runs a wait that cannot be interrupted. If ctx ends first, it is left to finish by itself.
func waitUnlessCancelled(ctx context.Context, wait func() (string, error)) (string, error) {
	var answer string
	finished := make(chan error, 1)
	go func() {
		var err error
		answer, err = wait()
		finished <- err
	}()
	select {
	case err := <-finished:
		return answer, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
