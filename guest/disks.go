//go:build linux

package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"atelier/guest/cage"
	"atelier/guest/child"
)

const virtioBus = "/sys/bus/virtio"

// The disk slots, in the order of their devices.
const (
	systemSlot = iota
	toolboxSlot
	baseSlot
	dataSlot
)

// The virtio device types.
const blockDevice, balloonDevice, socketDevice = "0x0002\n", "0x0005\n", "0x0013\n"

// bind gives the nth device of a type to its driver, and returns its folder in sysfs.
func bind(deviceType string, n int) (string, error) {
	devices, _ := filepath.Glob(virtioBus + "/devices/*")
	for _, device := range devices {
		if found, _ := os.ReadFile(device + "/device"); string(found) == deviceType {
			n--
			if n < 0 {
				return device, writeSetting(virtioBus+"/drivers_probe", filepath.Base(device))
			}
		}
	}
	return "", os.ErrNotExist
}

func bindSlot(slot int) (string, error) {
	if onHyperV() {
		return awaitLUN(scsiDevices, "/dev", slot, time.Minute)
	}
	device, err := bind(blockDevice, slot)
	disks, _ := filepath.Glob(device + "/block/*")
	if err != nil || len(disks) != 1 {
		return "", errors.Join(fmt.Errorf("no disk in slot %d", slot), err)
	}
	return "/dev/" + filepath.Base(disks[0]), nil
}

func mountSlot(slot int, target string) error {
	disk, err := bindSlot(slot)
	if err != nil {
		return err
	}
	return mount(disk, target, "erofs", unix.MS_RDONLY|noPrivileges, "")
}

// An overlay writes with its mounter's uid, which is root's. So the blocks that ext4 keeps in reserve
// go to a user who does not exist, and only the supervisor's capability reaches them: a full disk
// still has room to start the session that frees it.
//
// A write that fails ends the machine. The next start then repairs the disk, and the host puts back what
// was lost, which it could not do for a file system that had turned read-only.
const dataOptions = "discard,noinit_itable,no_prefetch_block_bitmaps,errors=panic,data_err=abort,resuid=65534,resgid=65534"

// mountData mounts the data disk. A new file system's keys wait until seeded is closed.
func mountData(seeded <-chan struct{}) error {
	disk, err := bindSlot(dataSlot)
	if err != nil {
		return err
	}
	if err := prepareData(disk, seeded); err != nil {
		return err
	}
	if err := mount(disk, "/data", "ext4", noPrivileges|unix.MS_NOATIME, dataOptions); err != nil {
		return err
	}
	return os.RemoveAll(cage.Scratch)
}

// prepareData formats a blank disk, repairs one that has had errors, and fills one that has grown.
func prepareData(disk string, seeded <-chan struct{}) error {
	device, err := os.Open(disk)
	if err != nil {
		return err
	}
	defer device.Close()
	start := make([]byte, 2048)
	if _, err := io.ReadFull(device, start); err != nil {
		return err
	}
	size, err := device.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	// Only a superblock that is all zeros is blank: any other may hold work. mke2fs writes it last,
	// so a format that was cut short is done again.
	if len(bytes.Trim(start, "\x00")) == 0 {
		<-seeded
		return diskTool(0, "mke2fs", "-q", "-F", "-b", "4096", "-I", "256", "-m", "1", "-G", "256", "-J", "size=64",
			"-O", "has_journal,extent,huge_file,flex_bg,dir_nlink,extra_isize,64bit,uninit_bg,sparse_super2,^resize_inode",
			"-E", "nodiscard,assume_storage_prezeroed=1,num_backup_sb=1", disk)
	}
	super := start[1024:]
	blocks := int64(binary.LittleEndian.Uint32(super[0x04:])) | int64(binary.LittleEndian.Uint32(super[0x150:]))<<32
	hadErrors := super[0x3a]&2 != 0
	// A file system leaves out a last group of blocks that would be too small.
	grown := size/4096-blocks > 4096
	// What is not ext4 is left for the mount to refuse, as a repair could write over it.
	if isExt := binary.LittleEndian.Uint16(super[0x38:]) == unix.EXT4_SUPER_MAGIC; !isExt || !hadErrors && !grown {
		return nil
	}
	<-seeded // the tools go by the clock
	const repaired = 3
	if err := diskTool(repaired, "e2fsck", "-f", "-y", disk); err != nil || !grown {
		return err
	}
	if err := diskTool(0, "resize2fs", "-f", disk); err != nil {
		return err
	}
	// Where resize2fs moves the backup superblock, it leaves a block marked as free that is in use.
	return diskTool(repaired, "e2fsck", "-f", "-y", disk)
}

// diskTool runs one of e2fsprogs, and fails if it ends with more than the given code.
func diskTool(worstCode int, command ...string) error {
	_, exit, err := child.Start("/usr/sbin/"+command[0], command, &syscall.ProcAttr{Files: []uintptr{0, 1, 2}})
	if err != nil {
		return fmt.Errorf("prepare the data disk: %w", err)
	}
	if code := <-exit; code > worstCode {
		return fmt.Errorf("prepare the data disk: %s ended with %d", command[0], code)
	}
	return nil
}

// closeData leaves the data disk clean, so that the next boot has nothing to recover.
func closeData() {
	unix.Sync()
	_ = unix.Mount("", "/data", "", unix.MS_REMOUNT|unix.MS_RDONLY, "") // if busy, the journal covers it
}
