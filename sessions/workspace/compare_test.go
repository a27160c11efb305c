//go:build linux

package workspace

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/workspace/review"
)

// unheard runs a script in the workspace, and throws away every event that it raised.
func (r *rig) unheard(script string) {
	r.Helper()
	r.summary()
	s, done := r.takeTurn()
	defer done()
	sh(r, r.cage(r.name), script)
	_, _, err := s.guest.ask(wire.Record{Op: wire.Changed})
	check(r, err)
}

func TestNoChangeDependsOnAnEvent(t *testing.T) {
	r := newRig(t, someFiles+"; touch -d yesterday b"+commitAll+"mkdir -p d/e; echo 1 >d/e/f; echo 2 >d/g")
	for _, step := range [][2]string{
		{"mkdir -p new/deep; echo x >new/deep/f; echo t >temporary", "A new/deep/f, A temporary"},
		{"rm temporary; mv new newer", "A newer/deep/f"},
		{"rm -r newer; mv d moved", "R d/e/f → moved/e/f, R d/g → moved/g"},
		{"mv moved d; rm d/g", "D d/g"},
		{"rm -r d; mkdir -p d/e; echo 2 >d/g", "D d/e/f"},
		{"rmdir d/e; echo file >d/e", "A d/e, D d/e/f"},
		{"rm d/e; mkdir d/e; echo 1 >d/e/f; cp -p b was; echo B >b; touch -r was b; rm was", "M b"},
	} {
		r.unheard(step[0])
		r.expectChanges(step[1], 0)
	}
	// Git trusts the size and time of b, which hide its edit.
	r.unheard("git add --renormalize b; git commit -qm work; git branch side $(git commit-tree -p HEAD -m side HEAD^{tree})")
	r.stop()
	expect(t, "after a stop", r.summary().Unapplied(), "1 change, 1 commit and 1 branch")
}

func TestStoresThroughAMappingAreFound(t *testing.T) {
	r := newRig(t, someFiles)
	file, err := os.OpenFile(r.cage(r.name)+"/b", os.O_RDWR, 0)
	check(t, err)
	mapped, err := unix.Mmap(int(file.Fd()), 0, 2, unix.PROT_WRITE, unix.MAP_SHARED)
	check(t, err)
	defer unix.Munmap(mapped) //nolint:errcheck // the test is over
	check(t, file.Close())
	for _, letter := range []byte("xyz") {
		mapped[0] = letter
		time.Sleep(30 * time.Millisecond) // so that only the mapping is a reason to read it again
		data, err := r.store.Read(r.review().Files[0].New)
		check(t, err)
		expect(t, "the mirror", string(data), string(letter)+"\n")
	}
}

func TestAThrowawayWithUnheardWorkIsKept(t *testing.T) {
	for _, script := range []string{"mkdir d; echo x >d/f", "git checkout -qb side; git commit -q --allow-empty -m side; git checkout -q main", "echo x >b; git stash -q"} {
		t.Run(script, func(t *testing.T) {
			r := newRig(t, someRepo)
			r.enter(Use{Throwaway: true})
			r.unheard(script)
			expect(t, "something is unapplied", r.Leave(r.ctx, r.name, "1").Unapplied() != "", true)
			expect(t, "workspaces", len(r.Status().Workspaces), 2)
		})
	}
}

func TestWhatCannotBeComparedIsNotDestroyed(t *testing.T) {
	r := quickRig(t, someRepo)
	r.enter(Use{Throwaway: true})
	r.agent("echo seen >b")
	r.summary()
	r.unheard("echo unseen >c")
	r.Close()
	r.open(Options{})
	expect(t, "the VM is asked for", r.review().NeedsVM, true)
	mirrored, err := r.Review(r.ctx, review.Request{Workspace: r.name, AsMirrored: true})
	check(t, err)
	expect(t, "the host's copy", describe(mirrored.Files)+": "+mirrored.Incomplete, "M b: the VM did not stop cleanly, and is not running")
	choice := choiceOf(mirrored)
	_, err = r.Discard(r.ctx, choice)
	expectError(t, err, "nothing was discarded")
	_, err = r.Rollback(r.ctx, review.Target{Workspace: r.name})
	expectError(t, err, "nothing was rolled back")
	choice.Remove = true
	_, err = r.Discard(r.ctx, choice)
	expectError(t, err, "nothing was removed")
	expect(t, "dropped by an apply", r.applyChoice(choiceOf(mirrored)).After.Gone, false)
	r.Close()
	r.start()
	r.expectChanges("M c", 0)
}

func TestAFolderThatGitBeginsToTrackIsFollowed(t *testing.T) {
	r := newRig(t, someRepo+"mkdir build; echo o >build/o; echo T=1 >build/.env")
	r.agent("mkdir build; echo early >build/early")
	r.user(": >.gitignore; git add .gitignore build/o; git commit -qm tracked")
	r.summary()
	r.user("echo user >build/user")
	expect(t, "the workspace", r.agent("echo agent >build/agent; ls -A build | xargs"), "agent early o user")
	r.expectChanges("A build/agent, A build/early", 0)
	left, err := r.Omissions(r.ctx, rpc.Nothing{})
	check(t, err)
	expect(t, "left out", fmt.Sprint(left), fmt.Sprint([]review.Omission{{Path: "build/.env", Reason: string(Secret)}}))
}

func TestRepositoriesAndWorktreesOfTheAgentsOwn(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent(`git worktree add -q -b side .claude/trees/side; (cd .claude/trees/side; echo x >x; git add x; git commit -qm side)
		git worktree add -q --detach loose; git -C loose commit -q --allow-empty -m loose
		git init -q app; (cd app; echo a >a; git add a; git commit -qm app)`)
	r.expectChanges("A .claude/trees/side refused, A app/.git refused, A app/a, A loose refused", 0)
	expect(t, "their commits", r.others(), "branch side: 1 commit, branch worktrees/loose: 1 commit")
	r.agent("git worktree remove loose; git worktree remove .claude/trees/side")
	r.user("git init -qb master app")
	r.expectChanges("A app/a", 1)
	r.apply()
	expect(t, "applied", r.user("cd app; "+subjects), "app")
}

func TestARenamedProjectIsAClearRefusal(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo agent >b")
	sh(t, r.top, "mv repo renamed")
	_, err := r.Review(r.ctx, review.Request{})
	expectError(t, err, "run `atelier stop` in its new place")
	sh(t, r.top, "mv renamed repo")
	r.expectChanges("M b", 0)
}

func TestTheLastLookIsWhatIsApplied(t *testing.T) {
	r := newRig(t, someFiles)
	look := func(request review.Request) review.Review {
		got, err := r.Review(r.ctx, request)
		check(t, err)
		return got
	}
	r.agent("echo withdrawn >b; echo 1 | tee c one two")
	look(review.Request{Show: true})
	r.agent("echo b >b")
	look(review.Request{Show: true, Paths: []string{"b"}})
	r.agent("echo unseen >new")
	r.applyChoice(choiceOf(look(review.Request{AsShown: true, Paths: []string{"one"}})))
	r.discard("two")
	rest := look(review.Request{AsShown: true})
	expect(t, "after two decisions on a part", fmt.Sprint(describe(rest.Files), "; newer: ", rest.Newer), "M c; newer: 1")
}

func TestRenamesAreMergedWithEdits(t *testing.T) {
	const edit, rename = "sed -i s/^3$/edit/ src/a", "mv src/a moved; sed -i s/^20$/rename/ moved"
	const result = "test ! -e src/a; grep '[a-z]' moved | xargs"
	for name, play := range map[string]func(*rig){
		"by the agent": func(r *rig) { r.agent(rename); r.user(edit); r.apply() },
		"by the user":  func(r *rig) { r.agent(edit); r.user(rename); r.apply() },
		"in commits": func(r *rig) {
			r.agent(rename + "; git add -A; git commit -qm agent")
			r.user(edit + "; git commit -qam user")
			r.apply()
			expect(r, "git", r.user(subjects), "agent user first")
		},
		"after the diff": func(r *rig) {
			r.agent(rename)
			shown := r.review()
			r.user(edit)
			r.applyChoice(choiceOf(shown))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, someRepo)
			play(r)
			expect(t, "the project", r.user(result), "edit rename")
			r.expectChanges("", 0)
			r.expectAlike()
		})
	}
	t.Run("with markers", func(t *testing.T) {
		r := newRig(t, someRepo)
		r.agent(rename)
		r.user("sed -i s/^20$/user/ src/a")
		r.expectChanges("R src/a → moved conflict", 0)
		choice := choiceOf(r.review())
		choice.OnConflict = review.WriteMarkers
		r.applyChoice(choice)
		expect(t, "both versions", r.user("grep -c -e user -e rename -e '<<<' moved"), "3")
		r.expectAlike()
	})
}

func TestAYesIsForWhatWasShown(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("mkdir .github; echo 1 | tee b .github/one.yml")
	asShown := func(paths ...string) review.Choice {
		got, err := r.Review(r.ctx, review.Request{AsShown: true, Paths: paths})
		check(t, err)
		return choiceOf(got, ".github")
	}
	shown, err := r.Review(r.ctx, review.Request{Show: true})
	check(t, err)
	r.agent("echo 2 | tee unseen .github/two.yml")
	r.applyChoice(choiceOf(shown))
	expect(t, "with --yes", describe(asShown().Files), "A .github/one.yml held")
	expect(t, "by the folder's name", describe(asShown(".github").Files), "A .github/one.yml held")
}
