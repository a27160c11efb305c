//go:build linux

package qemu

import (
	"context"
	"errors"
	"os"

	"atelier/vm"
	"atelier/vm/qmp"
)

// Check says how the processor will run, or that QEMU is missing. It starts nothing.
func Check() (vm.Accelerator, error) {
	if _, err := locate(); err != nil {
		return "", err
	}
	return vm.ChooseAccelerator()
}

// Try starts QEMU and the vsock back end as for a restore, with the same confinement and devices
// but no guest, and stops them once they answer. It needs no images.
func Try(ctx context.Context, accelerator vm.Accelerator) error {
	dir, err := os.MkdirTemp("", "atelier-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	m := newMachine(vm.Config{Dir: dir, Accelerator: accelerator, CPUs: 1, MemoryMiB: 64})
	err = m.try(ctx)
	m.Stop() // only then is the console complete
	if err == nil || Explained(err) || m.Console() == "" {
		return err
	}
	return vm.WithOutput(errors.New("it does not start"), m.Console())
}

// Explained reports whether a failure to start has a known cause, and so ends in its own remedy.
func Explained(err error) bool { return errors.Is(err, ErrTooOld) || errors.Is(err, ErrKVMRefused) }

func (m *machine) try(ctx context.Context) error {
	ram, err := newRAM(m.config.MemoryMiB)
	if err != nil {
		return err
	}
	defer ram.Close()
	if err := m.launch(ctx, restoring, ram); err != nil {
		return err
	}
	return m.monitor.Run(ctx, "device_add", qmp.Object{"driver": vsockDevice, "chardev": "vsock", "bus": plugBus}, nil)
}
