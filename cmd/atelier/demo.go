package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/demo"
	"atelier/tui"
)

type demoFlags struct{ machine machineFlags }

func demoCommand() *cobra.Command {
	var flags demoFlags
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch a scripted agent go wrong in a real cage",
		Long: "Watch an agent take an innocent request, read a poisoned file and try to get out, in about two minutes.\n" +
			"The agent and its model are scripted. The cage, the refusals and the record of what led to them are real.\n" +
			"It needs no key, no account and no network, and touches none of your projects.",
		Args: cobra.NoArgs,
		RunE: withDirs(flags.run),
	}
	flags.machine.addVMMTo(command.Flags())
	return command
}

func (f *demoFlags) run(ctx context.Context, dirs config.Dirs, _ []string) error {
	if !isTerminal(os.Stdout) {
		return errors.New("the demo needs a terminal; `atelier verify` prints its scorecard without one")
	}
	settings, err := dirs.Settings()
	if err != nil {
		return err
	}
	ctx, stop := untilInterruptedOrHungUp(ctx)
	defer stop()
	show, err := demo.Open(ctx, dirs, f.machine.vmm)
	if err != nil {
		return err
	}
	playErr := playDemo(ctx, show, settings)
	// If the workstation failed, Close has the cause, and playErr only its effect.
	closeErr := show.Close()
	return cmp.Or(closeErr, playErr)
}

// playDemo runs the script and the TUI side by side, until the user leaves or one of them fails.
func playDemo(ctx context.Context, show *demo.Demo, settings config.Settings) error {
	request, err := show.Request()
	if err != nil {
		return err
	}
	scenes := make(chan control.Scene)
	cues := make(chan control.Cue, 1)
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	group, playing := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := show.Play(playing, demo.Audience{Scenes: scenes, Cues: cues, Draw: briefScorecard})
		return unlessEnded(ctx, err)
	})
	group.Go(func() error {
		defer leave()
		_, err := tui.Run(playing, tui.Options{
			Client: show.Client,
			Start:  &request,
			Name:   config.UserName(),
			Prefix: settings.Prefix,
			Notify: "off",
			Demo:   &tui.Demo{Scenes: scenes, Cues: cues},
		})
		return unlessEnded(playing, err)
	})
	return group.Wait()
}

// unlessEnded drops the error of work that was cancelled.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}
