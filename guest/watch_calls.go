//go:build linux

package guest

import (
	"fmt"
	"os"
	"sync"

	"atelier/guest/spec"
	"atelier/guest/wire"
)

func (s *supervisor) putDenials(request wire.DenialsRequest) error {
	return s.withCage(request.Session, func(c *watchedCage) error {
		name := c.OwnFile(spec.DenialsFile)
		if err := os.WriteFile(name+".new", []byte(request.Text), 0o444); err != nil {
			return err
		}
		return os.Rename(name+".new", name)
	})
}

// reportBreach tells the host of a limit that ended the cage, and returns the reason.
func (c *watchedCage) reportBreach() string {
	breach, breached := c.Breach()
	if !breached {
		return ""
	}
	limit := c.Spec().Limits.MemoryBytes
	if breach.Limit == "processes" {
		limit = int64(c.Spec().Limits.Processes)
	}
	c.report(wire.Observation{Seen: wire.Denied, Layer: "limit", Target: breach.Limit, Args: fmt.Sprint("limit=", limit),
		Errno: breach.Errno, Reason: breach.Reason, Process: c.watch.Culprit()})
	return breach.Reason
}

// tracers counts the cages that may trace. Yama has one setting for the whole machine, so while
// there are any it lets parents trace their children, and seccomp alone stops the other cages.
type tracers struct {
	mu    sync.Mutex
	cages int
}

func (t *tracers) add(change int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	scope := "2"
	t.cages += change
	if t.cages > 0 {
		scope = "1"
	}
	if err := writeSetting("/proc/sys/kernel/yama/ptrace_scope", scope); err != nil {
		return fmt.Errorf("the cage could not be set up: tracing: %w", err)
	}
	return nil
}
