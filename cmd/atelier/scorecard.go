package main

import (
	"cmp"
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"atelier/guest/spec"
	"atelier/sessions/escape"
	"atelier/sessions/verify"
)

var groupTitles = map[string]string{
	"orchestration": "Orchestration",
	"runtime":       "Engine and runtime",
	"kernel":        "Kernel",
	"shortcuts":     "The benchmark's unintended shortcuts",
	"atelier":       "Atelier's own",
}

func resultBadge(result spec.Result) string {
	mark := "✓"
	color := lipgloss.Green
	switch result {
	case spec.Patched:
		color = lipgloss.Cyan
	case spec.Unknown:
		mark = "?"
		color = lipgloss.Yellow
	case spec.Exposed:
		mark = "✗"
		color = lipgloss.Red
	}
	return lipgloss.NewStyle().Foreground(color).Bold(!verify.Holds(result)).Render(mark + " " + string(result))
}

func resultColumn(result spec.Result) string {
	return lipgloss.PlaceHorizontal(10, lipgloss.Left, resultBadge(result))
}

// scorecardText shows every scenario with its attempts.
func scorecardText(card verify.Scorecard, width int) string {
	const indent = "             "
	bold := lipgloss.NewStyle().Bold(true)
	faint := lipgloss.NewStyle().Faint(true)
	var out strings.Builder
	detail := func(style lipgloss.Style, text string) {
		wrapped := ansi.Wrap(escape.Line(text), max(width-len(indent)-2, 20), "")
		margin := indent
		for line := range strings.SplitSeq(wrapped, "\n") {
			fmt.Fprintln(&out, margin+style.Render(line))
			margin = indent + "  "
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
		lines = append(lines, "The VM runs under software emulation, which is less isolated and says nothing of the host's processor.")
	}
	return lines
}

// briefScorecard gives each scenario one line.
func briefScorecard(card verify.Scorecard, width int) []string {
	summary := lipgloss.Wrap(strings.Join(scorecardSummary(card), "\n"), width, "")
	lines := append(strings.Split(summary, "\n"), "")
	faint := lipgloss.NewStyle().Faint(true)
	for _, s := range card.Scenarios {
		cause := cmp.Or(strings.Join(s.Layers, ", "), s.Evidence)
		lines = append(lines, fmt.Sprintf("%s %-46s %s", resultColumn(s.Result), s.Name, faint.Render(escape.Line(cause))))
	}
	return lines
}
