//go:build linux

package tui

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/sessionstest"
)

// edit writes a file as session 1 would. The file appears whole.
func (r *rig) edit(name, content string) {
	r.t.Helper()
	draft := filepath.Join(r.t.TempDir(), "draft")
	r.check(os.WriteFile(draft, []byte(content), 0o644))
	r.check(os.Rename(draft, filepath.Join(r.process("1").Dir, name)))
}

func TestTheChangesViewAppliesWhatItShows(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	first := "version 1\x1b[2J" + strings.Repeat(" ", 200) + "hidden tail\n"
	r.edit(".envrc", first)
	r.see("1 change")
	r.press(prefix + "a")
	r.see(".envrc", "held: ", `+version 1\x1b[2J`, "tail")
	r.edit(".envrc", "version 2\n")
	r.see("there is newer work", "+version 1")
	r.press("a")
	r.see("Apply a held file?")
	r.equal("the file before the yes", r.projectFile(".envrc"), "")
	r.press("Y")
	r.see("Applied 1 file", "+version 2")
	r.equal("the file", r.projectFile(".envrc"), first)
}

func TestOneHunkIsAppliedAndTheRestDiscarded(t *testing.T) {
	t.Parallel()
	middle := strings.Repeat("same\n", 20)
	r := newRig(t, sessionstest.Options{Files: map[string]string{"list": "top\n" + middle + "bottom\n"}}).openShell(120, 30)
	r.edit("list", "TOP\n"+middle+"BOTTOM\n")
	r.see("1 change")
	r.press(prefix + "a")
	r.see("hunk 1 of 2")
	r.press("ns")
	r.see("Applied 1 file")
	r.equal("the file", r.projectFile("list"), "top\n"+middle+"BOTTOM\n")
	r.gone("BOTTOM")
	r.see("+TOP")
	r.gone("hunk")
	r.press("x")
	r.see("no unapplied changes")
	r.equal("the file", r.projectFile("list"), "top\n"+middle+"BOTTOM\n")
}

func TestLeavingNamesTheUnappliedChanges(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	r.edit("new", "text\n")
	r.see("1 change")
	r.press(prefix + "d")
	r.contains(r.left(), "Workspace main ")
	r.contains(r.left(), "`atelier diff`")
}

func TestAnotherBranchOffersThreeChoices(t *testing.T) {
	t.Parallel()
	git := func(project config.Project, arguments ...string) string {
		command := exec.Command("git", append([]string{"-c", "user.name=me", "-c", "user.email=me@a.test"}, arguments...)...)
		command.Dir = project.Root
		command.Env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v: %s", arguments[0], err, output)
		}
		return strings.TrimSpace(string(output))
	}
	r := newRig(t, sessionstest.Options{Prepare: func(project config.Project) {
		git(project, "init", "--initial-branch=main", "--template=")
		git(project, "commit", "--allow-empty", "--message=first")
	}}).openShell(120, 30)
	r.edit("new", "text\n")
	r.see("1 change")
	apart := git(r.Project, "commit-tree", "-p", "HEAD", "-m", "apart", "HEAD^{tree}")
	git(r.Project, "switch", "--create", "side", apart)
	r.see("Sync is paused", "side")
	r.press(prefix + "B")
	r.see("Wait:", "Carry the work over", "new workspace")
	r.press("c")
	r.see("now belongs to branch side")
	r.gone("Sync is paused")
	r.equal("the workspace's branch", r.State().Workspaces.Workspaces[0].Branch, "side")
}

func TestAWorkspaceIsForkedFromTheList(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	r.edit("new", "text\n")
	r.see("1 change")
	r.press(prefix + "WF")
	r.see("Name for the fork of workspace main")
	r.press("../up\r")
	r.see("was not forked")
	r.press(prefix + ":fork\rother-way\r")
	r.see("Made workspace other-way", "1 unapplied elsewhere")
	r.equal("the workspaces", len(r.State().Workspaces.Workspaces), 2)
}
