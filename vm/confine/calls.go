//go:build linux

package confine

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// basics are what threads, memory, time and open descriptors take, in Go or in C.
var basics = []string{
	"read", "readv", "write", "writev", "recvmsg", "recvfrom", "sendmsg", "accept4", "close",
	"epoll_create1", "epoll_ctl", "epoll_wait", "epoll_pwait", "eventfd2",
	"mmap", "munmap", "madvise", "mprotect", "brk",
	"futex", "nanosleep", "clock_nanosleep", "clock_gettime", "sched_yield", "sched_getaffinity",
	"rseq", "set_robust_list", "arch_prctl", "gettid", "getpid", "getrandom",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall", "exit", "exit_group",
}

// Program is the Calls of a program that is loaded from a file and works with files. It leaves out
// sockets, other processes, and the changes to files that Landlock does not see, such as chmod.
var Program = []string{
	"execve", "set_tid_address", "prctl", "seccomp", "getrlimit", "uname", "sysinfo", "getrusage", "getcpu", "getcwd",
	"getuid", "geteuid", "getgid", "getegid", "getppid", "capget", "umask",
	"open", "openat", "access", "faccessat", "faccessat2", "readlink", "readlinkat", "getdents64",
	"stat", "lstat", "fstat", "fstatat", "newfstatat", "statx", "statfs", "fstatfs",
	"lseek", "pread64", "pwrite64", "preadv", "pwritev", "preadv2", "pwritev2", "ioctl", "flock",
	"fsync", "fdatasync", "fallocate", "ftruncate", "fadvise64", "dup", "dup2", "dup3", "pipe", "pipe2",
	"poll", "ppoll", "select", "pselect6", "epoll_pwait2", "signalfd4", "timerfd_create", "timerfd_settime",
	"accept", "listen", "shutdown", "sendto", "getsockname", "getpeername", "getsockopt", "setsockopt",
	"memfd_create", "mremap", "msync", "mincore", "membarrier", "get_mempolicy",
	"gettimeofday", "time", "clock_getres", "rt_sigtimedwait", "rt_sigpending", "rt_sigsuspend",
}

// withThreadSignals adds tkill, with which musl signals a program's own threads. A filter cannot tell
// whose thread it names, so it is safe only where Landlock keeps signals inside the program.
func withThreadSignals(calls []string, loader string, scoped bool) ([]string, error) {
	switch {
	case slices.Contains(calls, "tkill"):
		return calls, nil
	case scoped:
		return slices.Concat(calls, []string{"tkill"}), nil
	case strings.HasPrefix(filepath.Base(loader), "ld-musl-"):
		return nil, errors.New("this kernel cannot confine a program that is built with musl; update to Linux 6.15 or the latest 6.12, or use one built with glibc")
	}
	return calls, nil
}

func when(call string, conditions ...seccomp.Condition) seccomp.NameWithConditions {
	return seccomp.NameWithConditions{Name: call, Conditions: conditions}
}

func argument(index uint32, operation seccomp.Operation, value int) seccomp.Condition {
	return seccomp.Condition{Argument: index, Operation: operation, Value: uint64(value)}
}

// narrowed holds the calls that are allowed only with some arguments. The first few are for everyone.
func narrowed(calls []string) []seccomp.NameWithConditions {
	rules := []seccomp.NameWithConditions{
		when("clone", argument(0, seccomp.BitsSet, unix.CLONE_THREAD)),
		when("tgkill", argument(0, seccomp.Equal, os.Getpid())),
		when("prlimit64", argument(0, seccomp.Equal, 0)),
	}
	// Not F_SETOWN, which aims signals at another process.
	for _, command := range []int{
		unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_ADD_SEALS, unix.F_GET_SEALS,
		unix.F_GETLK, unix.F_SETLK, unix.F_OFD_GETLK, unix.F_OFD_SETLK,
	} {
		rules = append(rules, when("fcntl", argument(1, seccomp.Equal, command)))
	}
	// Unix streams only: a datagram socket can send to any path without connecting.
	for _, call := range []string{"socket", "socketpair"} {
		for _, flags := range []int{0, unix.SOCK_CLOEXEC, unix.SOCK_NONBLOCK, unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK} {
			if slices.Contains(calls, call) {
				rules = append(rules, when(call, argument(0, seccomp.Equal, unix.AF_UNIX), argument(1, seccomp.Equal, unix.SOCK_STREAM|flags)))
			}
		}
	}
	return rules
}

func restrictCalls(calls []string) error {
	native, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	rules := narrowed(calls)
	plain := slices.Concat(basics, calls)
	slices.Sort(plain)
	plain = slices.DeleteFunc(slices.Compact(plain), func(call string) bool {
		_, exists := native.SyscallNames[call]
		return !exists || slices.ContainsFunc(rules, func(rule seccomp.NameWithConditions) bool { return rule.Name == call })
	})
	return seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true,
		Flag:       seccomp.FilterFlagTSync,
		Policy: seccomp.Policy{
			DefaultAction: seccomp.ActionErrno,
			Syscalls: []seccomp.SyscallGroup{
				{Action: seccomp.ActionAllow, Names: plain, NamesWithCondtions: rules},
				// Its flags are out of a filter's sight. This answer makes a C library fall back to clone.
				{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: []string{"clone3"}},
			},
		},
	})
}
