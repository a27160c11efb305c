package main

import (
	"cmp"
	"context"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/scratch"
	"atelier/sessions/verify"
)

type verifyFlags struct {
	json    bool
	session sessionFlags
}

func verifyCommand() *cobra.Command {
	var flags verifyFlags
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check that known escapes are stopped, with this project's settings",
		Long: "Try what each known escape needs in a real cage, and print a scorecard. No check is an exploit.\n" +
			"They run in a scratch VM that has this project's settings, none of its files and no network.\n" +
			"The exit code is 1 if a scenario is exposed, or could not be checked.",
		Args: cobra.NoArgs,
		RunE: flags.run,
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print one JSON object")
	flags.session.addTo(command.Flags())
	return command
}

func (f *verifyFlags) run(cmd *cobra.Command, _ []string) error {
	project, request, err := f.session.request(cmd, nil)
	if err != nil {
		return err
	}
	ctx, stop := untilInterruptedOrHungUp(cmd.Context())
	defer stop()
	card, err := runScenarios(ctx, project, f.session.machine, request)
	if ctx.Err() != nil && err != nil {
		return context.Cause(ctx) // it names the signal
	}
	if err != nil {
		return err
	}
	if err := f.print(card); err != nil {
		return err
	}
	if !card.Holds() {
		return exitCode(1)
	}
	return nil
}

func runScenarios(ctx context.Context, project config.Project, machine machineFlags, request control.StartRequest) (verify.Scorecard, error) {
	trial, err := verify.Open(ctx, project, scratch.Machine{VMM: machine.vmm, Cold: machine.cold})
	if err != nil {
		return verify.Scorecard{}, err
	}
	stopProgress := showProgress(ctx, trial.Client)
	card, runErr := trial.Run(ctx, request)
	stopProgress()
	// If the workstation failed, Close has the cause, and runErr only its effect.
	closeErr := trial.Close()
	return card, cmp.Or(closeErr, runErr)
}

func (f *verifyFlags) print(card verify.Scorecard) error {
	if f.json {
		return printJSON(card)
	}
	const maxWidth = 120
	width := min(cmp.Or(terminalWidth(), maxWidth), maxWidth)
	_, err := lipgloss.Print(scorecardText(card, width))
	return err
}
