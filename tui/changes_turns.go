package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// readTurns follows each review, which does not wait for it.
func (v *changesView) readTurns() tea.Cmd {
	v.turns = nil
	v.turnReads++
	read := v.turnReads
	return try(v.app, control.FileTurns.Call, v.review.Name, func(turns map[string]control.FileTurn, err error) tea.Cmd {
		if read != v.turnReads {
			return nil
		} else if err != nil {
			return v.refuse("Could not read which turns changed these files: " + err.Error())
		}
		v.turns = turns
		return nil
	})
}

// turn is the one that last changed the selected file. Another branch's file is not the one in the workspace.
func (v *changesView) turn() (turn control.FileTurn, known bool) {
	row := v.row()
	turn, known = v.turns[row.change.Path]
	return turn, known && row.isFile() && !row.inOtherRef()
}

func (v *changesView) hasTurn() bool {
	_, known := v.turn()
	return known
}

func (v *changesView) turnLines(width int) []string {
	turn, known := v.turn()
	if !known {
		return nil
	}
	t := v.theme
	place := t.dim.Render(fmt.Sprintf("Session %s, turn %d", escape.Line(turn.Session), turn.Number))
	if turn.Guess {
		place += t.warn.Render(" (guess)")
	}
	request := v.requestText(turn.Request)
	if both := t.join(place, request); v.measure(both) <= width {
		return []string{both}
	}
	return []string{place, request}
}

func (v *changesView) showTurn() tea.Cmd {
	turn, _ := v.turn()
	return v.showTimeline(event.Event{Seq: turn.Change, Session: turn.Session, Cause: turn.Call})
}
