//go:build linux

package confine

import (
	"context"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"atelier/vm"
)

// Process is a child that the kernel kills if we die, however we die.
type Process struct {
	// Done is closed when it has ended. Err then says how.
	Done chan struct{}
	Err  error
	cmd  *exec.Cmd
}

// Start runs cmd in a session of its own, with an empty environment.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, Done: make(chan struct{})}
	cmd.Env = []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	started := make(chan error)
	go func() {
		// The death signal follows the thread that started the child, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.Err = cmd.Wait()
			close(p.Done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Kill returns when the process has ended, or after vm.AnswerTime. It may be called on nil.
func (p *Process) Kill() {
	if p != nil {
		_ = p.cmd.Process.Kill() // it may have ended already
		vm.AwaitKilled(p.cmd.Args[0], p.Done)
	}
}

// Await polls until something is done. If the process ends first, it returns what ended says.
func (p *Process) Await(ctx context.Context, every time.Duration, done func() (bool, error), ended func() error) error {
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-time.After(every):
		case <-p.Done:
			return ended()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
