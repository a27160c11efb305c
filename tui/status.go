package tui

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/escape"
)

// segment is a piece of the status line. An empty one takes no room.
type segment struct {
	text string
	// brief, if set, replaces the text when room is short.
	brief string
}

func segmentsNow(sources []func() segment) (segments []segment) {
	for _, source := range sources {
		if s := source(); s.text != "" {
			segments = append(segments, s)
		}
	}
	return segments
}

// shortenings has a saving for each segment, from left to right.
func shortenings(segments []segment) (savings []func()) {
	for i, s := range segments {
		savings = append(savings, func() { segments[i].text = cmp.Or(s.brief, s.text) })
	}
	return savings
}

// statusLine has the project, the sessions' tabs and the segments. It makes one saving after another
// until every session has its tab.
func (a *app) statusLine() (string, []tab) {
	project, machine := a.projectLabel(), a.machineLabels()
	reminders, facts := segmentsNow(a.reminders), segmentsNow(a.facts)
	whole := tabStyle{nameWidth: 24, words: true}
	styles := tabStyles{whole, whole, whole}
	savings := []func(){
		func() { machine = machine[1:] },
		func() { styles.service.words = false },
		func() { machine = machine[1:] },
		func() { styles.other.nameWidth = 16 },
	}
	savings = append(savings, shortenings(reminders)...)
	savings = append(savings,
		func() { styles.other.words = false },
		func() { styles.service.hidden = true },
		func() { styles.current = tabStyle{nameWidth: 16} })
	savings = append(savings, shortenings(facts)...)
	for range reminders {
		savings = append(savings, func() { reminders = reminders[1:] })
	}
	savings = append(savings,
		func() { styles.other.nameWidth = 10 },
		func() { styles.other.nameWidth = 0 })
	for {
		left, right := project+machine[0], ""
		for _, s := range slices.Concat(reminders, facts) {
			right += " " + s.text + " "
		}
		text, tabs, fits := a.tabs(styles, a.measure(left), a.width-a.measure(right)-1)
		if fits && a.measure(left+text+right) < a.width || len(savings) == 0 {
			return a.spread(left+text, right, a.width), tabs
		}
		savings[0]()
		savings = savings[1:]
	}
}

func (a *app) projectLabel() string {
	name := "atelier"
	if a.hasState() {
		name = ansi.Truncate(escape.Line(filepath.Base(a.state.Project)), 24, "…")
	}
	return " " + a.theme.key.Render(name)
}

// machineLabels names the VM at three lengths. Even the shortest warns of emulation.
func (a *app) machineLabels() []string {
	t := a.theme
	machine := escape.Line(strings.TrimSuffix(a.state.VMM+"/"+a.state.Accelerator, "/"))
	dot := t.dim.Render(" · ")
	switch {
	case a.state.Accelerator == "tcg":
		named := dot + t.warn.Render(machine+" emulated")
		return []string{named + t.dim.Render(" (slower, less isolated) "), named + " ", dot + t.warn.Render("emulated")}
	case a.state.VMM != "":
		named := dot + t.dim.Render(machine) + " "
		return []string{named, named, ""}
	}
	return make([]string, 3)
}

func (a *app) oldKernelSegment() segment {
	days := a.state.OldKernelDays
	if days == 0 {
		return segment{}
	}
	t := a.theme
	return segment{t.warn.Render(fmt.Sprintf("kernel %d days old: ", days)) + t.key.Render("atelier image update"), t.warn.Render("old kernel")}
}
