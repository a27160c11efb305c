package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/demo"
	"atelier/sessions/escape"
	"atelier/sessions/verify"
	"atelier/tui"
)

func init() {
	add(setUpGroup, &cobra.Command{
		Use:   "demo",
		Short: "Watch a scripted agent go wrong in a real cage",
		Long: "Watch a scripted agent do honest work, meet a poisoned instruction and try to get out, in about two minutes.\n" +
			"It needs no key, no account and no network, and touches none of your projects.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !isTerminal(os.Stdout) {
				return errors.New("the demo needs a terminal; `atelier verify` prints its scorecard without one")
			}
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			return runDemo(ctx)
		},
	}).Flags().AddFlag(sessionFlags.Lookup("vmm"))
}

func runDemo(ctx context.Context) error {
	dirs, err1 := config.Locate()
	settings, err2 := dirs.Settings()
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	show, err := demo.Open(ctx, dirs, *vmm)
	if err != nil {
		return err
	}
	request, err := show.Request()
	if err != nil {
		return cmp.Or(show.Close(), err)
	}
	scenes, cues := make(chan control.Scene), make(chan control.Cue, 1)
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	parts, playing := errgroup.WithContext(ctx)
	parts.Go(func() error {
		err := show.Play(playing, demo.Audience{Scenes: scenes, Cues: cues, Draw: briefScorecard})
		if ctx.Err() == nil {
			return err
		}
		return nil
	})
	parts.Go(func() error {
		defer leave()
		_, err := tui.Run(playing, tui.Options{
			Client: show.Client, Start: &request, Name: config.UserName(), Prefix: settings.Prefix, Notify: "off", Demo: &tui.Demo{Scenes: scenes, Cues: cues},
		})
		if playing.Err() == nil {
			return err
		}
		return nil
	})
	err = parts.Wait()
	return cmp.Or(show.Close(), err)
}

// briefScorecard gives each scenario one line.
func briefScorecard(card verify.Scorecard, width int) []string {
	lines := strings.Split(lipgloss.Wrap(strings.Join(scorecardSummary(card), "\n"), width, ""), "\n")
	lines = append(lines, "")
	for _, s := range card.Scenarios {
		lines = append(lines, fmt.Sprintf("%s %-46s %s", resultColumn(s.Result), s.Name,
			lipgloss.NewStyle().Faint(true).Render(escape.Line(cmp.Or(strings.Join(s.Layers, ", "), s.Evidence)))))
	}
	return lines
}
