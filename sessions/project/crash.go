package project

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
)

// runningFile is there from a workstation's start until it has closed, and holds the time of that start.
func (p *Project) runningFile() string { return filepath.Join(p.config.State, "workstation.running") }

// MarkRunning notes that a workstation runs, until Close. If the last one never closed, it first
// records the end of the sessions that were lost with it.
func (p *Project) MarkRunning() error {
	text, err := os.ReadFile(p.runningFile())
	if err == nil {
		slog.Warn("the last workstation did not stop cleanly")
		var began time.Time
		if began.UnmarshalText(text) == nil {
			p.endLostSessions(began)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	p.running = true
	// The journal rounds its times down.
	now := time.Now().Truncate(time.Millisecond)
	return os.WriteFile(p.runningFile(), now.AppendFormat(nil, time.RFC3339Nano), 0o600)
}

func (p *Project) endLostSessions(since time.Time) {
	var lost []event.Event
	err := journal.Events(p.config.JournalDir(), journal.Filter{Kinds: []event.Kind{event.Session}, Since: since}, func(e event.Event) {
		switch e.Action {
		case event.Start:
			lost = append(lost, e)
		case event.Exit:
			lost = slices.DeleteFunc(lost, func(start event.Event) bool { return start.Session == e.Session })
		}
	})
	if err != nil {
		slog.Warn("the lost sessions were not all found", "error", err)
	}
	for _, start := range lost {
		p.Record(event.Event{
			Kind: event.Session, Session: start.Session, Workspace: start.Workspace, Action: event.Exit, ExitCode: new(control.OwnFailure),
			Reason: "its workstation crashed or was killed at some time before this",
		})
	}
}
