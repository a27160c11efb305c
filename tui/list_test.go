package tui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

func TestAListScrollsAsLittleAsItCan(t *testing.T) {
	for _, c := range []struct {
		at                       listPosition
		length, height, from, to int
	}{
		{listPosition{selected: 5, first: 3}, 20, 4, 3, 7},
		{listPosition{selected: 7, first: 3}, 20, 4, 4, 8},
		{listPosition{selected: 2, first: 3}, 20, 4, 2, 6},
		{listPosition{selected: 19, first: 16}, 6, 4, 2, 6}, // the list has shrunk
		{listPosition{selected: 1, first: 1}, 3, 4, 0, 3},
		{listPosition{}, 0, 4, 0, 0},
		{listPosition{}, 0, 0, 0, 0},
	} {
		at := c.at
		if from, to := at.window(c.length, c.height); from != c.from || to != c.to {
			t.Errorf("%+v shows %d to %d", c, from, to)
		}
	}
}

func TestAMenuFollowsItsSelection(t *testing.T) {
	m := newModel(t, 80, 10)
	m.change(func(s *control.State) {
		for i := 2; i <= 30; i++ {
			s.Sessions = append(s.Sessions, control.Session{ID: fmt.Sprint(i), Name: fmt.Sprint("job-", i)})
		}
	})
	m.afterPrefix("w")
	m.lacks("30  job-30")
	m.typeText("Gk")
	m.shows("▌29  job-29", "30  job-30", "26–30 of 30")
	m.change(func(s *control.State) { s.Sessions = s.Sessions[:3] })
	m.shows(" 1   shell", "▌3   job-3")
}

func TestASelectedEventStaysSelectedAsRowsArrive(t *testing.T) {
	m := newModel(t, 140, 24)
	deny := func(from, to int) {
		for i := from; i <= to; i++ {
			m.emit(event.Event{Session: "1", Kind: event.Egress, Verdict: event.Deny, Target: fmt.Sprintf("host-%d.test", i)})
		}
	}
	deny(1, 30)
	m.afterPrefix("e")
	m.typeText("gj")
	m.shows(" ✗ host-1.test", "▌✗ host-2.test")
	deny(2, 60)
	m.shows(" ✗ host-1.test", "▌✗ host-2.test")
	m.typeText("G")
	m.shows("▌✗ host-60.test")
}

func TestAShortListTakesOnlyItsRowsAndAClickFindsThem(t *testing.T) {
	m := newModel(t, 80, 24)
	m.change(func(s *control.State) {
		s.Workspaces.Workspaces = []review.Summary{{Name: "main", Branch: "fix", Changes: 2}, {Name: "other", Branch: "main"}}
	})
	m.afterPrefix("W")
	m.lineHas(1, "shell") // the session is still in sight
	m.lineHas(-5, " WORKSPACE  BRANCH  SESSIONS  UNAPPLIED")
	m.lineHas(-4, "▌main       fix               2 changes")
	m.Update(tea.MouseClickMsg{Y: 24 - 3, Button: tea.MouseLeft})
	m.lineHas(-3, "▌other      main")
	m.typeText("q")
	m.lacks("BRANCH")
}

func TestTheWidestColumnIsCutAndThePreviewHasAllOfIt(t *testing.T) {
	m := newModel(t, 80, 24)
	at := time.Date(2026, 1, 2, 13, 14, 15, 0, time.Local)
	m.emit(event.Event{Kind: event.Alert, Time: at, Session: "1", Exe: "/bin/curl", Reason: strings.Repeat("word ", 20) + "last"})
	m.afterPrefix("!")
	m.shows("▌Jan  2   1 curl    word", "…", "word last")
}

func TestRowsHaveHeadsAndTheirTime(t *testing.T) {
	m := newModel(t, 120, 35)
	at := time.Now().Add(-5 * time.Minute)
	m.emit(event.Event{Session: "1", Kind: event.Denial, Time: at, Call: "mkdir", Target: "/opt/a"},
		event.Event{Session: "1", Kind: event.Egress, Time: at, Verdict: event.Allow, Status: 200, Target: "a.test"},
		event.Event{Session: "1", Kind: event.Egress, Time: at, Verdict: event.Allow, Status: 201, Target: "b.test"})
	m.shows("RESULT AGE", "200  5m", "LAYER    ATTEMPT")
	m.Update(tea.MouseClickMsg{X: 100, Y: 3, Button: tea.MouseLeft})
	m.lineHas(3, "▌✓ a.test")
	m.afterPrefix("z")
	m.lineHas(2, "PROGRAM", "TRAFFIC", "TIME")
	m.lineHas(3, at.Format(time.TimeOnly))
}

func TestALongHostOutranksItsProgram(t *testing.T) {
	m := newModel(t, 120, 35)
	m.emit(attempt(event.Deny, "uploads.storage.example", "GET", "/", event.NoRule), attempt(event.Deny, "a.test", "GET", "/", event.NoRule))
	m.shows("✗ uploads.storage.example ", "curl no rule")
}

func TestALongPathKeepsItsEndInANarrowPane(t *testing.T) {
	m := newModel(t, 80, 24)
	m.emit(event.Event{Session: "1", Kind: event.Denial, Call: "mkdir", Target: "/opt/some/tool/with/a/cache"})
	m.shows("/a/cache")
}
