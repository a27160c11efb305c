//go:build linux

package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/workspace/review"
)

func TestApplyAndUndo(t *testing.T) {
	r := quickRig(t, someFiles+"; seq 100 140 >old; chmod 600 src/a; mkdir d; echo in >d/in; echo f >f")
	before := r.user(describeTree)
	r.agent(`sed -i s/^3$/three/ src/a; chmod 4755 b; rm c; mv old new; echo more >>new; ln -s src/a link; printf '\0\1' >'bin é'; mkfifo pipe
		rm -r d f; echo file >d; mkdir f; echo inside >f/g; mkdir build; echo x >build/x`)
	const changes = "M b, A bin é, D c, A d, D d/in, D f, A f/g, A link, R old → new, M src/a"
	r.expectChanges(changes, 0)
	expect(t, "the project before the apply", r.user(describeTree), before)

	patch, err := r.Patch(r.ctx, review.PatchRequest{Files: r.review().Files})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(r.top, "patch"), patch, 0o600))
	patched := sh(t, r.top, "cp -a repo copy; cd copy; git apply ../patch; chmod 600 src/a; "+describeTree)

	r.stop()
	expect(t, "applied", r.apply().Files, 10)
	expect(t, "the project, against the patch", r.user(describeTree), patched)
	expect(t, "modes", r.user("stat -c %a b src/a; ls -A | xargs"), "755\n600\n.gitignore b bin é d f link new src")
	r.expectChanges("", 0)
	r.undo()
	expect(t, "the project after the undo", r.user(describeTree), before)
	r.Close()
	r.start()
	r.expectChanges(changes, 0)
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("echo agent | tee b c")
	r.apply()
	r.user("echo later >c")
	_, err := r.Undo(r.ctx, review.Target{})
	expectError(t, err, "later edits in the project to c")
	expect(t, "files", r.user("cat b c"), "agent\nlater")
}

func TestWhatIsAppliedIsWhatWasShown(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("sed -i s/^3$/shown/ src/a")
	_, err := r.Review(r.ctx, review.Request{Show: true})
	check(t, err)
	r.agent("sed -i s/^shown$/unseen/ src/a; echo unseen >b; git commit -qam unseen")
	r.user("sed -i s/^20$/mine/ src/a")
	r.restart()
	shown, err := r.Review(r.ctx, review.Request{AsShown: true})
	check(t, err)
	expect(t, "newer", shown.Newer > 0, true)
	r.applyChoice(choiceOf(shown))
	expect(t, "the project", r.user("grep '[a-z]' src/a b; "+subjects), "src/a:shown\nsrc/a:mine\nb:b\nfirst\n M src/a")
	r.expectChanges("M b, M src/a", 1)
	r.apply()
	r.expectAlike()
}

func TestHunks(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("sed -i 's/^2$/one/; s/^15$/two/; s/^29$/three/' src/a")
	choice := choiceOf(r.review())
	choice.Hunk = 2
	r.applyChoice(choice)
	choice = choiceOf(r.review())
	choice.Hunk = 2
	_, err := r.Discard(r.ctx, choice)
	check(t, err)
	expect(t, "the project", r.user("grep '[a-z]' src/a"), "two")
	expect(t, "the workspace", r.agent("grep '[a-z]' src/a"), "one\ntwo")
	choice.Hunk = 3
	_, err = r.Apply(r.ctx, choice)
	expectError(t, err, "no hunk 3")
}

func TestConflicts(t *testing.T) {
	r := newRig(t, someFiles)
	r.agent("echo agent | tee b c new; sed -i s/^3$/agent/ src/a")
	r.user("echo user | tee b new; rm c; sed -i s/^20$/user/ src/a")
	r.expectChanges("M b conflict, M c conflict, A new conflict, M src/a", 0)
	expect(t, "waiting", describe(r.apply().Waiting), "M b conflict, M c conflict, A new conflict")
	expect(t, "the project", r.user("cat b new; grep '[a-z]' src/a; test ! -e c"), "user\nuser\nagent\nuser")
	expect(t, "the workspace", r.agent("cat b c new"), "agent\nagent\nagent")
	for name, how := range map[string]review.Resolution{"b": review.WriteMarkers, "c": review.TakeWorkspace} {
		choice := choiceOf(r.review(name))
		choice.OnConflict = how
		r.applyChoice(choice)
	}
	r.discard("new")
	expect(t, "settled", r.user("cat b c new"), "<<<<<<< project\nuser\n=======\nagent\n>>>>>>> workspace\nagent\nuser")
	r.expectChanges("", 0)
	r.expectAlike()
}

func TestHeldFiles(t *testing.T) {
	r := newRig(t, someFiles+"; mkdir docs; echo x >docs/rules; ln -s docs/rules CLAUDE.md"+commitAll+
		"git config core.hooksPath tools/hooks; git config include.path ../shared.cfg; ln -s ../../src/check .git/hooks/pre-push")
	const held = ".Claude/settings.json .envrc .github/workflows/ci.yml atelier.toml bare/HEAD docs/rules shared.cfg src/.vscode/tasks.json src/check tools/hooks/pre-commit"
	r.agent(`for f in ` + held + ` plain .git/hooks/pre-commit; do mkdir -p $(dirname $f); echo 'ref: refs/heads/x' >$f; done
		git config core.fsmonitor 'touch marker'; git init -q nested`)
	var waiting []string
	for _, change := range r.apply().Waiting {
		expect(t, change.Path+" has a reason", change.Held != "", true)
		waiting = append(waiting, change.Path)
	}
	expect(t, "held", strings.Join(waiting, " "), held)
	expect(t, "the project", r.user("git status --short; ls .git/hooks | grep -v sample; git config core.fsmonitor || true; find ../ -name marker"), "?? plain\npre-push")
	expect(t, "a yes to the folder above", r.apply("src", "").Files, 0)
	expect(t, "a yes by name", r.apply(".github", "src/check").Files, 2)
}

func TestNothingIsWrittenOutside(t *testing.T) {
	r := quickRig(t, someFiles+"; mkdir ../outside; echo canary >../outside/canary; ln -s ../outside exit")
	r.agent(`ln -s ../outside up; ln -s /etc absolute; ln -s .git/config config; ln -s exit/canary through; ln -s src/../.. sly; ln -s ../b src/inside
		mkdir .GIT 'git~1'; echo x >.GIT/config; echo x >git~1/config; mkdir src2; echo x >src2/new`)
	r.stop()
	r.user("ln -s ../outside src2")
	choice := choiceOf(r.review(), "up", "absolute", ".GIT")
	for i := range choice.Files {
		choice.Files[i].Refused = "" // a client's word counts for nothing
	}
	choice.Files = append(choice.Files, review.Change{Path: "../outside/new", New: choice.Files[0].New}, review.Change{Path: "exit/canary", Old: choice.Files[0].New})
	outcome := r.applyChoice(choice)
	expect(t, "waiting", describe(outcome.Waiting),
		"A .GIT/config refused, A absolute refused, A config refused, A git~1/config refused, A sly refused, A through refused, A up refused, A ../outside/new refused, A src2/new conflict")
	expect(t, "outside", r.user("ls ../outside; cat ../outside/canary src/inside"), "canary\ncanary\nb")
}

func TestIgnoredFilesComeOutOnlyByName(t *testing.T) {
	r := newRig(t, someRepo+"echo SECRET >.env")
	r.agent("mkdir -p build/sub cache .venv; echo 1 | tee build/sub/out cache/x .venv/x .env; echo 'cache/*' >.gitignore; echo '*' >.venv/.gitignore")
	r.expectChanges("A .env held, M .gitignore", 0)
	expect(t, "named", describe(r.review("cache").Files), "A cache/x")
	r.discard(".gitignore")
	r.expectChanges("A .env held, A cache/x", 0)
	expect(t, "named", describe(r.review("build").Files), "A build/sub/out")
	r.apply("build")
	r.agent("echo 2 >build/sub/out")
	r.apply("build/sub/out")
	expect(t, "over the user's secret", describe(r.apply(".env").Waiting), "A .env conflict")
	expect(t, "the project", r.user("cat build/sub/out .env"), "2\nSECRET")
	expect(t, "the workspace", r.agent("cat .env"), "1")
	r.stop()
	expect(t, "with no VM", r.review("build").NeedsVM, true)
}

func TestDiscardAndRollBack(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo first >b; git commit -qam work; echo new >new")
	first := r.agent(describeTree + ";" + subjects)
	r.restart()
	r.agent("echo second >b; rm -r src new; git commit -qam ruin")
	r.user("echo user >c")
	_, err := r.Rollback(r.ctx, review.Target{})
	check(t, err)
	expect(t, "the project's edit", r.agent("cat c"), "user")
	r.user("git checkout -q c")
	expect(t, "rolled back", r.agent(describeTree+";"+subjects), first)

	r.stop()
	r.discard()
	r.expectChanges("", 0)
	r.Close()
	r.start()
	r.expectAlike()
	expect(t, "git after the discard", r.agent(subjects), "first")
	r.undo()
	expect(t, "after the undo", r.agent(describeTree+";"+subjects), first)
}

func TestWhatAHookCallsIsHeld(t *testing.T) {
	r := newRig(t, someFiles+`; mkdir tools; echo '. "$(dirname "$0")/lib.sh"; lint src/a' >tools/check; echo '{"name": "app"}' >package.json; touch tools/lib.sh tools/other`+commitAll+
		`printf '#!/bin/sh\nexec sh tools/check\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; echo 'use flake' >.envrc`)
	r.agent(`echo 'sh tools/new' >>tools/check; for f in tools/lib.sh tools/new tools/other src/a flake.nix eslint.config.js; do echo x >>$f; done
		echo '{"name": "app", "prettier": "./mine.js"}' >package.json`)
	r.expectChanges("A eslint.config.js held, A flake.nix held, M package.json held, M src/a, M tools/check held, M tools/lib.sh held, A tools/new held, M tools/other", 0)
	expect(t, "the reason", r.review("tools/check").Files[0].Held, ".git/hooks/pre-commit calls it")
}
