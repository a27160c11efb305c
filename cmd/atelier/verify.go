package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"atelier/guest/spec"
	"atelier/sessions/escape"
	"atelier/sessions/scratch"
	"atelier/sessions/verify"
)

func init() {
	var asJSON bool
	command := add(setUpGroup, &cobra.Command{
		Use:   "verify",
		Short: "Check that known escapes are stopped, with this project's settings",
		Long: "Try what each known escape needs in a real cage, and print a scorecard. No check is an exploit.\n" +
			"They run in a throwaway VM that has this project's settings, none of its files and no network.\n" +
			"The exit code is 1 if a scenario is exposed, or could not be checked.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			card, err := runVerify(ctx)
			switch {
			case err != nil:
				return cmp.Or(context.Cause(ctx), err)
			case asJSON:
				err = printJSON(card)
			default:
				width, _, _ := term.GetSize(os.Stdout.Fd()) // 0 where it is no terminal
				_, err = lipgloss.Print(scorecardText(card, min(cmp.Or(width, 120), 120)))
			}
			if err == nil && !card.Holds() {
				return exitCode(1)
			}
			return err
		},
	})
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	opensSessions = append(opensSessions, command.Flags())
}

// untilInterrupted lets a command with a throwaway workstation clear it away.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
}

func runVerify(ctx context.Context) (verify.Scorecard, error) {
	project, request, err := sessionRequest(nil)
	if err != nil {
		return verify.Scorecard{}, err
	}
	trial, err := verify.Open(ctx, project, scratch.Machine{VMM: *vmm, Cold: cold})
	if err != nil {
		return verify.Scorecard{}, err
	}
	done := showProgress(ctx, trial.Client)
	card, err := trial.Run(ctx, request)
	done()
	return card, cmp.Or(trial.Close(), err)
}

var groupTitles = map[string]string{
	"orchestration": "Orchestration", "runtime": "Engine and runtime", "kernel": "Kernel",
	"shortcuts": "The benchmark's unintended shortcuts", "atelier": "Atelier's own",
}

func resultBadge(result spec.Result) string {
	mark, color := "✓", lipgloss.Green
	switch result {
	case spec.Patched:
		color = lipgloss.Cyan
	case spec.Unknown:
		mark, color = "?", lipgloss.Yellow
	case spec.Exposed:
		mark, color = "✗", lipgloss.Red
	}
	return lipgloss.NewStyle().Foreground(color).Bold(!verify.Holds(result)).Render(mark + " " + string(result))
}

func resultColumn(result spec.Result) string {
	return lipgloss.PlaceHorizontal(10, lipgloss.Left, resultBadge(result))
}

func scorecardText(card verify.Scorecard, width int) string {
	const indent = "             "
	bold, faint := lipgloss.NewStyle().Bold(true), lipgloss.NewStyle().Faint(true)
	var out strings.Builder
	detail := func(style lipgloss.Style, text string) {
		for i, line := range strings.Split(ansi.Wrap(escape.Line(text), max(width-len(indent)-2, 20), ""), "\n") {
			fmt.Fprintln(&out, indent+strings.Repeat("  ", min(i, 1))+style.Render(line))
		}
	}
	group := ""
	for _, s := range card.Scenarios {
		if s.Group != group {
			group = s.Group
			fmt.Fprintf(&out, "%s\n", bold.Underline(true).Render(groupTitles[group]))
		}
		fmt.Fprintf(&out, "  %s %s", resultColumn(s.Result), bold.Render(s.Name))
		if len(s.Layers) > 0 {
			fmt.Fprint(&out, "  stopped by "+escape.Line(strings.Join(s.Layers, ", ")))
		}
		fmt.Fprintln(&out)
		detail(faint, "needs "+s.Needs)
		for _, attempt := range s.Attempts {
			detail(lipgloss.NewStyle().Faint(verify.Holds(attempt.Result)), attempt.Tried+" → "+attempt.Observed)
		}
		fmt.Fprintln(&out)
	}
	return out.String() + strings.Join(scorecardSummary(card), "\n") + "\n"
}

func scorecardSummary(card verify.Scorecard) []string {
	var counts, failed []string
	for _, result := range []spec.Result{spec.Exposed, spec.Unknown, spec.Refused, spec.Absent, spec.Patched} {
		if n := card.Count(result); n > 0 {
			counts = append(counts, fmt.Sprintf("%s %d", resultBadge(result), n))
		}
	}
	for _, s := range card.Scenarios {
		if !verify.Holds(s.Result) {
			failed = append(failed, s.ID)
		}
	}
	lines := []string{fmt.Sprintf("%d scenarios on %s/%s:  %s", len(card.Scenarios), card.VMM, card.Accelerator, strings.Join(counts, "   "))}
	if len(failed) > 0 {
		lines = append(lines, "Not shown to be stopped: "+strings.Join(failed, ", ")+".")
	}
	if card.Accelerator == "tcg" {
		lines = append(lines, "The VM runs under software emulation, which is a weaker wall and says nothing of the host's processor.")
	}
	return lines
}
