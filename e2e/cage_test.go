//go:build linux

package e2e

import (
	"bytes"
	endian "encoding/binary"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"atelier/sessions/event"
	"atelier/vm"
)

// asGuestRoot runs a script in the operator's console. It has to succeed.
func (p *project) asGuestRoot(script string) string {
	p.Helper()
	return p.must("console", "--", "bash", "-ec", script)
}

func TestCage(t *testing.T) {
	shared := newProject(t)
	shared.write("README", "hello\n")
	neighbour := shared.must("run", "-d", "--", "sh", "-c", "echo mine > /tmp/neighbour; exec sleep 7777")
	shared.eventually("the neighbour sleeps", func() bool { return shared.try("console", "--", "pgrep", "-x", "sleep").code == 0 })
	for name, test := range map[string]func(*project){
		"the guest is hardened": func(p *project) {
			p.equal(p.asGuestRoot(`cd /proc/sys/kernel; echo $(cat kptr_restrict yama/ptrace_scope io_uring_disabled modules_disabled)`), "2 2 2 1")
			p.contains(p.asGuestRoot("cat /proc/cmdline"), map[string][]string{
				"amd64": {"ia32_emulation=0", "spec_store_bypass_disable=on"}, "arm64": {"ssbd=force-on"},
			}[vm.GuestArch]...)
			p.equal(p.asGuestRoot("ls /sys/class/net; findmnt -no OPTIONS / | cut -d, -f1"), "lo\nro")
		},
		"seen from outside, it has its own user and namespaces": func(p *project) {
			p.equal(p.asGuestRoot(`cd /proc/$(pgrep -fx 'sleep 7777'); echo $(grep -E '^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp):' status)`),
				"Uid: 1001 1001 1001 1001 Gid: 1001 1001 1001 1001 Groups: CapInh: 0000000000000000 CapPrm: 0000000000000000 "+
					"CapEff: 0000000000000000 CapBnd: 0000000000000000 CapAmb: 0000000000000000 NoNewPrivs: 1 Seccomp: 2")
			const names = "cd /proc/self/ns; readlink user pid ipc uts cgroup net mnt"
			seen := map[string]bool{}
			for namespace := range strings.FieldsSeq(p.sh(names) + " " + p.asGuestRoot(names+"; "+strings.Replace(names, "self", "$(pgrep -fx 'sleep 7777')", 1))) {
				seen[namespace] = true
			}
			p.equal(len(seen), 3*7)
		},
		"it sees neither a neighbour nor the supervisor": func(p *project) {
			p.equal(p.sh(`exec ps -eo args=`), "launcher\nps -eo args=")
			// All that /tmp has is the way to the project's own path.
			p.equal(p.sh(`find /tmp ! -type d ! -lname /workspace; for path in /init /data /base /toolbox /sys/kernel /dev/vsock /dev/vda /dev/kmsg; do test ! -e $path || echo $path; done`), "")
			p.equal(p.trySh("head -c1 /proc/1/exe").code, 1)
			p.equal(p.sh("exec ls /proc/self/fd | xargs"), "0 1 2 3")
		},
		"only its own places are writable": func(p *project) {
			p.equal(p.sh(`for dir in / /usr /usr/bin /etc /run /var /dev /proc /home ~ /tmp /workspace /dev/shm; do
				if touch $dir/probe 2>/dev/null; then rm $dir/probe; echo $dir; fi; done | xargs`, "--tripwire", "alert"), "/home/agent /tmp /workspace /dev/shm")
		},
		"a folder that only Landlock forbids is reported as such": func(p *project) {
			denials := p.eventsOf(event.Denial, func() { p.equal(p.trySh("mkdir /dev/new").code, 1) })
			if len(denials) != 1 {
				p.Fatalf("%+v", denials)
			}
			p.equal(fmt.Sprint(denials[0].Layer, " ", denials[0].Target, " ", denials[0].Exe), "landlock /dev/new /usr/bin/mkdir")
		},
		"a file can be renamed between folders": func(p *project) {
			p.equal(p.sh(`mkdir a b; touch a/f; perl -e 'rename "a/f", "b/f" or die $!'; ls b; rm -r a b`), "f")
		},
		"vsock is out of reach": func(p *project) {
			// socket, socketpair, and io_uring_setup, which could make one unseen.
			p.equal(p.sh(`perl -e 'socket(A, 40, 1, 0) or print $!+0; socketpair(B, C, 40, 1, 0) or print " ", $!+0;
				$x = "\0" x 120; print " ", syscall(425, 1, $x)'`, "--tripwire", "alert"), "1 1 -1")
		},
		"the toolbox works": func(p *project) {
			p.equal(p.sh(`set -e; cd /tmp; locale charmap; echo 'int main() { return 0; }' > a.c; make -s a; ./a
				rg -l hello /workspace; echo '{"a":"é"}' | jq -r .a; type -P git curl npm nano ps unshare > /dev/null
				python3 -c 'import venv; print("python")'; node -p '"node"'`), "UTF-8\n/workspace/README\né\npython\nnode")
		},
		"a memory hog ends its own session": func(p *project) {
			p.settings("[limits]\nmemory = \"64M\"\n")
			defer p.settings("")
			p.equal(p.trySh("sleep 600 & tail /dev/zero"), result{"", "atelier: out of memory: the session's limit is 64 MiB\n", 137})
		},
		"a fork bomb ends its own session": func(p *project) {
			p.settings("[limits]\nprocesses = 40\n")
			defer p.settings("")
			outcome := p.trySh("for n in {1..100}; do sleep 600 & done; wait")
			p.equal(outcome.code, 137)
			p.contains(outcome.stderr, "too many processes: the session's limit is 40")
		},
		"its processor time is capped": func(p *project) {
			p.settings("[limits]\ncpus = 0.5\n")
			defer p.settings("")
			id := p.must("run", "-d", "--", "sleep", "601")
			// Other cages come and go, so only its own is read.
			p.equal(p.asGuestRoot(`until pid=$(pgrep -fx 'sleep 601'); do sleep .1; done
				cat /sys/fs/cgroup$(cut -d: -f3 /proc/$pid/cgroup)/cpu.max`), "50000 100000")
			p.must("kill", id)
		},
		"all cages together leave the supervisor room": func(p *project) {
			p.equal(p.asGuestRoot(`read _ total _ < /proc/meminfo; echo $((total / 1024 - $(cat /sys/fs/cgroup/cages/memory.max) / 1048576 > 100))`), "1")
		},
	} {
		t.Run(name, func(t *testing.T) { test(shared.in(t)) })
	}
	shared.contains(shared.must("ls"), "sleep 7777")
	shared.must("kill", neighbour)

	// The guest is made to look like one whose kernel lacks a layer.
	shared.asGuestRoot(`cp /usr/bin/bwrap /run/bwrap; printf '#!/usr/bin/bash\nexec /run/bwrap --seccomp 9 "$@" 9</run/lacking\n' > /run/wrapper
		chmod +x /run/wrapper; mount --bind /run/wrapper /usr/bin/bwrap`)
	for layer, call := range map[string]uint32{"landlock": unix.SYS_LANDLOCK_CREATE_RULESET, "seccomp": unix.SYS_SECCOMP} {
		t.Run("no session starts without "+layer, func(t *testing.T) {
			p := shared.in(t)
			filter, err := endian.Append(nil, endian.NativeEndian, []unix.SockFilter{
				{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
				{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
				{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
				{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
			})
			p.check(err)
			p.equal(p.feed(bytes.NewReader(filter), "console", "--", "bash", "-c", "cat > /run/lacking").code, 0)
			var outcome result
			for range 4 { // the cages that were built ahead come first
				outcome = p.trySh("echo ran")
			}
			p.equal(outcome.code, 125)
			p.equal(outcome.stdout, "")
			p.contains(strings.ToLower(outcome.stderr), "could not be set up", layer)
		})
	}
}
