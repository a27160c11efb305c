//go:build linux

package e2e

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"atelier/sessions/config"
	"atelier/vm"
	"atelier/vm/image"
	"atelier/vm/qemu"
)

// baselineHost is the baseline guest's address for the host's loopback.
const baselineHost = "10.0.2.2"

// baselineRecipe runs in the new root. It favours the baseline: no udev, no systemd, no default route.
const baselineRecipe = `set -e
mkdir -p /initrd/dev /initrd/root /workspace
cp /usr/bin/busybox /initrd/
xz -dc /usr/lib/modules/*/kernel/drivers/block/virtio_blk.ko.xz > /initrd/virtio_blk.ko
cat > /initrd/init <<END
#!/busybox sh
/busybox insmod /virtio_blk.ko; /busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /root; /busybox mount --move /dev /root/dev
exec /busybox switch_root /root /init
END
cat > /init <<END
#!/usr/bin/busybox sh
export PATH=/usr/bin:/usr/sbin
mount -t proc proc /proc; mount -t sysfs sys /sys; mkdir -p /dev/pts /run/sshd; mount -t devpts pts /dev/pts
/usr/sbin/modprobe -a virtio_net virtiofs
mount -t virtiofs workspace /workspace
ip link set lo up; ip address add 10.0.2.15/24 dev eth0; ip link set eth0 up
/usr/sbin/sshd -o UsePAM=no && echo baseline-listens
while :; do sleep 1000; done
END
chmod +x /init /initrd/init
(cd /initrd && find . | busybox cpio -o -H newc > /initrd.cpio)
cp /boot/vmlinuz-* /kernel
ssh-keygen -q -t ed25519 -N '' -f /key && install -D /key.pub /root/.ssh/authorized_keys
git config --system safe.directory '*'
`

// baseline is the recipe that people use today: cold QEMU, its user-mode network, virtiofsd and
// sshd, with our kernel, packages and machine shape. It runs commands as root, in /workspace.
type baseline struct {
	testing.TB
	images, dir string
	port        int
	began       time.Time
	stop        func()
}

// baselineImages builds the baseline once for each of our system images.
func baselineImages(tb testing.TB) string {
	tb.Helper()
	ours, err1 := image.Ensure(context.Background(), imageCache, func(string) {})
	digest, err2 := os.ReadFile(filepath.Join(filepath.Dir(ours.System), "sha256"))
	cache, err3 := os.UserCacheDir()
	dir := filepath.Join(cache, "atelier-bench", fmt.Sprintf("baseline-%.8x", sha256.Sum256(append(digest, baselineRecipe...))))
	if err := errors.Join(err1, err2, err3, os.MkdirAll(filepath.Dir(dir), 0o755)); err != nil {
		tb.Fatal(err)
	}
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		tb.Fatal(err)
	}
	defer os.RemoveAll(partial)
	packages := append(image.ToolboxPackages(), "linux-image-cloud-"+vm.GuestArch, "kmod", "busybox-static", "openssh-server")
	build := exec.Command("mmdebstrap", "--variant=essential", "--include="+strings.Join(packages, ","),
		`--customize-hook=chroot "$1" sh -c "$RECIPE"`, "--customize-hook=copy-out /kernel /initrd.cpio /key .",
		"--format=ext2", "trixie", "root.ext2")
	build.Dir, build.Env = partial, append(os.Environ(), "INITRD=No", "TMPDIR=/var/tmp", "RECIPE="+baselineRecipe)
	if output, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("build the baseline: %v\n%s", err, output[max(0, len(output)-4000):])
	}
	if err := os.Rename(partial, dir); err != nil {
		tb.Fatal(err)
	}
	return dir
}

// startBaseline shares a folder, and returns once sshd listens. The guest reaches nothing, or
// with reachesLoopback the host's loopback at baselineHost. It ends with stop, or with the test.
func startBaseline(tb testing.TB, shared string, reachesLoopback bool) *baseline {
	tb.Helper()
	b := &baseline{TB: tb, images: baselineImages(tb), dir: tb.TempDir(), began: time.Now()}
	free, err1 := net.Listen("tcp", "127.0.0.1:0")
	cpus, memory, err2 := config.Settings{}.Shape()
	if err := errors.Join(err1, err2); err != nil {
		tb.Fatal(err)
	}
	b.port = free.Addr().(*net.TCPAddr).Port
	_ = free.Close()

	socket := filepath.Join(b.dir, "fs")
	daemons, _ := filepath.Glob("/usr/lib/qemu/virtiofsd")
	daemon := exec.Command(append(daemons, "/usr/libexec/virtiofsd")[0], "--socket-path="+socket, "-o", "source="+shared, "-o", "cache=auto")
	restrict := map[bool]string{false: "on", true: "off"}[reachesLoopback]
	machine := bareQEMU(tb, vm.Config{CPUs: cpus, MemoryMiB: memory, Kernel: b.images + "/kernel", Initramfs: b.images + "/initrd.cpio"},
		"-object", fmt.Sprintf("memory-backend-memfd,id=ram,share=on,size=%dM", memory), "-machine", "memory-backend=ram",
		"-drive", "if=virtio,format=raw,snapshot=on,file="+b.images+"/root.ext2",
		"-chardev", "socket,id=fs,path="+socket, "-device", "vhost-user-fs-pci,chardev=fs,tag=workspace",
		"-netdev", fmt.Sprintf("user,id=net,ipv6=off,restrict=%s,hostfwd=tcp:127.0.0.1:%d-:22", restrict, b.port),
		"-device", "virtio-net-pci,netdev=net,romfile=")
	var console vm.Tail
	b.stop = func() {
		for _, cmd := range []*exec.Cmd{machine, daemon} {
			if cmd.Process != nil && cmd.Process.Kill() == nil {
				_ = cmd.Wait()
			}
		}
	}
	tb.Cleanup(b.stop)
	startUntil(tb, daemon, &console, func() bool { _, err := os.Stat(socket); return err == nil })
	startUntil(tb, machine, &console, func() bool { return strings.Contains(console.String(), "baseline-listens") })
	return b
}

// startUntil starts a program, and polls closely enough for a benchmark until it is ready.
func startUntil(tb testing.TB, cmd *exec.Cmd, output *vm.Tail, ready func() bool) {
	tb.Helper()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	for deadline := time.Now().Add(patience); !ready(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("%s did not get ready:\n%s", cmd.Path, output)
		}
	}
}

// command prepares a shell script for a new ssh connection.
func (b *baseline) command(script string) *exec.Cmd {
	return exec.Command("ssh", "-F", "none", "-i", b.images+"/key", "-p", strconv.Itoa(b.port), "-o", "BatchMode=yes", "-o", "LogLevel=error",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "KexAlgorithms=curve25519-sha256",
		"root@127.0.0.1", "cd /workspace; "+script)
}

// sh runs a script, which has to succeed, and returns its trimmed output.
func (b *baseline) sh(script string) string {
	b.Helper()
	var stderr strings.Builder
	cmd := b.command(script)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	// sshd says that it listens a moment before it does.
	if strings.HasPrefix(stderr.String(), "kex_exchange_identification") && time.Since(b.began) < patience {
		return b.sh(script)
	}
	if err != nil {
		b.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// bareQEMU prepares a QEMU with our processor and kernel arguments, and none of our devices.
func bareQEMU(tb testing.TB, config vm.Config, more ...string) *exec.Cmd {
	tb.Helper()
	var err error
	if config.Accelerator, err = vm.ChooseAccelerator(); err != nil {
		tb.Fatal(err)
	}
	cmd := exec.Command(qemu.Program(), append(qemu.Bare(config), more...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}
