//go:build linux

package workspace

import (
	"strings"
	"testing"

	"atelier/sessions/workspace/review"
)

const (
	sideWork = `git checkout -qb side; echo side >s; git add s; git commit -qm side; git tag -am note v1; git checkout -q main
		echo one >b; git stash -qm one; echo two >c; git stash -qm two`
	allOthers = "branch side: 1 commit, stash@{0}: On main: two, stash@{1}: On main: one, tag v1: 1 commit"
	listRefs  = "git for-each-ref --format='%(refname:short) %(subject)' refs/heads refs/tags; git stash list"
)

func (r *rig) others() string {
	r.Helper()
	var titles []string
	for _, history := range r.review().Others {
		titles = append(titles, history.Title())
	}
	return strings.Join(titles, ", ")
}

// branch chooses as `apply --branch` does.
func (r *rig) branch(name string) review.Choice {
	r.Helper()
	got, err := r.Review(r.ctx, review.Request{Workspace: r.name, Branch: name})
	check(r, err)
	choice := choiceOf(got)
	choice.Branch = name
	return choice
}

func (r *rig) blocked(choice review.Choice) string {
	r.Helper()
	return strings.Join(r.applyChoice(choice).Blocked, "; ")
}

func expectPart(t failer, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Fatalf("%s: %q lacks %q", what, got, part)
	}
}

func TestBranchesTagsAndStashesAreListedAndApplied(t *testing.T) {
	r := newRig(t, someRepo+"echo mine >b; git stash -qm mine")
	r.agent(sideWork + "; git branch idle; git update-ref refs/remotes/origin/fetched $(git commit-tree -m fetched HEAD^{tree}); git gc -q")
	r.stop()
	expect(t, "listed", r.others(), allOthers)
	expect(t, "counted", r.summary().Unapplied(), "1 branch, 1 tag and 2 stashes")
	before := r.user(listRefs)
	expect(t, "a plain apply", r.apply().ID, 0)
	for _, name := range []string{"v1", "stash@{1}", "stash"} {
		expect(t, name, r.blocked(r.branch(name)), "")
	}
	expect(t, "the project", r.user(listRefs+"; git stash show -p | tail -1; git status --short"),
		"main first\nv1 note\nstash@{0}: On main: two\nstash@{1}: On main: one\nstash@{2}: On main: mine\n+two")
	expect(t, "left", r.others(), "")
	for range 3 {
		r.undo()
	}
	expect(t, "undone", r.user(listRefs), before)
	expect(t, "listed again", r.others(), allOthers)
}

func TestABranchOnlyGoesForward(t *testing.T) {
	for _, subfolder := range []string{".", "src"} {
		t.Run(subfolder, func(t *testing.T) {
			t.Parallel()
			r := rigIn(t, t.TempDir(), someRepo, subfolder)
			const log = "git log --format=%s side | xargs"
			r.agent("git checkout -qb side; echo 1 >s; git add s; git commit -qm one")
			r.applyChoice(r.branch("side"))
			r.agent("echo 2 >s; git commit -qam two; git checkout -q main")
			r.applyChoice(r.branch("side"))
			expect(t, "moved forward", r.user(log)+r.others(), "two one first")
			r.undo()
			expect(t, "after an undo", r.user(log)+", "+r.agent(log), "one first, two one first")
			r.user("git checkout -q side; git commit -q --allow-empty -m mine; git checkout -q main")
			expectPart(t, "diverged", r.blocked(r.branch("side")), "your side has commits that the workspace's lacks")
			r.user("git branch -f side side~; git worktree add -q \"$(git rev-parse --show-toplevel)/../tree\" side")
			expectPart(t, "checked out", r.blocked(r.branch("side")), "side is checked out")
		})
	}
}

func TestOtherRefsPassTheSameGuards(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("git checkout -qb side; echo run >.envrc; git add .envrc; git commit -qm env; git checkout -q main; ln -s /etc out; git stash -qu")
	expectPart(t, "a branch", r.blocked(r.branch("side")), ".envrc, which needs its own yes")
	expectPart(t, "a stash", r.blocked(r.branch("stash")), "points outside")
	r.agent("git replace HEAD $(git commit-tree -m swapped HEAD^{tree})")
	r.applyChoice(r.branch(r.review().Others[1].Name))
	expect(t, "refs that git obeys", r.user("git for-each-ref refs/replace"), "")
}

func TestOtherRefsAreDiscardedAndComeBack(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent(sideWork + "; git pack-refs --all")
	refs := r.agent(listRefs)
	choice := r.branch("stash@{1}")
	_, err := r.Discard(r.ctx, choice)
	check(t, err)
	expect(t, "one stash", r.agent("git stash list"), "stash@{0}: On main: two")
	r.undo()
	r.discard()
	expect(t, "everything", r.agent(listRefs), "main first")
	r.agent("git checkout -qb side; git commit -q --allow-empty -m newer; git checkout -q main")
	r.undo()
	expectPart(t, "a name that is taken", r.agent(listRefs), "side newer\nside-")
	r.agent("git branch -D side; git branch -m $(git branch --list 'side-*') side")
	expect(t, "brought back", r.agent(listRefs), refs)
	r.restart()
	r.agent("git branch -D side; git tag -d v1; git stash clear")
	_, err = r.Rollback(r.ctx, review.Target{})
	check(t, err)
	expect(t, "rolled back", r.agent(listRefs), refs)
}

func TestTheUsersRefsAreNotTheAgentsWork(t *testing.T) {
	r := newRig(t, someRepo+"git checkout -qb old; git commit -q --allow-empty -m old; git checkout -q main")
	r.user("git branch -D old")
	expect(t, "in the cage", r.agent(listRefs)+r.others(), "main first")
}

func TestANewBranchAtTheSameCommitNeedsNoCarry(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo agent >b; git commit -qam agent")
	r.user("git checkout -qb feature")
	expect(t, "in the cage", r.agent("git branch --show-current; "+listRefs), "feature\nfeature agent\nmain first")
	r.stop()
	r.user("git checkout -qb later; git commit -q --allow-empty -m mine")
	r.apply()
	expect(t, "applied", r.user(listRefs+"; "+subjects), "feature first\nlater agent\nmain first\nagent mine first")
}

func TestRefsOnTheWayToHeadCanBeNamed(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("git checkout -qb one; git commit -q --allow-empty -m one; git tag -am note v1; git checkout -qb two; git commit -q --allow-empty -m two")
	r.applyChoice(r.branch("one"))
	r.apply()
	expect(t, "the tag waits", r.others(), "tag v1")
	r.applyChoice(r.branch("v1"))
	expect(t, "the project", r.user(listRefs)+r.others(), "main two\none one\nv1 note")
}

func TestTheGuestCannotNameWhatItWasNotGiven(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := rigIn(t, t.TempDir(), someRepo, "src")
	r.agent("echo agent >a; git commit -qam agent")
	r.apply()
	r.agent("cd .git/refs/heads; echo " + r.user("git rev-parse HEAD") + " >applied; echo " + r.user("git rev-parse HEAD~") + " >whole")
	r.expectChanges("A .git/refs/heads/applied refused, A .git/refs/heads/whole refused", 0)
}

func TestACheckoutOfAnOlderBranchIsNoChange(t *testing.T) {
	r := newRig(t, someRepo+`git checkout -qb release; echo r >r; git add r; git commit -qm release; git checkout -q main
		echo m >m; echo newer >b; git add -A; git commit -qm newer`)
	const log = "git log --format=%s "
	r.enter(Use{Live: true})
	r.liveStep("git checkout -q HEAD~")
	r.liveStep("git checkout -q release")
	r.expectChanges("", 0)
	r.agent("echo fix >c; git commit -qam fix")
	r.user("echo later >later; git add later; git commit -qm later")
	r.expectChanges("M c", 1)
	expect(t, "the cage stays where it is", r.agent(subjects+"; ls | xargs"), "fix release first\nb c r src")
	r.apply()
	expect(t, "on main", r.user(subjects+"; cat b c m; test ! -e r"), "fix later newer first\nnewer\nfix\nm")
	r.expectChanges("", 0)
	r.undo()
	r.discard()
	expect(t, "discarded", r.agent(subjects), "release first")
	r.undo()
	r.applyChoice(r.branch("release"))
	expect(t, "on its own branch", r.user(log+"release | xargs"), "fix release first")
	r.expectChanges("", 0)
	expect(t, "back on main", r.agent("git checkout -q main; "+subjects), "later newer first")
	r.expectChanges("", 0)
	r.expectAlike()
}

func TestCommitsLeftOnADetachedHeadGetABranch(t *testing.T) {
	r := newRig(t, someRepo)
	r.unheard("git checkout -q --detach; git checkout -q main; git checkout -q --detach; git commit -q --allow-empty -m left; git checkout -q main")
	expectPart(t, "listed", r.others(), "branch detached-")
	expect(t, "in the cage", r.agent("git log --branches --format=%s | sort | xargs"), "first left")
	r.discard()
	expect(t, "discarded", r.others(), "")
}

func TestADiscardUnstages(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo x | tee b c new; git rm -q src/a; git add -A")
	r.discard("b", "new", "src")
	expect(t, "the index", r.agent("git status --short"), "M  c")
}

func TestARollbackKeepsEachBranchOnItsOwnLine(t *testing.T) {
	r := newRig(t, someRepo+"git branch release; git commit -q --allow-empty -m newer")
	r.agent("git commit -q --allow-empty -m early")
	r.restart()
	r.agent("git checkout -q release; echo fix >c; git commit -qam fix")
	_, err := r.Rollback(r.ctx, review.Target{})
	check(t, err)
	expect(t, "rolled back", r.agent(listRefs+"; git status --short"), "main early\nrelease first")
	r.agent("git checkout -q main")
	_, err = r.Undo(r.ctx, review.Target{})
	expectError(t, err, "those commits were on release")
}
