//go:build linux

package guest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"atelier/guest/child"
	"atelier/guest/files"
	"atelier/guest/launch"
	"atelier/guest/rpc"
	"atelier/guest/wire"
)

// session is one command and its connection to the host.
type session struct {
	id string
	// cage is nil for the operator's console. It is the session's own unless it joined another.
	cage  *watchedCage
	owner bool
	child.Running
	over chan struct{}
	last wire.Usage // at the last heartbeat, which alone uses it
}

// drainTime is how long output is awaited from what a command left behind in a cage that goes on.
const drainTime = 100 * time.Millisecond

func (s *supervisor) open(_ context.Context, request wire.OpenRequest, accept func(rpc.Nothing) *rpc.Conn) (err error) {
	live := &session{id: request.Session, over: make(chan struct{})}
	// Firecracker drops the last of the output if the connection is closed before a slow host has read it.
	var input sync.WaitGroup
	defer input.Wait()
	defer close(live.over)
	vacate := func() {}
	switch {
	case len(request.Command) == 0:
		return errors.New("no command")
	case request.Join != "":
		if live.cage, err = s.cageOf(request.Join); err != nil {
			return err
		}
	case !request.Console:
		if request.Cage.Tracing {
			defer s.tracers.add(-1) //nolint:errcheck // the same write succeeds below
			if err := s.tracers.add(1); err != nil {
				return err
			}
		}
		vacate, err = s.workspaces.Occupy(request.Workspace, func() (_ files.Occupant, err error) {
			live.cage, err = s.openCage(request)
			return live.cage, err
		})
		if err != nil {
			return err
		}
		live.owner = true
		defer s.spares.replace(live.cage)
	}

	exit := wire.Exit{Session: live.id}
	var output sync.WaitGroup
	err = live.start(request)
	if err == nil {
		s.addSession(live)
		defer s.removeSession(live.id)
		live.relay(accept(rpc.Nothing{}), &input, &output)
		exit.Code = <-live.Exit
	} else if failure, ok := errors.AsType[*child.StartError](err); ok {
		exit.Code, exit.Reason = failure.Code, failure.Reason
		err = nil
		_ = accept(rpc.Nothing{}).CloseWrite()
	}
	vacate() // before the host hears of the end, which may be followed by a fork
	if live.owner {
		live.cage.finish(&exit)
	} else {
		s.watcher.Drain()
		for _, stream := range live.Streams {
			_ = stream.SetReadDeadline(time.Now().Add(drainTime)) // fails only for a closed input
		}
	}
	if err == nil {
		s.reports.exit(exit)
	} else if exit.Reason != "" {
		err = errors.New(exit.Reason) // a limit so low that the launcher met it
	}
	output.Wait()
	for _, stream := range live.Streams {
		_ = stream.Close()
	}
	return err
}

func (s *session) start(request wire.OpenRequest) (err error) {
	command := child.Command{Argv: request.Command, Env: request.Env}
	if size := request.Terminal; size != nil {
		command.Cols, command.Rows = max(size.Cols, 1), max(size.Rows, 1)
	}
	if s.cage != nil {
		command.Dir = request.Folder
		command.Env = s.cage.environment(request.Env)
		s.Running, err = s.cage.Start(s.id, command)
		return err
	}
	s.Running, err = command.Start()
	if err != nil {
		return err
	}
	for i, stream := range s.Streams {
		fd, err := unix.FcntlInt(stream.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		s.Streams[i] = launch.Pollable(fd)
		_ = stream.Close() // the copy keeps it open
	}
	return nil
}

func (s *session) hasTerminal() bool { return len(s.Streams) == 1 }

func (s *session) signal(number int) error {
	select {
	case <-s.over:
		return nil
	default:
	}
	switch {
	case s.cage == nil:
		return unix.Kill(-s.PID, unix.Signal(number))
	case s.owner && number == int(unix.SIGKILL):
		s.cage.Kill()
		return nil
	}
	return s.cage.Signal(s.id, number)
}

func (s *session) usage() wire.Usage {
	usage := wire.Usage{Session: s.id}
	if s.owner {
		s.cage.watch.Flush()
		usage.CPU, usage.Memory = s.cage.Usage()
		usage.Traffic = s.cage.tunnel.Traffic.Load()
		// Looking is slow, and a cage that has not run has opened and closed nothing.
		usage.Listening = s.last.Listening
		if usage.CPU != s.last.CPU {
			usage.Listening = s.cage.tunnel.Listeners()
		}
		s.last = usage
	} else if s.cage != nil {
		_, usage.Memory = s.cage.Usage() // the limit is shared, but the owner's work is not this shell's
	}
	if raw, err := s.Streams[0].SyscallConn(); err == nil && s.hasTerminal() && s.cage != nil {
		_ = raw.Control(func(master uintptr) {
			group, _ := unix.IoctlGetUint32(int(master), unix.TIOCGPGRP) // zero for nobody
			process, _ := s.cage.watch.Process(group)
			usage.Foreground = strings.Join(process.Command, " ")
		})
	}
	return usage
}
