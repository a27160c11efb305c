//go:build linux

package watch

import (
	"runtime"
	"strings"

	"atelier/assets/seccomp"
	"atelier/guest/spec"
)

var callNames = seccomp.Names(runtime.GOARCH)

// none stands in for the index of an argument that a call does not have.
const none = 7

// fileArgument holds the indexes of a folder descriptor and of a path relative to it.
type fileArgument = kernelFileArgument

func plain(path uint8) fileArgument { return fileArgument{Dir: none, Path: path} }
func at(dir uint8) fileArgument     { return fileArgument{Dir: dir, Path: dir + 1} }
func byFD(fd uint8) fileArgument    { return fileArgument{Dir: fd, Path: none} }

// watchedCall describes a call that seccomp admits and a later layer may refuse.
type watchedCall struct {
	// files are what it names; of two, the second is what it makes.
	files []fileArgument
	// needs is the access that it takes. An open's comes from its flags.
	needs spec.Access
	// ownName is set where a link in the last place is not followed.
	ownName bool
	// address is the index of a socket address, or of a message that holds one; 0 for neither.
	address   uint8
	inMessage bool
	forks     bool
}

func watchedCalls() map[string]watchedCall {
	calls := map[string]watchedCall{
		"connect": {address: 1, needs: spec.Read}, "bind": {address: 1, needs: spec.Write, ownName: true}, "sendto": {address: 4},
		"sendmsg": {address: 1, inMessage: true}, "sendmmsg": {address: 1, inMessage: true},
		"clone": {forks: true}, "fork": {forks: true}, "vfork": {forks: true},
	}
	add := func(call watchedCall, files map[string][]fileArgument) {
		for name := range files {
			call.files = files[name]
			calls[name] = call
		}
	}
	// Landlock has no say over metadata, so changing it needs no more access than reading.
	// The access family is left out: programs ask it things all the time, and are not refused.
	add(watchedCall{needs: spec.Read}, map[string][]fileArgument{
		"open": {plain(0)}, "openat": {at(0)}, "openat2": {at(0)}, "execve": {plain(0)}, "execveat": {at(0)},
		"chdir": {plain(0)}, "stat": {plain(0)}, "newfstatat": {at(0)}, "statx": {at(0)},
		"chmod": {plain(0)}, "fchmod": {byFD(0)}, "fchmodat": {at(0)}, "fchmodat2": {at(0)},
		"chown": {plain(0)}, "fchown": {byFD(0)}, "fchownat": {at(0)},
		"utime": {plain(0)}, "utimes": {plain(0)}, "futimesat": {at(0)}, "utimensat": {at(0)},
		"setxattr": {plain(0)}, "fsetxattr": {byFD(0)}, "removexattr": {plain(0)}, "fremovexattr": {byFD(0)},
	})
	add(watchedCall{needs: spec.Read, ownName: true}, map[string][]fileArgument{
		"lstat": {plain(0)}, "lchown": {plain(0)}, "lsetxattr": {plain(0)}, "lremovexattr": {plain(0)},
	})
	add(watchedCall{needs: spec.Operate}, map[string][]fileArgument{
		"truncate": {plain(0)}, "ftruncate": {byFD(0)}, "fallocate": {byFD(0)},
		"sendfile": {byFD(0)}, "splice": {byFD(2)}, "copy_file_range": {byFD(2)},
		"write": {byFD(0)}, "writev": {byFD(0)}, "pwrite64": {byFD(0)}, "pwritev": {byFD(0)}, "pwritev2": {byFD(0)},
	})
	add(watchedCall{needs: spec.Write}, map[string][]fileArgument{"creat": {plain(0)}})
	add(watchedCall{needs: spec.Write, ownName: true}, map[string][]fileArgument{
		"mkdir": {plain(0)}, "mkdirat": {at(0)}, "mknod": {plain(0)}, "mknodat": {at(0)},
		"rmdir": {plain(0)}, "unlink": {plain(0)}, "unlinkat": {at(0)}, "symlink": {plain(1)}, "symlinkat": {at(1)},
		"rename": {plain(0), plain(1)}, "renameat": {at(0), at(2)}, "renameat2": {at(0), at(2)},
		"link": {plain(0), plain(1)}, "linkat": {at(0), at(2)},
	})
	// These fail for want of a capability.
	for _, name := range []string{
		"setuid", "setgid", "setreuid", "setregid", "setresuid", "setresgid", "setgroups", "capset",
		"setpriority", "sched_setscheduler", "setrlimit", "prlimit64", "mlock", "mlockall", "ptrace",
	} {
		calls[name] = watchedCall{}
	}
	return calls
}

var watched = watchedCalls()

func kernelCalls() (table [512]kernelCall) {
	for number, name := range callNames {
		if call, found := watched[name]; found {
			table[number] = kernelCall{
				Watched: true, Connects: call.address != 0, Address: call.address, InMessage: call.inMessage, Forks: call.forks,
				OpenHow: name == "openat2", Files: [2]fileArgument{byFD(none), byFD(none)},
				// No user or group but its own exists for a cage, so naming another is invalid rather than forbidden.
				TakesIds: strings.HasSuffix(name, "id") || strings.Contains(name, "chown"),
			}
			copy(table[number].Files[:], call.files)
		}
	}
	return table
}
