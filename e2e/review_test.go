//go:build linux

package e2e

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func testBranchesAndStashes(p *project) {
	const work = "git checkout -qb idea; echo idea >idea; git add idea; git commit -qm idea; git checkout -q -; echo stashed >b; git stash -qm later"
	p.contains(p.trySh(work+"; mkdir node_modules; echo kept | tee node_modules/x ~/x", "--throwaway").stderr, "has 1 unapplied branch and 1 stash")
	p.contains(p.must("diff", "--list"), "branch idea: 1 commit", "in branch idea", "stash@{0}: On side: later", "in stash@{0}")
	p.contains(p.try("diff").stderr, "in branch idea: A idea", "apply --branch idea --workspace throwaway-1` brings it")
	var rows []struct{ Path, In string }
	p.check(json.Unmarshal([]byte(p.must("diff", "--json")), &rows))
	p.equal(fmt.Sprint(rows), "[{idea idea} {b stash@{0}}]")
	p.contains(p.must("apply", "--branch", "idea"), "Put 1 commit on the branch idea")
	p.must("apply", "--branch", "stash@{0}")
	p.equal(p.asUser("git show idea:idea stash:b"), "idea\nstashed")
	p.equal(strings.Contains(p.must("workspace"), "throwaway"), false)
	p.must("undo")
	p.equal(p.sh("git stash list --format=%s; cat node_modules/x ~/x", "--workspace", "throwaway-1"), "On side: later\nkept\nkept")
	p.must("workspace", "remove", "throwaway-1", "--yes")
}

func testFromASubfolder(p *project) {
	below := p.in(p.TB)
	below.dir = filepath.Join(p.dir, "src")
	p.equal(below.sh("pwd; echo x | tee one two >/dev/null"), "/workspace/src")
	p.contains(below.try("diff", "--list").stderr, "using the project in "+p.dir)
	below.must("apply", "one", "/workspace/src/two")
	p.equal(p.asUser("cat src/one src/two"), "x\nx")
	p.contains(below.try("-C", ".", "workspace").stderr, "no workspace yet")
}

func testSigning(p *project) {
	p.asUser(`ssh-keygen -q -t ed25519 -N '' -f ../key; git config gpg.format ssh; git config user.signingkey "$PWD/../lost"; git config commit.gpgsign true`)
	defer p.asUser("git config --unset commit.gpgsign")
	p.sh("echo signed >b; git commit -qam signed")
	p.contains(p.try("apply").stderr, "nothing was applied, as the commits could not be signed")
	p.equal(p.asUser("git status --short -uno"), "")
	p.asUser(`git config user.signingkey "$PWD/../key"`)
	p.must("apply")
	p.contains(p.asUser("git cat-file commit HEAD"), "BEGIN SSH SIGNATURE", "\nsigned")

	w := p.openTUI(100, 30)
	w.see("/workspace")
	w.enter("git commit -q --allow-empty -m 'from the view'")
	w.see("1 commit")
	w.press(prefix, "a")
	w.see("● from the view")
	w.press("A")
	w.see("Applied 1 commit")
	p.contains(p.asUser("git cat-file commit HEAD"), "BEGIN SSH SIGNATURE", "\nfrom the view")
	w.press("q")
	w.enter("exit")
	w.see("exited")
}

func testTheLastLook(p *project) {
	p.sh("echo withdrawn >first")
	p.must("diff")
	p.sh("rm first; echo listed >second")
	p.must("diff", "--list")
	p.sh("echo unseen >three")
	p.contains(p.try("apply").stderr, "1 change came after the diff")
	p.equal(p.asUser("ls first second three 2>/dev/null || true"), "second")
}

// killVM ends the project's QEMU as a power cut would, and waits for the workstation to notice.
func (p *project) killVM() {
	p.Helper()
	workstation := p.state().PID
	for _, pid := range children(workstation) {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); strings.HasPrefix(string(name), "qemu") {
			p.check(syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	p.eventually("the workstation has gone", func() bool { return strings.Contains(p.try("ls").stderr, "no workstation is running") })
}

func testAKilledVM(p *project) {
	const look = "git branch --show-current; git log -1 --format=%s; git status --short; git fsck --no-dangling"
	// The session stays, so that nothing asks the guest to write its disk out.
	session := p.command(bashArguments("git checkout -qb crash; echo crash >b; git commit -qam crash; sleep 999", nil)...)
	p.check(session.Start())
	p.eventually("the commit is known", func() bool { return strings.Contains(p.must("diff", "--list"), " crash") })
	p.killVM()
	_ = session.Wait()
	p.contains(p.must("diff", "--list"), " crash", "M  b")
	p.equal(p.state().PID > 0, true)
	p.equal(p.sh(look), "crash\ncrash")
	p.sh("rm -rf .git")
	p.contains(p.trySh("true").stderr, ".git was gone, and was repaired")
	p.equal(p.sh(look+"; git checkout -q -B side"), "crash\ncrash")
}

// One processor keeps the supervisor from seeing each step as it happens.
func TestEveryWriteReachesReview(t *testing.T) {
	p := newRepository(t)
	p.settings("cpus = 1\ndisk = \"256M\"")
	p.sh(`python3 -c '
import os, time
for n in range(400):
    os.mkdir(f"d{n}"); open(f"d{n}/f", "w").write(str(n)); time.sleep(0.005)'
		for n in {1..30}; do sed -i "s/^$n\$/edit/" src/a; done`, "--throwaway")
	listed := p.must("diff", "--list")
	p.equal(strings.Count(listed, "\n")+1, 401)
	p.contains(listed, "A  d399/f", "M  src/a")
	p.must("discard")

	t.Run("a full disk", func(t *testing.T) {
		p := p.in(t)
		p.contains(p.trySh("mkdir node_modules; echo work >b; cat /dev/zero >node_modules/zeros").stderr, "No space left")
		p.must("stop")
		p.equal(p.sh("cat b; rm node_modules/zeros; head -c 100M /dev/zero >node_modules/some"), "work")
		p.must("stop")
		p.settings("cpus = 1\ndisk = \"1G\"")
		p.equal(p.sh("fallocate -l 500M node_modules/more; cat b"), "work")
		p.contains(p.must("workspace"), "of 1.0 GiB")
	})
}

func TestAFullStateDisk(t *testing.T) {
	p := newRepository(t)
	p.check(os.MkdirAll(p.dirs().State, 0o700))
	if err := syscall.Mount("tmpfs", p.dirs().State, "tmpfs", 0, "size=200m,mode=700"); err != nil {
		t.Skipf("a small disk cannot be mounted here: %v", err)
	}
	t.Cleanup(func() { p.try("stop"); p.check(syscall.Unmount(p.dirs().State, syscall.MNT_DETACH)) })
	p.sh("echo before >before; git add before; git commit -qm before")
	filler := filepath.Join(p.dirs().State, "filler")
	session := p.command(bashArguments("echo ready; read -r; echo during >b; git commit -qam during; head -c 5M /dev/urandom >big; sync", nil)...)
	input, err1 := session.StdinPipe()
	output, err2 := session.StdoutPipe()
	p.check(cmp.Or(err1, err2, session.Start()))
	bufio.NewScanner(output).Scan()
	p.onHost("cat /dev/zero >" + filler + " 2>/dev/null || true")
	p.check(input.Close())
	p.eventually("the VM waits", func() bool { return strings.Contains(p.try("diff").stderr, "waits for room on the disk") })
	p.check(os.Remove(filler))
	p.check(session.Wait())
	p.equal(p.sh("echo after >after; git add after; git commit -qm after after; git fsck --no-dangling"), "")
	p.must("diff")
	p.must("apply")
	p.equal(p.asUser("cat before b after; wc -c <big; git log --format=%s | xargs"), "before\nduring\nafter\n5242880\nafter during before first")
	p.must("discard")
}
