//go:build linux

package kvm

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/vm"
	"atelier/vm/image"
	"atelier/vm/qemu"
)

var hostCPUs = flag.Int("host-cpus", 1, "how many processors the emulated host has")

// board is an emulated machine whose processor can run KVM.
var board = map[string]struct{ machine, cpu, console, qemuPackage string }{
	// No emulated x86 can turn store bypass off, so verify passes only on a family that Linux takes to be free of it.
	"amd64": {"q35", "max,la57=off,family=15,model=107,stepping=1", "ttyS0", "qemu-system-x86"},
	"arm64": {"virt,virtualization=on,gic-version=3", "max,pauth=off,sve=off", "ttyAMA0", "qemu-system-arm"},
}[vm.GuestArch]

// host is the files of an emulated Debian 13 machine, which is made anew for each run.
type host struct {
	*testing.T
	root string
	// release is its kernel's.
	release string
}

func newHost(t *testing.T) host {
	var printed strings.Builder
	unpack := command(t, "../../scripts/debian-root", "trixie", vm.GuestArch, "linux-image-cloud-"+vm.GuestArch, board.qemuPackage,
		"bash", "dash", "coreutils", "util-linux", "mount", "kmod", "procps", "iproute2", "git", "grep", "sed")
	unpack.Stdout = &printed
	check(t, unpack.Run())

	h := host{T: t, root: filepath.Join(t.TempDir(), "root")}
	run(t, "cp", "-a", strings.TrimSpace(printed.String()), h.root)
	run(t, "cp", "testdata/init.sh", h.root)
	releases, err := os.ReadDir(filepath.Join(h.root, "usr/lib/modules"))
	check(t, err)
	h.release = releases[0].Name()
	run(t, "/sbin/depmod", "-b", h.root, h.release)
	return h
}

func (h host) home() string { return filepath.Join(h.root, "home/tester") }

// addImages copies the guest's images from the user's cache, because the host cannot download any.
func (h host) addImages() {
	dirs, err := config.Locate()
	check(h.T, err)
	set, err := image.Ensure(h.Context(), dirs.ImageCache(), func(step string) { h.Log(step) })
	check(h.T, err)
	cache := config.Dirs{Cache: filepath.Join(h.home(), ".cache/atelier")}.ImageCache()
	check(h.T, os.MkdirAll(cache, 0o700))
	run(h.T, "cp", "-a", filepath.Dir(set.System), filepath.Dir(set.Toolbox), cache)
}

// run boots the host, and returns what its console has shown when it turns itself off.
func (h host) run() string {
	disk := filepath.Join(h.TempDir(), "disk")
	run(h.T, "/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", h.root, disk, "16G")
	machine := command(h.T, qemu.Program(),
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none", "-serial", "stdio",
		"-accel", "tcg", "-machine", board.machine, "-cpu", board.cpu, "-smp", strconv.Itoa(*hostCPUs), "-m", "4096",
		// Debian's cloud kernel has NVMe built in, so it needs no initramfs.
		"-drive", "if=none,id=root,format=raw,cache=unsafe,file="+disk, "-device", "nvme,drive=root,serial=root",
		"-kernel", filepath.Join(h.root, "boot/vmlinuz-"+h.release),
		"-append", "root=/dev/nvme0n1 rootwait rw init=/init.sh quiet panic=-1 no_timer_check console="+board.console)
	var console strings.Builder
	machine.Stdout = io.MultiWriter(os.Stdout, &console)
	check(h.T, machine.Run())
	return console.String()
}
