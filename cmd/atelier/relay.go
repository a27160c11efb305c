package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/screen"
	"atelier/tui/inline"
)

// runDetached starts a session that outlives this process, and prints its id.
func runDetached(ctx context.Context, client control.Client, request control.StartRequest) error {
	session, stream, err := startSession(ctx, client, control.Start, request, catchInterrupts())
	if err != nil {
		return err
	}
	defer stream.Close()
	fmt.Println(session.ID)
	return nil
}

// runOnPipes runs a session on this process's stdin, stdout and stderr.
func runOnPipes(ctx context.Context, client control.Client, request control.StartRequest) error {
	stream, err := openRun(ctx, client, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	stream.ExpectBulk()
	widenPipe(os.Stdin)
	widenPipe(os.Stdout)
	go func() {
		_, _ = stream.Pump(rpc.Data, os.Stdin) // a read error ends the input, as its end does
		_ = stream.CloseWrite()
	}()
	ended, err := control.RelayOutput(stream, filtered(os.Stdout), filtered(os.Stderr))
	if err != nil {
		return err
	}
	return exitLike(ended)
}

// filtered keeps a command's control sequences from a terminal. Files and pipes get every byte.
func filtered(out *os.File) io.Writer {
	if isTerminal(out) {
		return screen.NewFilter(out)
	}
	return out
}

// runOnTerminal runs a session on a PTY. If the user is at a terminal, the session takes it over.
func runOnTerminal(ctx context.Context, client control.Client, request control.StartRequest) error {
	request.Terminal = new(inline.Size(os.Stdout))
	if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) {
		return runOnPipes(ctx, client, request)
	}
	terminal, err := inline.Open(os.Stdin, os.Stdout, &request)
	if err != nil {
		return err
	}
	stream, err := openRun(ctx, client, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	// The terminal is restored before exitLike prints to it.
	ended, err := func() (control.Session, error) {
		if err := terminal.Connect(stream); err != nil {
			return control.Session{}, err
		}
		defer terminal.Close()
		return control.RelayOutput(stream, terminal, terminal)
	}()
	if err != nil {
		return err
	}
	return exitLike(ended)
}

// openRun starts a session that lasts as long as the stream, and passes signals on to it.
func openRun(ctx context.Context, client control.Client, request control.StartRequest) (*control.Stream, error) {
	signals := catchInterrupts()
	session, stream, err := startSession(ctx, client, control.Run, request, signals)
	if err != nil {
		return nil, err
	}
	forwardSignals(ctx, client, session.ID, signals)
	return stream, nil
}

// startMethod is control.Start or control.Run.
type startMethod = rpc.Method[control.StartRequest, control.Session]

// startSession waits until a session's command runs. A signal ends the wait with a shell's exit code
// for it. The program then exits, and the workstation cancels the start when its caller hangs up.
func startSession(ctx context.Context, client control.Client, method startMethod, request control.StartRequest, signals <-chan os.Signal) (control.Session, *control.Stream, error) {
	type result struct {
		session control.Session
		stream  *control.Stream
		err     error
	}
	results := make(chan result, 1)
	go func() {
		session, stream, err := method.Open(ctx, client, request)
		results <- result{session, stream, err}
	}()
	stopProgress := showProgress(ctx, client)
	defer stopProgress()
	select {
	case received := <-signals:
		return control.Session{}, nil, endedBy(received)
	case started := <-results:
		sayAll(started.session.Notes)
		return started.session, started.stream, started.err
	}
}

// exitLike prints a session's last messages, and returns its exit code as this program's.
func exitLike(session control.Session) error {
	if session.Reason != "" {
		sayText(session.Reason)
	}
	if session.EndNote != "" {
		sayText(session.EndNote)
	}
	if session.ExitCode == nil {
		return exitCode(control.OwnFailure)
	}
	return exitCode(*session.ExitCode)
}
