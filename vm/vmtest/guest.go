//go:build linux

package vmtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"atelier/guest/files"
	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/vm"
)

// Call is one of the host's calls.
type Call struct {
	Method string
	// Session is the one that it names, if any.
	Session string
	Body    json.RawMessage
}

// Guest is what runs in one machine.
type Guest struct {
	// Config is that of its machine.
	Config vm.Config

	m          *machine
	mux        rpc.Mux
	disk       folders
	workspaces *files.Workspaces
	greeted    chan struct{}
	reports    *rpc.Conn // set before greeted is closed
	work       sync.WaitGroup

	mu        sync.Mutex
	calls     []Call
	processes map[string]*Process
	silent    bool
}

func newGuest(m *machine) *Guest {
	g := &Guest{Config: m.config, m: m, mux: rpc.Mux{}, greeted: make(chan struct{}), processes: map[string]*Process{}}
	g.disk = folders{base: m.config.Disks.Base, dir: m.config.Disks.Data + ".folders"}
	g.workspaces = files.New(g.mux, g.disk)
	wire.Open.HandleStream(g.mux, g.open)
	wire.PutFile.HandleStream(g.mux, g.putFile)
	wire.FillHome.HandleStream(g.mux, g.fillHome)
	wire.MountTools.HandleStream(g.mux, func(_ context.Context, _ string, accept func(bool) *rpc.Conn) error {
		return rpc.AcceptUpload(accept(true), func(io.Reader) (rpc.Nothing, error) { return rpc.Nothing{}, nil })
	})
	wire.Enter.HandleStream(g.mux, func(_ context.Context, request wire.EnterRequest, accept func(rpc.Nothing) *rpc.Conn) error {
		conn := accept(rpc.Nothing{})
		fmt.Fprintf(conn, "port %d of session %s\n", request.Port, request.Session)
		return conn.CloseWrite()
	})
	toProcess(g, wire.Signal, func(r wire.SignalRequest) string { return r.Session }, func(p *Process, r wire.SignalRequest) { p.signal(r.Signal) })
	toProcess(g, wire.Freeze, func(r wire.FreezeRequest) string { return r.Session }, func(p *Process, r wire.FreezeRequest) { p.thawed.set(!r.Frozen) })
	toProcess(g, wire.Resize, func(r wire.ResizeRequest) string { return r.Session }, func(p *Process, r wire.ResizeRequest) { p.size.Store(&r.Size) })
	toProcess(g, wire.PutDenials, func(r wire.DenialsRequest) string { return r.Session }, func(p *Process, r wire.DenialsRequest) { p.denials.Store(&r.Text) })
	toProcess(g, wire.SetNetwork, func(r wire.NetworkRequest) string { return r.Session }, func(*Process, wire.NetworkRequest) {})
	toProcess(g, wire.Extend, func(r wire.ExtendRequest) string { return r.Session }, func(*Process, wire.ExtendRequest) {})
	toProcess(g, wire.SetFolders, func(r wire.FoldersRequest) string { return r.Session }, func(*Process, wire.FoldersRequest) {})
	wire.SetClock.Handle(g.mux, func(context.Context, time.Time) (none rpc.Nothing, _ error) { return none, nil })
	wire.Shutdown.Handle(g.mux, func(context.Context, rpc.Nothing) (none rpc.Nothing, _ error) { return none, nil })
	for method, serve := range g.mux {
		g.mux[method] = func(ctx context.Context, body json.RawMessage, conn *rpc.Conn) error {
			if err := g.intercept(ctx, method, body, conn); err != nil {
				return conn.Send(map[string]string{"error": err.Error()})
			}
			return serve(ctx, body, conn)
		}
	}
	return g
}

// toProcess serves a call about a running command.
func toProcess[Request any](g *Guest, method rpc.Method[Request, rpc.Nothing], session func(Request) string, act func(*Process, Request)) {
	method.Handle(g.mux, func(_ context.Context, request Request) (none rpc.Nothing, _ error) {
		p := g.Process(session(request))
		if p == nil {
			return none, fmt.Errorf("session %s is not running", session(request))
		}
		act(p, request)
		return none, nil
	})
}

func (g *Guest) intercept(ctx context.Context, method string, body json.RawMessage, conn *rpc.Conn) error {
	var named struct{ Session string }
	_ = json.Unmarshal(body, &named) // not every request is an object
	call := Call{Method: method, Session: named.Session, Body: body}
	g.mu.Lock()
	g.calls = append(g.calls, call)
	g.mu.Unlock()
	if g.m.h.OnCall == nil {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer conn.OnHangUp(cancel)()
	return g.m.h.OnCall(ctx, call)
}

// spawn runs work as part of the guest, unless the machine has ended.
func (g *Guest) spawn(work func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.m.power.Err() != nil {
		return false
	}
	g.work.Go(work)
	return true
}

// wait returns when nothing is left of a guest whose machine has ended.
func (g *Guest) wait() {
	g.spawn(nil) // refused; by now every spawn that saw the power on has been counted
	g.work.Wait()
}

// run greets the host and then beats. As the real guest does, it turns itself off if the host hangs up.
func (g *Guest) run() {
	_, reports, err := wire.Hello.Open(g.m.power, g.DialHost, rpc.Nothing{})
	if err != nil {
		g.m.powerOff(err)
		return
	}
	g.reports = reports
	_ = reports.Send(wire.Report{}) // says that it is ready; a failure shows below
	close(g.greeted)
	for {
		select {
		case <-g.m.power.Done():
			return
		case <-time.After(wire.Heartbeat):
		}
		if g.Beat() != nil {
			g.PowerOff()
		}
	}
}

// Beat sends a heartbeat now, unless the guest has been silenced.
func (g *Guest) Beat() error {
	g.mu.Lock()
	silent, processes := g.silent, slices.Collect(maps.Values(g.processes))
	g.mu.Unlock()
	if silent {
		return nil
	}
	report := wire.Report{Clock: time.Now()}
	for _, p := range processes {
		report.Usage = append(report.Usage, p.usage())
	}
	return g.Report(report)
}

// Silence stops the heartbeats.
func (g *Guest) Silence() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.silent = true
}

// Report sends the host a wire.Report, or anything else in its place.
func (g *Guest) Report(report any) error {
	select {
	case <-g.greeted:
		return g.reports.Send(report)
	case <-g.m.power.Done():
		return context.Cause(g.m.power)
	}
}

// DialHost opens a connection for any call to the host.
func (g *Guest) DialHost(ctx context.Context) (net.Conn, error) {
	host, guest, err := g.m.connect()
	if err != nil {
		return nil, err
	}
	select {
	case g.m.toHost <- host:
		return guest, nil
	case <-g.m.power.Done():
	case <-ctx.Done():
	}
	return nil, errors.Join(net.ErrClosed, host.Close(), guest.Close())
}

// PowerOff ends the machine, as a guest that crashes does.
func (g *Guest) PowerOff() { g.m.powerOff(vm.ErrPoweredOff) }

// Off reports whether the machine has ended.
func (g *Guest) Off() bool { return g.m.power.Err() != nil }

// Paused reports whether the hypervisor has paused the machine.
func (g *Guest) Paused() bool { return g.m.running.shut() }

// Calls returns the host's calls so far, oldest first.
func (g *Guest) Calls() []Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.calls)
}

// Process returns a session's command while it runs, or nil.
func (g *Guest) Process(session string) *Process {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.processes[session]
}

// Workspace is the folder on this host that a workspace's commands have as theirs.
func (g *Guest) Workspace(name string) string { return g.disk.workspace(name) }

// Tmp is the folder on this host that holds the files that were pasted into /tmp.
func (g *Guest) Tmp() string { return g.disk.dir + "/tmp" }

func (g *Guest) putFile(_ context.Context, request wire.PutFileRequest, accept func(rpc.Nothing) *rpc.Conn) error {
	return rpc.AcceptUpload(accept(rpc.Nothing{}), func(stream io.Reader) (string, error) {
		content, err := io.ReadAll(stream)
		if err != nil {
			return "", err
		}
		name := path.Base(request.Name)
		return "/tmp/" + name, writeFile(g.Tmp()+"/"+name, content)
	})
}

// fillHome is not the real guest's, which gives files to the cage's user. Only root can do that.
func (g *Guest) fillHome(_ context.Context, request wire.HomeRequest, accept func(wire.Indexes) *rpc.Conn) error {
	folders, err := g.workspaces.Open(request.Workspace)
	if err != nil {
		return err
	}
	if request.Check && g.m.h.setUp.Load() {
		accept(nil)
		return nil
	}
	var stale []int
	for i, file := range request.Files {
		if digest, _ := os.ReadFile(path.Join(folders.Home, file.Path) + ".digest"); string(digest) != file.Digest {
			stale = append(stale, i)
		}
	}
	host := accept(stale)
	if request.Check {
		return nil
	}
	return rpc.AcceptUpload(host, func(contents io.Reader) (none rpc.Nothing, _ error) {
		for _, i := range stale {
			file := request.Files[i]
			content := make([]byte, file.Size)
			if _, err := io.ReadFull(contents, content); err != nil {
				return none, err
			}
			name := path.Join(folders.Home, file.Path)
			if err := errors.Join(writeFile(name, content), writeFile(name+".digest", []byte(file.Digest))); err != nil {
				return none, err
			}
		}
		return none, nil
	})
}
