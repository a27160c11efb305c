//go:build linux

package workspace

import (
	"strings"
	"testing"

	"atelier/sessions/workspace/review"
)

func TestCommitApplyAmendRebasePush(t *testing.T) {
	for _, subfolder := range []string{".", "src"} {
		t.Run(subfolder, func(t *testing.T) {
			t.Parallel()
			r := rigIn(t, t.TempDir(), someRepo+`git init -q --bare -b main ../origin; git remote add origin "$PWD/../origin"; git push -qu origin main`, subfolder)
			r.agent("echo 1 >work; git add work; git commit -qm work; echo rest >rest")
			r.expectChanges("A rest, A work", 1)
			r.apply()
			expect(t, "after the apply", r.user(subjects), "work first\n?? rest")
			r.agent("echo 2 >work; git add .; git commit -q --amend -m amended")
			r.apply()
			expect(t, "after the amend", r.user(subjects), "amended first")
			r.undo()
			expect(t, "after the undo", r.user(subjects+"; cat work"), "work first\n?? rest\n1")
			r.apply()
			sh(t, r.top, "git clone -q origin other; cd other; echo o >src/o; git add .; git commit -qm other; git push -q")
			r.user("git pull -q --rebase; git push -q")
			r.expectChanges("", 0)
			expect(t, "pushed", sh(t, r.top, "git -C origin log --format=%s | xargs"), "amended other first")
			expect(t, "in the cage", r.agent(subjects+"; git fsck --no-dangling"), "amended other first")

			r.agent("echo 3 >work; git commit -qa --amend -m again")
			r.apply()
			expect(t, "a published commit stays", r.user(subjects+"; cat work"), "again amended other first\n3")
			expect(t, "in the cage", r.agent(subjects), "again amended other first")
		})
	}
}

func TestTheProjectsCommitsAreSynced(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("git checkout -qb feature; sed -i s/^3$/agent/ src/a; git commit -qam agent; git gc -q; echo staged >s; git add s")
	r.user("sed -i s/^20$/user/ src/a; git rm -q c; git commit -qam user; git tag v1")
	expect(t, "in the cage", r.agent(subjects+"; git log -1 --format=%s main; git tag"), "agent user first\nA  s\nuser\nv1")
	r.stop()
	r.user("echo more >b; git commit -qam later")
	r.apply()
	expect(t, "in the project", r.user(subjects), "agent later user first\n?? s")
	r.Close()
	r.start()
	expect(t, "in the cage", r.agent(subjects), "agent later user first\nA  s")

	r.agent("echo agent >b; git commit -qm clash b")
	r.user("echo user >b; git commit -qam mine")
	expect(t, "blocked", len(r.apply().Blocked), 1)
	r.agent("git rebase -q --autostash -X theirs project/latest")
	choice := choiceOf(r.review())
	choice.OnConflict = review.TakeWorkspace
	r.applyChoice(choice)
	expect(t, "once rebased", r.user(subjects), "clash mine agent later user first\n?? s")
}

func TestCommitsPassTheSameGuards(t *testing.T) {
	r := newRig(t, someRepo+"echo SECRET >id_rsa")
	const refs = "git for-each-ref --format='%(refname) %(subject)'"
	for script, complaint := range map[string]string{
		"ln -s /etc x":               "points outside",
		"echo x >id_rsa":             "left-out file",
		"mkdir build; echo >build/x": "git ignores it",
		"echo run >.envrc":           ".envrc, which needs its own yes",
	} {
		r.agent("git reset -q --hard main@{1000} 2>/dev/null || true; git reset -q --hard $(git rev-list --max-parents=0 HEAD); " + script +
			"; git add -f .; git commit -qm add; git revert --no-edit HEAD")
		for _, branch := range []string{"", "side"} {
			choice := choiceOf(r.review())
			choice.Branch = branch
			blocked := strings.Join(r.applyChoice(choice).Blocked, "")
			expect(t, blocked, strings.Contains(blocked, complaint), true)
		}
		expect(t, "refs", r.user(refs), "refs/heads/main first")
	}
	r.agent("git reset -q --hard HEAD~2; echo run >.envrc; git add .; git commit -qm env")
	choice := choiceOf(r.review(), ".envrc")
	choice.Branch = "side"
	r.applyChoice(choice)
	expect(t, "with a yes", r.user(refs+"; test ! -e .envrc"), "refs/heads/main first\nrefs/heads/side env")
	r.undo()
	expect(t, "undone", r.user(refs), "refs/heads/main first")

	r.agent(`tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:b) | git mktree); git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)`)
	expect(t, "a malformed commit", describe(r.review().Files), "A .envrc held, A .git/refs/heads/main refused")
}

func TestAnotherBranchPausesSync(t *testing.T) {
	r := newRig(t, someRepo+"git checkout -qb side; echo side >b; git commit -qam side; git checkout -q main")
	r.agent("echo agent >c; git commit -qam agent")
	r.user("git bisect start")
	expect(t, "paused", r.summary().Paused, "the project is in the middle of a bisect")
	r.user("git bisect reset; git checkout -q side")
	expect(t, "the workspace", r.agent("cat b"), "b")
	_, err := r.Apply(r.ctx, choiceOf(r.review()))
	expectError(t, err, "the project is on side, and this workspace belongs to main")
	r.enter(Use{Fresh: true})
	expect(t, "a new workspace", r.agent("cat b c; git branch --show-current; "+subjects), "side\nc\nside\nside first")
	r.name = review.Main
	_, err = r.Carry(r.ctx, review.Target{Workspace: r.name})
	check(t, err)
	expect(t, "carried over", r.agent("cat b; git branch --show-current; "+subjects), "side\nside\nagent side first")
	r.apply()
	expect(t, "applied", r.user(subjects), "agent side first")
}

func TestSubmodulesAndNewRepositories(t *testing.T) {
	r := newRig(t, someFiles)
	r.user("true" + commitAll + `git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; git submodule -q add "$PWD/../lib" lib; git commit -qm module`)
	expect(t, "planted", r.agent(subjects+"; cd lib; "+subjects), "module first\nlib")
	r.agent("cd lib; echo x >x; git add x; git commit -qm inner; cd ..; git commit -qam bump")
	r.expectChanges("A lib/x", 2)
	r.apply()
	expect(t, "applied", r.user(subjects+"; cd lib; "+subjects), "bump module first\ninner lib")
}

func TestACommitBetweenReadingTheHeadAndTheRefs(t *testing.T) {
	r := newRig(t, someRepo)
	head := r.user("git commit -q --allow-empty -m second; git rev-parse HEAD")
	s, done := r.takeTurn()
	r.host.repos[""].refs = map[string]string{"refs/heads/main": head}
	s.sync()
	done()
	expect(t, "in the cage", r.agent(subjects), "second first")
}

func TestTheFirstCommit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			r := newRig(t, "git init -qb main --object-format="+format)
			r.agent("echo a >a; git add a; git commit -qm one")
			r.apply()
			r.user("echo b >b; git add b; git commit -qm two")
			expect(t, "in the cage", r.agent(subjects), "two one")
		})
	}
}

func TestWhatOnlyACommitHoldsIsShown(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo hidden >b; echo open >c; git commit -qam work; echo b >b")
	r.expectChanges("M c", 1)
	history := r.review().Histories[0]
	patch, err := r.Patch(r.ctx, review.PatchRequest{Files: history.Apart()})
	check(t, err)
	expect(t, "apart", describe(history.Apart()), "M b")
	expect(t, "its content is shown", strings.Contains(string(patch), "+hidden"), true)
	whole, err := r.ShowCommit(r.ctx, review.CommitRequest{ID: history.Head})
	check(t, err)
	expect(t, "the commit", describe(whole), "M b, M c")
}

// Git finds no conflict here, and leaves its markers in the renamed file.
func TestARebaseCommitsNoConflictMarkers(t *testing.T) {
	r := newRig(t, "seq -f 'line %g' 20 >b; git init -qb main; git add -A; git commit -qm start")
	r.agent("sed 3d b >a; seq -f 'new %g' 20 >b; git add -A; git commit -qm agent")
	r.summary()
	r.user("sed 3d b >a; rm b; git add -A; git commit -qm user")
	r.summary()
	expect(t, "commits with markers", r.agent("git log --format=%s -G'^<<<<<<<'"), "")
}

func TestLFSFilesComeWithTheirCommit(t *testing.T) {
	r := newRig(t, someRepo+"mkdir .git/lfs")
	const commitPointer = `id=$(echo $text | sha256sum | cut -c-64); dir=.git/lfs/objects/$(echo $id | cut -c-2)/$(echo $id | cut -c3-4)
		printf 'version https://git-lfs.example.test/spec/v1\noid sha256:%s\nsize 6\n' $id >$text; git add $text; git commit -qm $text; `
	r.agent("text=large; " + commitPointer + "mkdir -p $dir; echo $text >$dir/$id")
	r.apply()
	expect(t, "applied", r.user("cat .git/lfs/objects/*/*/*;"+subjects), "large\nlarge first")
	r.agent("text=absent; " + commitPointer)
	expectPart(t, "without its content", strings.Join(r.apply().Blocked, ""), "an LFS file whose content only the VM has")
}
