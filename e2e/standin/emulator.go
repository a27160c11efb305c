//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"atelier/vm/confine"
	"atelier/vm/qmp"
	"atelier/vm/socket"
	"atelier/vm/vsock"
)

// plan is the machine that a stand-in was asked for.
type plan struct {
	cpus, memoryMiB int
	kernel, initrd  *os.File
	commandLine     string
	disks           []disk
	// mmio puts the devices where Firecracker does, described by ACPI. QEMU cannot save that machine.
	mmio          bool
	virtioConsole bool
	// toGuest is a listening socket with Firecracker's convention.
	toGuest *os.File
	toHost  map[uint32]dialer
	// carry is for the connections to the host.
	carry carrier
	// rebootsInPlace makes a reset start the guest again, and not end the machine.
	rebootsInPlace bool
	// ended hears whether the guest reset the machine or turned it off.
	ended func(reset bool)
	// state and memory are what save wrote.
	state  []byte
	memory io.Reader
}

type disk struct {
	file     *os.File
	readOnly bool
}

type object = map[string]any

type emulator struct {
	monitor   *qmp.Monitor
	ram       *os.File
	unplugged chan struct{}
}

func memoryFile() *os.File {
	return os.NewFile(uintptr(must(unix.MemfdCreate("stand-in", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING))), "memory")
}

func socketPair(kind int) (a, b *os.File) {
	ends := must(unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0))
	return os.NewFile(uintptr(ends[0]), "pair"), os.NewFile(uintptr(ends[1]), "pair")
}

func startChild(cmd *exec.Cmd) *confine.Process {
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return must(confine.Start(cmd))
}

// inherit returns the number that a file will have in a child.
func inherit(cmd *exec.Cmd, file *os.File) string {
	cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	return strconv.Itoa(2 + len(cmd.ExtraFiles))
}

func (p plan) command(ram, monitor, vhost *os.File) *exec.Cmd {
	cmd := exec.Command("qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-shutdown", "-display", "none", "-S")
	add := func(args ...string) { cmd.Args = append(cmd.Args, args...) }
	path := func(file *os.File) string { return "/proc/self/fd/" + inherit(cmd, file) }
	if !p.rebootsInPlace {
		add("-no-reboot")
	}
	board := "pc"
	bus := func(int) string { return "pci,disable-legacy=on" }
	if p.mmio {
		board = "microvm,acpi=on,rtc=on"
		bus = func(n int) string { return fmt.Sprintf("device,bus=virtio-mmio-bus.%d", 23-n) }
		add("-global", "virtio-mmio.force-legacy=false")
		// KVM would tell the guest its clock's rate. On a busy host it cannot measure that, and hangs.
		rate := regexp.MustCompile(`cpu MHz\s*: (\d+)`).FindSubmatch(must(os.ReadFile("/proc/cpuinfo")))
		require(rate != nil, "this is no x86 host")
		p.commandLine += fmt.Sprintf(" tsc_early_khz=%s000", rate[1])
	}
	// One thread for all processors keeps clear of QEMU's races over code that the kernel patches.
	add("-machine", board+",memory-backend=ram", "-accel", "tcg,thread=single", "-cpu", "max,la57=off,erms=off,fsrm=off",
		"-smp", strconv.Itoa(p.cpus), "-m", strconv.Itoa(p.memoryMiB),
		"-object", fmt.Sprintf("memory-backend-file,id=ram,share=on,size=%dM,mem-path=%s", p.memoryMiB, path(ram)),
		"-kernel", path(p.kernel), "-initrd", path(p.initrd), "-append", p.commandLine+" no_timer_check tsc=reliable",
		"-chardev", "socket,id=monitor,server=on,wait=off,fd="+inherit(cmd, monitor), "-mon", "chardev=monitor,mode=control",
		"-chardev", "socket,id=vsock,fd="+inherit(cmd, vhost), "-chardev", "stdio,id=console")
	if p.virtioConsole {
		add("-device", "virtio-serial-pci", "-device", "virtconsole,chardev=console")
	} else {
		add("-serial", "chardev:console")
	}
	for n, d := range p.disks {
		add("-drive", fmt.Sprintf("if=none,format=raw,id=disk%d,readonly=%t,file=%s", n, d.readOnly, path(d.file)),
			"-device", fmt.Sprintf("virtio-blk-%s,num-queues=1,drive=disk%d", bus(n), n))
	}
	if p.state == nil {
		add("-device", "vhost-user-vsock-"+bus(len(p.disks))+",id=vsock,chardev=vsock")
	} else {
		add("-incoming", "defer")
	}
	return cmd
}

// start returns a machine that is paused.
func (p plan) start() *emulator {
	e := &emulator{ram: memoryFile(), unplugged: make(chan struct{}, 1)}
	check(e.ram.Truncate(int64(p.memoryMiB) << 20))
	must(unix.FcntlInt(e.ram.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_GROW|unix.F_SEAL_SHRINK))
	frontEnd, backEnd := socketPair(unix.SOCK_STREAM)
	device := vsock.Command()
	device.ExtraFiles = []*os.File{backEnd, p.toGuest}
	for number, dial := range p.toHost {
		port, inherited, err := vsock.NewPort()
		check(err)
		device.Args = append(device.Args, fmt.Sprint(number))
		device.ExtraFiles = append(device.ExtraFiles, inherited)
		go relayToHost(port, dial, p.carry)
	}
	startChild(device)

	dir := must(socket.ShortDir())
	defer os.RemoveAll(dir)
	listener := must(socket.Listen(dir, "qmp"))
	qemu := startChild(p.command(e.ram, must(listener.File()), frontEnd))
	go func() {
		<-qemu.Done
		check(fmt.Errorf("QEMU ended: %w", qemu.Err))
	}()
	e.monitor = must(qmp.Dial(context.Background(), dir, "qmp", func(event string, data qmp.Object) {
		switch {
		case event == "SHUTDOWN":
			p.ended(data["reason"] == "guest-reset")
		case event == "DEVICE_DELETED" && data["device"] == "vsock":
			e.unplugged <- struct{}{}
		}
	}))
	if p.state != nil {
		stream := memoryFile()
		must(stream.WriteAt(p.state, 0))
		must(io.Copy(e.ram, p.memory))
		e.migrate("migrate-incoming", stream)
		e.run("device_add", object{"driver": "vhost-user-vsock-pci", "id": "vsock", "chardev": "vsock"}, nil)
	}
	return e
}

func (e *emulator) run(command string, arguments object, result any) {
	check(e.monitor.Run(context.Background(), command, arguments, result))
}

func (e *emulator) pause()  { e.run("stop", nil, nil) }
func (e *emulator) resume() { e.run("cont", nil, nil) }

func (e *emulator) migrate(command string, stream *os.File) {
	e.run("migrate-set-capabilities", object{"capabilities": []object{{"capability": "x-ignore-shared", "state": true}}}, nil)
	check(e.monitor.SendFile(context.Background(), "stream", stream))
	e.run(command, object{"uri": "fd:stream"}, nil)
	var migration struct{ Status string }
	for migration.Status != "completed" {
		time.Sleep(5 * time.Millisecond)
		e.run("query-migrate", nil, &migration)
		require(migration.Status != "failed", "%s failed", command)
	}
}

// save takes the vsock device out, which QEMU cannot migrate. As under Firecracker, the guest
// had one before the snapshot, and loses its connections.
func (e *emulator) save(memory io.Writer) (state []byte) {
	e.resume()
	e.run("device_del", object{"id": "vsock"}, nil)
	<-e.unplugged
	e.pause()
	stream := memoryFile()
	e.migrate("migrate", stream)
	must(io.Copy(memory, io.NewSectionReader(e.ram, 0, math.MaxInt64)))
	return must(io.ReadAll(io.NewSectionReader(stream, 0, math.MaxInt64)))
}

func hasMagic(file *os.File, offset int64, magic string) bool {
	found := make([]byte, len(magic))
	_, _ = file.ReadAt(found, offset)
	return string(found) == magic
}
