//go:build linux

package workspace

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const (
	repoToInstallIn = someFiles + "; echo 1 >yarn.lock; echo : >install.sh" + commitAll
	install         = "sh ./install.sh; [ -e build ] || { mkdir build; cp yarn.lock build/installed; }; echo generated >>c; git config core.hooksPath hooks"
)

// setUp does what a session's start does, and reports whether the command had to run. meanwhile is done as it runs.
func (r *rig) setUp(meanwhile ...func()) (ran bool) {
	r.Helper()
	run := SetUp{Workspace: r.name, Command: "sh ./install.sh"}
	defer r.PassSetUp(r.name)
	taken, err := r.TakeSetUp(r.ctx, run)
	check(r, err)
	if taken {
		return false
	}
	_, err = r.Enter(r.ctx, Use{Name: r.name, Session: "2", Parent: "1"})
	check(r, err)
	r.agent(install)
	for _, do := range meanwhile {
		do()
	}
	r.Leave(r.ctx, r.name, "2")
	check(r, r.KeepSetUp(r.ctx, run))
	return true
}

func TestANewWorkspaceIsSetUpAndAsTheProjectIsNow(t *testing.T) {
	r := newRig(t, repoToInstallIn)
	r.setUp()
	r.agent("echo agent | tee build/installed b; git commit -qam agent")
	r.remove()
	r.user("git checkout -qb other; echo user >b; git rm -q src/a; git commit -qam user; echo more >untracked")
	r.name = "two"
	r.restart()
	expect(t, "whether it ran", r.setUp(), false)
	expect(t, "the files", r.agent("cat build/installed b untracked | xargs; ls | xargs"), "1 user more\nb build c install.sh untracked yarn.lock")
	expect(t, "git", r.agent("git branch --show-current; "+subjects), "other\nuser first\n M c\n?? untracked")
	r.expectChanges("M c", 0)
	expect(t, "the pause", r.summary().Paused, "")
}

func TestASetUpsResultGoesStale(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"a lock file":          func(r *rig) { r.user("echo 2 >yarn.lock") },
		"a new manifest":       func(r *rig) { r.user("echo {} >src/package.json") },
		"its script":           func(r *rig) { r.user("echo true >install.sh") },
		"a file that it wrote": func(r *rig) { r.user("echo user >c") },
		"a full disk":          (*rig).fillDisk,
		"a lost disk":          func(r *rig) { check(r, os.RemoveAll(r.kept(r.state.Template.diskName()))) },
		"a damaged mirror":     func(r *rig) { check(r, os.Truncate(r.file(templateFile), 30)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, repoToInstallIn)
			r.setUp()
			change(r)
			r.moveTo("two")
			expect(t, "whether it ran", r.setUp(), true)
			r.expectChanges("M c", 0)
			r.moveTo("three")
			expect(t, "whether it ran once more", r.setUp(), false)
			expect(t, "what is installed", r.agent("cat build/installed"), r.user("cat yarn.lock"))
		})
	}
}

func TestOnlyASetUpThatRanAloneIsKept(t *testing.T) {
	visit := func(r *rig) {
		_, err := r.Enter(r.ctx, Use{Name: r.name, Session: "3"})
		check(r, err)
		r.Leave(r.ctx, r.name, "3")
	}
	for name, run := range map[string]func(*rig){
		"after another session":                 func(r *rig) { visit(r); r.setUp() },
		"after a session with no setup command": func(r *rig) { r.PassSetUp(r.name); r.setUp() },
		"after a failure with other inputs": func(r *rig) {
			_, err := r.TakeSetUp(r.ctx, SetUp{Workspace: r.name, Command: "false"})
			check(r, err)
			r.setUp()
		},
		"on a full disk":         func(r *rig) { r.used.Store(rigCap); r.leave(); r.setUp(); r.expectSharedLayers(0) },
		"after a restart":        func(r *rig) { r.restart(); r.setUp() },
		"beside another session": func(r *rig) { r.setUp(func() { visit(r) }) },
		"beside a new lock file": func(r *rig) { r.setUp(func() { r.user("echo 2 >yarn.lock"); r.summary() }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, repoToInstallIn)
			run(r)
			expect(t, "the template", r.state.Template.ID, 0)
		})
	}
}

func TestASetUpThatSucceedsAtTheSecondTryIsKept(t *testing.T) {
	r := newRig(t, repoToInstallIn)
	_, err := r.TakeSetUp(r.ctx, SetUp{Workspace: r.name, Command: "sh ./install.sh"})
	check(t, err)
	r.moveTo(r.name)
	r.setUp()
	r.moveTo("two")
	expect(t, "whether it ran", r.setUp(), false)
}

func TestAUsedWorkspaceIsNeverReplaced(t *testing.T) {
	r := newRig(t, repoToInstallIn)
	r.setUp()
	r.moveTo("two")
	r.PassSetUp(r.name)
	r.agent("echo agent >b")
	r.moveTo("two")
	expect(t, "whether it ran", r.setUp(), true)
	r.expectChanges("M b, M c", 0)
}

func TestWhichFilesAnInstallDependsOn(t *testing.T) {
	for _, name := range []string{"package-lock.json", "web/pnpm-lock.yaml", "bun.lockb", "uv.lock", "gradle.lockfile", "packages.lock.json", "go.sum", "dev-requirements.txt", "requirements/test.txt"} {
		expect(t, name, installsFrom().MatchString(name), true)
	}
	for _, name := range []string{"src/lock.go", "block.json", "file_lock.py", "package.json.md", "README.md"} {
		expect(t, name, installsFrom().MatchString(name), false)
	}
}

// The same session must find the same workspace, whether or not there was a result to start from.
func TestTheKeptResultMakesNoDifference(t *testing.T) {
	const look = describeTree + `; find . -name .git -prune -o -type d -print | sort; git status --short --branch
		git log --format=%s; git for-each-ref; git config --local --list; cat .git/info/exclude; git fsck --no-dangling; git diff --cached`
	for name, change := range map[string]string{
		"an older commit":      "git checkout -q HEAD~",
		"a branch that parted": "git checkout -qb other HEAD~; echo other >b; git commit -qam other",
		"an amended commit":    "echo amended >b; git commit -qa --amend -m amended",
		"a deleted branch":     "git checkout -qb other; git branch -qD main; git tag v1",
		"staged changes":       "echo staged | tee b >new; git add b new",
		"a new remote":         "git remote add origin https://example.test/a.git",
		"a folder as a file":   "git rm -qr src; echo file >src",
		"a file that it made":  "mkdir build; echo user >build/installed; git add -f build",
		"a file in its way":    "echo user >build",
		"a new repository":     "git init -q sub; git -C sub commit -q --allow-empty -m sub",
		"a new history":        "rm -rf .git; :" + commitAll,
		"a new name":           "git config user.name Other; echo c.out >.git/info/exclude; git config branch.main.remote origin",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, repoToInstallIn+"echo second >b; git commit -qam second")
			r.setUp()
			r.user(change)
			view := func() string {
				got := r.review()
				return fmt.Sprintln(r.agent("("+look+") 2>&1 || :"), describe(got.Files), got.Commits, got.Refs, got.Problem, got.Paused)
			}
			r.moveTo("kept")
			expect(t, "whether it ran", r.setUp(), strings.HasPrefix(name, "a file"))
			kept := view()
			r.moveTo("fresh")
			r.PassSetUp(r.name)
			r.setUp()
			expect(t, "the workspace", kept, view())
		})
	}
}
