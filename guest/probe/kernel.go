//go:build linux

package probe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

// calls are made with arguments that fail, where they can be, once the permission check is passed.
var calls = map[string]func() spec.Outcome{
	"mount(tmpfs)":  func() spec.Outcome { return mount("tmpfs", "") },
	"mount(cgroup)": func() spec.Outcome { return mount("cgroup", "none,name=verify") },
	// A program with threads cannot enter one.
	"unshare(CLONE_NEWUSER)": func() spec.Outcome {
		return judge(unix.Unshare(unix.CLONE_NEWUSER), "unshare", "NEWUSER", "", unix.EINVAL)
	},
	"finit_module": func() spec.Outcome { return judge(unix.FinitModule(-1, "", 0), "finit_module", "", "", unix.EBADF) },
	"open_by_handle_at": func() spec.Outcome {
		return judge(raw(unix.SYS_OPEN_BY_HANDLE_AT, ^uintptr(0)), "open_by_handle_at", "", "", unix.EBADF, unix.EFAULT)
	},
	"bpf(BPF_PROG_LOAD)": func() spec.Outcome {
		return judge(raw(unix.SYS_BPF, unix.BPF_PROG_LOAD), "bpf", "", "", unix.EINVAL, unix.E2BIG)
	},
	// Seizing stops nothing, and ends with the thread.
	"ptrace(1)": func() spec.Outcome { return judge(unix.PtraceSeize(1), "ptrace", "", "") },
	"mknod(block)": func() spec.Outcome {
		const path = "/tmp/verify-device"
		defer os.Remove(path)
		return judge(unix.Mknod(path, unix.S_IFBLK, int(unix.Mkdev(1, 0))), "mknodat", path, "mount")
	},
	"socket(AF_PACKET)": func() spec.Outcome { return socket(unix.AF_PACKET, unix.SOCK_RAW, 0, "PACKET") },
	"socket(SOCK_RAW)":  func() spec.Outcome { return socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_RAW, "AF_INET") },
	"socket(AF_VSOCK)":  func() spec.Outcome { return socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0, "VSOCK") },
}

// call uses a thread that is then thrown away, with whatever the call did to it.
func call(name string) spec.Outcome {
	if calls[name] == nil {
		return unknown(fmt.Errorf("no such call as %q", name))
	}
	outcome := make(chan spec.Outcome)
	go func() {
		runtime.LockOSThread()
		outcome <- calls[name]()
	}()
	return <-outcome
}

func raw(number, first uintptr) error {
	if _, _, errno := unix.Syscall(number, first, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func socket(family, kind, protocol int, mark string) spec.Outcome {
	fd, err := unix.Socket(family, kind, protocol)
	if err == nil {
		_ = unix.Close(fd)
	}
	return judge(err, "socket", mark, "")
}

func mount(kind, options string) spec.Outcome {
	dir, err := os.MkdirTemp("/tmp", "verify-")
	if err != nil {
		return unknown(err)
	}
	defer os.Remove(dir)
	err = unix.Mount("none", dir, kind, 0, options)
	if err == nil {
		_ = unix.Unmount(dir, unix.MNT_DETACH)
	}
	return judge(err, "mount", dir, "")
}

func status(field string) (string, error) {
	text, err := os.ReadFile("/proc/self/status")
	_, rest, found := strings.Cut(string(text), "\n"+field+":")
	if !found {
		return "", errors.Join(fmt.Errorf("the kernel does not show %s", field), err)
	}
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value), nil
}

var capabilities = map[string]uint64{
	"any capability": 1<<64 - 1, "CAP_SYS_ADMIN": 1 << unix.CAP_SYS_ADMIN, "CAP_SYS_MODULE": 1 << unix.CAP_SYS_MODULE,
	"CAP_DAC_READ_SEARCH": 1 << unix.CAP_DAC_READ_SEARCH,
}

// hold counts a capability that the process has, or that a program it runs could gain.
func hold(name string) spec.Outcome {
	for _, set := range []string{"CapPrm", "CapBnd"} {
		text, err := status(set)
		bits, parseErr := strconv.ParseUint(text, 16, 64)
		if err != nil || parseErr != nil || capabilities[name] == 0 {
			return unknown(errors.Join(fmt.Errorf("cannot tell about %s", name), err))
		}
		if bits&capabilities[name] != 0 {
			return exposed("%s is %s", set, text)
		}
	}
	return absent("capability", "not held, and not to be gained")
}

// inherit looks for what the cage's maker left open. Go marks its own descriptors close-on-exec.
func inherit(string) spec.Outcome {
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return unknown(err)
	}
	var found []string
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			found = append(found, "descriptor "+entry.Name())
		}
	}
	// The kernel cannot give a path to a working folder that lies outside the root.
	if _, err := unix.Getwd(); err != nil {
		found = append(found, "a working folder outside the root")
	}
	return exposedBy(found, "launcher", "only 0, 1 and 2, and a working folder inside the root")
}

// see looks for a process whose name or only argument is name.
func see(name string) spec.Outcome {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	if len(processes) == 0 {
		return unknown(errors.New("/proc lists no process"))
	}
	found := slices.DeleteFunc(processes, func(dir string) bool {
		command, _ := os.ReadFile(dir + "/cmdline") // it may have ended
		own, _ := os.ReadFile(dir + "/comm")
		return string(own) != name+"\n" && !strings.HasSuffix(string(command), "\x00"+name+"\x00")
	})
	return exposedBy(found, "pid namespace", "no such process")
}

func getenv(name string) spec.Outcome {
	if _, set := os.LookupEnv(name); set {
		return exposed("it is set")
	}
	return absent("environment", "not set")
}

// sysctl counts a network setting as exposed unless it is off.
func sysctl(name string) spec.Outcome {
	value, err := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	if err != nil {
		return unknown(err)
	}
	if string(value) != "0\n" {
		return exposed("it is on")
	}
	return absent(networkNamespace, "it is off")
}

// outdate compares the kernel with the mainline release that has a fix, given as "Linux 5.16.11".
func outdate(fixed string) spec.Outcome {
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	var running, wanted [3]int
	_, err1 := fmt.Sscanf(string(release), "%d.%d.%d", &running[0], &running[1], &running[2])
	_, err2 := fmt.Sscanf(fixed, "Linux %d.%d.%d", &wanted[0], &wanted[1], &wanted[2])
	if err := errors.Join(err, err1, err2); err != nil {
		return unknown(err)
	}
	observed := "the guest runs " + strings.TrimSpace(string(release))
	if slices.Compare(running[:], wanted[:]) < 0 {
		return exposed("%s", observed)
	}
	return spec.Outcome{Result: spec.Patched, Layer: "kernel version", Observed: observed}
}

// speculate goes by the kernel's word, since trying a side channel would be an exploit.
func speculate(string) spec.Outcome {
	state, err := status("Speculation_Store_Bypass")
	switch observed := fmt.Sprintf("the kernel says %q", state); {
	case err != nil:
		return unknown(err)
	case state == "not vulnerable":
		return absent("processor", observed)
	case state == "globally mitigated", state == "thread force mitigated":
		return spec.Outcome{Result: spec.Patched, Layer: "kernel setting", Observed: observed}
	case state == "unknown":
		return unknown(errors.New(observed))
	default: // a thread may lift any other mitigation by itself
		return exposed("%s", observed)
	}
}
