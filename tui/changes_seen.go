package tui

import (
	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

// toggleSeen marks the selected file as seen and goes on to the next, or takes the mark off.
func (v *changesView) toggleSeen() tea.Cmd {
	change := v.row().change
	request := review.SeenRequest{Workspace: v.review.Name, Change: change, Seen: !v.review.HasSeen(change)}
	return callBusy(v, control.MarkSeen.Call, request, func(control.Nothing) tea.Cmd {
		if v.review.Seen == nil {
			v.review.Seen = map[string]review.Change{}
		}
		delete(v.review.Seen, change.Path)
		if request.Seen {
			v.review.Seen[change.Path] = change
		}
		v.listRows()
		if request.Seen && v.row().change == change {
			return v.move(1)
		}
		return v.move(0)
	})
}

func (v *changesView) toggleOnlyNew() tea.Cmd {
	v.onlyNew = !v.onlyNew
	v.listRows()
	return v.move(0)
}

func (v *changesView) countSeen() (seen int) {
	for _, change := range v.review.Files {
		if v.review.HasSeen(change) {
			seen++
		}
	}
	return seen
}
