//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestForksAndNewWorkspacesShareNoWrite(t *testing.T) {
	p := newRepository(t)
	// Each install is told from any other by a random word.
	p.accept(`setup = "mkdir -p node_modules/pad ~/cache; mktemp -u XXXXXXXX | tee node_modules/pad/index.js >~/cache/pad"`)
	const look = "cat node_modules/pad/index.js ~/cache/pad | xargs; "
	// tamper writes in place, which would show through anything that is shared.
	tamper := func(word string) string {
		return "echo " + word + " | tee -a node_modules/pad/index.js ~/cache/pad >/dev/null; "
	}
	installed := p.sh("cat ~/cache/pad; " + tamper("main") + "echo agent >b; git commit -qam work; mv src lib")
	with := func(words ...string) string {
		file := strings.Join(append([]string{installed}, words...), " ")
		return file + " " + file
	}

	p.equal(p.sh(look+tamper("new")+"cat b", "-w", "new"), with()+"\nb")

	p.must("workspace", "fork", "idle")
	p.equal(p.sh(look+tamper("idle")+"git log --format=%s -1", "-w", "idle"), with("main")+"\nwork")
	p.equal(p.must("diff", "--list", "-w", "idle"), p.must("diff", "--list", "-w", "main"))

	// This session keeps a file open across the fork, and writes to it afterwards.
	running := p.background(tamper("before") + `rm b; mv lib moved; exec 3>>node_modules/pad/index.js 4>>~/cache/pad
		echo ready; until [ -e forked ]; do sleep 0.1; done; echo after >&3; echo after >&4`)
	p.must("workspace", "fork", "busy")
	p.write("forked", "")
	p.check(running.Wait())
	p.equal(p.sh(look), with("main", "before", "after"))

	p.must("workspace", "remove", "main", "--yes")
	p.must("stop")
	p.must("workspace", "fork", "cold", "-w", "busy")
	p.equal(p.sh(look+"ls . moved | xargs", "-w", "cold"), with("main", "before")+"\n.: atelier.toml forked moved node_modules moved: a")
	p.contains(p.must("diff", "--list", "-w", "busy"), "D  b", "moved/a")
	p.equal(p.sh(look+"ls forked", "--throwaway"), with()+"\nforked")
}

func TestAFullDiskGetsBackWhatIsDeletedFromALayer(t *testing.T) {
	p := newRepository(t)
	p.settings(`disk = "2G"`)
	p.sh("mkdir -p node_modules/old; echo kept >node_modules/old/index.js; fallocate -l 600M ~/large; fallocate -l 600M node_modules/large")
	p.must("workspace", "fork", "other")
	p.sh("fallocate -l 1G ~/zeros || :")
	p.contains(p.try("workspace", "fork", "more").stderr, "nine tenths full")
	p.must("workspace", "remove", "other", "--yes")
	p.sh("rm ~/zeros node_modules/large ~/large; mv node_modules/old node_modules/new")
	p.must("stop")
	p.equal(p.sh("fallocate -l 1600M ~/again; cat node_modules/new/index.js"), "kept")
}
