//go:build linux

package qemu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"atelier/vm"
)

// version is QEMU's, in the form of its query-version command.
type version struct{ Major, Minor, Micro int }

// oldest is the first version that passes the conformance suite, as far as it has been run.
var oldest = version{Major: 7, Minor: 2}

// ErrTooOld means that the QEMU on the PATH is older than any that Atelier works with.
var ErrTooOld = fmt.Errorf("install QEMU %d.%d or later, as in Debian 12 and Ubuntu 24.04", oldest.Major, oldest.Minor)

// ErrKVMRefused means that /dev/kvm opens, but gives QEMU no machine.
var ErrKVMRefused = errors.New("KVM would not make a machine. Stop any other hypervisor, such as VirtualBox or VMware, " +
	"or set ATELIER_ACCEL=tcg to use software emulation")

// kvmRefusal is in QEMU's message for that, after the line that names the call.
const kvmRefusal = "failed to initialize kvm"

func (v version) check() error {
	if v.Major < oldest.Major || v.Major == oldest.Major && v.Minor < oldest.Minor {
		path, _ := exec.LookPath(native.program) // an old one may hide a newer one
		return fmt.Errorf("%s is version %d.%d.%d, which is too old; %w", cmp.Or(path, native.program), v.Major, v.Minor, v.Micro, ErrTooOld)
	}
	return nil
}

// awaitStartup asks the running QEMU for its version, so that a good start needs no second process.
func (m *machine) awaitStartup(ctx context.Context) error {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	var running struct{ QEMU version }
	err := m.monitor.Run(ctx, "query-version", nil, &running)
	if err == nil {
		return running.QEMU.check()
	}
	// The monitor fails when QEMU ends, which may be before we have its last words.
	select {
	case <-m.qemu.Done:
		return explainEnding(ctx, m.Wait(), m.Console())
	case <-ctx.Done():
		return err
	}
}

// explainEnding says what to do about a QEMU that ended before its guest ran, if the cause is a known one.
func explainEnding(ctx context.Context, ending error, console string) error {
	// An old QEMU complains only of an option that it lacks.
	if installed, err := installedVersion(ctx); err == nil && installed.check() != nil {
		return installed.check()
	}
	if strings.Contains(console, kvmRefusal) {
		return ErrKVMRefused
	}
	return ending
}

func installedVersion(ctx context.Context) (v version, err error) {
	output, err := exec.CommandContext(ctx, native.program, "--version").Output()
	if err != nil {
		return v, err
	}
	_, err = fmt.Sscanf(string(output), "QEMU emulator version %d.%d.%d", &v.Major, &v.Minor, &v.Micro)
	return v, err
}
