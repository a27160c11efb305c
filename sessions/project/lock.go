package project

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

// lockTime is long enough for a workstation to stop.
const lockTime = 2 * time.Minute

// ErrServed means that a workstation has the project's lock, and answers on its socket.
var ErrServed = errors.New("another process serves this project")

// Lock makes this process the only one that may Open the project. It waits for a workstation that
// is starting or stopping, and for a command that has the project open.
func Lock(ctx context.Context, project config.Project) (io.Closer, error) {
	lock := flock.New(filepath.Join(project.State, "workstation.lock"))
	stuck := fmt.Errorf("a process holds %s and does not answer; end it and try again", lock.Path())
	ctx, cancel := context.WithTimeoutCause(ctx, lockTime, stuck)
	defer cancel()
	for {
		locked, err := lock.TryLock()
		if locked || err != nil {
			return lock, err
		}
		if conn, err := control.ConnectToAnyVersion(project.State)(ctx); err == nil {
			_ = conn.Close()
			return nil, ErrServed
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
