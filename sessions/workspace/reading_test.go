//go:build linux

package workspace

import (
	"strings"
	"testing"

	"atelier/sessions/workspace/review"
)

func TestAMarkOutlastsARestartAndNotItsChange(t *testing.T) {
	r := quickRig(t, `echo old >f`)
	r.agent(`echo new >f`)
	change := r.review().Files[0]
	_, err := r.MarkSeen(r.ctx, review.SeenRequest{Change: change, Seen: true})
	check(t, err)
	r.restart()
	expect(t, "seen after a restart", r.review().HasSeen(change), true)
	r.discard()
	r.agent(`echo new >f`)
	expect(t, "seen when it is made again", r.review().HasSeen(change), false)
}

func TestOnlyATextConflictIsGivenToTheAgent(t *testing.T) {
	r := quickRig(t, `echo base >f`)
	r.agent(`echo theirs >f`)
	r.summary()
	r.user(`rm f`)
	r.expectChanges("M f conflict", 0)
	_, err := r.GiveConflict(r.ctx, review.ConflictRequest{Change: r.review().Files[0]})
	expectError(t, err, "choose a side")
	r.expectChanges("M f conflict", 0)
}

func TestConflictMarkersStayOutOfTheProject(t *testing.T) {
	r := quickRig(t, `echo base >f`)
	r.agent(`echo theirs >f`)
	r.summary()
	r.user(`echo mine >f`)
	_, err := r.GiveConflict(r.ctx, review.ConflictRequest{Change: r.review().Files[0]})
	check(t, err)
	r.discard()
	r.expectChanges("", 0)
	r.undo()
	r.restart()
	r.expectChanges("M f held", 0)
	_, err = r.SetLive(r.ctx, review.LiveRequest{On: true})
	check(t, err)
	r.expectChanges("M f held", 0)
	expect(t, "the project's file", strings.TrimSpace(r.user(`cat f`)), "mine")
}
