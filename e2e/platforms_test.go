//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"atelier/sessions/event"
	"atelier/vm"
	"atelier/vm/backends"
)

// crossEveryWall runs what depends most on the hypervisor and the processor: a caged session on the
// project's files, a denial of each way of noticing one, and egress with either verdict.
func (p *project) crossEveryWall(flags ...string) {
	p.write("README", "from the project\n")
	p.equal(p.sh("id -u; cat README; grep -E '^(Seccomp|NoNewPrivs):' /proc/self/status; echo kept >note", flags...),
		"1001\nfrom the project\nNoNewPrivs:\t1\nSeccomp:\t2")

	denials := p.eventsOf(event.Denial, func() { p.sh("! touch /usr/bin/x && ! unshare --user true", flags...) })
	for _, wanted := range []string{"mount openat /usr/bin/x /usr/bin/touch", "seccomp unshare  /usr/bin/unshare"} {
		if !slices.ContainsFunc(denials, func(e event.Event) bool { return fmt.Sprint(e.Layer, " ", e.Call, " ", e.Target, " ", e.Exe) == wanted }) {
			p.Errorf("no denial is %q: %+v", wanted, denials)
		}
	}

	server := p.serve(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 1<<20)) })
	var verdicts []string
	for _, e := range p.eventsOf(event.Egress, func() {
		p.equal(p.sh("curl -fsS https://yes.test | wc -c; ! curl -fs https://no.test", server.allowed("yes.test", append(server.as("no.test"), flags...)...)...), "1048576")
	}) {
		verdicts = append(verdicts, fmt.Sprint(e.Verdict, " ", e.Target))
	}
	p.contains(strings.Join(verdicts, "\n"), "allow yes.test:443", "deny no.test:443")
	requests, _ := server.seen()
	p.equal(len(requests), 1)
}

// cutConnections checks that a program which only waits for an answer learns that none will come.
func (p *project) cutConnections(flags ...string) {
	server := p.serve(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "a start")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	// timeout ends with 124.
	const script = `
		timeout 60 bash -c 'exec 3<>/dev/tcp/no.test/22; echo hello >&3; cat <&3' 2>/dev/null; echo denied $?
		timeout 60 curl -s --http1.1 https://yes.test >/dev/null; case $? in 0|124) echo whole or hung;; *) echo broken;; esac`
	p.equal(p.sh("set +e"+script, server.allowed("yes.test", append(server.as("no.test"), flags...)...)...), "denied 1\nbroken")
}

func descendants(pid int) []int {
	all := []int{pid}
	for _, child := range children(pid) {
		all = append(all, descendants(child)...)
	}
	return all
}

func TestStandIns(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the stand-ins are x86 machines")
	}
	dir := t.TempDir()
	if output, err := exec.Command("make", "-C", "..", "stand-ins", "STAND_INS="+dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, name := range []string{"vz", "firecracker"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.settings(`memory = "768M"`)
			p.env = []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
			p.crossEveryWall("--vmm", name)
			p.cutConnections("--vmm", name)
			p.equal(p.state().VMM, name)
			p.contains(p.try("run", "--vmm", "qemu", "--", "true").stderr, "running under "+name, "atelier stop")

			pids := descendants(p.state().PID)
			p.check(syscall.Kill(pids[0], syscall.SIGKILL))
			p.awaitEnd(pids)
			p.settings(fmt.Sprintf("memory = \"768M\"\nvmm = %q", name))
			p.equal(p.sh("cat note"), "kept")
			p.equal(p.state().VMM, name)
			p.contains(p.must("doctor"), "✓ hypervisor")
		})
	}
}

// `make test-arm64` runs this on any Linux host.
func TestARM64Guest(t *testing.T) {
	if vm.GuestArch != "arm64" {
		t.Skip("this build's guest is " + vm.GuestArch)
	}
	p := newProject(t)
	p.equal(p.restored(), true)
	p.equal(p.sh("uname -m"), "aarch64")
	p.crossEveryWall()
	if card := p.try("verify"); card.code != 0 || !strings.Contains(card.stdout, "scenarios on qemu/") {
		t.Error(card.stdout, card.stderr)
	}
}

func TestAHypervisorThatCannotBeUsedIsExplained(t *testing.T) {
	p, dir := newProject(t), t.TempDir()
	p.env = []string{"PATH=" + dir}
	for _, test := range []struct{ vmm, program, version, remedy string }{
		{"xen", "", "", "it has qemu, firecracker"},
		{"firecracker", "", "", "or later on the PATH"},
		{"firecracker", "firecracker", "Firecracker v1.9.1", "v1.10.0 or later"},
		{"firecracker", "firecracker", "Firecracker v1.16.1", "get v1.16.2"},
		{"firecracker", "firecracker", "Firecracker v1.16.2", "apt install bubblewrap"},
		{"vz", "", "", "is for macOS"},
		{"vz", "vfkit", "vfkit version: v0.6.1", "brew upgrade vfkit"},
	} {
		if test.program != "" {
			p.check(os.WriteFile(filepath.Join(dir, test.program), []byte("#!/bin/sh\necho "+test.version), 0o755))
		}
		p.settings(fmt.Sprintf("vmm = %q", test.vmm))
		outcome, doctor := p.try("run", "--", "true"), p.try("doctor")
		p.equal([2]int{outcome.code, doctor.code}, [2]int{125, 1})
		p.contains(outcome.stderr, test.remedy)
		p.contains(doctor.stdout, "✗ hypervisor", test.remedy)
	}
}

func TestDoctorSaysWhatTheBackEndInUseHasRunOn(t *testing.T) {
	p := newProject(t)
	report := p.must("doctor")
	p.contains(report, "✓ trial start", "! back end qemu", backends.Records["qemu"])
	p.equal(strings.Count(report, "! back end"), 1)
}
