package tui

import (
	"context"
	"regexp"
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
	widest   int // of the rows so far, so that the list does not shrink under the user's eyes
	position listPosition
	patch    patch
	// turns says which turn last changed each path. Only the last of the turnReads sets it.
	turns     map[string]control.FileTurn
	turnReads int
	// busy is set while a call is under way whose result will replace the review.
	busy bool

	remarks     *remarks
	seen        int // how many of the files are marked as seen
	onlyNew     bool
	moreContext int
	pattern     *regexp.Regexp // what was searched for, if anything
	// abandon ends the fetch of a patch, or the search, that is under way.
	abandon              context.CancelFunc
	searching, colouring bool
}

func (w *workspaces) showCurrentChanges() tea.Cmd {
	if len(w.all()) == 0 {
		return w.say("There is no workspace yet")
	}
	return w.showChanges(w.inView())
}

func (w *workspaces) showChanges(of review.Summary) tea.Cmd {
	v := &changesView{app: w.app, review: review.Review{Summary: review.Summary{Name: of.Name}}}
	if w.remarks == nil {
		w.remarks = map[string]*remarks{}
	}
	if w.remarks[of.Name] == nil {
		w.remarks[of.Name] = &remarks{}
	}
	v.remarks = w.remarks[of.Name]
	v.abandon = func() {}
	v.overlay = &overlay{title: "Changes in workspace " + escape.Line(of.Name), full: true, note: v.note, view: v.view, keys: v.keys(), excuse: v.excuse}
	v.overlay.point = func(_, wheel int) { v.patch.scroll(wheel) }
	w.changes = v
	w.open(v.overlay)
	return v.reload()
}

// refreshChanges lets an open changes view that is empty show new work. One with rows stays as it is.
func (w *workspaces) refreshChanges() tea.Cmd {
	v := w.changes
	isOpen := v != nil && slices.Contains(w.overlays, v.overlay)
	if isOpen && v.review.Empty() && v.outdated() {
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

func (v *changesView) replaceReview(r review.Review) tea.Cmd {
	v.review = r
	if len(r.Told) > 0 {
		v.say(strings.Join(r.Told, "; "))
	}
	v.listRows()
	return tea.Batch(v.move(0), v.readTurns())
}

// listRows makes the rows anew, with the selection as near as can be to where it was.
func (v *changesView) listRows() {
	was := v.row()
	rows, firstFile := changeRows(v.review, v.onlyNew)
	v.rows = rows
	v.seen = v.countSeen()
	for _, row := range rows {
		v.widest = max(v.widest, row.width())
	}
	if was.inOtherRef() {
		return
	}
	at := firstFile
	for at < len(rows) && rows[at].history == nil && rows[at].change.Path < was.change.Path {
		at++
	}
	if at == len(rows) || rows[at].history != nil {
		at--
	}
	v.position.selected = max(at, 0)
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
	return v.fetch(func(lines []patchLine) {
		v.patch.lines = lines
		v.patch.loaded = true
		v.patch.cursor = v.patch.firstChange()
		if v.moreContext > 0 && v.row().isFile() && v.row().rival.Path == "" {
			v.patch.goToHunk(1)
		}
	})
}

// newFetch abandons the fetch or the search that is under way, and returns the context of the next.
func (v *changesView) newFetch() (ctx context.Context) {
	v.abandon()
	v.searching = false
	ctx, v.abandon = context.WithCancel(v.ctx)
	return ctx
}

// fetch gets the selected row's patch.
func (v *changesView) fetch(done func([]patchLine)) tea.Cmd {
	ctx := v.newFetch()
	if len(v.rows) == 0 {
		return nil
	}
	request := patchRequest{v.row(), v.moreContext}
	return background(func() ([]patchLine, error) { return fetchPatch(ctx, v.Client, request) }, func(lines []patchLine, err error) tea.Cmd {
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return v.fail(err)
		}
		done(lines)
		return nil
	})
}

// contextSteps are the amounts of further context that the user can ask for. The last is the whole file.
var contextSteps = []int{0, 10, 50, toEnd / 2}

func (v *changesView) changeContext(by int) tea.Cmd {
	step := slices.Index(contextSteps, v.moreContext) + by
	if step < 0 {
		return v.refuse("This is the least context")
	} else if step == len(contextSteps) {
		return v.refuse("This is the whole file")
	}
	v.moreContext = contextSteps[step]
	return v.fetch(v.patch.replace)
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
