//go:build linux

package qemu

import (
	"os"

	"golang.org/x/sys/unix"

	"atelier/vm"
)

// From linux/kvm.h.
const (
	kvmCheckExtension = 0xae03
	kvmCapARMPMUv3    = 126
)

// hostCPU is the processor under KVM. It has no nested virtualisation and no performance counters:
// both are large parts of the host's kernel that a guest could attack, and no cage can use either.
func hostCPU() string {
	if vm.GuestArch == "amd64" {
		return "host,vmx=off,svm=off,pmu=off"
	}
	// An arm64 guest nests only if the board is asked for it.
	if kvmLacksARMCounters() {
		return "host" // a newer QEMU then refuses the pmu option, even to turn it off
	}
	return "host,pmu=off"
}

func kvmLacksARMCounters() bool {
	kvm, err := os.Open("/dev/kvm")
	if err != nil {
		return false
	}
	defer kvm.Close()
	supported, _, errno := unix.Syscall(unix.SYS_IOCTL, kvm.Fd(), kvmCheckExtension, kvmCapARMPMUv3)
	return errno == 0 && supported == 0
}
