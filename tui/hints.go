package tui

import (
	"slices"
	"strings"
	"time"
)

// prefixHints are the keys after the prefix that the hint bar names, the most useful first.
var prefixHints = strings.Fields("r e j w a l : g n c o z [ space u d ?")

// hintBar lists the keys in force, or shows a notice.
func (a *app) hintBar() string {
	t := a.theme
	hasNotice := time.Now().Before(a.notice.until)
	if hasNotice && !a.notice.besideHints {
		return a.fit(" "+a.notice.text, a.width)
	}
	bindings := a.activeKeys()
	lead := " "
	top := a.topOverlay()
	switch {
	case a.prefixed:
		bindings = a.hintedPrefixKeys()
		lead = t.badge.Render(a.Prefix) + " "
	case top != nil && !top.full:
		lead = t.warnBadge.Render("Atelier") + " "
	case bindings == nil || a.scrolledByMouse():
		bindings = a.hintedPrefixKeys()
		lead = " " + t.key.Render(a.Prefix) + t.dim.Render(" then  ")
		hasNotice = false // keys go to the session again
	}
	if hasNotice {
		lead += a.notice.text + "   "
	}
	hints, last := a.hints(bindings)
	for {
		text := lead + strings.Join(slices.Concat(hints, last), "   ")
		if a.measure(text) < a.width || len(hints) == 0 {
			return a.fit(text, a.width)
		}
		hints = hints[:len(hints)-1]
	}
}

func (a *app) hintedPrefixKeys() (hinted []binding) {
	for _, key := range prefixHints {
		hinted = append(hinted, a.prefixBinding(key))
	}
	return hinted
}

// hints describes what each key would do now. The last ones stay when room is short: the way out, and the help.
func (a *app) hints(bindings []binding) (hints, last []string) {
	taken := map[string]bool{} // the first binding of a key that applies is the one that runs
	for _, b := range bindings {
		if !b.applies() || taken[b.keys] {
			continue
		}
		taken[b.keys] = true
		if b.shownHint() == "" || !a.mayUse(b) {
			continue
		}
		hint := a.theme.key.Render(b.firstKey()) + " " + a.theme.dim.Render(b.shownHint())
		switch {
		case b.keys == helpKey:
			last = append(last, hint)
		case b.firstKey() == "esc", b.hint == "detach":
			last = slices.Insert(last, 0, hint)
		default:
			hints = append(hints, hint)
		}
	}
	return hints, last
}
