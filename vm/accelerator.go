package vm

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

// Accelerator is how a machine's processor runs.
type Accelerator string

// The accelerators.
const (
	KVM Accelerator = "kvm"
	TCG Accelerator = "tcg" // software emulation: slower, and weaker isolation
	// Hardware is the system's own hypervisor, on macOS and Windows.
	Hardware Accelerator = "hardware"
)

// ChooseAccelerator follows ATELIER_ACCEL.
func ChooseAccelerator() (Accelerator, error) {
	return chooseAccelerator(os.Getenv("ATELIER_ACCEL"), ProbeKVM)
}

// EmulationAsked tells a choice of emulation from a lack of KVM.
func EmulationAsked() bool { return Asked(TCG) }

// Asked reports whether ATELIER_ACCEL names an accelerator. It probes nothing.
func Asked(accelerator Accelerator) bool {
	return strings.EqualFold(strings.TrimSpace(os.Getenv("ATELIER_ACCEL")), string(accelerator))
}

func chooseAccelerator(setting string, probe func() error) (Accelerator, error) {
	switch strings.ToLower(strings.TrimSpace(setting)) {
	case "tcg":
		return TCG, nil
	case "kvm":
		if err := probe(); err != nil {
			return "", fmt.Errorf("ATELIER_ACCEL is kvm, but %w; unset it to use software emulation", err)
		}
		return KVM, nil
	case "", "auto":
		if probe() != nil {
			return TCG, nil //nolint:nilerr // auto means emulation where KVM is missing
		}
		return KVM, nil
	}
	return "", fmt.Errorf("ATELIER_ACCEL is %q; set it to auto, kvm or tcg", setting)
}

// ErrNoVirtualisation means that the processor cannot run KVM, whatever /dev holds.
var ErrNoVirtualisation = errors.New("this processor shows neither vmx nor svm")

// ProbeKVM says why KVM cannot be used, or returns nil.
func ProbeKVM() error {
	if GuestArch != runtime.GOARCH {
		return errors.New("this build's guest is for another processor")
	}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // unreadable means no flags
	return probeKVM(runtime.GOARCH, string(cpuinfo), func() error {
		device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
		if err != nil {
			return err
		}
		return device.Close()
	})
}

// probeKVM checks the flags first: some nested machines have a /dev/kvm that must not be opened.
func probeKVM(arch, cpuinfo string, open func() error) error {
	words := strings.Fields(cpuinfo)
	if arch == "amd64" && !slices.Contains(words, "vmx") && !slices.Contains(words, "svm") {
		return ErrNoVirtualisation
	}
	return open()
}
