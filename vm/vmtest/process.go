//go:build linux

package vmtest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
)

// Program is a command. It returns its exit code, and has to return once its Process is done.
type Program func(*Process) int

// Process is a running command, as it sees itself and as a test sees it.
type Process struct {
	// Context ends when the command is signalled, its host hangs up, or the machine ends.
	context.Context
	Request wire.OpenRequest
	// Dir is the folder on this host in which it runs. The console has none.
	Dir string
	// Stdin gives a terminal's input as it was typed. Writes wait while the cage is frozen.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Run is the wire.Process.Run that its connections and observations have from now on.
	Run atomic.Uint64

	guest *Guest
	// owner is the process itself, unless it has joined another's cage.
	owner       *Process
	end         context.CancelCauseFunc
	thawed      gate
	size        atomic.Pointer[wire.Size]
	denials     atomic.Pointer[string]
	listening   atomic.Pointer[[]uint16]
	connections atomic.Int64
}

type signalled int

func (s signalled) Error() string { return fmt.Sprint("signal ", int(s)) }

func (p *Process) signal(number int) { p.end(signalled(number)) }

func (g *Guest) open(ctx context.Context, request wire.OpenRequest, accept func(rpc.Nothing) *rpc.Conn) error {
	p := &Process{Request: request, guest: g}
	p.size.Store(request.Terminal)
	p.owner = p
	switch {
	case request.Join != "":
		p.owner = g.Process(request.Join)
		if p.owner == nil {
			return fmt.Errorf("session %s is not running", request.Join)
		}
		ctx, p.Dir = p.owner.Context, p.owner.Dir
	case !request.Console:
		folders, err := g.workspaces.Open(request.Workspace)
		if err != nil {
			return err
		}
		p.Dir = path.Join(folders.Workspace, request.Folder)
	}
	// A pipe of the kernel's takes input that the command never reads, as a real one does.
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	p.Context, p.end = context.WithCancelCause(ctx)
	defer p.end(nil)
	context.AfterFunc(p, func() { _ = stdin.Close() })

	g.mu.Lock()
	g.processes[request.Session] = p
	g.mu.Unlock()
	host := accept(rpc.Nothing{})
	p.Stdin, p.Stdout, p.Stderr = stdin, output{p, host, rpc.Data}, output{p, host, rpc.Stderr}
	go p.relayInput(host, input)

	program := g.m.h.Programs[path.Base(request.Command[0])]
	if program == nil {
		program = Shell
	}
	code := program(p)
	p.owner.thawed.pass(p)
	if number, ok := errors.AsType[signalled](context.Cause(p)); ok {
		code = 128 + int(number)
	}
	g.mu.Lock()
	delete(g.processes, request.Session)
	g.mu.Unlock()
	_ = host.CloseWrite() // the host may have hung up
	return g.Report(wire.Report{Exits: []wire.Exit{{Session: request.Session, Code: code, Connections: int(p.connections.Load())}}})
}

// relayInput kills the command if the host hangs up.
func (p *Process) relayInput(host *rpc.Conn, input *os.File) {
	defer input.Close()
	for {
		kind, bytes, err := host.ReadFrame()
		switch {
		case err != nil:
			p.signal(9)
			return
		case kind == rpc.End:
			_ = input.Close()
		default:
			_, _ = input.Write(bytes) // the command may have ended
		}
	}
}

type output struct {
	p    *Process
	host *rpc.Conn
	kind rpc.Kind
}

func (o output) Write(bytes []byte) (int, error) {
	o.p.owner.thawed.pass(o.p)
	kind := o.kind
	if o.p.Request.Terminal != nil {
		kind = rpc.Data // a terminal has one stream
	}
	return len(bytes), o.host.WriteFrame(kind, bytes)
}

// Frozen reports whether the host has had its cage frozen.
func (p *Process) Frozen() bool { return p.owner.thawed.shut() }

// Thaw lets a frozen process go on, though the host has not asked for that.
func (p *Process) Thaw() { p.owner.thawed.set(true) }

// Size is that of its terminal now, or nil.
func (p *Process) Size() *wire.Size { return p.size.Load() }

// Getenv returns a variable of its environment.
func (p *Process) Getenv(name string) string {
	for _, pair := range p.Request.Env {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// File returns one of the files that the host has put in its cage, or "".
func (p *Process) File(name string) string {
	if text := p.owner.denials.Load(); text != nil && name == spec.DenialsFile {
		return *text
	}
	files := p.owner.Request.Cage.Files
	if at := slices.IndexFunc(files, func(f spec.File) bool { return f.Path == name }); at >= 0 {
		return string(files[at].Content)
	}
	return ""
}

func (p *Process) describe() wire.Process {
	return wire.Process{PID: 100, Exe: "/usr/bin/" + path.Base(p.Request.Command[0]), Command: p.Request.Command, Run: p.Run.Load()}
}

// Observe reports something that happened in its cage. The session, and any process left out, are filled in.
func (p *Process) Observe(seen wire.Observation) error {
	seen.Session = p.owner.Request.Session
	if seen.Process.Exe == "" {
		seen.Process = p.describe()
	}
	return p.guest.Report(wire.Report{Observations: []wire.Observation{seen}})
}

// Listen tells the host that the cage listens on these ports. A connection to one reads a line that names it.
func (p *Process) Listen(ports ...uint16) error {
	p.owner.listening.Store(&ports)
	return p.guest.Beat()
}

func (p *Process) usage() wire.Usage {
	usage := wire.Usage{Session: p.Request.Session}
	if ports := p.listening.Load(); ports != nil {
		usage.Listening = *ports
	}
	return usage
}

// Dial connects to HOST:PORT through the host's gateway.
func (p *Process) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	request := wire.ConnectRequest{Session: p.owner.Request.Session, Host: host, Port: uint16(port), Process: p.describe()}
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		request.Host, request.Local = "", true
	}
	p.owner.thawed.pass(p)
	conn, err := wire.Connect.Begin(ctx, p.guest.DialHost, request)
	if err != nil {
		return nil, err
	}
	p.owner.connections.Add(1)
	return politeConn{conn}, nil
}

// politeConn ends its stream before it hangs up, as the real tunnel does when a program closes its socket.
type politeConn struct{ *rpc.Conn }

func (c politeConn) Close() error {
	_ = c.CloseWrite()
	return c.Conn.Close()
}

// HTTP returns a client that goes through the gateway, and trusts what the cage trusts.
func (p *Process) HTTP() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(p.File(spec.TrustBundle)))
	return &http.Client{Transport: &http.Transport{DialContext: p.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
}
