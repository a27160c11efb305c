package main

import (
	"errors"

	"github.com/spf13/cobra"

	"atelier/sessions/control"
)

type execFlags struct {
	streams streamFlags
	env     []string
}

func execCommand() *cobra.Command {
	var flags execFlags
	command := &cobra.Command{
		Use:   "exec SESSION [flags] -- COMMAND...",
		Short: "Run a command in a running session's cage",
		Long: "Run a command in a running session's cage, with its files, variables, rules and localhost.\n" +
			"Input, output, signals and the exit code pass through, as with `atelier run`.",
		Example:     "  atelier exec 1 -- curl localhost:3000\n  atelier exec 1 -t -- bash",
		Annotations: map[string]string{passesExitCode: ""},
		RunE:        flags.run,
	}
	set := command.Flags()
	set.SetInterspersed(false)
	flags.streams.addTo(set)
	set.StringArrayVar(&flags.env, "env", nil, "give the command a plain variable, as `NAME[=VALUE]`; the whole cage can read the value")
	return command
}

func (f *execFlags) run(cmd *cobra.Command, args []string) error {
	errUsage := errors.New("name a session and a command, as in `atelier exec 1 -- make test`; `atelier ls` lists the sessions")
	if len(args) == 0 || args[0] == "" || cmd.ArgsLenAtDash() == 0 {
		return errUsage
	}
	// Flags may also follow the session, up to the command's first word.
	session, set := args[0], cmd.Flags()
	if err := set.Parse(args[1:]); err != nil {
		return addHelpHint(cmd, err)
	}
	if cmd.Flag("help").Changed {
		return cmd.Help()
	}
	if len(args) == 1 || set.NArg() == 0 {
		return errUsage
	}
	project, err := openProject(cmd)
	if err != nil {
		return err
	}
	session, err = sessionID(cmd.Context(), project, session)
	if err != nil {
		return err
	}
	request := control.StartRequest{Join: session, Command: set.Args()}
	if !cmd.Flag(projectFlag).Changed {
		request.Folder = folderInProject(project)
	}
	request.Env, err = parseVariables(f.env)
	if err != nil {
		return err
	}
	return f.streams.start(cmd.Context(), control.Connect(project.State), request)
}
