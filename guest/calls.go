//go:build linux

package guest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"atelier/guest/child"
	"atelier/guest/home"
	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/toolbox"
	"atelier/guest/wire"
)

func (s *supervisor) handleCalls(mux rpc.Mux) {
	wire.Open.HandleStream(mux, s.open)
	wire.PutFile.HandleStream(mux, s.putFile)
	handle(mux, wire.PutDenials, s.putDenials)
	wire.MountTools.HandleStream(mux, toolbox.Serve)
	wire.FillHome.HandleStream(mux, func(_ context.Context, request wire.HomeRequest, accept func(wire.Indexes) *rpc.Conn) error {
		folders, err := s.workspaces.Open(request.Workspace)
		if err != nil {
			return err
		}
		return home.Fill(folders.Home, request, accept)
	})
	handle(mux, wire.SetFolders, s.setFolders)
	handle(mux, wire.SetClock, setClock)
	handle(mux, wire.Shutdown, s.shutdown)
	handle(mux, wire.Resize, func(r wire.ResizeRequest) error {
		found, err := s.session(r.Session)
		if err != nil {
			return err
		}
		return child.Resize(found.Streams[0], r.Size.Cols, r.Size.Rows)
	})
	handle(mux, wire.Signal, func(r wire.SignalRequest) error {
		found, err := s.session(r.Session)
		if err != nil {
			return err
		}
		return found.signal(r.Signal)
	})
	handle(mux, wire.Freeze, func(r wire.FreezeRequest) error {
		return s.withCage(r.Session, func(c *watchedCage) error { return c.Freeze(r.Frozen) })
	})
	handle(mux, wire.Extend, func(r wire.ExtendRequest) error {
		return s.withCage(r.Session, func(c *watchedCage) error { return c.extend(r.Extension) })
	})
	s.handleTunnelCalls(mux)
}

// handle serves a call that returns only an error.
func handle[Request any](mux rpc.Mux, method rpc.Method[Request, rpc.Nothing], handler func(Request) error) {
	method.Handle(mux, func(_ context.Context, request Request) (rpc.Nothing, error) {
		return rpc.Nothing{}, handler(request)
	})
}

func (s *supervisor) addSession(live *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[live.id] = live
}

func (s *supervisor) removeSession(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, id)
}

func (s *supervisor) liveSessions() []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.sessions))
}

func (s *supervisor) session(id string) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.sessions[id]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("session %s is not running", id)
}

func (s *supervisor) cageOf(id string) (*watchedCage, error) {
	found, err := s.session(id)
	if err != nil {
		return nil, err
	}
	if found.cage == nil {
		return nil, fmt.Errorf("session %s has no cage", id)
	}
	return found.cage, nil
}

func (s *supervisor) withCage(id string, f func(*watchedCage) error) error {
	found, err := s.cageOf(id)
	if err != nil {
		return err
	}
	return f(found)
}

// putFile writes as root in a folder that the cage controls, so it follows no link out of it.
func (s *supervisor) putFile(_ context.Context, request wire.PutFileRequest, accept func(rpc.Nothing) *rpc.Conn) error {
	return s.withCage(request.Session, func(c *watchedCage) error {
		tmp, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d/tmp", c.Root.Fd()))
		if err != nil {
			return err
		}
		defer tmp.Close()
		dir := fmt.Sprintf("pasted-%x", time.Now().UnixNano())
		name := path.Join(dir, path.Base(request.Name))
		file, err := createInNewFolder(tmp, name)
		if err != nil {
			return err
		}
		defer file.Close()
		return rpc.AcceptUpload(accept(rpc.Nothing{}), func(content io.Reader) (string, error) {
			if _, err := io.Copy(file, content); err != nil {
				return "", err
			}
			if err := file.Chown(spec.UID, spec.GID); err != nil {
				return "", err
			}
			return "/tmp/" + name, file.Close()
		})
	})
}

// createInNewFolder makes a file and its folder, and gives the cage the folder only if it is new.
func createInNewFolder(root *os.Root, name string) (*os.File, error) {
	if err := root.Mkdir(path.Dir(name), 0o755); err != nil {
		return nil, err
	}
	if err := root.Lchown(path.Dir(name), spec.UID, spec.GID); err != nil {
		return nil, err
	}
	return root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
}

func (s *supervisor) shutdown(rpc.Nothing) error {
	for _, live := range s.liveSessions() {
		_ = live.signal(int(unix.SIGKILL))
		select {
		case <-live.over:
		case <-time.After(time.Second): // its output is stuck behind a slow reader
		}
	}
	closeData()
	return nil
}
