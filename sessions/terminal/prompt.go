package terminal

import (
	"slices"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"

	"atelier/sessions/control"
	"atelier/sessions/screen"
)

const (
	// maxPrompt bounds what is kept of a line, and seenOfPrompt is how much of it has to be on the screen. Both are in characters.
	maxPrompt    = 200
	seenOfPrompt = 12
)

// FirstPrompt returns the start of the first line of several words that was typed and sent, or "".
func (t *Terminal) FirstPrompt() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.firstPrompt
}

// followTypingLocked keeps the line that is being typed.
func (t *Terminal) followTypingLocked(input control.Input, byOwner bool) {
	key := input.Key
	t.byVisitor = len(t.typed) > 0 && t.byVisitor || !byOwner
	switch {
	case input.Suggested || key != nil && key.Released:
	case key == nil:
		t.addTypedLocked(string(input.Paste[:min(len(input.Paste), 4*maxPrompt)]))
	case key.Text != "":
		t.addTypedLocked(key.Text)
	case key.Code == uv.KeyBackspace:
		t.typed = t.typed[:max(len(t.typed)-1, 0)]
	case key.Code == uv.KeyEnter:
		line := strings.TrimSpace(string(t.typed))
		if t.program.Sent != nil && !t.byVisitor {
			t.program.Sent(line)
		}
		if t.firstPrompt == "" && t.isPromptLocked(line) {
			t.firstPrompt = line
			signal(t.changed)
		}
		t.typed = nil
	case key.Mod.Contains(uv.ModCtrl) && (key.Code == 'c' || key.Code == 'u'):
		t.typed = nil
	}
}

func (t *Terminal) addTypedLocked(text string) {
	t.typed = append(t.typed, []rune(text)...)
	t.typed = t.typed[:min(len(t.typed), maxPrompt)]
}

// isPromptLocked leaves out an agent's own commands, and what the program has hidden, as it does a passphrase.
func (t *Terminal) isPromptLocked(line string) bool {
	if !strings.ContainsFunc(line, unicode.IsSpace) || line[0] == '/' || line[0] == '!' {
		return false
	}
	letters := []rune(line)
	start := string(letters[:min(len(letters), seenOfPrompt)])
	return slices.ContainsFunc(t.screen.Frame().Lines, func(shown screen.Line) bool { return strings.Contains(shown.String(), start) })
}
