package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/diagnostics"
	"atelier/vm/backends"
	"atelier/vm/vmtest"
)

// useMemoryMachine makes the machine in memory the default, so that no script boots a VM by mistake.
func useMemoryMachine() {
	backends.All = slices.Insert(backends.All, 0, new(vmtest.Hypervisor).Backend())
}

// stopWorkstation ends the workstation that a script has left, and waits for its process to exit.
// Nobody sees a workstation's exit code, so it also looks for a race in its stderr.
func stopWorkstation(work string) error {
	project, err := scriptProject(work)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client := control.Connect(project.State)
	state, err := control.Describe.Call(ctx, client, control.Nothing{})
	if err == nil {
		_, err = control.Stop.Call(ctx, client, control.Nothing{})
		err = errors.Join(err, awaitExit(ctx, state.PID))
	}
	if err != nil && !errors.Is(err, control.ErrNotRunning) {
		return err
	}
	stderr, _ := os.ReadFile(diagnostics.CrashFile(project)) // absent if no workstation was started
	if strings.Contains(string(stderr), "DATA RACE") {
		return errors.New(string(stderr))
	}
	return nil
}

// awaitExit kills the process if it outlasts ctx.
func awaitExit(ctx context.Context, pid int) error {
	for ctx.Err() == nil {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // empty once it has gone
		if len(status) == 0 || strings.Contains(string(status), "(zombie)") {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.Join(errors.New("the workstation did not exit"), syscall.Kill(pid, syscall.SIGKILL))
}
