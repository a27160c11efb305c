package timeline

import (
	"sync"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/texts"
)

// Files follows which turn last changed each file of a workspace. It is safe for concurrent use.
type Files struct {
	textsDir string

	mu      sync.Mutex
	reader  *journal.Reader
	turns   map[uint64]control.FileTurn
	counted map[string]int // the turns of each session
	changed map[string]control.FileTurn
}

// OpenFiles returns those of the workspace with a name.
func OpenFiles(journalDir, textsDir, workspace string) *Files {
	return &Files{
		textsDir: textsDir, turns: map[uint64]control.FileTurn{}, counted: map[string]int{}, changed: map[string]control.FileTurn{},
		reader: journal.NewReader(journalDir, journal.Filter{Workspaces: []string{workspace}, Kinds: []event.Kind{event.Turn, event.Change}}),
	}
}

// Turns returns them by path, as they are now.
func (f *Files) Turns() (map[string]control.FileTurn, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.reader.CatchUp(f.add); err != nil {
		return nil, err
	}
	stored := texts.NewReader(f.textsDir)
	found := make(map[string]control.FileTurn, len(f.changed))
	for path, turn := range f.changed {
		turn.Request.Text = stored.Of(turn.Turn)
		found[path] = turn
	}
	return found, nil
}

func (f *Files) add(entry journal.Entry) error {
	e, _ := entry.Event() // `atelier log --check` reports damage
	turn, known := f.turns[e.Turn]
	switch {
	case e.Kind == event.Turn && e.Flood:
	case e.Kind == event.Turn:
		f.counted[e.Session]++
		f.turns[e.Seq] = control.FileTurn{Session: e.Session, Turn: e.Seq, Number: f.counted[e.Session], Request: control.Request{Typed: e.Action == event.Typed}}
	case !e.IsEffect():
	case e.Flood || e.Target == "…":
		// The journal does not name these files, and any could be among them.
		for path, earlier := range f.changed {
			earlier.Guess = earlier.Guess || earlier.Turn != e.Turn
			f.changed[path] = earlier
		}
	case known && e.Cause != 0:
		turn.Call, turn.Change, turn.Guess = e.Cause, e.Seq, e.Guess
		f.changed[e.Target] = turn
	default:
		delete(f.changed, e.Target)
	}
	return nil
}
