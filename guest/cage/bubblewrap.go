//go:build linux

package cage

import (
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"atelier/guest/child"
	"atelier/guest/launch"
	"atelier/guest/spec"
)

func (c *Cage) startBubblewrap(launcher *os.File, network func() error, mounts []string) error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ends[1])
	c.channel = launch.NewChannel(ends[0])
	if err := unix.SetsockoptInt(ends[0], unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, launch.MaxMessage); err != nil {
		return err
	}
	errorOutput, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stderr.Close()
	c.errorOutput = errorOutput
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	group, err := os.Open(string(c.cgroup))
	if err != nil {
		return err
	}
	defer group.Close()
	var status unix.Stat_t
	if err := unix.Fstat(int(group.Fd()), &status); err != nil {
		return err
	}
	c.CgroupID = status.Ino
	argv := append([]string{
		"bwrap", "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup",
		"--disable-userns", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--as-pid-1",
		"--hostname", spec.Hostname, "--argv0", "launcher",
	}, append(mounts, fmt.Sprintf("/proc/self/fd/%d", launch.ProgramFD))...)
	attributes := &syscall.ProcAttr{
		Dir: "/", Env: []string{"GOMAXPROCS=1", "GODEBUG=disablethp=1"},
		Files: []uintptr{null.Fd(), null.Fd(), stderr.Fd(), uintptr(ends[1]), launcher.Fd()},
		Sys: &syscall.SysProcAttr{
			Credential: &syscall.Credential{Uid: spec.UID, Gid: spec.GID}, UseCgroupFD: true, CgroupFD: int(group.Fd()),
		},
	}
	started := make(chan error)
	go c.runBubblewrap(network, argv, attributes, started)
	return <-started
}

// runBubblewrap is the cage's own thread in the supervisor. It is never unlocked: it leaves our
// namespaces, and --die-with-parent follows it.
func (c *Cage) runBubblewrap(network func() error, argv []string, attributes *syscall.ProcAttr, started chan<- error) {
	runtime.LockOSThread()
	// Made here and not by bubblewrap, the namespace belongs to no user namespace of the cage's.
	err := unix.Unshare(unix.CLONE_NEWNET)
	if err == nil {
		err = network()
	}
	if err != nil {
		started <- fmt.Errorf("network: %w", err)
		return
	}
	_ = child.SetSlack(child.MonitorSlack) // the launcher undoes it for its commands
	_, exit, err := child.Start("/usr/bin/bwrap", argv, attributes)
	if err != nil {
		started <- fmt.Errorf("bubblewrap: %w", err)
		return
	}
	c.ended = make(chan struct{})
	defer close(c.ended)
	started <- nil
	for {
		select {
		case task := <-c.tasks:
			task()
		case <-exit:
			return
		}
	}
}

// onOwnThread runs f on the cage's own thread.
func (c *Cage) onOwnThread(f func() error) error {
	result := make(chan error)
	select {
	case c.tasks <- func() { result <- f() }:
		return <-result
	case <-c.ended:
		return errEnded
	}
}
