//go:build linux

package qemu

import (
	"context"
	"sync"
	"time"
)

// pause keeps a retry from ending a pause that was asked for.
type pause struct {
	sync.Mutex
	wanted bool
}

func (m *machine) Pause(_ context.Context) error  { return m.setPaused(true, "stop") }
func (m *machine) Resume(_ context.Context) error { return m.setPaused(false, "cont") }

func (m *machine) setPaused(wanted bool, command string) error {
	m.pause.Lock()
	defer m.pause.Unlock()
	m.pause.wanted = wanted
	return m.monitor.run(command, nil, nil)
}

// RetryWrites implements vm.Staller.
func (m *machine) RetryWrites(_ context.Context) bool {
	m.pause.Lock()
	defer m.pause.Unlock()
	stalled := func() bool {
		var state struct{ Status string }
		return m.monitor.run("query-status", nil, &state) == nil && state.Status == "io-error"
	}
	if m.pause.wanted || !stalled() || m.monitor.run("cont", nil, nil) != nil {
		return false
	}
	time.Sleep(100 * time.Millisecond) // for the writes to fail again
	return stalled()
}
