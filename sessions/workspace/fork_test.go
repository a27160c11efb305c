//go:build linux

package workspace

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"atelier/guest/files"
	"atelier/sessions/workspace/review"
)

func (r *rig) leave() { r.Leave(r.ctx, r.name, "1") }

// moveTo ends the rig's session, and starts one in another workspace.
func (r *rig) moveTo(name string) {
	r.leave()
	r.enter(Use{Name: name, AwaitsSetUp: true})
}

func (r *rig) fork(name string) {
	r.Helper()
	fork, err := r.Fork(r.ctx, review.ForkRequest{From: r.name, Name: name})
	check(r, err)
	expect(r, "the fork's problem", fork.Problem, "")
}

// fillDisk gives up all that a full disk does not keep.
func (r *rig) fillDisk() {
	c, err := r.begin(r.ctx)
	check(r, err)
	defer c.end()
	r.state.Used = rigCap
	r.expireRemoved()
	r.queueDiskWork()
	c.awaitDisk()
}

func (r *rig) expectSharedLayers(want int) {
	r.Helper()
	if layers, _ := os.ReadDir(r.shared.Dir); overlays {
		expect(r, "the shared layers", len(layers), want)
	}
}

const (
	forkedWork = `echo agent >b; git commit -qam work; git branch idea; rm c; mv src lib; echo new >new
		mkdir -p build/deep; echo built >build/deep/out; mkdir own; echo '*.log' >own/.gitignore; echo x >own/x.log`
	forkedChanges = "M b, D c, R src/a → lib/a, A new, A own/.gitignore"
)

func TestAForkHasAllAndSharesNoWrite(t *testing.T) {
	for _, inUse := range []bool{false, true} {
		t.Run(fmt.Sprint("in use ", inUse), func(t *testing.T) {
			r := newRig(t, someRepo)
			before := r.agent(forkedWork + "; " + describeTree)
			layers := 0
			if !inUse {
				r.leave()
				layers = 1
			}
			r.fork("two")
			r.expectSharedLayers(layers)
			r.expectChanges(forkedChanges, 1)
			r.agent("echo source >>build/deep/out; echo source >>new; git commit -q --allow-empty -m source")

			r.moveTo("two")
			expect(t, "the fork", r.agent(describeTree), before)
			r.expectChanges(forkedChanges, 1)
			r.agent("rm -r build lib new; mkdir lib; echo fork >>b")
			r.restart()
			r.expectChanges("M b, D c, A own/.gitignore, D src/a", 1)

			r.moveTo(review.Main)
			expect(t, "the source", r.agent("cat b new build/deep/out | xargs"), "agent new source built source")
			r.expectChanges(forkedChanges, 2)
			r.discard()
			expect(t, "after a discard", r.agent("cat b c; ls src"), "b\nc\na")

			r.moveTo("two")
			r.apply()
			expect(t, "the project", r.user("cat b; git log --format=%s | xargs"), "agent\nfork\nwork first")
		})
	}
}

func TestWhatASharedLayerHoldsIsStillMirrored(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("mkdir -p build/deep build/gone; echo built | tee build/deep/out build/deep/old build/gone/x; git init -q own; git -C own commit -q --allow-empty -m own")
	r.leave()
	r.fork("two")
	r.moveTo("two")
	r.agent("rm -r build/gone build/deep/old; mv build/deep build/moved")
	r.leave()
	r.fork("three")
	r.moveTo("three")
	r.expectChanges("A own/.git refused", 0)
	r.user("echo >.gitignore")
	r.expectChanges("A build/moved/out, A own/.git refused", 0)
}

func TestAForkOutlivesItsSource(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent(forkedWork)
	r.leave()
	r.fork("two")
	r.remove()
	r.fillDisk()
	r.name = "two"
	r.restart()
	r.expectSharedLayers(1)
	expect(t, "an ignored file", r.agent("cat build/deep/out; rm -r .git"), "built")
	r.expectChanges(forkedChanges, 1)
	expect(t, "the repaired history", r.agent("git log --format=%s | xargs"), "work first")
	r.remove()
	r.fillDisk()
	r.expectSharedLayers(0)
}

func TestForksPastTheLimitOnLayersAreCopies(t *testing.T) {
	r := newRig(t, someFiles)
	r.leave()
	const forks = 34
	for i := range forks {
		r.agent(fmt.Sprintf("mkdir -p build; touch build/%d", i))
		r.fork(fmt.Sprint("fork", i))
	}
	r.expectSharedLayers(32)
	r.moveTo(fmt.Sprint("fork", forks-1))
	expect(t, "the ignored files", r.agent("ls build | wc -l"), fmt.Sprint(forks))
}

// heldCage notes when it is held, and may refuse.
type heldCage struct {
	holds   []bool
	refusal error
}

func (c *heldCage) Hold(held bool) error {
	c.holds = append(c.holds, held)
	return c.refusal
}

func TestACageThatTheHostHasLostIsHeldAndKeepsItsLayer(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("echo agent >b")
	r.leave()
	cage := &heldCage{refusal: errors.New("it is stuck")}
	_, err := r.workspaces.Occupy(r.name, func() (files.Occupant, error) { return cage, nil })
	check(t, err)
	_, err = r.Fork(r.ctx, review.ForkRequest{Name: "two"})
	expect(t, "the error", fmt.Sprint(err), "workspace main was not forked: a session would not stand still: it is stuck")
	expect(t, "the workspaces", len(r.Status().Workspaces), 1)

	cage.refusal = nil
	r.fork("two")
	expect(t, "the holds", fmt.Sprint(cage.holds), "[true false true false]")
	r.expectSharedLayers(0)
}

func TestAForkNeedsASourceAndAFreeName(t *testing.T) {
	r := quickRig(t, someFiles)
	for request, want := range map[review.ForkRequest]string{
		{Name: "MAIN"}:             "exists already",
		{Name: "../up"}:            "cannot name a workspace",
		{Name: "two", From: "not"}: "there is no workspace",
	} {
		if _, err := r.Fork(r.ctx, request); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %q", request, err, want)
		}
	}
	expect(t, "the workspaces", len(r.Status().Workspaces), 1)
}

// forkAndForget leaves the rig's workspace with a layer that no other has.
func (r *rig) forkAndForget() {
	source := r.name
	r.leave()
	r.fork("gone")
	r.name = "gone"
	r.remove()
	r.fillDisk()
	r.name = source
}

func TestWhatIsDeletedFromALayerIsFreedWithItsLastFork(t *testing.T) {
	r := newRig(t, someFiles)
	if !overlays {
		t.Skip("only overlays have layers")
	}
	r.agent("mkdir -p build/deep build/anew; touch build/kept build/replaced build/deep/deleted build/anew/old")
	r.leave()
	r.fork("two")
	r.agent("echo more >>build/replaced; rm -r build/deep build/anew; mkdir build/anew")
	stored := func() string {
		r.restart()
		return sh(t, r.shared.Dir, "find -path '*/build/*' -type f -printf '%f\n' | sort | xargs")
	}
	expect(t, "what both have", stored(), "deleted kept old replaced")
	r.moveTo("two")
	r.remove()
	r.fillDisk()
	r.name = review.Main
	expect(t, "what is left", stored(), "kept")
}

func TestLayersNeverChangeWhatAWorkspaceShows(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRig(t, "mkdir -p a/b b/c; echo 1 | tee a/f a/b/f b/c/f")
			random := rand.New(rand.NewPCG(seed, 0))
			folder := func() string {
				return []string{"a", "b", "c", "a/a", "a/b", "b/a", "b/c", "c/a", "a/b/c", "b/c/a"}[random.IntN(10)]
			}
			for round := range 6 {
				script := ""
				for range 12 {
					edits := []string{"mkdir -p %[1]s && echo %[3]d >>%[1]s/f", "mkdir -p %[1]s && touch %[1]s/%[3]d", "mv -T %s %[2]s", "mv -T %s %[2]s", "rm -r %[1]s", "rm %[1]s/f"}
					script += fmt.Sprintf("{ "+edits[random.IntN(len(edits))]+"; } 2>/dev/null || : %[3]d\n", folder(), folder(), round)
				}
				before := r.agent(script + describeTree)
				r.restart()
				expect(t, "the workspace", r.agent(describeTree), before)
				r.forkAndForget()
			}
			r.restart()
			r.apply()
			r.expectAlike()
		})
	}
}

func TestACopyThatFailsLeavesNothingWhenTheCagesGoOn(t *testing.T) {
	top := t.TempDir()
	shared := files.Shared{Copy: func(ctx context.Context, folders []string, into string) error {
		return errors.Join(copyFolders(ctx, folders, into), syscall.ENOSPC)
	}}
	if !overlays {
		t.Skip("only root can give a folder to the cage")
	}
	sh(t, top, "mkdir -p from/upper from/home; touch from/upper/large")
	expectError(t, shared.Fork(t.Context(), top+"/from", top+"/to", true), "no space")
	expect(t, "the disk", sh(t, top, "ls"), "from")
}

func TestUndoingTheSourcesApplyLeavesAForkItsWork(t *testing.T) {
	const later = "echo later >later; git add later; git commit -qm later; sed -i s/^20$/later/ src/a"
	for name, source := range map[string]string{
		"as it was forked": ":",
		"with more":        "sed -i s/^10$/source/ src/a; echo source >own; git add own; git commit -qm source",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, someRepo)
			r.agent("echo both >b; git commit -qam both; echo both >new; rm .gitignore; sed -i s/^1$/both/ src/a")
			r.fork("two")
			r.agent(source)
			r.moveTo("two")
			r.agent("echo fork >c; git commit -qm fork c; sed -i s/^30$/fork/ src/a")
			r.fork("untouched")
			r.moveTo("untouched")
			want := r.agent(later + "; " + subjects + "; " + describeTree)

			r.moveTo(review.Main)
			r.applyChoice(choiceOf(r.review(), ".gitignore"))
			r.moveTo("two")
			r.expectChanges("M c, M src/a", 1)
			r.agent(later)
			r.restart()
			r.undo()
			r.expectChanges("D .gitignore, M b, M c, A later, A new, M src/a", 3)
			expect(t, "the fork", r.agent(subjects+"; "+describeTree), want)
		})
	}
}
