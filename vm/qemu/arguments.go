//go:build linux

package qemu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"atelier/guest/wire"
	"atelier/vm"
)

// The descriptors that QEMU inherits.
const (
	ramFD = iota + 3
	monitorFD
	vsockFD
)

// purpose is what QEMU is started for.
type purpose int

const (
	cold purpose = iota
	saving
	restoring
)

const (
	vsockDevice = "vhost-user-vsock-pci"
	// plugBus takes that device after a restore: PCIe's root bus takes none while the machine runs.
	plugBus = "plug"
)

type board struct {
	program, machine, console, emulatedCPU string
	options                                []string
}

var native = map[string]board{
	// q35 lists its interrupt routes, where pc has the guest compute them for each device.
	// Five-level paging and the string-copy hints only slow an emulated processor down.
	"amd64": {
		"qemu-system-x86_64", "q35,smm=off,vmport=off,usb=off,i8042=off,hpet=off,sata=off,smbus=off", "console=ttyS0",
		"max,la57=off,erms=off,fsrm=off", []string{"-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"},
	},
	// Older models cannot turn store bypass off. Signed pointers and wide vectors are slow to emulate.
	"arm64": {"qemu-system-aarch64", "virt,gic-version=max", "console=ttyAMA0", "max,pauth=off,sve=off", nil},
}[vm.GuestArch]

// Program is the QEMU that this host needs.
func Program() string { return native.program }

// Bare returns the arguments for config's processor, memory and kernel, with no device of ours.
func Bare(config vm.Config, kernelArguments ...string) []string {
	var cpu string
	commandLine := strings.Join(append([]string{vm.KernelArguments, native.console}, kernelArguments...), " ")
	accelerator := string(config.Accelerator)
	switch config.Accelerator {
	case vm.TCG:
		// Translated code is never given back. By default it grows to 1 GiB, and the agents need 400 MB.
		accelerator += ",tb-size=512"
		cpu = native.emulatedCPU
		// QEMU 7.2 can keep a stale translation of code that another processor is patching.
		// The kernel patches itself all through its boot, so the guest starts the others afterwards,
		// and lpj spares them a calibration that can take a second.
		commandLine += " no_timer_check tsc=reliable maxcpus=1 noreplace-smp lpj=10000000"
	case vm.KVM:
		cpu = hostCPU()
	}
	return []string{
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none", "-serial", "stdio",
		"-machine", native.machine, "-accel", accelerator, "-cpu", cpu,
		"-smp", strconv.Itoa(config.CPUs), "-m", strconv.Itoa(config.MemoryMiB),
		"-kernel", config.Kernel, "-initrd", config.Initramfs, "-append", commandLine,
	}
}

func arguments(config vm.Config, how purpose) []string {
	args := Bare(config)
	if how != cold {
		// The guest looks behind this port by itself, so its kernel is told to leave the port alone.
		port := []string{"-device", "pcie-root-port,power_controller_present=off,io-reserve=0,id=" + plugBus}
		args = slices.Concat(native.options, port, Bare(config, wire.SnapshotVariable+"=1", "pcie_ports=compat"))
	}
	if how == restoring {
		args = args[:slices.Index(args, "-kernel")] // QEMU would hold a copy for nothing
	}
	args = append(args,
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		// Only an aligned mapping can use huge pages, on a host that allows them for shared memory.
		"-object", fmt.Sprintf("memory-backend-file,id=ram,share=on,align=2M,size=%dM,mem-path=/proc/self/fd/%d", config.MemoryMiB, ramFD),
		"-machine", "memory-backend=ram",
		"-chardev", fmt.Sprintf("socket,id=monitor,fd=%d,server=on,wait=off", monitorFD), "-qmp", "chardev:monitor",
		"-chardev", fmt.Sprintf("socket,id=vsock,fd=%d", vsockFD),
		"-device", "virtio-balloon-pci,disable-legacy=on,free-page-reporting=on",
	)
	// The guest knows the slots by their order.
	for _, disk := range []struct{ name, path, access string }{
		{"system", config.Disks.System, "readonly=on"},
		{"toolbox", config.Disks.Toolbox, "readonly=on"},
		{"base", config.Disks.Base, "readonly=on"},
		{"data", config.Disks.Data, "discard=unmap,werror=enospc"},
	} {
		file := "file.driver=file,file.filename=" + strings.ReplaceAll(disk.path, ",", ",,")
		if disk.path == "" {
			file = "file.driver=null-co,file.read-zeroes=on" // holds a project's slot in a snapshot
		}
		args = append(args,
			"-drive", fmt.Sprintf("if=none,id=%s,format=raw,%s,%s", disk.name, disk.access, file),
			"-device", "virtio-blk-pci,disable-legacy=on,num-queues=1,drive="+disk.name)
	}
	switch how {
	case cold:
		args = append(args, "-device", vsockDevice+",chardev=vsock")
	case restoring:
		args = append(args, "-S", "-incoming", "defer")
	}
	return args
}
