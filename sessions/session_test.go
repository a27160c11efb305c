package sessions

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/plan"
)

// withNoVM returns a workstation as Connect opens it.
func withNoVM(t *testing.T) *workstation {
	project := config.Project{Dirs: config.Dirs{Config: t.TempDir()}, Root: t.TempDir(), State: t.TempDir()}
	w, err := openWorkstation(Options{Project: project}, config.Settings{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := w.close(); err != nil {
			t.Error(err)
		}
	})
	return w
}

// The journal keeps recent events in memory, and a session can hold megabytes of scrollback.
func TestTheJournalKeepsNoEndedSession(t *testing.T) {
	w := withNoVM(t)
	s, err := w.list(control.StartRequest{Terminal: &control.Size{Cols: 80, Rows: 24}}, sessionKind{})
	if err != nil {
		t.Fatal(err)
	}
	s.plan = &plan.Plan{}
	s.atEnd(w.recordSession(s))
	w.finish(s, wire.Exit{})
	w.sessions.remove(s)
	ended := weak.Make(s)
	for deadline := time.Now().Add(30 * time.Second); ended.Value() != nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the session is still held")
		}
		runtime.GC()
	}
	if events := w.project.Journal.Subscribe().Take(); len(events) != 2 {
		t.Errorf("got %+v", events)
	}
}

func TestOnlyTheLatestEndedSessionsStayListed(t *testing.T) {
	w := withNoVM(t)
	for range 3 * keptExited {
		s, err := w.list(control.StartRequest{}, sessionKind{})
		if err != nil {
			t.Fatal(err)
		}
		w.finish(s, wire.Exit{})
	}
	if listed := w.sessions.all(); len(listed) != keptExited+1 || listed[keptExited].id != "96" {
		t.Errorf("%d are listed", len(listed))
	}
}
