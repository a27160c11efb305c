//go:build linux

package watch

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// decoder writes one argument as people know it. text reads a string from the caller's memory.
type decoder func(value uint64, text func(uint64) string) string

type named struct {
	value uint64
	name  string
}

func number(value uint64, _ func(uint64) string) string    { return strconv.Itoa(int(int32(value))) }
func octal(value uint64, _ func(uint64) string) string     { return fmt.Sprintf("%#o", value&0o7777) }
func skipped(uint64, func(uint64) string) string           { return "" }
func quoted(value uint64, text func(uint64) string) string { return strconv.Quote(text(value)) }

func oneOf(mask uint64, names ...named) decoder {
	return func(value uint64, _ func(uint64) string) string {
		for _, n := range names {
			if n.value == value&mask {
				return n.name
			}
		}
		return strconv.FormatUint(value&mask, 10)
	}
}

// bits names the flags that it knows, and shows the rest within mask as a number.
func bits(mask uint64, names ...named) decoder {
	return func(value uint64, _ func(uint64) string) string {
		var set []string
		for _, n := range names {
			if value&n.value == n.value {
				set = append(set, n.name)
				value &^= n.value
			}
		}
		if value&mask != 0 {
			set = append(set, fmt.Sprintf("%#x", value&mask))
		}
		return strings.Join(set, "|")
	}
}

const low32 = 1<<32 - 1

var (
	namespaces = bits(0,
		named{unix.CLONE_NEWUSER, "CLONE_NEWUSER"}, named{unix.CLONE_NEWNS, "CLONE_NEWNS"}, named{unix.CLONE_NEWPID, "CLONE_NEWPID"},
		named{unix.CLONE_NEWNET, "CLONE_NEWNET"}, named{unix.CLONE_NEWIPC, "CLONE_NEWIPC"}, named{unix.CLONE_NEWUTS, "CLONE_NEWUTS"},
		named{unix.CLONE_NEWCGROUP, "CLONE_NEWCGROUP"}, named{unix.CLONE_NEWTIME, "CLONE_NEWTIME"},
		named{unix.CLONE_FILES, "CLONE_FILES"}, named{unix.CLONE_FS, "CLONE_FS"})
	family = oneOf(low32,
		named{unix.AF_UNIX, "AF_UNIX"}, named{unix.AF_INET, "AF_INET"}, named{unix.AF_INET6, "AF_INET6"}, named{unix.AF_NETLINK, "AF_NETLINK"},
		named{unix.AF_PACKET, "AF_PACKET"}, named{unix.AF_VSOCK, "AF_VSOCK"}, named{unix.AF_ALG, "AF_ALG"}, named{unix.AF_KEY, "AF_KEY"},
		named{unix.AF_RDS, "AF_RDS"}, named{unix.AF_TIPC, "AF_TIPC"}, named{unix.AF_XDP, "AF_XDP"}, named{unix.AF_BLUETOOTH, "AF_BLUETOOTH"})
	socketType = oneOf(0xf,
		named{unix.SOCK_STREAM, "SOCK_STREAM"}, named{unix.SOCK_DGRAM, "SOCK_DGRAM"}, named{unix.SOCK_RAW, "SOCK_RAW"},
		named{unix.SOCK_SEQPACKET, "SOCK_SEQPACKET"}, named{unix.SOCK_PACKET, "SOCK_PACKET"})
	netlinkFamily = oneOf(low32,
		named{unix.NETLINK_AUDIT, "NETLINK_AUDIT"}, named{unix.NETLINK_KOBJECT_UEVENT, "NETLINK_KOBJECT_UEVENT"}, named{unix.NETLINK_XFRM, "NETLINK_XFRM"},
		named{unix.NETLINK_SOCK_DIAG, "NETLINK_SOCK_DIAG"}, named{unix.NETLINK_NETFILTER, "NETLINK_NETFILTER"}, named{unix.NETLINK_GENERIC, "NETLINK_GENERIC"})
	ioctlRequest  = oneOf(low32, named{unix.TIOCSTI, "TIOCSTI"}, named{unix.TIOCLINUX, "TIOCLINUX"}, named{unix.TIOCSETD, "TIOCSETD"})
	ptraceRequest = oneOf(low32,
		named{unix.PTRACE_TRACEME, "PTRACE_TRACEME"}, named{unix.PTRACE_ATTACH, "PTRACE_ATTACH"}, named{unix.PTRACE_SEIZE, "PTRACE_SEIZE"})
	bpfCommand = oneOf(low32, named{unix.BPF_MAP_CREATE, "BPF_MAP_CREATE"}, named{unix.BPF_PROG_LOAD, "BPF_PROG_LOAD"})
	mountFlags = bits(1<<16-1,
		named{unix.MS_RDONLY, "MS_RDONLY"}, named{unix.MS_REMOUNT, "MS_REMOUNT"}, named{unix.MS_BIND, "MS_BIND"}, named{unix.MS_REC, "MS_REC"})
	accessMode = oneOf(unix.O_ACCMODE, named{unix.O_RDONLY, "O_RDONLY"}, named{unix.O_WRONLY, "O_WRONLY"}, named{unix.O_RDWR, "O_RDWR"})
	openBits   = bits(0,
		named{unix.O_CREAT, "O_CREAT"}, named{unix.O_EXCL, "O_EXCL"}, named{unix.O_TRUNC, "O_TRUNC"}, named{unix.O_APPEND, "O_APPEND"},
		named{unix.O_TMPFILE, "O_TMPFILE"}, named{unix.O_DIRECTORY, "O_DIRECTORY"})
)

func openFlags(value uint64, _ func(uint64) string) string {
	return strings.TrimSuffix(accessMode(value, nil)+"|"+openBits(value, nil), "|")
}

// signatures say how to show a call's arguments. Pointers, which differ each time and would keep
// repeats from merging, are left out.
var signatures = map[string][]decoder{
	"unshare": {namespaces}, "clone": {namespaces}, "setns": {skipped, namespaces},
	"socket": {family, socketType, number}, "socketpair": {family, socketType, number},
	"ioctl": {number, ioctlRequest}, "ptrace": {ptraceRequest, number}, "bpf": {bpfCommand},
	"process_vm_readv": {number}, "process_vm_writev": {number}, "kcmp": {number, number}, "pidfd_getfd": {number, number},
	"mount": {quoted, quoted, quoted, mountFlags}, "umount2": {quoted}, "pivot_root": {quoted, quoted}, "chroot": {quoted},
	"fsopen": {quoted}, "open_tree": {skipped, quoted}, "swapon": {quoted}, "acct": {quoted}, "delete_module": {quoted},
	"sethostname": {quoted}, "add_key": {quoted, quoted}, "request_key": {quoted, quoted}, "keyctl": {number},
	"personality": {bits(low32)}, "syslog": {number}, "io_uring_setup": {number}, "iopl": {number},
	"open": {skipped, openFlags}, "openat": {skipped, skipped, openFlags}, "openat2": {skipped, skipped, openFlags},
	"chmod": {skipped, octal}, "fchmod": {skipped, octal}, "fchmodat": {skipped, skipped, octal}, "fchmodat2": {skipped, skipped, octal},
	"setuid": {number}, "setgid": {number}, "setreuid": {number, number}, "setregid": {number, number},
	"setresuid": {number, number, number}, "setresgid": {number, number, number}, "setpriority": {skipped, skipped, number},
	"chown": {skipped, number, number}, "lchown": {skipped, number, number}, "fchown": {skipped, number, number},
	"fchownat": {skipped, skipped, number, number},
}

func decodeArguments(call string, args [6]uint64, text func(uint64) string) string {
	var shown []string
	for i, decode := range signatures[call] {
		if argument := decode(args[i], text); argument != "" {
			shown = append(shown, argument)
		}
	}
	if call == "socket" && args[0] == unix.AF_NETLINK {
		shown[2] = netlinkFamily(args[2], nil)
	}
	return strings.Join(shown, ", ")
}
