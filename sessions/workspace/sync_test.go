//go:build linux

package workspace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"atelier/sessions/workspace/review"
)

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestEditsAreSyncedWithNobodyAsking(t *testing.T) {
	r := quickRig(t, someRepo+"mkdir -p src/deep/er")
	r.watching = true
	r.restart()
	r.user("mv src lib; echo 1 >lib/deep/er/x")
	r.arrives("lib/deep/er/x", "1")
	r.user("echo 2 >lib/deep/er/x; rm b; chmod +x c; git add -A; git commit -qm moved")
	r.arrives("lib/deep/er/x", "2")
	expect(t, "git", r.agent("test ! -e src/a; "+subjects), "moved first")
	r.expectAlike()
	sh(t, r.cage(r.name), "mkdir -p new/deep; echo x >new/deep/x")
	r.eventually("the change is counted", func() bool { return r.Status().Workspaces[0].Changes == 1 })
}

func TestWhatIsLeftOutStaysOut(t *testing.T) {
	r := newRig(t, someRepo+"mkdir build; echo o >build/o; echo T=1 >.env; echo plain >.npmrc; echo k >tracked.key; git add tracked.key")
	expect(t, "news", fmt.Sprint(len(r.News()), len(r.News())), "3 0")
	r.agent(": >.gitignore")
	r.apply()
	r.user("echo p >build/p; echo //r.test/:_authToken=abc >.npmrc; echo T=2 >src/.env")
	r.restart()
	r.expectChanges("", 0)
	expect(t, "the workspace", r.agent(listFiles+"; cat .npmrc"), ".gitignore .npmrc b c src/a tracked.key\nplain")
	for _, name := range []string{".env", "build"} {
		_, err := r.Include(r.ctx, review.IncludeRequest{Path: name})
		check(t, err)
	}
	expect(t, "included", r.agent("cat .env build/*; test ! -e src/.env"), "T=1\no\np")
}

func TestWorkspacesAreApart(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo main >b")
	r.user("rm -r src; echo file >src; rm c; mkdir c; echo in >c/in; git add -A; git commit -qm drift")
	r.enter(Use{Name: " Second "})
	r.expectAlike()
	expect(t, "git", r.agent("echo second >b; "+subjects), "drift first\n M b")
	_, err := r.Review(r.ctx, review.Request{})
	expectError(t, err, "several workspaces have changes (main, second)")
	_, err = r.Enter(r.ctx, Use{Name: "../x"})
	expectError(t, err, "cannot name a workspace")

	r.Leave(r.ctx, r.name, "1")
	_, err = r.Discard(r.ctx, review.Choice{Workspace: r.name, Remove: true})
	expectError(t, err, "has changed since")
	choice := choiceOf(r.review())
	choice.Remove = true
	_, err = r.Discard(r.ctx, choice)
	check(t, err)
	sh(t, r.top, "test ! -e disk-second")
	r.undo()
	r.enter(Use{Name: "second"})
	expect(t, "brought back", r.agent("cat b"), "second")
}

func TestThrowaway(t *testing.T) {
	r := quickRig(t, someFiles)
	count := func() int { return len(r.Status().Workspaces) }
	r.enter(Use{Throwaway: true})
	r.Leave(r.ctx, r.name, "1")
	expect(t, "with nothing to review", count(), 1)
	r.enter(Use{Throwaway: true})
	r.agent("echo x >x")
	r.stop()
	expect(t, "before the review", count(), 2)
	r.apply()
	expect(t, "after it", count(), 1)
	r.undo()
	r.expectChanges("A x", 0)
	r.apply()
	r.Close()
	r.name = review.Main
	r.start()
	expect(t, "on the disk", sh(t, r.top, "ls -d disk-[a-z]*; cat disk-main/workspace/x"), "disk-main\nx")
}

func TestLiveMode(t *testing.T) {
	r := newRig(t, someFiles+"; mkdir many; for i in $(seq 30); do echo $i >many/$i; done")
	r.enter(Use{Name: review.Main, Live: true})
	r.agent("echo live >b; echo x >.envrc; rm c")
	r.eventually("the ordinary changes are applied", func() bool { return describe(r.review().Files) == "A .envrc held" })
	r.agent("rm -r many; echo again >b")
	r.Leave(r.ctx, r.name, "1")
	expect(t, "the project", r.user("cat b; ls many | wc -l; ls -A | xargs"), "again\n30\n.gitignore b many src")
	r.undo()
	expect(t, "after an undo", fmt.Sprint(r.summary().Live, " ", r.user("cat b")), "false live")
}

func TestALostDiskLosesNoChange(t *testing.T) {
	for name, loss := range map[string]string{
		"its last writes": "cd disk-main/workspace; rm new; : >b; echo c >c; git update-ref HEAD HEAD~",
		"all of it":       "umount -l disk-main/workspace 2>/dev/null || true; rm -r disk-main",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, someRepo)
			r.agent("echo agent >b; git commit -qam work; echo new >new")
			r.Leave(r.ctx, r.name, "1")
			want := r.agent(describeTree + ";" + subjects)
			r.Close()
			sh(t, r.top, loss)
			r.start()
			r.expectChanges("M b, A new", 1)
			expect(t, "the workspace", r.agent(describeTree+";"+subjects), want)
		})
	}
}

func TestLimitsOnTheWayOut(t *testing.T) {
	r := newRig(t, someFiles)
	r.agent("truncate -s 3G big; mkdir -p " + strings.Repeat("d/", MaxDepth+5) + "; echo ok >ok")
	outcome := r.apply()
	expect(t, "applied", outcome.Files, 1)
	expect(t, "refusals", outcome.Waiting[0].Refused+"; "+outcome.Waiting[1].Refused, "it is over the limit of 2 GiB for a file; it is nested more than 100 folders deep")
	r.agent("rm -r big d")
	r.expectChanges("", 0)
}

func TestTidyingKeepsWhatUndoNeeds(t *testing.T) {
	r := quickRig(t, someFiles)
	r.user("echo user >b")
	r.agent("echo passing >b")
	r.agent("echo agent >b")
	r.apply()
	r.mu.Lock()
	r.state.Untidy = tidyAt
	r.tidy()
	r.mu.Unlock()
	expect(t, "stored", sh(t, r.top, "cat state/content/* | grep -v / | sort | xargs"), "agent user")
	r.undo()
	expect(t, "undone", r.user("cat b"), "user")
}

func TestAWriteThroughALinkInAnIgnoredFolderIsFound(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("mkdir build")
	r.agent("ln b build/b; ln c build/c; echo 1 >>build/b")
	r.expectChanges("M b", 0)
	r.restart()
	r.agent("echo 2 >>build/c")
	r.stop()
	r.expectChanges("M b, M c", 0)
}

func TestAnEditFollowsARenameThatComesInTwoSteps(t *testing.T) {
	r := newRig(t, "seq 20 >old; git init -qb main; git add -A; git commit -qm start")
	r.agent("echo edit >>old")
	r.user("rm old")
	r.summary()
	r.user("mkdir folder; seq 20 >folder/new")
	r.expectChanges("M folder/new", 0)
	expect(t, "the workspace", r.agent("ls; tail -1 folder/new"), "folder\nedit")
}
