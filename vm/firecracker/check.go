//go:build linux

package firecracker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/mod/semver"

	"atelier/vm"
	"atelier/vm/confine"
	"atelier/vm/install"
)

// Backend is Firecracker.
var Backend = vm.Backend{Name: "firecracker", Check: check, New: newMachine, Kernel: vm.PlainKernel}

// minVersion describes its devices in ACPI, as Debian's kernel needs, and resets vsock after a restore.
const minVersion = "v1.10.0"

func check() (vm.Accelerator, error) {
	const releases = "https://github.com/firecracker-microvm/firecracker/releases"
	switch version, err := vm.ProgramVersion(program); {
	case err != nil:
		return "", fmt.Errorf("%w; put %s or later on the PATH from %s", err, minVersion, releases)
	case semver.Compare(version, minVersion) < 0:
		return "", fmt.Errorf("firecracker is %s and Atelier needs %s or later; get it from %s", version, minVersion, releases)
	case version == "v1.16.0" || version == "v1.16.1":
		return "", fmt.Errorf("in firecracker %s vsock hangs after a pause; get v1.16.2 or later from %s", version, releases)
	}
	if _, err := exec.LookPath(confine.Namespaces); err != nil {
		return "", fmt.Errorf("firecracker is confined with bubblewrap: %w; %s", err, install.Advice(install.Bubblewrap))
	}
	accelerator, err := vm.ChooseAccelerator()
	// Whoever asks for emulation gets a Firecracker that cannot open /dev/kvm. A stand-in needs none.
	if accelerator == vm.TCG && !vm.EmulationAsked() {
		return "", fmt.Errorf("firecracker needs KVM, but %w; leave out --vmm to use QEMU, which does not", vm.ProbeKVM())
	}
	return accelerator, err
}

// Try starts Firecracker in its namespaces and under its filters, with no guest, and stops it once it answers.
func Try(ctx context.Context, accelerator vm.Accelerator) error {
	dir, err := os.MkdirTemp("", "atelier-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	disk := filepath.Join(dir, "empty")
	if err := os.WriteFile(disk, nil, 0o600); err != nil {
		return err
	}
	m := &machine{config: vm.Config{Dir: dir, Accelerator: accelerator, Disks: vm.Disks{System: disk, Toolbox: disk, Base: disk, Data: disk}}}
	err = m.launch(ctx, m.policy())
	m.Stop()
	if err != nil && m.Console() != "" {
		return vm.WithOutput(errors.New("it does not start"), m.Console())
	}
	return err
}
