package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/tui/inline"
)

func init() {
	var tty, detach bool
	command := add(sessionGroup, &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command in a cage, with no TUI",
		Long: "Run a command in a cage, with no TUI. Its input, output and exit code pass through.\n" +
			"Exit code 125 is Atelier's own failure; 126 and 127 are as in a shell.",
		Example:     "  atelier run -- make test\n  atelier run --allow example.com -- curl https://example.com",
		Annotations: map[string]string{passesExitCode: ""},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a command, as in `atelier run -- make test`")
			}
			project, request, err := sessionRequest(args)
			if err != nil {
				return err
			}
			warnIfUntrusted(project)
			if err := confirmAddresses(cmd.Context(), project, request); err != nil {
				return err
			}
			return withOffer(project, func() error {
				if detach {
					if tty {
						request.Terminal = new(inline.Size(os.Stdout))
					}
					return runDetached(cmd.Context(), started(project), request)
				}
				if tty {
					return runOnTerminal(cmd.Context(), started(project), request)
				}
				return runOnPipes(cmd.Context(), started(project), request, os.Stdout, os.Stderr)
			})
		},
	})
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.BoolVarP(&tty, "tty", "t", false, "give the command a terminal")
	flags.BoolVarP(&detach, "detach", "d", false, "leave it running, and print its session's id")
	opensSessions = append(opensSessions, flags)
}

func runDetached(ctx context.Context, client control.Client, request control.StartRequest) error {
	done := showProgress(ctx, client)
	session, err := control.Start.Call(ctx, client, request)
	if done(); err == nil {
		sayAll(session.Notes)
		fmt.Println(session.ID)
	}
	return err
}

func runOnPipes(ctx context.Context, client control.Client, request control.StartRequest, stdout, stderr io.Writer) error {
	stream, err := openRun(ctx, client, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	stream.ExpectBulk()
	widenPipe(os.Stdin)
	widenPipe(os.Stdout)
	go func() {
		_, _ = stream.Pump(rpc.Data, os.Stdin) // input that cannot be read has ended too
		_ = stream.CloseWrite()
	}()
	ended, err := control.RelayOutput(stream, filtered(stdout), filtered(stderr))
	if err != nil {
		return err
	}
	return endOf(ended)
}

func openRun(ctx context.Context, client control.Client, request control.StartRequest) (*control.Stream, error) {
	done := showProgress(ctx, client)
	session, stream, err := control.Run.Open(ctx, client, request)
	if done(); err == nil {
		sayAll(session.Notes)
		go forwardSignals(ctx, client, session.ID)
	}
	return stream, err
}

// endOf turns an ended session into this program's own end.
func endOf(session control.Session) error {
	if session.Reason != "" {
		say("%s", session.Reason)
	}
	if session.Parting != "" {
		say("%s", session.Parting)
	}
	if session.ExitCode == nil {
		return exitCode(control.OwnFailure)
	}
	return exitCode(*session.ExitCode)
}

// forwardSignals passes on the signals that ask a program to end. They have the same numbers everywhere.
func forwardSignals(ctx context.Context, client control.Client, session string) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	for received := range signals {
		number, _ := received.(syscall.Signal)
		_, _ = control.Signal.Call(ctx, client, control.SignalRequest{Session: session, Signal: int(number)}) // it may have just ended
	}
}

// showProgress names the slow steps of a start, such as building images, until done is called.
func showProgress(ctx context.Context, client control.Client) (done func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(500*time.Millisecond, func() {
		shown := ""
		// The call that waits reports any failure.
		_ = control.Follow(ctx, client, control.WatchRequest{}, func(update control.Update) {
			if step := update.State.Detail; step != shown && step != "" && update.State.Phase != control.Failed {
				shown = step
				say("%s", step)
			}
		})
	})
	return func() { timer.Stop(); cancel() }
}
