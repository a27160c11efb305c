package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"strings"
	"sync"

	"atelier/sessions/escape"
)

// version is set by the linker in a release and by `make build`.
var version string

// Version names this build. A client and a workstation talk only if theirs are the same.
var Version = sync.OnceValue(func() string {
	if info, found := debug.ReadBuildInfo(); found && version == "" {
		return info.Main.Version
	}
	return version
})

// ErrNotRunning means that a project has no workstation at present.
var ErrNotRunning = errors.New("no workstation is running for this project; `atelier` starts one")

// VersionError means that the workstation is of another build than this client.
type VersionError struct{ Workstation string }

func (e *VersionError) Error() string {
	return fmt.Sprintf("the running workstation is version %s and this atelier is %s; "+
		"finish your sessions with that version, or end them with `atelier stop`", escape.Line(escape.Clip(e.Workstation, 64)), Version())
}

// The greeting is the one part of the protocol that no version may change, along with Stop.
const greetingSize = 128

// Greet is the workstation's first word on a connection: it will now serve the call.
func Greet(conn net.Conn) error {
	_, err := fmt.Fprintf(conn, "%-*.*s", greetingSize, greetingSize, Version())
	return err
}

// Connect returns a client of the workstation whose state is in dir. It starts none.
func Connect(dir string) Client {
	return func(ctx context.Context) (net.Conn, error) {
		conn, theirs, err := dialGreeted(ctx, dir)
		if err == nil && theirs != Version() {
			_ = conn.Close()
			return nil, &VersionError{theirs}
		}
		return conn, err
	}
}

// ConnectToAnyVersion is Connect for Stop alone.
func ConnectToAnyVersion(dir string) Client {
	return func(ctx context.Context) (net.Conn, error) {
		conn, _, err := dialGreeted(ctx, dir)
		return conn, err
	}
}

func dialGreeted(ctx context.Context, dir string) (conn net.Conn, theirs string, err error) {
	if conn, err = dial(ctx, dir); err != nil {
		return nil, "", err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	greeting := make([]byte, greetingSize)
	if _, err := io.ReadFull(conn, greeting); err != nil {
		_ = conn.Close()
		if ctx.Err() != nil {
			return nil, "", context.Cause(ctx)
		}
		return nil, "", ErrNotRunning // it was on its way out
	}
	return conn, strings.TrimSpace(string(greeting)), nil
}
