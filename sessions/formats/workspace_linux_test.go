package formats

import (
	"os"
	"path/filepath"
	"testing"

	"atelier/guest/rpc"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/review"
)

// These tests are for Linux because one of the names is not UTF-8.

const (
	firstCommit   = "4a5e00a2ee0bb154fa63a7233f3fd8f6af316ff9"
	appliedCommit = "44ed022ef82d11384c33911d0efb07e4c7eeba80"
	spikeCommit   = "9d06c7e26a5b689d3a6635f32d759a118f613a92"
)

var storedProject = tree{
	".env":            file("TOKEN=fake\n"),
	".gitignore":      file("build/\nlocal.cfg\n"),
	"applied-new.txt": file("applied-new 1\n"),
	"applied.txt":     file("applied 2\n"),
	"atelier.toml":    file("allow = [\"docs.example.test\"]\n"),
	"build/out":       file("out 1\n"),
	"committed.txt":   file("committed 1\n"),
	"conflict.txt":    file("conflict project\n"),
	"deleted.txt":     file("deleted 1\n"),
	"discarded.txt":   file("discarded 1\n"),
	"edited.txt":      file("edited 1\n"),
	"go.mod":          file("module sample\n\ngo 1.24.0\n"),
	"host-edited.txt": file("host-edited 2\n"),
	"local.cfg":       file("local 1\n"),
	"merged.txt":      file("1\n2\n3\n4\n5\n6\n7\n8\nnine\n"),
	"moved.txt":       file("moved 1\n"),
	"tool.sh":         file("#!/bin/sh\n"),
	"untracked.txt":   file("untracked 1\n"),
}

var mainChanges = tree{
	".envrc":         file("use nix\n"),
	"added.txt":      file("added 2\n"),
	"caf\xe9.bin":    file("\x00\xff\r\n"),
	"conflict.txt":   file("conflict workspace\n"),
	"deleted.txt":    {},
	"edited.txt":     file("edited 2\n"),
	"link":           {content.Link, "edited.txt"},
	"merged.txt":     file("one\n2\n3\n4\n5\n6\n7\n8\nnine\n"),
	"moved.txt":      {},
	"renamed.txt":    file("moved 1\n"),
	"sub/.gitignore": file("*.log\n"),
	"tool.sh":        {content.Executable, "#!/bin/sh\n"},
}

var spikeChanges = tree{"loose.txt": file("loose 1\n"), "spike.txt": file("spike 2\n")}

func TestWorkspacesAreListed(t *testing.T) {
	status, err := open(t).Survey(t.Context(), rpc.Nothing{})
	check(t, err)
	got := map[string][3]int{}
	for _, s := range status.Workspaces {
		got[s.Name] = [3]int{s.Changes, s.Commits, s.Conflicts}
		expect(t, s.Name+"'s branch", s.Branch, "main")
		expect(t, s.Name+"'s trouble", s.Paused+s.Problem, "")
	}
	expect(t, "changes, commits and conflicts", got, map[string][3]int{"main": {11, 0, 1}, "spike": {2, 2, 0}})
	expect(t, "the disk's size", status.Cap, 32<<30)
}

// The second round reads what the first has saved, which is the current format.
func TestChangesSurviveBeingSavedAgain(t *testing.T) {
	o := open(t)
	for range 2 {
		changes := o.review(review.Request{Workspace: "main", Show: true}).Files
		o.expectChanges(changes, mainChanges)
		obstacles := map[string]string{}
		for _, change := range changes {
			base := storedProject.with(tree{"conflict.txt": file("conflict 1\n")})[change.Source()]
			expect(t, "the base of "+change.Path, change.Old, base.entry())
			if kind, _ := change.Obstacle(); kind != "" {
				obstacles[change.Path] = kind
			}
		}
		expect(t, "obstacles", obstacles, map[string]string{".envrc": "held", "conflict.txt": "conflict"})
		o.expectChanges(o.review(review.Request{Workspace: "spike"}).Files, spikeChanges)
		o.expectProject(nil)
		o.reopen()
	}
}

func TestFilesApply(t *testing.T) {
	o := open(t)
	_, err := o.Apply(t.Context(), review.Choice{
		Workspace: "main", Files: o.review(review.Request{Workspace: "main"}).Files,
		Yes: []string{".envrc"}, OnConflict: review.TakeWorkspace,
	})
	check(t, err)
	o.expectProject(mainChanges)
	o.expectChanges(o.review(review.Request{Workspace: "main"}).Files, nil)
}

func TestLastShownDiff(t *testing.T) {
	o := open(t)
	shown := o.review(review.Request{Workspace: "main", AsShown: true})
	o.expectChanges(shown.Files, mainChanges.with(tree{"added.txt": file("added 1\n")}))
	expect(t, "changes since", shown.Newer, 1)
}

func TestCommitsApply(t *testing.T) {
	o := open(t)
	r := o.review(review.Request{Workspace: "spike", AsShown: true})
	if len(r.Histories) != 1 {
		t.Fatalf("the histories are %+v", r.Histories)
	}
	var subjects []string
	for _, commit := range r.Histories[0].Commits {
		subjects = append(subjects, commit.Subject)
	}
	expect(t, "commits", subjects, []string{"Spike 1", "Spike 2"})
	_, err := o.Apply(t.Context(), review.Choice{Workspace: "spike", Files: r.Files, Histories: r.Histories})
	check(t, err)
	o.expectProject(spikeChanges)
	expect(t, "the branch", o.git("rev-parse", "main", "main~2"), spikeCommit+"\n"+appliedCommit)
	expect(t, "the file in each commit", o.git("show", "main~:spike.txt", "main:spike.txt"), "spike 1\nspike 2")
	expect(t, "what is staged", o.git("diff", "--cached", "--name-only"), "")
	o.git("fsck", "--strict")
}

// The files are changed first, so that only what was stored can decide on them.
func TestLeftOutAndIncludedPaths(t *testing.T) {
	o := open(t)
	check(t, os.WriteFile(filepath.Join(o.root, ".gitignore"), []byte("local.cfg\n"), 0o644))
	check(t, os.WriteFile(filepath.Join(o.root, "local.cfg"), []byte("local 2\n"), 0o644))
	omissions, err := o.Omissions(t.Context(), rpc.Nothing{})
	check(t, err)
	expect(t, "omissions", omissions, []review.Omission{{Path: ".env", Reason: "looks secret"}, {Path: "build", Reason: "ignored by git"}})
	expect(t, "what the user has not been told", o.News(), nil)
}

// Format 1 mirrored only what had raised an event, and only HEAD's commits.
func TestNothingIsRemovedBeforeItHasBeenCompared(t *testing.T) {
	o := open(t)
	r, err := o.Review(t.Context(), review.Request{Workspace: "spike"})
	check(t, err)
	expect(t, "the VM is asked for", r.NeedsVM, true)
	choice := o.review(review.Request{Workspace: "spike"}).All("")
	choice.Remove = true
	_, err = o.Discard(t.Context(), choice)
	expect(t, "refused", err != nil, true)
}
