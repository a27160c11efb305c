package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"atelier/vm"
	"atelier/vm/confine"
	"atelier/vm/firecracker"
	"atelier/vm/install"
	"atelier/vm/qemu"
)

// checkSystem checks what a back end needs of this system.
func checkSystem(backend string) []finding {
	switch backend {
	case "qemu":
		return []finding{checkAccelerator(), checkLandlock()}
	case "firecracker":
		return []finding{checkLandlock()}
	}
	return nil
}

// tryBackend starts a back end's hypervisor as a workstation would, but with no guest.
func tryBackend(ctx context.Context, backend string, accelerator vm.Accelerator) []finding {
	switch backend {
	case "qemu":
		return []finding{tryQEMU(ctx, accelerator)}
	case "firecracker":
		err := firecracker.Try(ctx, accelerator)
		return []finding{newFinding("trial start", "Firecracker starts under bubblewrap", err, namespacesRemedy(os.DirFS("/proc/sys"), bubblewrapProfile))}
	}
	return nil
}

func tryQEMU(ctx context.Context, accelerator vm.Accelerator) finding {
	version, _ := programVersion(ctx, qemu.Program()) // the trial says what is wrong with it
	err := qemu.Try(ctx, accelerator)
	if qemu.Explained(err) {
		return findingWithAdvice("trial start", "", err)
	}
	remedy := install.Advice(install.QEMU) + ", and put no other QEMU before it on the PATH"
	if err != nil && accelerator == vm.KVM && qemu.Try(ctx, vm.TCG) == nil {
		remedy = "it starts without KVM, so set ATELIER_ACCEL=tcg to use software emulation"
	}
	return newFinding("trial start", version+" starts in its confinement", err, remedy)
}

func checkLandlock() finding {
	return newFinding("Landlock", "confines the hypervisor", confine.Available(), "add landlock to lsm= on the kernel's command line, and restart")
}

func checkAccelerator() finding {
	accelerator, err := vm.ChooseAccelerator()
	if err != nil || accelerator == vm.KVM {
		return newFinding("accelerator", "KVM", err, "unset ATELIER_ACCEL")
	}
	emulated := finding{Check: "accelerator", Status: statusNote, Detail: "software emulation, which is slower and less isolated"}
	if vm.EmulationAsked() {
		emulated.Remedy = "unset ATELIER_ACCEL to use KVM where there is one"
		return emulated
	}
	err = vm.ProbeKVM()
	if errors.Is(err, os.ErrPermission) {
		emulated.Remedy = `sudo usermod -aG kvm "$USER", then log in again`
	} else {
		emulated.Remedy = fmt.Sprintf("%v: turn on virtualisation in the firmware, or nesting in the outer VM", err)
	}
	return emulated
}
