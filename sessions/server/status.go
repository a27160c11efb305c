package server

import (
	"sync"
	"sync/atomic"

	"atelier/sessions/control"
)

// Status holds a workstation's phase, and wakes its watchers whenever any part of its state may differ.
type Status struct {
	mu      sync.Mutex
	phase   control.Phase
	detail  string
	changes chan struct{} // closed and replaced at each change
}

// NewStatus returns that of a workstation that boots.
func NewStatus() *Status { return &Status{phase: control.Booting, changes: make(chan struct{})} }

// Get returns the phase, with the slow step or the failure.
func (s *Status) Get() (_ control.Phase, detail string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.phase, s.detail
}

// Set changes nothing after a failure.
func (s *Status) Set(phase control.Phase, detail string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase != control.Failed {
		s.phase, s.detail = phase, detail
	}
	s.changedLocked()
}

// Progress names a slow step, for people who wait. "" says that it is over.
func (s *Status) Progress(step string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase != control.Failed {
		s.detail = step
	}
	s.changedLocked()
}

// Steps returns Progress for one piece of work. done clears the last step, if the work named any.
func (s *Status) Steps() (progress func(step string), done func()) {
	var used atomic.Bool
	progress = func(step string) {
		used.Store(true)
		s.Progress(step)
	}
	done = func() {
		if used.Load() {
			s.Progress("")
		}
	}
	return progress, done
}

// Changed wakes the watchers.
func (s *Status) Changed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changedLocked()
}

func (s *Status) changedLocked() {
	close(s.changes)
	s.changes = make(chan struct{})
}

// Next is closed by the next change.
func (s *Status) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changes
}
