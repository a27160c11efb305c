package tui

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"

	"atelier/sessions/control"
	"atelier/sessions/lazy"
	"atelier/sessions/screen"
)

const defaultPrefix = `ctrl+\`

var prefixPattern = lazy.Regexp(`^(ctrl\+([a-gkln-z\\\]^_]|space)|(ctrl\+)?alt\+[!-~]|f([1-9]|1[0-2]))$`)

// parsePrefix accepts a key as people write it: "Ctrl+B", "ctrl-b", "C-b" or "^B".
func parsePrefix(text string) (string, error) {
	key := strings.ToLower(strings.Join(strings.Fields(cmp.Or(text, defaultPrefix)), ""))
	key = regexp.MustCompile(`^(control[-+]|ctrl-|c-|\^)`).ReplaceAllString(key, "ctrl+")
	key = regexp.MustCompile(`^(alt-|m-)`).ReplaceAllString(key, "alt+")
	if !prefixPattern().MatchString(key) {
		return "", fmt.Errorf(`the prefix %q is not a key that can be kept from the agent; use one like "ctrl+b", "alt+a" or "f12"`, text)
	}
	return key, nil
}

func (a *app) isPrefix(key tea.KeyPressMsg) bool {
	key.Mod &^= tea.ModCapsLock | tea.ModNumLock | tea.ModScrollLock
	return key.Keystroke() == a.Prefix
}

// slotHasKeyboard reports whether neither an overlay nor a side pane has the keyboard.
func (a *app) slotHasKeyboard() bool { return len(a.overlays) == 0 && a.focused == nil }

// atLiveTerminal reports whether the keyboard is with a terminal whose program takes keys.
func (a *app) atLiveTerminal() bool {
	return a.slotHasKeyboard() && a.slot.scroll == nil && a.slot.live(a) && !a.demoHasKeyboard()
}

// scrolledByMouse reports whether the keyboard is with a scrollback that the next key ends.
func (a *app) scrolledByMouse() bool {
	return a.slotHasKeyboard() && a.slot.scroll != nil && a.slot.scroll.byMouse
}

// typing reports whether keys go to a session.
func (a *app) typing() bool { return !a.prefixed && a.atLiveTerminal() && a.mayType() }

// sendKey passes a key to the session, if keys go there.
func (a *app) sendKey(key tea.KeyPressMsg) {
	switch {
	case !a.typing():
	case a.slot.start != nil && key.Keystroke() == "ctrl+c": // kept for later, it would end the command as soon as that ran
		a.askKillCurrent()
	default:
		a.pressed[key.Code] = true
		a.slot.send(control.Input{Key: &screen.Key{Key: uv.Key(key)}})
	}
}

// activeKeys returns the bindings in force. There are none while keys go to a session.
func (a *app) activeKeys() []binding {
	switch {
	case a.prefixed:
		return a.bindings
	case len(a.overlays) > 0:
		return a.overlayKeys(a.topOverlay())
	case a.focused != nil:
		return slices.Concat(a.focused.keys(), a.paneKeys())
	case a.slot.scroll != nil:
		return slices.Concat(a.scrollMovementKeys(), a.scrollKeys(), []binding{a.paletteBinding()})
	case a.demoHasKeyboard():
		return a.presenter.keys()
	case !a.slot.live(a):
		return a.endedKeys()
	}
	return nil
}

// press handles a key that did not go straight to a session.
func (a *app) press(key tea.KeyPressMsg) tea.Cmd {
	isModifier := tea.KeyLeftShift <= key.Code && key.Code <= tea.KeyIsoLevel5Shift
	if isModifier {
		return nil
	}
	a.notice = notice{}
	a.lastPress = time.Now()
	switch {
	case a.prefixed:
		a.prefixed = false
		return a.pressAfterPrefix(key)
	case a.isPrefix(key):
		a.prefixed = true
		return nil
	case a.scrolledByMouse():
		a.slot.scroll = nil // as in any terminal, typing goes back to the bottom
		a.sendKey(key)
		return nil
	case a.atLiveTerminal():
		return a.refuse("You are watching; " + a.Prefix + " d leaves")
	}
	if b, found := findBinding(a.activeKeys(), key); found {
		return a.runBinding(b, key)
	}
	if reason := a.whyNot(a.activeKeys(), key); reason != "" {
		return a.refuse(reason)
	}
	if input := a.activeInput(); input != nil {
		input.press(key)
		return nil
	}
	return a.refuseKey(key)
}

// whyNot explains a key that is bound but does not apply now.
func (a *app) whyNot(bindings []binding, key tea.KeyPressMsg) string {
	bound := slices.DeleteFunc(slices.Clone(bindings), func(b binding) bool { return !b.has(key.String()) })
	if top := a.topOverlay(); top != nil && top.excuse != nil && len(bound) > 0 && top.excuse() != "" {
		return top.excuse()
	}
	b, _ := find(bound, func(b binding) bool { return b.whyNot != "" })
	return b.whyNot
}

// refuseKey answers a key that has no meaning here, and leaves the hints in sight.
func (a *app) refuseKey(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	reason := name + " does nothing here"
	if b, found := findBinding(a.activeKeys(), tea.KeyPressMsg{Text: strings.ToUpper(name)}); found && a.mayUse(b) {
		reason = "It takes a capital " + strings.ToUpper(name)
	}
	a.refuse(reason)
	a.notice.besideHints = true
	return nil
}

func (a *app) pressAfterPrefix(key tea.KeyPressMsg) tea.Cmd {
	if a.isPrefix(key) {
		a.sendKey(key)
		return nil
	}
	b, found := findBinding(a.bindings, key)
	switch {
	case !found && key.String() == "esc":
		return nil
	case !found:
		return a.refuse(cmp.Or(a.prefixBinding(key.String()).whyNot, fmt.Sprintf("%s does nothing; %s %s lists the keys", key, a.Prefix, helpKey)))
	case a.mayUse(b) && b.keys != paletteKey: // the palette has the actions of the view that is open
		a.closeAll()
	}
	return a.runBinding(b, key)
}

func findBinding(bindings []binding, key tea.KeyPressMsg) (binding, bool) {
	return find(bindings, func(b binding) bool { return b.has(key.String()) && b.applies() })
}

func (a *app) mayUse(b binding) bool { return !b.decides || !a.Watch }

func (a *app) runBinding(b binding, key tea.KeyPressMsg) tea.Cmd {
	switch {
	case !a.mayUse(b):
		return a.refuse("You are watching: only the owner can do that")
	case b.runKey != nil:
		return b.runKey(key.String())
	}
	return b.run()
}
