//go:build unix

package vz

import (
	"fmt"
	"path/filepath"
	"strconv"

	"atelier/vm"
)

const apiSocket = "api"

// The directions of a vsock port, as vfkit names them.
const toHost, toGuest = "listen", "connect"

func portSocket(direction string, port uint32) string { return fmt.Sprintf("%s-%d", direction, port) }

// arguments name no virtio-net device, so the machine has no network card.
func arguments(config vm.Config, dir string, hostPorts []uint32) []string {
	args := []string{
		"--cpus", strconv.Itoa(config.CPUs), "--memory", strconv.Itoa(config.MemoryMiB),
		"--kernel", config.Kernel, "--initrd", config.Initramfs, "--kernel-cmdline", vm.KernelArguments + " console=hvc0 " + haltOnPanic,
		"--restful-uri", "unix://" + filepath.Join(dir, apiSocket),
		"--device", "virtio-serial,stdio",
	}
	for _, disk := range config.Disks.Slots() {
		device := "virtio-blk,path=" + filepath.Join(dir, disk.Name) + ",deviceId=" + disk.Name
		if disk.ReadOnly {
			device += ",readonly"
		}
		args = append(args, "--device", device)
	}
	vsock := func(direction string, port uint32) {
		path := filepath.Join(dir, portSocket(direction, port))
		args = append(args, "--device", fmt.Sprintf("virtio-vsock,port=%d,socketURL=%s,%s", port, path, direction))
	}
	for _, port := range hostPorts {
		vsock(toHost, port)
	}
	vsock(toGuest, config.GuestPort)
	return args
}
