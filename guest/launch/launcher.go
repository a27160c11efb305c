//go:build linux

package launch

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"atelier/guest/child"
	"atelier/guest/spec"
)

// Main runs the launcher until the supervisor closes the channel. The caller must have locked the
// main thread: Landlock gives each thread a domain of its own, and all commands must share one.
func Main() error {
	// The channel and the listener must stay out of reach of the cage, which has our uid.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	if err := child.SetSlack(child.UsualSlack); err != nil {
		return err
	}
	_ = unix.Close(ProgramFD)
	unix.CloseOnExec(ChannelFD)
	// Catching a signal, unlike ignoring it, is not inherited.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGTERM)
	l := launcher{Channel: NewChannel(ChannelFD), pids: map[string]int{}, work: make(chan func() error)}
	go func() {
		for {
			m, err := l.Receive()
			if err != nil {
				os.Exit(0)
			}
			l.work <- func() error { return l.handle(m) }
		}
	}()
	for {
		task := <-l.work
		if err := task(); err != nil {
			return err
		}
	}
}

type launcher struct {
	Channel
	work     chan func() error // for the main thread
	filtered bool
	confined bool
	first    string // the command whose end is the cage's
	pids     map[string]int
}

func (l *launcher) handle(m Message) error {
	switch {
	case m.Verb == Filter && !l.filtered:
		return l.filter([]byte(m.Field(0)))
	case m.Verb == Confine && l.filtered && !l.confined:
		if err := restrictFiles(m.Fields, m.Files); err != nil {
			return fmt.Errorf("landlock: %w", err)
		}
		l.confined = true
		return l.Send(Message{Verb: Done})
	case m.Verb == Start && l.confined:
		return l.start(m)
	case m.Verb == Signal:
		if pid, running := l.pids[m.Field(0)]; running {
			_ = syscall.Kill(-pid, syscall.Signal(m.Number(1))) // it may have just ended
		}
		return nil
	}
	return fmt.Errorf("unexpected message %q", m.Verb)
}

func (l *launcher) filter(program []byte) error {
	listener, err := restrictCalls(program)
	if err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	defer listener.Close()
	root, err := os.Open("/")
	if err != nil {
		return err
	}
	defer root.Close()
	mounts, err := os.Open("/proc/self/ns/mnt")
	if err != nil {
		return err
	}
	defer mounts.Close()
	l.filtered = true
	return l.Send(Message{Verb: Done, Files: []*os.File{listener, root, mounts}})
}

// StartMessage asks for a command to be started in the workspace, or in its folder Dir if there is one.
func StartMessage(id string, c child.Command) Message {
	fields := []string{id, strconv.Itoa(c.Cols), strconv.Itoa(c.Rows), strconv.Itoa(len(c.Argv)), c.Dir}
	return Message{Verb: Start, Fields: append(append(fields, c.Argv...), c.Env...)}
}

func (l *launcher) start(m Message) error {
	id, rest := m.Field(0), m.Fields[5:]
	if l.first == "" {
		l.first = id
	}
	dir := path.Join(spec.Workspace, m.Field(4))
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		dir = spec.Workspace
	}
	running, err := child.Command{
		Cols: m.Number(1), Rows: m.Number(2), Argv: rest[:m.Number(3)], Env: rest[m.Number(3):], Dir: dir,
	}.Start()
	if failure, failed := errors.AsType[*child.StartError](err); failed {
		return l.exited(id, failure.Code, failure.Reason)
	}
	l.pids[id] = running.PID
	go func() {
		code := <-running.Exit
		l.work <- func() error { return l.exited(id, code, "") }
	}()
	for _, stream := range running.Streams {
		defer stream.Close()
	}
	return l.Send(Message{Verb: Started, Fields: []string{id}, Files: running.Streams})
}

func (l *launcher) exited(id string, code int, reason string) error {
	delete(l.pids, id)
	if id == l.first {
		// Nothing may write to the workspace after the host has been told that the session is over.
		child.KillAll()
	}
	return l.Send(Message{Verb: Exited, Fields: []string{id, strconv.Itoa(code), reason}})
}
