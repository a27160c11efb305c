//go:build linux

package files

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"atelier/guest/rpc"
	"atelier/guest/wire"
)

// Occupant is a cage that can write to a workspace.
type Occupant interface {
	// Hold returns once all its processes have stopped, or may run again.
	Hold(held bool) error
}

// lockOf is held for writing while a workspace is forked or dropped.
func (w *Workspaces) lockOf(name string) *sync.RWMutex {
	lock, _ := w.locks.LoadOrStore(name, &sync.RWMutex{})
	return lock.(*sync.RWMutex)
}

// Occupy calls open while no fork of the workspace is under way. Until vacate is called, a fork
// leaves the workspace mounted and holds the cage still.
func (w *Workspaces) Occupy(name string, open func() (Occupant, error)) (vacate func(), _ error) {
	lock := w.lockOf(name)
	lock.RLock()
	defer lock.RUnlock()
	occupant, err := open()
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.occupants[occupant] = name
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.occupants, occupant)
	}, nil
}

func (w *Workspaces) fork(ctx context.Context, request wire.ForkRequest) (none rpc.Nothing, _ error) {
	lock := w.lockOf(request.From)
	lock.Lock()
	defer lock.Unlock()
	w.mu.Lock()
	occupants := maps.Clone(w.occupants)
	w.mu.Unlock()
	inUse := request.InUse
	// The copy is then of one moment, and no agent can swap a folder for a link while root reads it.
	for occupant, name := range occupants {
		if name != request.From {
			continue
		}
		inUse = true
		defer occupant.Hold(false) //nolint:errcheck // it fails only for a cage that has gone
		if err := occupant.Hold(true); err != nil {
			return none, fmt.Errorf("a session would not stand still: %w", err)
		}
	}
	if !inUse {
		w.forget(request.From)
	}
	return none, w.disk.Fork(ctx, request.From, request.To, inUse)
}
