package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/folders"
	"atelier/sessions/workspace"
	"atelier/tui"
)

// rootCommand is `atelier` with no subcommand, which opens a session.
func rootCommand() *cobra.Command {
	var flags sessionFlags
	root := &cobra.Command{
		Use:     "atelier [flags] [AGENT [ARGUMENT...] | -- COMMAND...]",
		Short:   "Run coding agents in cages inside a microVM, and see what they try",
		Example: "  atelier            a shell in a cage\n  atelier claude     an agent\n  atelier -- vim .   any command",
		Version: control.Version(),
		// main prints errors, once and escaped.
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if startsWithName(cmd, args) && !isAgent(args[0]) {
				return unknownCommand(cmd, args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if startsWithName(cmd, args) {
				return openAgent(cmd, &flags, args[0], args[1:])
			}
			return openSession(cmd, &flags, args)
		},
	}
	root.SetFlagErrorFunc(addHelpHint)
	addProjectFlag(root)
	root.Flags().SetInterspersed(false)
	flags.addTo(root.Flags())
	return root
}

// startsWithName tells `atelier AGENT` from `atelier` and `atelier -- COMMAND`.
func startsWithName(cmd *cobra.Command, args []string) bool {
	return len(args) > 0 && cmd.ArgsLenAtDash() != 0
}

func isAgent(word string) bool {
	dirs, err := config.Locate()
	return err == nil && agents.Exists(dirs, strings.ToLower(word))
}

// openAgent serves `atelier AGENT ARGUMENT...`. In a pipeline it works as `atelier run` does.
func openAgent(cmd *cobra.Command, flags *sessionFlags, name string, args []string) error {
	cmd.Annotations = map[string]string{passesExitCode: ""}
	ours, agentArgs := splitFlags(args)
	if err := cmd.Flags().Parse(ours); err != nil {
		return err
	}
	command := append([]string{strings.ToLower(name)}, agentArgs...)
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		return openSession(cmd, flags, command)
	}
	project, request, err := flags.request(cmd, command)
	if err != nil {
		return err
	}
	warnIfUntrusted(project)
	if err := confirmAddresses(cmd.Context(), project, request); err != nil {
		return err
	}
	return runOnPipes(cmd.Context(), flags.machine.client(project), request)
}

// splitFlags separates the session flags that come first from the agent's own arguments.
// --agent goes to the agent, because some agents have a flag of that name.
func splitFlags(args []string) (ours, agentArgs []string) {
	known := pflag.NewFlagSet("session", pflag.ContinueOnError)
	new(sessionFlags).addTo(known)
	n := 0
	for n < len(args) {
		if args[n] == "--" {
			return args[:n], args[n+1:]
		}
		long, isLong := strings.CutPrefix(args[n], "--")
		name, _, hasValue := strings.Cut(long, "=")
		flag := known.Lookup(name)
		if !isLong || flag == nil || name == "agent" {
			break
		}
		n++
		valueFollows := !hasValue && flag.NoOptDefVal == ""
		if valueFollows && n < len(args) {
			n++
		}
	}
	return args[:n], args[n:]
}

// openSession shows the TUI with a new session, and starts the workstation if none is running.
func openSession(cmd *cobra.Command, flags *sessionFlags, command []string) error {
	project, request, err := flags.request(cmd, command)
	if err != nil {
		return err
	}
	return showTUI(cmd.Context(), project, tui.Options{Client: flags.machine.client(project), Start: &request})
}

// showTUI runs the TUI on the user's terminal, with their settings.
func showTUI(ctx context.Context, project config.Project, options tui.Options) error {
	if !isTerminal(os.Stdout) {
		return errors.New("the TUI needs a terminal; in a script, use `atelier run -- COMMAND`")
	}
	settings, err := project.Dirs.Settings()
	if err != nil {
		return err
	}
	options.Name = config.UserName()
	options.Prefix = settings.Prefix
	options.Notify = settings.Notify
	options.Sign = workspace.Sign
	options.Grantable = func(path string) (bool, error) { return folders.Grantable(project, path) }
	// Uncaught, these signals would leave the terminal in raw mode.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	var next *config.Project
	var session string
	options.Projects = func() (others []tui.Project) {
		all, _ := project.Dirs.Projects() // the board then has this project alone
		for _, other := range all {
			if other.State != project.State {
				others = append(others, tui.Project{Client: control.Connect(other.State), Root: other.Root, Choose: func(id string) { next, session = &other, id }})
			}
		}
		return others
	}
	exitNotes, err := tui.Run(ctx, options)
	sayAll(exitNotes)
	if next == nil || err != nil {
		return err
	}
	options = attachOptions(*next, options.Watch)
	options.Session = session
	return showTUI(ctx, *next, options)
}
