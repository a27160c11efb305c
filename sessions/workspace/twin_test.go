//go:build linux

package workspace

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/workspace/review"
	"atelier/sessions/workspace/twin"
)

var firstSeed = flag.Uint64("first-seed", 0, "the seed of the first game against plain git")

func TestAgainstPlainGit(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRig(t, twin.Setup)
			r.listening = seed%4 > 0
			twin.Play(t, &rigWorld{rig: r, running: true}, filepath.Join(r.top, "repo"), seed, 30)
		})
	}
}

// rigWorld does to the rig what the commands do.
type rigWorld struct {
	*rig
	running bool
}

func (w *rigWorld) Agent(script string) string {
	w.Helper()
	if !w.running {
		w.Close()
		w.start()
		w.running = true
	}
	s, done := w.takeTurn()
	defer done()
	out := sh(w, w.cage(w.name), script)
	s.sync()
	return out
}

func (w *rigWorld) look(request review.Request) review.Review {
	w.Helper()
	r, err := w.Review(w.ctx, request)
	check(w, err)
	expect(w, "the problem", r.Problem+r.Incomplete, "")
	return r
}

func (w *rigWorld) Diff() (diff twin.Diff) {
	r := w.look(review.Request{Show: true})
	changes := r.Files
	for _, history := range slices.Concat(r.Histories, r.Others) {
		changes = slices.Concat(changes, history.Apart())
		diff.Others = append(diff.Others, strings.Fields(history.Name)...)
	}
	for _, change := range changes {
		diff.Paths = append(diff.Paths, change.Path, change.Source())
	}
	return diff
}

func (w *rigWorld) Apply(branch string) error {
	choice := choiceOf(w.look(review.Request{AsShown: true, Branch: branch}))
	choice.Branch = branch
	outcome, err := w.Project.Apply(w.ctx, choice)
	if left := describe(outcome.Waiting) + strings.Join(outcome.Blocked, "; "); left != "" {
		return errors.New(left)
	}
	return err
}

func (w *rigWorld) Discard() error {
	_, err := w.Project.Discard(w.ctx, choiceOf(w.look(review.Request{})))
	return err
}

func (w *rigWorld) Remove() error {
	w.Leave(w.ctx, w.name, "1")
	choice := choiceOf(w.look(review.Request{}))
	choice.Remove = true
	_, err := w.Project.Discard(w.ctx, choice)
	w.running = false
	return err
}

func (w *rigWorld) Undo() error {
	_, err := w.Project.Undo(w.ctx, review.Target{})
	return err
}

func (w *rigWorld) Stop() {
	if w.running {
		w.stop()
	}
	w.running = false
}

// Kill also empties some of git's files, as a crash does to those whose content had not reached the disk.
func (w *rigWorld) Kill(random *rand.Rand) {
	if !w.running {
		return
	}
	w.Close()
	damage := []string{"true", ": >HEAD", ": >index; : >index.lock", "for f in refs/heads/*; do [ ! -f $f ] || : >$f; done",
		"for f in objects/??/*; do [ ! -f $f ] || { rm -f $f; : >$f; }; done", "cd ..; rm -r .git"}
	sh(w, w.cage(w.name)+"/.git", damage[random.IntN(len(damage))])
	w.start()
}
