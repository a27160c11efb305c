//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"atelier/sessions/event"
)

// asUser is onHost with a git that knows no settings and no network.
func (p *project) asUser(script string) string {
	p.Helper()
	return p.onHost("export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ALLOW_PROTOCOL=file; " + script)
}

const firstCommit = "git init -qb main; git config user.name 'The User'; git config user.email user@example.test; git add -A; git commit -qm first"

func newRepository(t testing.TB) *project {
	p := newProject(t)
	p.asUser("mkdir src; seq 30 >src/a; echo b >b; echo node_modules/ >.gitignore; " + firstCommit + "; echo TOKEN=1 >.env")
	return p
}

// settle clears what a subtest left, so that the next starts from no changes.
func (p *project) settle() {
	p.Helper()
	p.must("discard")
	p.asUser("git add -A . ':!.env'; git commit -qm settled --allow-empty")
	p.equal(p.sh("git status --short")+p.must("diff"), "")
}

func TestWorkspace(t *testing.T) {
	shared := newRepository(t)
	for _, test := range []struct {
		name string
		run  func(*project)
	}{
		{"what is left out", testLeftOut}, {"owners, modes and renames", testOwnersAndModes}, {"links and hooks", testLinksAndHooks},
		{"host edits raise events", testHostEditsRaiseEvents}, {"commits", testCommitsBothWays}, {"parallel and throwaway", testParallelWorkspaces},
		{"a spare cage", testSpareCageFitsItsSession},
		{"LFS", testLargeFiles}, {"the changes view", testChangesView}, {"branches and stashes", testBranchesAndStashes},
		{"a subfolder", testFromASubfolder}, {"signing", testSigning}, {"the last look", testTheLastLook}, {"a killed VM", testAKilledVM}, {"with the VM stopped", testWithTheVMStopped},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := shared.in(t)
			test.run(p)
			p.settle()
			shared.dir = p.dir
		})
	}
}

func testLeftOut(p *project) {
	first := p.trySh("test ! -e .env && echo x >x")
	p.equal(first.code, 0)
	p.contains(first.stderr, "left out, as likely secrets: .env", "workspace main has 1 unapplied change")
	p.contains(p.must("workspace", "left-out"), ".env", "looks secret")
	p.asUser("test ! -e x")
}

// Field reports 9, 10 and 12.
func testOwnersAndModes(p *project) {
	changes := p.eventsOf(event.Change, func() {
		p.equal(p.sh(`printf '#!/bin/sh\necho ok\n' >s; chmod +x s; ./s; git status --short 2>&1
			mkdir one two; touch one/f; perl -e 'rename("one/f", "two/f") && rename("src", "two/src") || die $!'; flock b true`), "ok\n?? s")
	})
	p.equal(len(changes) >= 4, true)
	p.equal(p.must("diff", "--list"), "A  s\nA  two/f\nR  src/a → two/src/a")
	p.sh("echo more >>two/src/a; mv two/src src; ln b hard; echo through >>hard")
	patch := p.try("diff").stdout
	p.must("apply")
	p.equal(p.asUser("test -x s -a -O s; tail -qn1 src/a b; git diff --summary"), "more\nthrough")
	p.must("undo")
	p.write("../patch", patch)
	p.asUser("git apply ../patch")
	p.equal(p.must("diff"), "")
}

// Field reports 21 and 22.
func testLinksAndHooks(p *project) {
	p.asUser("mkdir ../outside; echo canary >../outside/canary")
	p.equal(p.sh(`ln -s ../outside l; cat l/canary 2>/dev/null; mkdir bin; ln -s ../b bin/tool; head -1 bin/tool
		printf '#!/bin/sh\ntouch marker\n' >.git/hooks/post-index-change; chmod +x .git/hooks/*; git config core.fsmonitor 'touch marker; false'
		mkdir .claude; echo {} >.claude/settings.json`), "b")
	p.must("diff")
	p.contains(p.try("apply").stderr, "held .claude/settings.json: agents outside the cage obey it", "refused l: the link points outside")
	p.equal(p.asUser("git status --short; ls ../outside; test ! -e marker -a ! -e .git/hooks/post-index-change"), "?? .env\n?? bin/\ncanary")
	p.must("apply", ".claude")
	p.asUser("test -e .claude/settings.json")
	p.sh("rm .git/hooks/*; git config --unset core.fsmonitor")
}

// Field report 11.
func testHostEditsRaiseEvents(p *project) {
	const watch = `import ctypes, os, struct
libc = ctypes.CDLL(None); fd = libc.inotify_init(); libc.inotify_add_watch(fd, b"src", 0x3c8)
print("ready", flush=True)
while data := os.read(fd, 4096):
    while data:
        _, mask, _, size = struct.unpack("iIII", data[:16])
        print({8: "written", 0x100: "created", 0x200: "deleted"}.get(mask, "moved"), data[16:16+size].strip(b"\0").decode(), flush=True)
        data = data[16+size:]`
	w := p.openTUI(100, 40, "run", "--", "python3", "-c", watch)
	w.see("ready")
	for _, step := range [][2]string{
		{"echo 1 >src/new", "created new"}, {"echo more >>src/a", "written a"}, {"mv src/new src/renamed", "created renamed"}, {"rm src/renamed", "deleted renamed"},
	} {
		p.asUser(step[0])
		w.see(step[1])
	}
	w.see("deleted new")
	w.press("C-c")
	w.see("[exit")
}

func testCommitsBothWays(p *project) {
	const last = "git log -3 --format='%an: %s'; git status --short -uno"
	p.sh("sed -i s/^3$/agent/ src/a; git commit -qam draft")
	p.asUser("sed -i s/^20$/user/ src/a; git commit -qam mine")
	p.contains(p.must("diff", "--commit", strings.Fields(p.must("diff", "--list"))[1]), "+agent")
	p.contains(p.must("apply"), "Applied 1 file and 1 commit")
	p.sh("git commit -q --amend -m final")
	p.must("apply")
	p.equal(p.asUser(last), "The User: final\nThe User: mine\nThe User: settled")
	p.equal(p.sh(last+"; git fsck --no-dangling"), p.asUser(last))

	p.asUser("git checkout -qb side $(git commit-tree -p HEAD -m apart HEAD^{tree}); echo side >side")
	elsewhere := p.trySh("test ! -e side")
	p.equal(elsewhere.code, 0)
	p.contains(elsewhere.stderr, "the project is on side")
	p.must("workspace", "carry")
	p.equal(p.sh("cat side; git branch --show-current"), "side\nside")
}

// The project is laid out by hand, so that the host needs no git-lfs.
func testLargeFiles(p *project) {
	other := newProject(p.TB)
	other.asUser(`echo large >../one; id=$(sha256sum <../one | cut -c-64); echo '*.bin filter=lfs -text' >.gitattributes
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 6\n' $id >one.bin; ` + firstCommit + `; cp ../one one.bin
		install -D ../one .git/lfs/objects/$(echo $id | cut -c-2)/$(echo $id | cut -c3-4)/$id`)
	p.equal(other.sh("git add one.bin; git status --short; rm one.bin; git checkout -q one.bin; cat one.bin; echo larger >two.bin; git add .; git commit -qm two"), "large")
	other.must("apply")
	p.equal(other.asUser("cat two.bin; git show HEAD:two.bin | tail -1; cat .git/lfs/objects/*/*/* | sort"), "larger\nsize 7\nlarge\nlarger")
}

func testParallelWorkspaces(p *project) {
	p.sh("echo main >b; touch ~/kept")
	p.equal(p.sh("git status --short; cat side; ls ~; echo two >b", "--workspace", "two"), "side")
	p.contains(p.try("apply").stderr, "several workspaces have changes (main, two)")
	refused := p.try("workspace", "remove", "two")
	p.contains(refused.stdout+refused.stderr, "M  b", "nothing was removed")
	p.must("workspace", "remove", "two", "--yes")

	p.equal(p.sh("git status --short; ls ~; echo t >t", "--throwaway"), "")
	p.contains(p.must("workspace"), "throwaway-1", "of 32 GiB")
	p.must("apply", "--workspace", "throwaway-1")
	p.equal(strings.Contains(p.must("workspace"), "throwaway"), false)
	p.equal(p.sh("cat t b"), "t\nmain")
}

// A spare is furnished like the last session's cage. It must serve no session that differs.
func testSpareCageFitsItsSession(p *project) {
	afterSpare := func(script string, flags ...string) string {
		p.Helper()
		defer p.eventually("a spare is furnished", func() bool {
			return p.must("console", "--", "bash", "-c", "grep -ls ' /workspace ' /proc/[0-9]*/mountinfo | wc -l") == "1"
		})
		return p.sh(script, flags...)
	}
	const look = "ls -A /tmp /dev/shm ~/mark mark 2>/dev/null | grep mark; touch /tmp/mark /dev/shm/mark ~/mark mark"
	p.equal(afterSpare(look, "--workspace", "spare"), "")
	p.equal(afterSpare(look, "--workspace", "spare"), "/home/agent/mark\nmark")
	p.must("workspace", "remove", "spare", "--yes")
	p.equal(afterSpare(look, "--workspace", "spare"), "")
	p.equal(p.must("diff", "--list", "--workspace", "spare"), "A  mark")
	p.equal(afterSpare(look), "")
	p.must("workspace", "remove", "spare", "--yes")
	p.settings("[limits]\nprocesses = 8")
	defer p.settings("")
	p.contains(p.trySh("rm ~/mark; for n in {1..20}; do sleep 9 & done; wait").stderr, "the session's limit is 8")
}

func testChangesView(p *project) {
	w := p.openTUI(140, 36)
	w.see("/workspace", "1 secret left out")
	w.enter(`sed -i 's/^2$/first/; s/^29$/second/' src/a; echo 'use nix' >.envrc; printf 'a\033[31mb' >escape`)
	w.see("3 changes")
	w.press(prefix, "a")
	w.see("Changes in workspace main", "held: shells and tools load it", "+use nix")
	w.press("j")
	w.see(`+a\x1b[31mb`)
	w.press("j")
	w.see("hunk 1 of 2", "+second")
	if path := os.Getenv("ATELIER_TEST_CAPTURE"); path != "" {
		p.check(os.WriteFile(path, []byte(w.styled()), 0o600))
	}
	w.press("n", "s")
	w.see("Applied 1 file")
	w.gone("+second")
	p.equal(p.asUser("grep -c first src/a || true; grep -c second src/a"), "0\n1")
	w.press("A")
	w.see("Applied 2 files; .envrc waits", "+use nix")
	w.press("q", prefix, "L")
	w.see("Live:")
	w.enter("echo now >live")
	p.eventually("the file is applied", func() bool { return p.asUser("cat live 2>/dev/null || true") == "now" })
	w.press(prefix, "L")
	w.see("Changes wait for review")
	w.enter("exit")
	w.see("exited")
	w.press(prefix, "d")
	w.see("Workspace main has 1 unapplied change")
}

func testWithTheVMStopped(p *project) {
	p.sh("mkdir -p node_modules/x; echo kept >node_modules/x/y; echo agent >b; echo gone >dropped")
	p.contains(p.try("stop").stderr, "has 2 unapplied changes")
	p.contains(p.must("diff"), "+agent")
	p.must("discard", "dropped")
	p.must("apply")
	p.contains(p.try("ls").stderr, "no workstation is running")
	p.asUser("test ! -e node_modules; echo user >>b")
	p.check(os.Rename(p.dir, p.dir+"-renamed"))
	p.dir += "-renamed"
	p.must("apply", "node_modules/x")
	p.equal(p.sh("cat b node_modules/x/y; test ! -e dropped"), "agent\nuser\nkept")
	p.equal(p.asUser("cat node_modules/x/y"), "kept")
}
