// Package spawn starts a project's workstation as a background process.
package spawn

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/diagnostics"
	"atelier/sessions/project"
)

// Command is the hidden subcommand by which our own binary becomes a workstation. It takes the
// project with -C, writes a line to stdout once it listens, and writes its failure to stderr.
const Command = "workstation"

// exitTime is how long a failed workstation may take to write its failure.
const exitTime = 2 * time.Second

// Client returns a client that starts the project's workstation on first use, unless one is
// running. flags are for Command.
func Client(p config.Project, flags ...string) control.Client {
	connect := control.Connect(p.State)
	var first sync.Mutex
	var reached, spawned bool
	return func(ctx context.Context) (net.Conn, error) {
		first.Lock()
		defer first.Unlock()
		conn, err := connect(ctx)
		if errors.Is(err, control.ErrNotRunning) && !reached && !spawned {
			if err := start(p, flags); err != nil {
				return nil, fmt.Errorf("start the workstation: %w", err)
			}
			spawned = true
			conn, err = connect(ctx)
		}
		if errors.Is(err, control.ErrNotRunning) && spawned {
			return nil, failureOf(p, err)
		}
		reached = reached || err == nil
		return conn, err
	}
}

// start returns once the workstation listens, or has ended.
func start(p config.Project, flags []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	stderr, err := diagnostics.CreateCrashFile(p)
	if err != nil {
		return err
	}
	defer stderr.Close()
	cmd := exec.Command(self, append([]string{Command, "-C", p.Root}, flags...)...)
	cmd.Stderr = stderr
	cmd.SysProcAttr = detached()
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, _ = bufio.NewReader(stdout).ReadString('\n') // either way, connecting tells
	go cmd.Wait()                                   //nolint:errcheck // its failure is in the crash file
	return nil
}

// failureOf returns why a workstation ended before it could tell its client.
func failureOf(p config.Project, otherwise error) error {
	// It writes the failure before it gives up the lock.
	ctx, cancel := context.WithTimeout(context.Background(), exitTime)
	defer cancel()
	if lock, err := project.Lock(ctx, p); err == nil {
		_ = lock.Close()
	}
	file, err := os.Open(diagnostics.CrashFile(p))
	if err != nil {
		return otherwise
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 16<<10))
	if len(text) == 0 {
		return otherwise
	}
	return errors.New(strings.TrimSpace(string(text)))
}
