package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// changesView shows one Review, which stays as it is until the user acts or asks for a newer one.
// So what a key applies is what is on the screen.
type changesView struct {
	*app
	overlay  *overlay
	review   review.Review
	rows     []changeRow
	position listPosition
	patch    patch
	// busy is set while a call is under way whose result will replace the review.
	busy bool
}

func (w *workspaces) showCurrentChanges() tea.Cmd {
	if len(w.all()) == 0 {
		return w.say("There is no workspace yet")
	}
	return w.showChanges(w.inView())
}

func (w *workspaces) showChanges(of review.Summary) tea.Cmd {
	v := &changesView{app: w.app, review: review.Review{Summary: review.Summary{Name: of.Name}}}
	v.overlay = &overlay{title: "Changes in " + escape.Line(of.Name), full: true, note: v.note, view: v.view, keys: v.keys()}
	v.overlay.point = func(_, wheel int) { v.patch.scroll(wheel) }
	w.changes = v
	w.open(v.overlay)
	return v.reload()
}

// refreshChanges lets an open changes view that is empty show new work. One with rows stays as it is.
func (w *workspaces) refreshChanges() tea.Cmd {
	v := w.changes
	isOpen := v != nil && slices.Contains(w.overlays, v.overlay)
	if isOpen && len(v.rows) == 0 && v.outdated() {
		return v.reload()
	}
	return nil
}

// outdated reports whether the workspace has changed since the review.
func (v *changesView) outdated() bool {
	now, listed := v.workspaces.named(v.review.Name)
	then := v.review.Summary
	return listed && !v.busy && (now.Edits != then.Edits || now.Unapplied() != then.Unapplied() || now.Conflicts != then.Conflicts)
}

// callBusy is call with the view marked busy until the reply or the error has come.
func callBusy[Request, Reply any](v *changesView, m method[Request, Reply], request Request, done func(Reply) tea.Cmd) tea.Cmd {
	v.busy = true
	return try(v.app, m, request, func(reply Reply, err error) tea.Cmd {
		v.busy = false
		if err != nil {
			return v.fail(err)
		}
		return done(reply)
	})
}

func (v *changesView) reload() tea.Cmd {
	request := review.Request{Workspace: v.review.Name, Show: true, AsMirrored: true}
	return callBusy(v, control.Review.Call, request, v.replaceReview)
}

// replaceReview shows a new review, with the selection as near as can be to where it was.
func (v *changesView) replaceReview(r review.Review) tea.Cmd {
	was := v.row()
	rows, firstFile := changeRows(r)
	v.review = r
	v.rows = rows
	if len(r.Told) > 0 {
		v.say(strings.Join(r.Told, "; "))
	}
	if !was.inOtherRef() {
		file := slices.IndexFunc(r.Files, func(c review.Change) bool { return c.Path >= was.change.Path })
		if file < 0 {
			file = len(r.Files) - 1
		}
		v.position.selected = firstFile + file
	}
	return v.move(0)
}

// row returns the selected row, or an empty one.
func (v *changesView) row() changeRow {
	if v.position.selected < len(v.rows) {
		return v.rows[v.position.selected]
	}
	return changeRow{}
}

// move moves the selection, and fetches the patch of the row that it lands on.
func (v *changesView) move(by int) tea.Cmd {
	v.position.move(by, len(v.rows))
	v.patch = patch{hunk: 1, page: 1}
	if len(v.rows) == 0 {
		return nil
	}
	row := v.row()
	return call(v.app, fetchPatch, row, func(lines []review.Line) tea.Cmd {
		if v.row() == row {
			v.patch.lines = lines
			v.patch.loaded = true
		}
		return nil
	})
}

// hunks counts the hunks of the selected row, if it is one file.
func (v *changesView) hunks() int {
	lines := v.patch.lines
	if len(lines) == 0 || !v.row().isFile() {
		return 0
	}
	return lines[len(lines)-1].Hunk
}

func (v *changesView) moveHunk(by int) { v.patch.goToHunk(clamp(v.patch.hunk+by, 1, v.hunks())) }
