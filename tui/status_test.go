package tui

import (
	"fmt"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

// line returns a row of the window. A negative one counts from the bottom.
func (m model) line(y int) string {
	lines := strings.Split(m.text(), "\n")
	return lines[(y+len(lines))%len(lines)]
}

func (m model) lineHas(y int, texts ...string) {
	m.t.Helper()
	for _, text := range texts {
		if !strings.Contains(m.line(y), text) {
			m.t.Errorf("%q is missing from %q", text, m.line(y))
		}
	}
}

func (m model) lineLacks(y int, text string) {
	m.t.Helper()
	if strings.Contains(m.line(y), text) {
		m.t.Errorf("%q is in %q", text, m.line(y))
	}
}

// crowd gives the status line more than it has room for.
func crowd(s *control.State) {
	s.Accelerator, s.OldKernelDays = "tcg", 45
	s.Sessions = []control.Session{
		{ID: "11", Name: "fix-login-page", Workspace: "main", State: control.Working},
		{ID: "12", Name: "postgres", Service: true, State: control.Idle},
		{ID: "13", Name: "write-manual", State: control.Waiting},
		{ID: "14", Name: "upgrade-react", State: control.Idle},
	}
	s.Workspaces = review.Status{Secrets: 2, Workspaces: []review.Summary{{Name: "main", Changes: 4}, {Name: "b", Changes: 3}}}
	s.Egress.Ports = []control.Port{{Session: "11", Cage: 3000}}
	s.Egress.Questions = []control.Question{asking("a.test", "GET")}
}

func TestTheTopLineGivesItsRoomToTheSessionsFirst(t *testing.T) {
	for width, want := range map[int][]string{
		340: {"less isolated", "13 write-manual ◆ waiting for you", "12 postgres", "atelier image update", "P publishes", "3 unapplied elsewhere", "1 question for you"},
		120: {"emulated", "11 fix-login-page", "13 write-manual ◆", "14 upgrade-react ○ +1", "4 changes", "? 1"},
		80:  {"emulated", "11 fix-login-page", "13 ◆", "14 ○", "4 changes", "? 1"},
	} {
		m := newModel(t, width, 24)
		m.change(crowd)
		m.afterPrefix("1")
		m.lineHas(0, want...)
	}
}

func TestATabKeepsItsPlaceWithoutTheServices(t *testing.T) {
	m := newModel(t, 120, 24)
	m.change(crowd)
	m.afterPrefix("2")
	m.shows("━ write-manual")
	m.Update(tea.MouseClickMsg{X: m.measure(m.line(0)[:strings.Index(m.line(0), "upgrade-react")]), Button: tea.MouseLeft})
	m.shows("━ upgrade-react")
}

func TestTheSessionOnShowHasItsTabAmongAnyNumber(t *testing.T) {
	m := newModel(t, 80, 24)
	m.change(func(s *control.State) {
		s.Sessions[0].State = control.Waiting
		for i := 2; i <= 100; i++ {
			s.Sessions = append(s.Sessions, control.Session{ID: fmt.Sprint(i), Name: fmt.Sprint("job-", i)})
		}
	})
	m.afterPrefix("p")
	m.lineHas(0, "99 ○  100 job-100", " ◆")
}

func TestTheWholeWebIsNamedForTheSessionThatHasIt(t *testing.T) {
	for _, width := range []int{80, 300} {
		m := newModel(t, width, 24)
		m.change(crowd)
		m.change(func(s *control.State) { s.Egress.WholeWeb = []string{"13"} })
		m.afterPrefix("1")
		m.lineLacks(0, "whole web")
		m.afterPrefix("2")
		m.lineHas(0, choose(width == 80, "reads whole web", "can read the whole web"))
	}
}

func TestAFailedServiceShowsWithoutItsTab(t *testing.T) {
	m := newModel(t, 100, 24)
	m.change(crowd)
	m.change(func(s *control.State) { s.Sessions[3].State, s.Sessions[3].ExitCode = control.Exited, new(1) })
	m.afterPrefix("1")
	m.lineHas(0, "+1 ✗")
}

func TestANoteIsSaidOnceAndNotAsASuccess(t *testing.T) {
	m := newModel(t, 120, 24)
	m.change(func(s *control.State) { s.Sessions[0].Notes = []string{"db has failed", "cache has failed"} })
	m.shows("cache has failed")
	m.lineLacks(-1, "has failed")
	m.change(func(s *control.State) { s.Sessions[0].Notes = []string{"db has failed"} })
	m.lineHas(-1, "• db has failed")
}
