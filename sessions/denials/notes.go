package denials

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/coalesce"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal/explain"
	"atelier/sessions/plan"
)

const (
	maxNoted = 12
	// writeGap keeps a flood of denials from becoming a flood of calls.
	writeGap = 200 * time.Millisecond
	heading  = "This session runs in an Atelier cage. Below is what it was last refused, newest first.\n" +
		"Settings and atelier commands are for the person at the host: ask them.\n"
)

// Notes keeps one cage's spec.DenialsFile up to date.
type Notes struct {
	writing *coalesce.Job

	mu     sync.Mutex
	recent []event.Event
}

// NewNotes adds the file to a plan. It is rewritten from when opened is closed until ctx ends.
func NewNotes(ctx context.Context, p *plan.Plan, guest rpc.Dialer, opened <-chan struct{}) *Notes {
	p.AddFile(spec.DenialsFile, []byte(heading))
	n := &Notes{}
	n.writing = coalesce.New(func() error {
		select {
		case <-opened:
		case <-ctx.Done():
			return nil
		}
		// It fails where the session has just ended. Otherwise the next denial tries again.
		_, err := wire.PutDenials.Call(ctx, guest, wire.DenialsRequest{Session: p.ID, Text: n.text()})
		select {
		case <-time.After(writeGap):
		case <-ctx.Done():
		}
		return err
	})
	return n
}

// Worth reports whether an event is a refusal that an agent should hear of.
func Worth(e event.Event) bool {
	refusal := e.Kind == event.Denial || e.Kind == event.Egress && e.Verdict == event.Deny
	return refusal && !e.Routine && e.Action != event.Lost
}

// Add puts a refusal at the top of the file. It does not wait.
func (n *Notes) Add(e event.Event) {
	if e.Kind == event.Egress {
		e.By, e.Reason = "", "" // they can name the host's users and addresses
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.recent = slices.DeleteFunc(n.recent, func(old event.Event) bool {
		return old.Call == e.Call && old.Args == e.Args && old.Target == e.Target
	})
	n.recent = slices.Insert(n.recent[:min(len(n.recent), maxNoted-1)], 0, e)
	n.writing.Request()
}

func (n *Notes) text() string {
	n.mu.Lock()
	recent := slices.Clone(n.recent)
	n.mu.Unlock()
	parts := []string{heading}
	for _, e := range recent {
		parts = append(parts, escape.Clip(explain.Text(explain.Why(e), 0), 8<<10))
	}
	return strings.Join(parts, "\n")
}
