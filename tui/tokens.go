package tui

import (
	"fmt"

	"atelier/sessions/event"
)

// shortCount has four characters at most, and never rounds up.
func shortCount(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	units := "kMGTPE"
	for ; n >= 1000_000; n /= 1000 {
		units = units[1:]
	}
	if n < 10_000 {
		return fmt.Sprintf("%d.%d%c", n/1000, n/100%10, units[0])
	}
	return fmt.Sprintf("%d%c", n/1000, units[0])
}

// tokenUse is for a border. It is empty until a model has answered.
func (a *app) tokenUse(used event.Tokens) string {
	if used == (event.Tokens{}) {
		return ""
	}
	return a.theme.dim.Render("tokens " + shortCount(used.Input) + " in, " + shortCount(used.Output) + " out")
}

// tokenTotal is for a column.
func (a *app) tokenTotal(used event.Tokens) string {
	return choose(used == event.Tokens{}, "", a.theme.dim.Render(shortCount(used.Input+used.Output)))
}
