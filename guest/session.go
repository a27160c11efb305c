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
	"atelier/guest/launch"
	"atelier/guest/rpc"
	"atelier/guest/wire"
)

// session is one command and its connection to the host.
type session struct {
	id string
	// enclosure is nil for the operator's console. It is the session's own unless it joined another.
	enclosure *enclosure
	owner     bool
	child.Running
	over chan struct{}
	last wire.Usage // the heartbeat's own
}

// lingering is how long output is awaited from what a command left behind in a cage that goes on.
const lingering = 100 * time.Millisecond

func (s *supervisor) open(_ context.Context, request wire.OpenRequest, accept func(rpc.Nothing) *rpc.Conn) (err error) {
	this := &session{id: request.Session, over: make(chan struct{})}
	defer close(this.over)
	switch {
	case len(request.Command) == 0:
		return errors.New("no command")
	case request.Join != "":
		if this.enclosure, err = s.enclosureOf(request.Join); err != nil {
			return err
		}
	case !request.Console:
		if request.Cage.Tracing {
			defer s.tracers.add(-1) //nolint:errcheck // the same write succeeds below
			if err := s.tracers.add(1); err != nil {
				return err
			}
		}
		if this.enclosure, err = s.enclose(request); err != nil {
			return err
		}
		this.owner = true
		defer s.spares.replace(this.enclosure)
	}

	exit := wire.Exit{Session: this.id}
	var output sync.WaitGroup
	if err = this.start(request); err == nil {
		s.register(this.id, this)
		defer s.register(this.id, nil)
		this.relay(accept(rpc.Nothing{}), &output)
		exit.Code = <-this.Exit
	} else if failure, ok := errors.AsType[*child.StartError](err); ok {
		exit.Code, exit.Reason, err = failure.Code, failure.Reason, nil
		_ = accept(rpc.Nothing{}).CloseWrite()
	}
	if this.owner {
		this.enclosure.finish(&exit)
	} else {
		s.watcher.Drain()
		for _, stream := range this.Streams {
			_ = stream.SetReadDeadline(time.Now().Add(lingering)) // fails only for a closed input
		}
	}
	if err == nil {
		s.reports.exit(exit)
	} else if exit.Reason != "" {
		err = errors.New(exit.Reason) // a limit so low that the launcher met it
	}
	output.Wait()
	for _, stream := range this.Streams {
		_ = stream.Close()
	}
	return err
}

func (s *session) start(request wire.OpenRequest) (err error) {
	command := child.Command{Argv: request.Command, Env: request.Env}
	if size := request.Terminal; size != nil {
		command.Cols, command.Rows = max(size.Cols, 1), max(size.Rows, 1)
	}
	if s.enclosure != nil {
		command.Dir = request.Folder
		s.Running, err = s.enclosure.Start(s.id, command)
		return err
	}
	s.Running, err = command.Start()
	for i, stream := range s.Streams {
		fd, dupErr := unix.FcntlInt(stream.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		s.Streams[i], err = launch.Pollable(fd), errors.Join(err, dupErr, stream.Close())
	}
	return err
}

func (s *session) hasTerminal() bool { return len(s.Streams) == 1 }

func (s *session) signal(number int) error {
	select {
	case <-s.over:
		return nil
	default:
	}
	switch {
	case s.enclosure == nil:
		return unix.Kill(-s.PID, unix.Signal(number))
	case s.owner && number == int(unix.SIGKILL):
		s.enclosure.Kill()
		return nil
	}
	return s.enclosure.Signal(s.id, number)
}

func (s *session) usage() wire.Usage {
	usage := wire.Usage{Session: s.id}
	if s.owner {
		s.enclosure.watch.Flush()
		usage.CPU, usage.Memory = s.enclosure.Usage()
		usage.Traffic = s.enclosure.tunnel.Traffic.Load()
		// Looking is slow, and a cage that has not run has opened and closed nothing.
		if usage.Listening = s.last.Listening; usage.CPU != s.last.CPU {
			usage.Listening = s.enclosure.tunnel.Listeners()
		}
		s.last = usage
	} else if s.enclosure != nil {
		_, usage.Memory = s.enclosure.Usage() // the limit is shared, but the owner's work is not this shell's
	}
	if raw, err := s.Streams[0].SyscallConn(); err == nil && s.hasTerminal() && s.enclosure != nil {
		_ = raw.Control(func(master uintptr) {
			group, _ := unix.IoctlGetUint32(int(master), unix.TIOCGPGRP) // zero for nobody
			process, _ := s.enclosure.watch.Process(group)
			usage.Foreground = strings.Join(process.Command, " ")
		})
	}
	return usage
}
