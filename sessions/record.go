package sessions

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
	"atelier/sessions/journal/replay"
)

// JournalDir is the folder of a project's journal.
func JournalDir(project config.Project) string { return filepath.Join(project.State, "journal") }

// RecordingsDir is the folder of what a project's terminals showed.
func RecordingsDir(project config.Project) string { return filepath.Join(project.State, "recordings") }

// Owner is how the journal and other watchers know the user who runs Atelier.
func Owner() string { return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), "owner") }

func useJournal(w *workstation) (err error) {
	if w.journal, err = journal.Open(JournalDir(w.Project)); err != nil {
		return err
	}
	w.onClose = append(w.onClose, func() { _ = w.journal.Close() })
	w.onOpen = append(w.onOpen, recordSession, shapeCage, recordTerminal)
	w.onObserve = append(w.onObserve, recordObservation)
	w.useOversight()
	w.useExplanations()
	return nil
}

// record is the one way into the journal, and past the tripwires. It never waits for the guest.
func (w *workstation) record(e event.Event) { w.recorded(e) }

// recorded is record for a caller that needs the event's seq.
func (w *workstation) recorded(e event.Event) event.Event {
	e.Routine = e.Routine || explain.Routine(e)
	e = w.journal.Record(e)
	w.oversight.observe(e)
	w.notes.add(e)
	return e
}

// recordSession is the first hook to run, and so its end is the last.
func recordSession(_ context.Context, s *session) error {
	s.w.record(event.Event{Kind: event.Session, Session: s.id, Action: "start", Command: s.open.Command})
	s.onEnd = append(s.onEnd, func() {
		s.w.record(event.Event{Kind: event.Session, Session: s.id, Action: "exit", ExitCode: new(s.result.Code), Reason: s.result.Reason})
		// Its records are written by now, and only a power cut could still lose them.
		go s.w.journal.Flush() //nolint:errcheck // a failure shows in held
	})
	return nil
}

func recordTerminal(_ context.Context, s *session) error {
	if size := s.request.Terminal; size != nil && !s.hidden {
		recorder := replay.Record(RecordingsDir(s.w.Project), s.id, size.Cols, size.Rows)
		s.outputs = append(s.outputs, func(_ rpc.Kind, output []byte) { _, _ = recorder.Write(output) })
		s.onResize = append(s.onResize, func(size control.Size) { recorder.Resize(size.Cols, size.Rows) })
		s.onEnd = append(s.onEnd, recorder.Close)
	}
	return nil
}

var layers = []event.Layer{event.Seccomp, event.Landlock, event.Mount, event.Mode, event.Capability, event.Limit, event.Decoy}

func recordObservation(s *session, seen wire.Observation) {
	who := seen.Process
	e := event.Event{Session: s.id, Kind: event.Denial, Exe: who.Exe, PID: who.PID, Command: who.Command, Parents: who.Parents}
	if seen.Count > 1 {
		e.Count = min(seen.Count, math.MaxInt32)
	}
	switch seen.Seen {
	case wire.Executed:
		e.Kind, e.Action, e.Parents = event.Session, "exec", e.Parents[:min(len(e.Parents), 1)]
	case wire.Lost:
		e.Action = event.Lost
	case wire.Denied:
		e.Layer, e.Call, e.Args, e.Target, e.Errno, e.Reason = event.Layer(seen.Layer), seen.Call, seen.Args, seen.Target, seen.Errno, seen.Reason
		// Each layer has an allowance in the journal, so the guest must not make up more.
		if !slices.Contains(layers, e.Layer) {
			s.w.broken(&rpc.ProtocolError{Detail: fmt.Sprintf("a denial by the unknown layer %.40q", seen.Layer)})
			return
		}
	default:
		return
	}
	s.w.record(e)
}
