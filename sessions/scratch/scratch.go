// Package scratch runs a real workstation inside this process, on a project that is thrown away.
// Layers are built and agents signed in on an empty one (jobs.go). verify and demo run on one whose
// gateway cannot reach any network (selftest.go).
package scratch

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
)

// Workstation is a scratch workstation that is running.
type Workstation struct {
	Project config.Project
	Client  control.Client

	dir  string
	stop func() error
}

// open makes two empty folders, for a project of that name and for its state, and serves what fill
// makes of them. It returns once the workstation listens. That stops when ctx ends, or at Close.
func open(ctx context.Context, name string, fill func(root, state string) (sessions.Options, error)) (_ *Workstation, err error) {
	dir, err := os.MkdirTemp("", "atelier-scratch-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		}
	}()
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	root := filepath.Join(resolved, "project", name)
	state := filepath.Join(resolved, "state")
	for _, folder := range []string{root, state} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
	}
	options, err := fill(root, state)
	if err != nil {
		return nil, err
	}
	stop, err := sessions.ServeInBackground(ctx, options)
	if err != nil {
		return nil, err
	}
	return &Workstation{Project: options.Project, Client: control.Connect(state), dir: dir, stop: stop}, nil
}

// Close stops the workstation and leaves nothing of it. It returns the workstation's failure, if any.
func (w *Workstation) Close() error {
	failure := w.stop()
	return errors.Join(failure, os.RemoveAll(w.dir))
}
