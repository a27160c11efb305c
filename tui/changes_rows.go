package tui

import (
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// changeRow is a row of the changes view: a changed file, or a part of a history. The parts are its
// heading, a commit, and a file as the commits have it.
type changeRow struct {
	history *review.History
	commit  *review.Commit
	change  review.Change
	// rival is the project's side of a conflict. newer is set where only what is new of the change is shown.
	rival, newer review.Change
}

func (r changeRow) isPartial() bool { return r.newer.Path != "" }

func (r changeRow) isFile() bool { return r.change.Path != "" }

func (r changeRow) isHeading() bool { return r.history != nil && r.commit == nil && !r.isFile() }

// width is about what the row needs, with its marks.
func (r changeRow) width() int {
	const marks = 9
	switch {
	case r.isHeading():
		return marks + len(r.history.Title())
	case r.commit != nil:
		return marks + len(r.commit.Subject)
	}
	obstacle, _ := r.change.Obstacle()
	return marks + len(escape.Line(r.change.Path)) + len(obstacle)
}

// inOtherRef reports whether the row belongs to a branch, tag or stash that the cage is not on.
func (r changeRow) inOtherRef() bool { return r.history != nil && r.history.Ref != "" }

// changeRows lists the commits of the cage's branch, then the files, then the other refs.
// It also returns the index at which the files begin. With onlyNew, it leaves out what has been seen.
func changeRows(r review.Review, onlyNew bool) (rows []changeRow, firstFile int) {
	for i := range r.Histories {
		rows = append(rows, historyRows(&r.Histories[i])...)
	}
	firstFile = len(rows)
	for _, change := range r.Files {
		row := changeRow{change: change, rival: r.Rivals[change.Path]}
		if onlyNew && change.Conflict == "" {
			if r.HasSeen(change) {
				continue
			} else if newer, exists := r.SinceSeen(change); exists {
				row.newer = newer
			}
		}
		rows = append(rows, row)
	}
	for i := range r.Others {
		rows = append(rows, historyRows(&r.Others[i])...)
	}
	return rows, firstFile
}

func historyRows(history *review.History) (rows []changeRow) {
	if history.Ref != "" {
		rows = append(rows, changeRow{history: history})
	}
	if history.Kind() != "stash" {
		for i := range history.Commits {
			rows = append(rows, changeRow{history: history, commit: &history.Commits[i]})
		}
	}
	for _, change := range history.Apart() {
		rows = append(rows, changeRow{history: history, change: change})
	}
	return rows
}
