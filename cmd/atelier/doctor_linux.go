package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strings"
	"syscall"

	"atelier/vm"
	"atelier/vm/confine"
	"atelier/vm/qemu"
)

// checkBackend checks what a hypervisor needs of this system.
func checkBackend(ctx context.Context, name string) []finding {
	switch name {
	case "qemu":
		return []finding{checkQEMU(ctx), checkAccelerator(), checkLandlock()}
	case "firecracker":
		return []finding{checkLandlock(), checkUserNamespaces(ctx)}
	}
	return nil
}

// checkMmdebstrap checks what mmdebstrap needs to build the images.
func checkMmdebstrap(ctx context.Context) []finding {
	const archiveKey = "/usr/share/keyrings/debian-archive-keyring.gpg"
	_, err := os.Stat(archiveKey)
	findings := []finding{newFinding("archive key", archiveKey, err, "sudo apt install debian-archive-keyring")}
	if os.Geteuid() == 0 {
		return findings // root needs no user namespace
	}
	mapper, err := exec.LookPath("newuidmap")
	return append(findings, newFinding("id mapper", mapper, err, "sudo apt install uidmap"), checkSubordinateIDs(), checkUserNamespaces(ctx))
}

func checkQEMU(ctx context.Context) finding {
	debianPackage := "qemu-system-x86"
	if strings.HasSuffix(qemu.Program(), "aarch64") {
		debianPackage = "qemu-system-arm"
	}
	return checkProgram(ctx, "QEMU", qemu.Program(), "sudo apt install "+debianPackage)
}

func checkLandlock() finding {
	return newFinding("Landlock", "confines the hypervisor", confine.Available(), "add landlock to lsm= on the kernel's command line, and restart")
}

func checkSubordinateIDs() finding {
	me, err := user.Current()
	if err != nil {
		return newFinding("subordinate ids", "", err, "run Atelier as a user who is in /etc/passwd")
	}
	mine := regexp.MustCompile(`(?m)^(` + regexp.QuoteMeta(me.Username) + `|` + me.Uid + `):`)
	for _, file := range []string{"/etc/subuid", "/etc/subgid"} {
		ranges, _ := os.ReadFile(file) // a missing file has no range either
		if !mine.Match(ranges) {
			err = fmt.Errorf("%s has no range for %s", file, me.Username)
		}
	}
	return newFinding("subordinate ids", "in /etc/subuid and /etc/subgid", err,
		"sudo usermod --add-subuids 1000000000-1000065535 --add-subgids 1000000000-1000065535 "+me.Username)
}

func checkUserNamespaces(ctx context.Context) finding {
	probe := exec.CommandContext(ctx, "/proc/self/exe", "--version")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	err := probe.Run()
	if err != nil {
		err = fmt.Errorf("this user cannot make one: %w", err)
	}
	return newFinding("user namespaces", "allowed", err, "sudo sysctl -e user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1")
}

func checkAccelerator() finding {
	accelerator, err := vm.ChooseAccelerator()
	if err != nil || accelerator == vm.KVM {
		return newFinding("accelerator", "KVM", err, "unset ATELIER_ACCEL")
	}
	emulated := finding{Check: "accelerator", Status: statusNote, Detail: "software emulation, which is slower and less isolated"}
	if asked := os.Getenv("ATELIER_ACCEL"); asked != "" && asked != "auto" {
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
