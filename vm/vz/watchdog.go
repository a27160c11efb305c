//go:build unix

package vz

import (
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"atelier/vm"
	"atelier/vm/socket"
)

// watchdog ends vfkit and clears its folder when we die, however we die: macOS has no parent-death
// signal, and a paused or hostile guest will not turn itself off. It is a shell that waits for
// the end of a pipe and then kills its own process group, so it can kill no unrelated process.
type watchdog struct {
	dir   string
	group int
	stop  func()
}

const watchdogScript = `trap '' HUP INT TERM; read -r _; /bin/rm -rf "$0"; kill -KILL 0`

func startWatchdog() (*watchdog, error) {
	dir, err := socket.ShortDir()
	if err != nil {
		return nil, err
	}
	shell := exec.Command("/bin/sh", "-c", watchdogScript, dir)
	shell.Env = []string{}
	shell.Dir = "/"
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	if err := shell.Start(); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &watchdog{dir, shell.Process.Pid, sync.OnceFunc(func() {
		// Until the shell is reaped its group is ours, even if someone has killed it.
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		reaped := make(chan struct{})
		go func() {
			defer close(reaped)
			_ = shell.Wait() // it reports the kill
		}()
		vm.AwaitKilled("the watchdog of vfkit", reaped)
		_ = pipe.Close()
		if err := os.RemoveAll(dir); err != nil {
			slog.Warn("remove the folder of vfkit's sockets", "error", err)
		}
	})}, nil
}

// start runs a command in the watchdog's group.
func (w *watchdog) start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: w.group}
	return cmd.Start()
}
