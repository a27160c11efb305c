//go:build linux

package e2e

import (
	"flag"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"

	"atelier/vm"
)

var underKVM = flag.Bool("kvm", false, "this host has KVM, and the program has to choose it")

// newKVMProject is for the tests that only e2e/kvm runs.
func newKVMProject(t *testing.T) *project {
	if !*underKVM {
		t.Skip("`make test-kvm` runs it")
	}
	return newProject(t)
}

func TestKVM(t *testing.T) {
	for start, flags := range map[string][]string{"cold": {"--cold"}, "restored": nil} {
		t.Run(start, func(t *testing.T) {
			p := newKVMProject(t)
			p.equal(p.restored(flags...), start == "restored")
			runsUnderKVM(p)
			hasAPlainProcessor(p)
			hasHugePagesIfTheHostAllows(p)
			p.crossEveryWall()
		})
	}
}

// runsUnderKVM goes by the kernel's names for QEMU's descriptors, as well as by our own word.
func runsUnderKVM(p *project) {
	p.equal(p.state().Accelerator, string(vm.KVM))
	open := slices.Collect(maps.Values(descriptors(p.child("-nodefaults"))))
	p.contains(strings.Join(open, " ")+" ", "anon_inode:kvm-vm ", "anon_inode:kvm-vcpu:0 ")
}

func hasAPlainProcessor(p *project) {
	seen := p.asGuestRoot("cat /proc/cpuinfo; ls /sys/bus/event_source/devices")
	p.contains(seen, "processor", "software")
	// The flags of nesting and of counters on x86, and each architecture's name for its PMU.
	unwanted := regexp.MustCompile(`(?m)\b(vmx|svm|arch_perfmon|perfctr_core)\b|^(cpu|cpu_core|armv8_\w+)$`)
	p.equal(unwanted.FindString(seen), "")
	// An emulated x86 host has no counters to hand on, so there only this shows that they are off.
	if runtime.GOARCH == "amd64" {
		p.contains(p.proc(p.child("-nodefaults"), "cmdline"), "pmu=off")
	}
}

func hasHugePagesIfTheHostAllows(p *project) {
	setting, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/shmem_enabled") // a kernel may have none
	if !regexp.MustCompile(`\[(always|within_size|advise)\]`).Match(setting) {
		p.Log("this host allows no huge pages for shared memory")
		return
	}
	p.asGuestRoot("dd if=/dev/zero of=/run/held bs=1M count=128 status=none")
	if huge := p.kibibytes(p.child("-nodefaults"), "smaps_rollup", `ShmemPmdMapped: *(\d+)`) >> 10; huge < 32 {
		p.Errorf("the guest has filled 128 MiB, and QEMU has mapped only %d MiB as huge pages", huge)
	}
}

func TestKVMThatMakesNoMachineIsExplained(t *testing.T) {
	p := newKVMProject(t)
	p.contains(p.try("doctor").stdout, "✓ accelerator", "✓ trial start")
	// The filter answers as KVM does while another hypervisor has the processor. It holds for this
	// thread and the programs that it starts, and the thread ends with the test.
	const createVM = 0xae01
	runtime.LockOSThread()
	p.check(seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Policy: seccomp.Policy{
		DefaultAction: seccomp.ActionAllow,
		Syscalls: []seccomp.SyscallGroup{{
			Action: seccomp.ActionErrno | seccomp.Action(unix.EBUSY),
			NamesWithCondtions: []seccomp.NameWithConditions{{
				Name: "ioctl", Conditions: []seccomp.Condition{{Argument: 1, Operation: seccomp.Equal, Value: createVM}},
			}},
		}},
	}}))
	p.contains(p.try("run", "--", "true").stderr, "KVM_CREATE_VM", "ATELIER_ACCEL=tcg")
	p.contains(p.try("doctor").stdout, "✗ trial start", "ATELIER_ACCEL=tcg")
}
