//go:build linux

package launch

import (
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	rights "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

const (
	readRights    = rights.AccessFSExecute | rights.AccessFSReadFile | rights.AccessFSReadDir
	operateRights = readRights | rights.AccessFSWriteFile | rights.AccessFSTruncate | rights.AccessFSIoctlDev
	writeRights   = operateRights | rights.AccessFSRemoveDir | rights.AccessFSRemoveFile | rights.AccessFSRefer |
		rights.AccessFSMakeDir | rights.AccessFSMakeReg | rights.AccessFSMakeSock | rights.AccessFSMakeFifo | rights.AccessFSMakeSym
)

// ConfineMessage derives the launcher's Landlock rules from a spec. The reserve are folders that the
// cage does not see, and may write once they are mounted: no rule can be added later.
func ConfineMessage(mounts []spec.Mount, reserve []*os.File) Message {
	var fields []string
	for _, mount := range mounts {
		fields = append(fields, mount.Path, string(mount.Access))
	}
	return Message{Verb: Confine, Fields: fields, Files: reserve}
}

// restrictFiles applies one ruleset, never best-effort: a second would forbid renames between
// folders. It handles no TCP right, because ports are the gateway's job.
func restrictFiles(grants []string, reserve []*os.File) error {
	granted := map[spec.Access]landlock.AccessFSSet{spec.Read: readRights, spec.Operate: operateRights, spec.Write: writeRights}
	var rules []landlock.Rule
	for grant := range slices.Chunk(grants, 2) {
		access, known := granted[spec.Access(grant[1])]
		if !known {
			return fmt.Errorf("unknown access %q for %s", grant[1], grant[0])
		}
		rules = append(rules, landlock.PathAccess(access, grant[0]))
	}
	for _, folder := range reserve {
		defer folder.Close()
		rules = append(rules, landlock.PathAccess(writeRights, fmt.Sprint("/proc/self/fd/", folder.Fd())))
	}
	return landlock.Config{HandledAccessFS: landlock.V6.HandledAccessFS, Scoped: landlock.V6.Scoped}.Restrict(rules...)
}

func restrictCalls(filter []byte) (*os.File, error) {
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
		unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	program := unix.SockFprog{Len: uint16(len(filter) / unix.SizeofSockFilter), Filter: (*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData(filter)))}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(fd, "seccomp"), nil
}
