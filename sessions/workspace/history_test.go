//go:build linux

package workspace

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"atelier/guest/rpc"
	"atelier/sessions/workspace/review"
)

func (r *rig) include(name string) {
	r.Helper()
	_, err := r.Include(r.ctx, review.IncludeRequest{Path: name})
	check(r, err)
}

func TestEveryPathOfACommitIsNamedAndGuarded(t *testing.T) {
	r := newRig(t, someRepo+"echo notes >notes.txt; echo KEY >id_rsa; echo plain >build.cfg; echo build.cfg >.git/info/exclude")
	r.include("id_rsa")
	r.include("build.cfg")
	r.agent(`git add -Af; git commit -qm all; echo x >passing; git add passing; git commit -qm add; git rm -q passing; git commit -qm remove
		printf -- '-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAxxxx\n' >made; git add made; git commit -qm key`)
	got := r.review()
	expect(t, "named", describe(slices.Concat(got.Files, got.Histories[0].Apart())), "A made, A build.cfg held, A id_rsa held, A made held, A notes.txt, A passing")
	expectPart(t, "with no yes", r.blocked(choiceOf(got)), "needs its own yes")
	expect(t, "with a yes", r.blocked(choiceOf(r.review(), "id_rsa", "build.cfg", "made")), "")
}

func TestCommitsTouchOnlyThePathsThatWereShown(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("sed -i s/^3$/agent/ src/a; git commit -qam agent")
	shown := r.review()
	r.user("git mv src/a renamed; git commit -qm rename")
	shown.Files = nil
	expectPart(t, "after a rename", r.blocked(choiceOf(shown)), "renamed, which was not in the diff that you saw")
}

// The filter stands for git-crypt. It notes all that it is given.
const filteredRepo = someFiles + `; git init -qb main; echo 'secret* filter=crypt' >.gitattributes; echo plain >secret
	git config filter.crypt.clean "tee -a '$PWD/../filtered' | base64"; git config filter.crypt.smudge 'base64 -d'
	git add -A; git commit -qm first; echo untracked >secret2`

func TestFilteredFilesEnterAsGitStoresThem(t *testing.T) {
	r := newRig(t, filteredRepo)
	expect(t, "in the cage", r.agent("cat secret; ls secret*; touch secret; echo agent >b; git commit -qam work; git show --format= --name-only"), "cGxhaW4K\nsecret\nb")
	expect(t, "applied", r.blocked(choiceOf(r.review())), "")
	r.user("echo edited >secret")
	expect(t, "an edit that git has not stored", r.agent("cat secret"), "cGxhaW4K")
	r.user("git commit -qam mine")
	expect(t, "once it has", r.agent("cat secret; "+subjects), "ZWRpdGVkCg==\nmine work first")
	left, err := r.Omissions(r.ctx, rpc.Nothing{})
	check(t, err)
	expect(t, "told", left[0].Explain()+"; "+left[1].Explain(), "goes in as git stores it: your git filters it; left out: your git filters it")

	r.agent("echo agent >secret")
	r.expectChanges("M secret held", 0)
	r.apply("secret")
	expect(t, "with a yes", r.user("cat secret")+r.agent("cat secret"), "agentagent")
	r.undo()
	expect(t, "undone", r.user("cat secret"), "edited")
	r.discard()
	r.user("git rm -q --cached secret")
	r.enter(Use{Fresh: true})
	expect(t, "never in the open", sh(t, r.top, "grep -rlx -e plain -e edited disk-* || true"), "")
}

func TestACommitOfAFilteredFileIsNeverApplied(t *testing.T) {
	r := newRig(t, filteredRepo)
	r.include("secret")
	r.agent("echo agents >>secret; echo new >secret3; git add -A; git commit -qm work")
	r.user(": >../filtered")
	for _, choice := range []review.Choice{r.branch("side"), choiceOf(r.review(), "secret", "secret3")} {
		expectPart(t, "blocked", r.blocked(choice), "the filter crypt")
	}
	expect(t, "the files, and no commit", r.user("cat secret secret3; git log --all --format=%s"), "plain\nagents\nnew\nfirst")
	r.discard()
	r.agent("echo 'other filter=crypt' >>.gitattributes; echo open >other; git add other .gitattributes; git commit -qm attributes")
	expectPart(t, "by the commit's own attributes", r.blocked(choiceOf(r.review(), ".gitattributes")), "other, and git is to pass it through")
	r.discard()
	r.agent("echo agent >b; git commit -qm plain b")
	r.user("touch -d tomorrow secret")
	r.apply()
	expect(t, "given to the filter", r.user("cat ../filtered"), "")
	r.user("git config --remove-section filter.crypt")
	r.agent("echo open >secret4; git add secret4; git commit -qm locked secret4")
	expectPart(t, "while it is locked", r.blocked(choiceOf(r.review())), "the filter crypt")
}

func TestACommitThatTheUserRewroteStaysOut(t *testing.T) {
	const branch = "git checkout -qb side; echo s >s; git add s; git commit -qm side; git checkout -q main; echo m >m; git add m; git commit -qm main; "
	const merge, amend = "git merge -q --no-ff -m merge side", "git rm -q password; git commit -q --amend -m clean"
	for name, play := range map[string]func(*rig){
		"merged before": func(r *rig) { r.agent(branch + merge); r.user(amend) },
		"merged after": func(r *rig) {
			r.agent(branch)
			r.user(amend)
			expectPart(r, "as a branch", r.blocked(r.branch("side")), "a commit that you have since rewritten")
			r.agent(merge + "; git rm -q password; git commit -q --amend --no-edit")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, someRepo+"echo hunter2 >password; echo more >>b; git add -A; git commit -qm leak")
			play(r)
			expect(t, "blocked", r.blocked(choiceOf(r.review())), "")
			expect(t, "the history", r.user("git log --format=%s | sort | xargs; git log -m -p | grep -c hunter2 || true; git status --short"), "clean first main merge side\n0")
		})
	}
}

func TestWhatTheUserStagedIsNeverReplaced(t *testing.T) {
	r := newRig(t, someRepo)
	r.user("sed -i s/^20$/staged/ src/a; git add src/a")
	r.agent("sed -i s/^3$/agent/ src/a; git commit -qam agent")
	_, err := r.Apply(r.ctx, choiceOf(r.review()))
	expectError(t, err, "nothing was applied, as that would replace what you have staged of src/a")
	expect(t, "the project", r.user("git status --short"), "M  src/a")
	r.user("git reset -q")
	r.apply()
	r.user("cp src/a ../was; echo staged >src/a; git add src/a; cp ../was src/a")
	_, err = r.Undo(r.ctx, review.Target{})
	expectError(t, err, "nothing was undone, as that would replace what you have staged of src/a")
}

func TestARebaseByHandIsAnOrdinaryOne(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("sed -i 's/^3$/agent/' src/a; echo agent >b; git commit -qam agent")
	r.user("sed -i 's/^20$/user/' src/a; echo user | tee b c new")
	r.summary()
	r.user("git add -A; git commit -qm user")
	expect(t, "the conflict", r.agent("git status --short; git rebase project/latest >/dev/null 2>&1 || git status --short"), "UU b\nM  src/a")
	r.agent("echo both >b; git add b; GIT_EDITOR=true git rebase --continue")
	r.expectChanges("M b, M src/a", 1)
	r.apply()
	expect(t, "applied", r.user("cat b c new; "+subjects), "both\nuser\nuser\nagent user first")
	r.expectAlike()
}

func TestNoCommitVanishes(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("git commit -q --amend -m reworded; for n in one two; do echo $n >$n; git add $n; git commit -qm $n; done")
	expect(t, "said", r.apply().Commits, 3)
	r.agent("git commit -q --allow-empty -m empty")
	r.user("echo user >b; git commit -qam user")
	expect(t, "said", r.apply().Commits, 1)
	expect(t, "landed", r.user(subjects), "empty user two one reworded first")
}

const signingRepo = someRepo + `ssh-keygen -q -t ed25519 -N '' -f ../key; echo "test@example.test $(cat ../key.pub)" >../signers
	git config gpg.format ssh; git config user.signingkey "$PWD/../key"; git config gpg.ssh.allowedSignersFile "$PWD/../signers"; git config commit.gpgSign yes`

func TestCommitsAreSignedByTheClient(t *testing.T) {
	r := newRig(t, signingRepo)
	const log = "git log --format='%s %G?' "
	signed := func(choice review.Choice) review.Choice {
		var err error
		choice.Signed, err = Sign(r.ctx, r.applyChoice(choice).Unsigned)
		check(t, err)
		return choice
	}
	r.agent("echo 1 >b; git commit -qam one; git checkout -qb side; git commit -q --allow-empty -m side; git checkout -q main; git merge -q --no-ff -m merge side")
	r.user("mv ../key ../away")
	_, err := Sign(r.ctx, r.apply().Unsigned)
	expectError(t, err, "nothing was applied, as the commits could not be signed")
	expect(t, "after a failure", r.user("mv ../away ../key; cat b; "+subjects), "b\nfirst")

	choice := signed(choiceOf(r.review()))
	forged := choice
	forged.Signed = map[string]string{choice.Histories[0].Head: choice.Signed[choice.Histories[0].Commits[0].ID]}
	_, err = r.Apply(r.ctx, forged)
	expectError(t, err, "not those that were shown")
	r.applyChoice(choice)
	expect(t, "signed", r.user(log+"--topo-order | xargs"), "merge G side G one G first N")
	expect(t, "left", r.summary().Unapplied()+r.agent("git status --short; git rev-parse HEAD"), r.user("git rev-parse HEAD"))

	for _, name := range []string{"two", "three"} {
		r.agent("git checkout -q more 2>/dev/null || git checkout -qb more; git commit -q --allow-empty -m " + name + "; git checkout -q main")
		r.applyChoice(signed(r.branch("more")))
	}
	expect(t, "a branch, twice", r.user(log+"main..more | xargs")+r.others(), "three G two G")

	r.agent(`commit() { git commit -q --allow-empty -m $1; }; commit shared; git checkout -qb fork; commit forked; git tag -am note v1; git checkout -q main; commit own`)
	r.applyChoice(signed(choiceOf(r.review())))
	r.applyChoice(signed(r.branch("fork")))
	r.applyChoice(signed(r.branch("v1")))
	r.agent("git merge -q -m joined fork")
	r.applyChoice(signed(choiceOf(r.review())))
	expect(t, "each commit once", r.user(log+"more..main | sort | xargs; git describe fork")+r.others(), "forked G joined G own G shared G\nv1")
}

func TestTheProjectsOwnHooksRunInTheCage(t *testing.T) {
	const hook = "mkdir hooks; printf '#!/bin/sh\\necho rejected; exit 1\\n' >hooks/pre-commit; chmod +x hooks/*" + commitAll
	const commit = "git commit -q --allow-empty -m try 2>&1 || true"
	r := newRig(t, hook+`git config core.hooksPath "$PWD/hooks"; printf '#!/bin/sh\necho private\n' >.git/hooks/commit-msg; chmod +x .git/hooks/commit-msg`)
	expect(t, "by core.hooksPath", r.agent(commit), "rejected")
	r.user("git config --unset core.hooksPath")
	expect(t, "with none", r.agent(commit), "")
	r.user("ln -s ../../hooks/pre-commit .git/hooks/")
	expect(t, "by a link", r.agent(commit), "rejected")
}

func TestPushedCommitsAreNotUndone(t *testing.T) {
	r := newRig(t, someRepo+"git init -q --bare ../origin; git remote add origin ../origin")
	r.agent("echo agent >b; git commit -qam agent")
	r.apply()
	r.user("git push -q origin main")
	_, err := r.Undo(r.ctx, review.Target{})
	expectError(t, err, "have been pushed to origin/main")
}

func TestAppliesAtOnceLeaveOneRecord(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo agent >b; git commit -qam agent; git commit -q --allow-empty -m empty; mv c d")
	choice := choiceOf(r.review())
	r.user("git commit -q --allow-empty -m user")
	var applies sync.WaitGroup
	for range 4 {
		applies.Go(func() { _, _ = r.Apply(r.ctx, choice) })
	}
	applies.Wait()
	expect(t, "records", fmt.Sprint(len(r.state.Actions), " ", r.user("git log --format=%s | xargs")), "1 empty agent user first")
}

func TestShallowAndSparseClones(t *testing.T) {
	const upstream = "git init -qb main ../up; (cd ../up; mkdir in out; echo 1 | tee in/f out/f; git add .; git commit -qm one; git commit -q --allow-empty -m two); "
	const more = "(cd ../up; for n in three four; do echo $n | tee in/f out/f out/$n; git add .; git commit -qm $n; done) >/dev/null; "
	t.Run("shallow", func(t *testing.T) {
		r := newRig(t, upstream+`git clone -q --depth 1 "file://$PWD/../up" .`)
		const log = "git log --format=%s origin/main | xargs; git fsck --no-dangling"
		r.user(more + "git fetch -q --depth 1")
		expect(t, "after a shallow fetch", r.agent(log), "four")
		r.user("git fetch -q --unshallow")
		expect(t, "with all of it", r.agent(log), "four three two one")
	})
	t.Run("sparse", func(t *testing.T) {
		r := newRig(t, upstream+`git clone -q --sparse "file://$PWD/../up" .; git sparse-checkout set in`)
		for _, step := range [][2]string{{more + "git pull -q", "in"}, {"git sparse-checkout set out", "out"}, {"git sparse-checkout disable", "in out"}} {
			r.user(step[0])
			expect(t, step[0], r.agent("git reset -q; git status --short; git checkout -q .; ls | xargs"), step[1])
			r.expectChanges("", 0)
		}
	})
}

func TestManyPacksAreJoined(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo agent >b; git commit -qam agent")
	r.stop()
	for i := range 55 {
		r.user(fmt.Sprintf("git branch -f other $(git commit-tree -m %d HEAD^{tree})", i))
		r.background(func() { check(t, r.settle()) })
	}
	expect(t, "few packs", strings.Count(sh(t, r.top, "ls state/git/sha1/objects/pack"), ".pack") < 20, true)
	r.user("git branch -D other; git commit -q --amend -m amended; git reflog expire --expire=now --all; git gc -q --prune=now")
	r.apply()
	expect(t, "applied", r.user(subjects+"; git fsck --no-dangling"), "agent amended")
}

func TestNoChangeOfRulesLetsTheOpenTextIn(t *testing.T) {
	r := newRig(t, filteredRepo+"; mkdir build; echo hidden >build/secret9; echo mine >notes")
	r.include("build")
	r.user("echo 'b filter=crypt' >>.gitattributes; echo hidden >b")
	r.agent("mv notes moved")
	r.user(`printf -- '-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAxxxx\nhidden\n' >>notes`)
	r.apply("moved")
	r.agent(": >.gitattributes")
	r.apply(".gitattributes")
	r.restart()
	expect(t, "in the cage", r.agent("grep -rlx -e hidden -e plain --exclude-dir .git . || true"), "")
}
