package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize/english"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

const (
	// surveyTime is how long the other projects have to say what sessions they have.
	surveyTime = time.Second
	// surveyGap is how often they are asked while the board is closed.
	surveyGap = 5 * time.Second
)

// Project is another project of the user's, which has a workstation and a socket of its own.
type Project struct {
	Root   string
	Client control.Client
	// Choose is called, just before the interface closes, when the user goes to one of its sessions.
	Choose func(session string)
}

// surveyed is a project with its state. Choose is nil for the interface's own.
type surveyed struct {
	Project
	state control.State
}

// boardRow is a session of any project.
type boardRow struct {
	control.Session
	project *surveyed
}

// boardKey tells a session from those of other projects.
type boardKey struct{ root, id string }

func (r boardRow) key() boardKey { return boardKey{r.project.Root, r.ID} }

func (r boardRow) isOwn() bool { return r.project.Choose == nil }

// urgency is lower for what needs the user more.
func (r boardRow) urgency() int {
	switch {
	case r.State == control.Asking:
		return 0
	case r.State == control.Paused:
		return 1
	case r.NeedsUser():
		return 2
	case r.Service:
		return 4
	}
	return 3
}

// rowsOf lists this project's sessions and the others', with what needs the user first.
func (a *app) rowsOf(others []*surveyed) (rows []boardRow) {
	own := &surveyed{Project{Root: a.state.Project, Client: a.Client}, a.state}
	for _, project := range slices.Concat([]*surveyed{own}, others) {
		for _, session := range project.state.Sessions {
			rows = append(rows, boardRow{session, project})
		}
	}
	slices.SortStableFunc(rows, func(x, y boardRow) int {
		return cmp.Or(cmp.Compare(x.urgency(), y.urgency()), cmp.Compare(x.project.Root, y.project.Root))
	})
	return rows
}

// survey asks the other projects that run. One that is slow keeps the state that it had.
func (a *app) survey(before []*surveyed, done func([]*surveyed) tea.Cmd) tea.Cmd {
	if a.Projects == nil {
		return done(nil)
	}
	return background(func() ([]*surveyed, error) {
		ctx, cancel := context.WithTimeout(a.ctx, surveyTime)
		defer cancel()
		projects := a.Projects()
		found := make([]*surveyed, len(projects))
		var asking sync.WaitGroup
		for i, project := range projects {
			asking.Go(func() {
				state, err := control.Describe.Call(ctx, project.Client, control.Nothing{})
				if err == nil {
					found[i] = &surveyed{project, state}
				} else if !errors.Is(err, control.ErrNotRunning) {
					found[i], _ = find(before, func(s *surveyed) bool { return s.Root == project.Root })
				}
			})
		}
		asking.Wait()
		return remove(found, nil), nil
	}, orFail(a, done))
}

// goTo shows a session. For another project's, this interface gives way to that project's.
func (a *app) goTo(row boardRow) tea.Cmd {
	switch {
	case row.isOwn():
		a.closeAll()
		return a.show(row.Session)
	case len(a.starts) > 0:
		return a.refuse("Going to another project would cancel the start here; try again once it runs")
	}
	row.project.Choose(row.ID)
	return a.leave()
}

// goToNextInNeed goes round the sessions that need the user, in the board's order.
func (a *app) goToNextInNeed() tea.Cmd {
	return a.survey(nil, func(others []*surveyed) tea.Cmd {
		rows := slices.DeleteFunc(a.rowsOf(others), func(r boardRow) bool { return !r.NeedsUser() && r.State != control.Paused })
		at := slices.IndexFunc(rows, func(r boardRow) bool { return r.isOwn() && r.ID == a.slot.session })
		if len(rows) == 0 || len(rows) == 1 && at == 0 {
			return a.say("No other session needs you")
		}
		return a.goTo(rows[(at+1)%len(rows)])
	})
}

// board lists every session of every project, beside the selected one's screen.
type board struct {
	*app
	menu *menu[boardRow]
	// rows is the list as it is on show. A key acts on that, whatever has changed since.
	rows []boardRow
	// chosen stays selected as the rows change places.
	chosen  boardKey
	preview preview
}

func (a *app) showBoard() tea.Cmd {
	a.board = newBoard(a)
	a.open(a.board.menu.overlay)
	return a.refreshOthers(func() tea.Cmd { return nil })
}

func newBoard(a *app) *board {
	b := &board{app: a, chosen: boardKey{a.state.Project, a.slot.session}}
	m := newMenu(a, "Sessions", func() []boardRow { return b.rows }, nil)
	b.menu = m
	m.snug, m.view, m.note, m.empty = false, b.view, b.note, "No session is running"
	const elsewhere = "That session is another project's; Enter goes there"
	m.bindIf(binding{keys: "enter", hint: "show", help: "Go to the selected session"}, boardRow.isOwn, a.goTo)
	m.bind(binding{keys: "enter", hint: "go to its project"}, a.goTo)
	m.bindIf(binding{keys: timelineKey, hint: "timeline", help: "Show the selected session's timeline", whyNot: elsewhere}, boardRow.isOwn, func(r boardRow) tea.Cmd { return a.showTimeline(event.Event{Session: r.ID}) })
	m.bindIf(binding{keys: ",", hint: "rename", help: "Rename the selected session", decides: true, whyNot: "A service has the name that the settings give it"},
		func(r boardRow) bool { return !r.Service }, func(r boardRow) tea.Cmd { return a.askRename(r.project.Client, r.Session) })
	kill := func(r boardRow) tea.Cmd { return a.askKill(r.Session) }
	m.bindIf(binding{keys: "x", hint: "take off the list", decides: true}, func(r boardRow) bool { return r.isOwn() && r.State == control.Exited }, kill)
	m.bindIf(binding{keys: "x", hint: "end", help: "End the selected session, or take an ended one off the list", decides: true, whyNot: elsewhere}, boardRow.isOwn, kill)
	return b
}

func (a *app) refreshOthers(then task) tea.Cmd {
	return a.survey(a.otherProjects, func(others []*surveyed) tea.Cmd {
		a.otherProjects, a.surveyedAt = others, time.Now()
		return then()
	})
}

// questionsElsewhereSegment tells of the questions in other projects.
func (a *app) questionsElsewhereSegment() segment {
	count := 0
	for _, project := range a.otherProjects {
		count += len(project.state.Egress.Questions)
	}
	if count == 0 {
		return segment{}
	}
	key := a.theme.key.Render(a.Prefix + " j ")
	return segment{key + a.theme.warn.Render(english.Plural(count, "question", "")+" in other projects"), a.theme.warn.Render(fmt.Sprint("? ", count, " elsewhere"))}
}

// followBoard brings the board's rows and its preview up to date, and ends the preview once the board has closed.
func (a *app) followBoard() {
	b := a.board
	if b == nil {
		return
	}
	if !slices.Contains(a.overlays, b.menu.overlay) {
		b.preview.stop()
		a.board = nil
		return
	}
	// With no session on show, the selection stays at the top until the user moves it.
	if row, exists := b.menu.selected(); exists && (b.chosen.id != "" || b.menu.position.selected > 0) {
		b.chosen = row.key()
	}
	b.rows = a.rowsOf(b.otherProjects)
	if at := slices.IndexFunc(b.rows, func(r boardRow) bool { return r.key() == b.chosen }); at >= 0 {
		b.menu.position.selected = at
	}
	b.menu.position.move(0, len(b.rows))
	if row, exists := b.menu.selected(); exists {
		b.preview.follow(a, row)
	}
}
