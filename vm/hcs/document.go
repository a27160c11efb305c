// Package hcs runs a machine under Windows's Host Compute Service, as WSL does.
// What needs no Windows, the documents above all, builds and is tested everywhere.
package hcs

import (
	"path/filepath"
	"strconv"

	"atelier/vm"
)

// object is part of a document. The tests hold every key and value against hcsshim's schema,
// which cannot be imported.
type object = map[string]any

// The names in the folder of links.
const kernelName, initramfsName = "kernel", "initramfs"

func diskName(slot vm.Slot) string {
	if slot.ReadOnly {
		return slot.Name + ".vhd"
	}
	return slot.Name + ".vhdx"
}

// scsiController is the GUID that hcsshim gives a machine's first controller.
const scsiController = "df6d0690-79e5-55b6-a5ec-c1e2f77f580a"

var pauseOptions = object{"SuspensionLevel": "Suspend"}

// document describes a machine whose files are in config.Dir. It has no NetworkAdapters, and
// only the system and the user with the given SID may use its sockets.
func document(config vm.Config, arch, consolePipe, user string) object {
	disks := object{}
	for lun, slot := range config.Disks.Slots() {
		disks[strconv.Itoa(lun)] = object{
			"Type": "VirtualDisk", "Path": filepath.Join(config.Dir, diskName(slot)), "ReadOnly": slot.ReadOnly,
			"AlwaysAllowSparseFiles": true, "SupportCompressedVolumes": true,
		}
	}
	access := "D:P(A;;FA;;;SY)(A;;FA;;;" + user + ")"
	return object{
		"Owner":                             "atelier",
		"SchemaVersion":                     object{"Major": 2, "Minor": 5},
		"ShouldTerminateOnLastHandleClosed": true, // however we die
		"VirtualMachine": object{
			"StopOnReset": true,
			"Chipset":     chipset(config.Dir, arch),
			"ComputeTopology": object{
				"Memory":    memory(config.MemoryMiB),
				"Processor": object{"Count": config.CPUs},
			},
			"Devices": object{
				"Scsi":     object{scsiController: object{"Attachments": disks}},
				"ComPorts": object{"0": object{"NamedPipe": consolePipe}},
				"HvSocket": object{"HvSocketConfig": object{
					"DefaultBindSecurityDescriptor": access, "DefaultConnectSecurityDescriptor": access,
				}},
			},
		},
	}
}

// memory is taken from the host only once it is used, and goes back when the guest's hv_balloon
// reports it free. HCS wants a multiple of 2 MiB.
func memory(mib int) object {
	return object{"SizeInMB": mib &^ 1, "AllowOvercommit": true, "EnableDeferredCommit": true, "EnableColdDiscardHint": true}
}

// chipset boots the kernel directly, which HCS can do only on x64, or else through UEFI.
func chipset(dir, arch string) object {
	if arch == "amd64" {
		return object{"UseUtc": true, "LinuxKernelDirect": object{
			"KernelFilePath": filepath.Join(dir, kernelName),
			"InitRdPath":     filepath.Join(dir, initramfsName),
			"KernelCmdLine":  vm.KernelArguments + " pci=off 8250_core.nr_uarts=1 console=ttyS0,115200",
		}}
	}
	return object{"UseUtc": true, "Uefi": object{"BootThis": object{
		"DeviceType": "VmbFs", "VmbFsRootPath": dir, "DevicePath": `\` + kernelName,
		"OptionalData": vm.KernelArguments + " pci=off console=ttyAMA0,115200 initrd=/" + initramfsName,
	}}}
}
