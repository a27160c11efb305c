//go:build linux

package firecracker

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"atelier/guest/wire"
	"atelier/vm"
	"atelier/vm/confine"
	"atelier/vm/vsock"
)

const (
	configurationFile = "machine.json"
	maxCPUs           = 32
	// On x86 Firecracker has no power switch, and ends when its keyboard controller resets the processor.
	ownArguments = "console=ttyS0 reboot=k i8042.noaux i8042.nomux i8042.dumbkbd " + wire.ResetVariable + "=1"
)

// configuration has no network-interfaces.
func configuration(config vm.Config, kernelArguments []string) object {
	var drives []object
	for _, disk := range config.Disks.Slots() {
		drives = append(drives, object{
			"drive_id": disk.Name, "path_on_host": disk.Name, "is_root_device": false, "is_read_only": disk.ReadOnly,
			"cache_type": "Writeback", // by default it ignores the guest's flushes
		})
	}
	return object{
		"boot-source": object{
			"kernel_image_path": config.Kernel, "initrd_path": config.Initramfs,
			"boot_args": strings.Join(append([]string{vm.KernelArguments, ownArguments}, kernelArguments...), " "),
		},
		"drives":         drives,
		"machine-config": object{"vcpu_count": min(config.CPUs, maxCPUs), "mem_size_mib": config.MemoryMiB},
		"vsock":          object{"guest_cid": 3, "uds_path": vsock.Socket},
	}
}

func writeConfiguration(path string, config vm.Config, kernelArguments []string) error {
	encoded, err := json.Marshal(configuration(config, kernelArguments))
	if err != nil {
		return err
	}
	return os.WriteFile(path, encoded, 0o600)
}

// policy is QEMU's, and the sockets in the machine's folder.
func (m *machine) policy() confine.Policy {
	disks := m.config.Disks
	policy := confine.Policy{
		// On arm64 it describes the host's processor to the guest.
		Read:    []string{disks.System, disks.Toolbox, disks.Base, "/sys/devices/system/cpu"},
		Write:   []string{disks.Data},
		Sockets: []string{m.config.Dir},
		Calls:   slices.Concat(confine.Program, []string{"socket", "bind", "connect", "tkill"}),
	}
	if m.config.Accelerator == vm.KVM {
		policy.Write = append(policy.Write, "/dev/kvm")
	}
	return policy
}
