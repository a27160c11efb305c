package attention

import (
	"testing"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

func TestTheSummaryHasWhatWaitsAndNoTemporaryFile(t *testing.T) {
	var absence Absence
	absence.Begin()
	for _, change := range [][2]string{{"added", "sedMpS3cl"}, {"modified", "sedMpS3cl"}, {"deleted", "sedMpS3cl"}, {"modified", "old"}, {"deleted", "old"}, {"added", "new"}} {
		absence.Observe(event.Event{Kind: event.Change, Action: change[0], Target: change[1]})
	}
	var now control.State
	now.Egress.Questions = make([]control.Question, 2)
	now.Sessions = []control.Session{{State: control.Waiting, Since: time.Now().Add(time.Hour)}, {State: control.Waiting}, {State: control.Working}}
	if got, want := absence.End(now), "While you were away: 2 questions, 1 session waiting for you, 2 files changed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
