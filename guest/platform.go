//go:build linux

package guest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"atelier/guest/rpc"
	"atelier/guest/wire"
)

// onHyperV goes by which drivers the host had us load. Hyper-V has no virtio device.
func onHyperV() bool {
	_, err := os.Stat("/sys/bus/vmbus")
	return err == nil
}

const scsiDevices = "/sys/bus/scsi/devices"

// awaitLUN returns a slot's disk under Hyper-V, where disks appear by themselves and are named in any order.
func awaitLUN(devices, dev string, slot int, timeout time.Duration) (string, error) {
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if disks, _ := filepath.Glob(fmt.Sprintf("%s/*:0:0:%d/block/*", devices, slot)); len(disks) == 1 {
			if disk, err := os.Open(filepath.Join(dev, filepath.Base(disks[0]))); err == nil {
				return disk.Name(), disk.Close()
			}
		}
	}
	return "", fmt.Errorf("no disk in slot %d", slot)
}

// plugBus is where QEMU plugs the vsock device in. Looking is quicker than the hot-plug protocol.
const plugBus = "/sys/class/pci_bus/0000:01"

// awaitPlug returns true once QEMU has restored the machine, and false at once if it did not save it.
func awaitPlug() bool {
	// From PCI Express: the list of capabilities, and in one of them the slot's status.
	const firstCapability, express, slotStatus, occupied = 0x34, 0x10, 0x1a, 0x40
	port, err := os.Open(plugBus + "/device/config")
	if err != nil {
		return false
	}
	defer port.Close()
	read := func(offset int64) int64 {
		value := []byte{0}
		_, _ = port.ReadAt(value, offset) // zero ends the list
		return int64(value[0])
	}
	capability := read(firstCapability)
	for capability != 0 && read(capability) != express {
		capability = read(capability + 1)
	}
	for capability != 0 && read(capability+slotStatus)&occupied == 0 {
		time.Sleep(2 * time.Millisecond)
	}
	return capability != 0
}

// greetHost waits for as long as it takes. vfkit opens its ports after the machine has started, and
// nobody listens to a machine that Firecracker is saving.
func greetHost() (wire.Welcome, *rpc.Conn) {
	for ; ; time.Sleep(2 * time.Millisecond) {
		_ = writeSetting(plugBus+"/rescan", "1") // only a machine that QEMU saved has it
		if _, err := bind(socketDevice, 0); err == nil || onHyperV() {
			if welcome, host, err := wire.Hello.Open(context.Background(), dialHost, rpc.Nothing{}); err == nil {
				return welcome, host
			}
		}
	}
}

func endMachine() error {
	if os.Getenv(wire.ResetVariable) != "" {
		return unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
	}
	return unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF)
}
