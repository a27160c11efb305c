package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"atelier/sessions/control"
	"atelier/tui/inline"
)

type runFlags struct {
	session sessionFlags
	streams streamFlags
}

// streamFlags say what a command's input and output are tied to.
type streamFlags struct{ tty, detach bool }

func (f *streamFlags) addTo(set *pflag.FlagSet) {
	set.BoolVarP(&f.tty, "tty", "t", false, "give the command a terminal")
	set.BoolVarP(&f.detach, "detach", "d", false, "leave it running, and print its session's id")
}

func runCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command in a cage, with no TUI",
		Long: "Run a command in a cage, with no TUI. Its input, output and exit code pass through.\n" +
			"Exit code 125 is Atelier's own failure; 126 and 127 are as in a shell.",
		Example:     "  atelier run -- make test\n  atelier run --allow example.com -- curl https://example.com",
		Annotations: map[string]string{passesExitCode: ""},
		RunE:        flags.run,
	}
	set := command.Flags()
	set.SetInterspersed(false)
	flags.streams.addTo(set)
	flags.session.addTo(set)
	return command
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name a command, as in `atelier run -- make test`")
	}
	ctx := cmd.Context()
	project, request, err := f.session.request(cmd, args)
	if err != nil {
		return err
	}
	warnIfUntrusted(project)
	if err := confirmAddresses(ctx, project, request); err != nil {
		return err
	}
	// A person is asked about toolchains first. A script hears of them only if its command fails.
	interactive := isTerminal(os.Stdin) && isTerminal(os.Stdout) && isTerminal(os.Stderr)
	if interactive {
		if err := askPendingOffer(ctx, project); err != nil {
			return err
		}
		if err := askAboutFolders(ctx, project); err != nil {
			return err
		}
	}
	err = f.streams.start(ctx, f.session.machine.client(project), request)
	if code, ended := errors.AsType[exitCode](err); ended && code != 0 && code != endedBy(os.Interrupt) && !interactive {
		mentionPendingOffer(project)
	}
	return err
}

func (f *streamFlags) start(ctx context.Context, client control.Client, request control.StartRequest) error {
	switch {
	case f.detach:
		if f.tty {
			request.Terminal = new(inline.Size(os.Stdout))
		}
		return runDetached(ctx, client, request)
	case f.tty:
		return runOnTerminal(ctx, client, request)
	default:
		return runOnPipes(ctx, client, request)
	}
}
