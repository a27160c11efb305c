package tui

import (
	"slices"
	"strings"
	"time"
)

// hintBar lists the keys in force, or shows a notice.
func (a *app) hintBar() string {
	t := a.theme
	if time.Now().Before(a.notice.until) {
		return a.fit(" "+a.notice.text, a.width)
	}
	bindings := a.activeKeys()
	lead := " "
	top := a.topOverlay()
	switch {
	case a.prefixed:
		lead = t.badge.Render(a.Prefix) + " "
	case top != nil && !top.full:
		lead = t.warnBadge.Render("Atelier") + " "
	case bindings == nil || a.scrolledByMouse():
		bindings = a.bindings
		lead = " " + t.key.Render(a.Prefix) + t.dim.Render(" then  ")
	}
	var hints []string
	var help string             // stays when room is short, since it leads to all the others
	hinted := map[string]bool{} // the first binding of a key outranks the rest
	for _, b := range bindings {
		if b.hint == "" || !b.applies() || !a.mayUse(b) || hinted[b.keys] {
			continue
		}
		hinted[b.keys] = true
		hint := t.key.Render(b.firstKey()) + " " + t.dim.Render(b.hint)
		if b.keys == helpKey {
			help = hint
		} else {
			hints = append(hints, hint)
		}
	}
	for {
		text := lead + strings.Join(append(slices.Clone(hints), help), "   ")
		text = strings.TrimRight(text, " ")
		if a.measure(text) <= a.width || len(hints) == 0 {
			return a.fit(text, a.width)
		}
		hints = hints[:len(hints)-1]
	}
}
