//go:build linux

package workspace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"atelier/sessions/workspace/review"
)

func (r *rig) remove() review.Outcome {
	r.Helper()
	r.Leave(r.ctx, r.name, "1")
	choice := choiceOf(r.review())
	choice.Remove = true
	outcome, err := r.Discard(r.ctx, choice)
	check(r, err)
	return outcome
}

const (
	gitWork = sideWork + "; git checkout -qb feature; echo f >f; git add f; git commit -qm feature; echo loose >loose"
	allWork = "git branch --show-current; " + subjects + "; " + listRefs + "; git fsck --no-dangling; cat f loose"
)

func TestADamagedRepositoryIsRepaired(t *testing.T) {
	const empty = `for f; do rm "$f"; : >"$f"; done`
	for name, damage := range map[string]struct {
		script string
		crash  bool
	}{
		"removed":            {"rm -rf .git", false},
		"replaced by a file": {"rm -rf .git; echo x >.git", false},
		"without objects":    {"rm -rf .git/objects/*", false},
		"empty files":        {"cd .git; set -- HEAD index config refs/heads/feature refs/stash objects/??/*; " + empty + "; : >index.lock", true},
		"lost writes":        {"cd .git; rm refs/heads/feature refs/heads/side; echo 'ref: refs/heads/main' >HEAD", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, someRepo)
			r.agent(gitWork)
			want := r.agent(allWork)
			if damage.crash {
				r.Close()
				sh(t, r.cage(r.name), damage.script)
				r.start()
			} else {
				r.agent(damage.script)
			}
			expectPart(t, "told", strings.Join(r.review().Told, ""), "was repaired from the host's copy")
			expect(t, "the workspace", r.agent(allWork), want)
			r.agent("git add -A; git commit -qm more")
			r.expectChanges("A f, A loose", 2)
		})
	}
}

func TestWorkThatOutlivedACrashIsKept(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent(gitWork)
	r.summary()
	r.Close()
	want := sh(t, r.cage(r.name), "git checkout -qb newer; git commit -q --allow-empty -m newer; echo 3 >b; git stash -q; "+allWork)
	r.start()
	expect(t, "told", len(r.review().Told), 0)
	expect(t, "the workspace", r.agent(allWork), want)
}

func TestNothingDependsOnWhatTheUserPrunes(t *testing.T) {
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint(running), func(t *testing.T) {
			r := newRig(t, someRepo)
			r.user("echo user >c; git commit -qam user")
			r.agent("echo agent >b; git commit -qam agent")
			if r.summary(); !running {
				r.stop()
			}
			r.user("echo amended >c; git commit -qa --amend -m amended; git reflog expire --expire=now --all; git gc -q --prune=now")
			r.discard()
			r.undo()
			r.apply()
			expect(t, "applied", r.user(subjects+"; git fsck --no-dangling"), "agent amended first")
		})
	}
}

func TestARemovedWorkspaceComesBackWhole(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent(gitWork + "; mkdir build; echo kept >build/out")
	want := r.agent(allWork)
	first := r.remove().ID
	r.enter(Use{})
	r.agent("echo other >b")
	r.restart()
	outcome, err := r.Undo(r.ctx, review.Target{ID: first})
	check(t, err)
	expect(t, "said", outcome.Undone(), "Brought back workspace main-1")
	r.expectChanges("M b", 0)
	r.enter(Use{Name: "main-1"})
	expect(t, "the workspace", r.agent(allWork+" build/out"), want+"\nkept")

	r.agent("truncate -s 3T build/out")
	expectPart(t, "past the limit", strings.Join(r.remove().Told, ""), "too large to keep")
	sh(t, r.top, "test ! -e disk-.removed-*")
	r.undo()
	r.enter(Use{Name: r.name})
	expect(t, "from the host's copy", r.agent(allWork+"; test ! -e build"), want)

	r.remove()
	r.state.Removed[0].Time = time.Now().Add(-keptRemoved - time.Minute)
	r.enter(Use{})
	expect(t, "after a week", sh(t, r.top, "ls -d disk-*"), "disk-main")
}

func TestADroppedThrowawayComesBack(t *testing.T) {
	r := newRig(t, someRepo)
	r.enter(Use{Throwaway: true})
	r.agent("mkdir build; echo kept >build/out")
	r.Leave(r.ctx, r.name, "1")
	expect(t, "workspaces", len(r.Status().Workspaces), 1)
	r.undo()
	expect(t, "its ignored files", describe(r.review("build").Files), "A build/out")
}

func TestAnUndoRestoresOrKeepsItsRecord(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo agent >x")
	r.user("mkdir x; echo user >x/f")
	r.discard()
	expect(t, "discarded", r.agent("cat x/f"), "user")
	r.undo()
	expect(t, "restored", r.agent("cat x"), "agent")

	r.discard()
	r.agent("echo later >x/g")
	_, err := r.Undo(r.ctx, review.Target{})
	expectError(t, err, "later edits in the workspace to x/g")
	r.agent("rm x/g; mkdir x/build; echo ignored >x/build/o")
	outcome, err := r.Undo(r.ctx, review.Target{})
	check(t, err)
	expectPart(t, "with an ignored file in the way", strings.Join(outcome.Told, ""), "x was not restored")
	r.agent("rm -r x/build")
	r.undo()
	expect(t, "at the second try", r.agent("cat x"), "agent")
}

// liveStep runs a script as the agent, and lets live mode see to it as if all had been quiet since.
func (r *rig) liveStep(script string) {
	r.Helper()
	s, done := r.takeTurn()
	defer done()
	sh(r, r.cage(r.name), script)
	s.sync()
	s.lastEdit = time.Now().Add(-quietTime)
	s.applyLive()
}

func TestNoiseDoesNotPushOutTheOnlyCopy(t *testing.T) {
	r := newRig(t, someRepo+"echo precious >notes")
	r.agent("echo dropped >dropped")
	r.discard()
	r.enter(Use{Live: true})
	r.liveStep("echo overwritten >notes; echo 0 >log; echo tracked >b")
	r.liveStep("echo tracked >c")
	for range keptActions + 2 {
		r.liveStep("echo more >>log")
	}
	past, err := r.Past(r.ctx, review.Target{})
	check(t, err)
	old := past.Actions[keptActions:]
	expect(t, "kept", fmt.Sprint(len(old), " ", old[0].Paths(), "; ", old[1].Paths()), "2 b, log, notes; dropped")
	r.background(func() {
		r.state.Untidy = tidyAt
		r.tidy()
	})
	_, err = r.Undo(r.ctx, review.Target{ID: old[0].ID})
	check(t, err)
	expect(t, "undone", r.user("cat notes"), "precious")
	expect(t, "the workspace keeps the agent's", r.agent("cat notes; wc -l <log"), fmt.Sprint("overwritten\n", keptActions+3))
}

func TestLiveModeSparesTheUsersWork(t *testing.T) {
	for name, script := range map[string]string{
		"cut short": "for f in many/*; do echo >$f; done",
		"stashed":   "git stash -qu",
		"reverted":  "git checkout -q src/a",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, someFiles+"; mkdir many; for i in $(seq 30); do seq $i 40 >many/$i; done"+commitAll+"echo mine | tee notes >>b; echo mine >>src/a")
			r.enter(Use{Live: true})
			r.liveStep("sed -i s/^3$/agent/ src/a; echo own >own")
			r.liveStep("rm own c")
			before := r.user("test ! -e own -a ! -e c; grep -q agent src/a; cat notes b src/a many/*")
			r.liveStep(script)
			expect(t, "the project", r.user("cat notes b src/a many/*"), before)
			expect(t, "something waits", r.summary().Changes > 0, true)
		})
	}
}

func TestAStopThatCannotFlushCountsAsACrash(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo agent >b")
	r.Leave(r.ctx, r.name, "1")
	r.summary()
	r.background(func() { r.state.Spaces[r.name].guest.close() })
	r.Disconnect(r.ctx)
	r.Close()
	sh(t, r.cage(r.name), ": >b")
	r.start()
	expect(t, "the file", r.agent("cat b"), "agent")
}

func TestRecoveryKeepsWhatIsNewerOrCannotBeMirrored(t *testing.T) {
	r := newRig(t, someRepo+"git init -qb main ../up; git -C ../up commit -q --allow-empty -m one; git -C ../up commit -q --allow-empty -m two")
	r.agent("echo old >f; git fetch -q --depth 1 file://" + r.top + "/up main; git branch cut FETCH_HEAD")
	r.unheard("sleep 0.02; echo newer >f")
	r.liveStep("sleep 0.02; echo z >z")
	r.Close()
	r.start()
	expect(t, "the workspace", r.agent("cat f; git log --format=%s cut"), "newer\ntwo")
	r.expectChanges("A .git/refs/heads/cut refused, A f, A z", 0)
}

func TestAThrowawayThatAnApplyDroppedComesBackByItself(t *testing.T) {
	r := newRig(t, someRepo)
	r.enter(Use{Throwaway: true})
	r.agent("echo agent >b; mkdir build; echo kept >build/out")
	r.Leave(r.ctx, r.name, "1")
	expect(t, "dropped", r.apply().After.Gone, true)
	r.user("echo later >b")
	expect(t, "the record before the apply's", r.state.Actions[0].Action, "drop")
	_, err := r.Undo(r.ctx, review.Target{ID: r.state.Actions[0].ID})
	check(t, err)
	expect(t, "its ignored files", describe(r.review("build").Files), "A build/out")
}

func TestGitThatWasCutShortHoldsNothingUp(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo agent >b; git commit -qam agent; touch .git/index.lock")
	r.Leave(r.ctx, r.name, "1")
	r.discard()
	expect(t, "after a stale lock", r.agent(subjects), "first")
	r.agent("git commit -q --allow-empty -m agent; git bisect start >/dev/null")
	_, err := r.Discard(r.ctx, choiceOf(r.review()))
	expectError(t, err, "finish or abort that")
}

func TestCommitsThatNothingNamesArePruned(t *testing.T) {
	r := newRig(t, someRepo+"echo staged >s; git add s")
	const objects = "git --git-dir state/git/sha1 cat-file --batch-all-objects --batch | grep -ac -e ^passing -e ^discarded -e ^staged"
	r.agent("echo passing >b; git commit -qm one b")
	r.agent("echo discarded >b; git commit -q --amend -m two b")
	r.discard("b")
	r.background(func() {
		l := r.state.Spaces[r.name].Links[""]
		l.Former, l.Made = nil, ""
	})
	r.discard()
	expect(t, "before", sh(t, r.top, objects), "3")
	r.background(func() { check(t, r.pruneObjects(r.ctx, r.host.repos[""].private.Alone())) })
	expect(t, "after", sh(t, r.top, objects), "2")
	r.undo()
	r.agent("git commit -qm staged s")
	r.user("git reset -q")
	r.apply()
	expect(t, "applied", r.user("git show HEAD:b HEAD:s; git fsck --no-dangling"), "discarded\nstaged")
}

// Moving its folder away and back leaves a file's own times as they were, as a lost removal does.
func TestACrashBringsNoRemovedFileBack(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("mkdir new; echo old >new/old")
	r.expectChanges("A new/old", 0)
	r.agent("mv new .git/away")
	r.expectChanges("", 0)
	r.Close()
	sh(t, r.cage(r.name), "mv .git/away new; echo unseen >new/unseen")
	r.start()
	r.expectChanges("A new/unseen", 0)
	expect(t, "the folder", r.agent("ls new"), "unseen")
}
