//go:build linux

// Package confine restricts the host programs that read a guest's memory, in case a guest
// takes one over. It needs no root, and fails where the kernel lacks a layer.
//
// A confined program has no capability and can gain none, opens only the files that its policy
// lists (Landlock), and makes only the system calls that it lists (seccomp). It talks through the
// descriptors that it inherited.
package confine

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	rights "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// Policy is all that a confined program may do. A path that does not exist grants nothing.
type Policy struct {
	// Run holds the files and trees that it may read and execute.
	Run []string
	// Read holds the files and trees that it may read.
	Read []string
	// Write holds the files and devices that it may read and write. It can make and remove none.
	Write []string
	// Sockets holds the folders in which it may bind and reach unix sockets, if Calls let it.
	// Before Landlock's ABI 9, a program that may call connect can reach any of the user's.
	Sockets []string
	// Calls names its system calls, beyond those that every threaded program makes.
	Calls []string
}

// Available says why this kernel cannot confine a program, or returns nil.
func Available() error {
	if _, err := rights.LandlockGetABIVersion(); err != nil {
		return fmt.Errorf("landlock: %w; Atelier needs Linux 5.13 or later, with landlock in the kernel's lsm= list", err)
	}
	return nil
}

// signalsAreScoped reports whether Self will stop signals to other processes. The library refuses
// to make this ruleset on a kernel where it would leave that out.
func signalsAreScoped() bool {
	ruleset, _, err := landlock.V6.NewRulesetFD()
	if err != nil {
		return false
	}
	_ = unix.Close(ruleset)
	return true
}

// Self confines every thread of this process, permanently.
func Self(policy Policy) error {
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if err := Available(); err != nil {
		return err
	}
	// With Landlock known to be there, this only leaves out rights that the kernel is too old to
	// know. Those are network, signals and truncation, which the filter covers too.
	if err := landlock.V11.BestEffort().Restrict(policy.rules()...); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	if err := restrictCalls(policy.Calls); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return nil
}

func (p Policy) rules() (rules []landlock.Rule) {
	grant := func(paths []string, toFile, toFolder landlock.AccessFSSet) {
		for _, path := range paths {
			var status unix.Stat_t
			switch {
			case unix.Stat(path, &status) != nil:
			case status.Mode&unix.S_IFMT == unix.S_IFDIR:
				rules = append(rules, landlock.PathAccess(toFile|toFolder, path))
			default:
				rules = append(rules, landlock.PathAccess(toFile, path))
			}
		}
	}
	grant(p.Run, rights.AccessFSReadFile|rights.AccessFSExecute, rights.AccessFSReadDir)
	grant(p.Read, rights.AccessFSReadFile, rights.AccessFSReadDir)
	grant(p.Write, rights.AccessFSReadFile|rights.AccessFSWriteFile|rights.AccessFSTruncate|rights.AccessFSIoctlDev, 0)
	grant(p.Sockets, rights.AccessFSResolveUnix, rights.AccessFSMakeSock)
	return rules
}

// dropCapabilities matters where root runs Atelier. With no new privileges, exec brings none back.
func dropCapabilities() error {
	header, none := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new([2]unix.CapUserData)
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pinned.Pin(header)
	pinned.Pin(none)
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(none)), 0); errno != 0 {
		return errno
	}
	return nil
}
