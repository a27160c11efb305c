package terminal

import (
	"bytes"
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
	// maxOverheard is more than a terminal delivers at once. Input in larger pieces is a pipe's.
	maxOverheard = 4096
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
	t.uncertain = len(t.typed) > 0 && t.uncertain || !byOwner
	t.suggested = len(t.typed) > 0 && t.suggested
	switch {
	case input.Suggested && !t.screen.Prompting(), key != nil && (key.Released || isModifier(key.Code)):
	case key == nil:
		t.suggested = t.suggested || input.Suggested
		t.addTypedLocked(string(input.Paste[:min(len(input.Paste), 4*maxPrompt)]))
	case key.Text != "":
		t.addTypedLocked(key.Text)
	case key.Code == uv.KeyBackspace && !key.Mod.Contains(uv.ModAlt) && !key.Mod.Contains(uv.ModCtrl):
		if t.unkept > 0 {
			t.unkept--
		} else {
			t.typed = t.typed[:max(len(t.typed)-1, 0)]
		}
	case key.Code == uv.KeyEnter || key.Mod.Contains(uv.ModCtrl) && key.Code == 'j':
		line := strings.TrimSpace(string(t.typed))
		if t.program.Sent != nil {
			t.program.Sent(line, !t.uncertain)
		}
		if t.firstPrompt == "" && !t.suggested && t.isPromptLocked(line) {
			t.firstPrompt = line
			signal(t.changed)
		}
		t.typed, t.unkept = nil, 0
	case key.Mod.Contains(uv.ModCtrl) && (key.Code == 'c' || key.Code == 'u'):
		t.typed, t.unkept = nil, 0
	case key.Code == uv.KeyTab && key.Mod.Contains(uv.ModShift): // agents change their mode by it
	default:
		t.uncertain = true // it may move the cursor, or delete or complete a word
	}
}

// isModifier is true of a key such as Shift, which kitty's protocol can report alone.
func isModifier(code rune) bool { return uv.KeyLeftShift <= code && code <= uv.KeyIsoLevel5Shift }

// Overhear follows the typing in input that reaches the program straight from the owner's own terminal.
// A terminal's answers to queries are no keys, so a program cannot put words in the owner's mouth.
func (t *Terminal) Overhear(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(p) > maxOverheard {
		t.uncertain, t.pasting = true, false
		return
	}
	var decoder uv.EventDecoder
	for len(p) > 0 && !t.lostTrack {
		n, decoded := decoder.Decode(p)
		taken := p[:max(n, 1)]
		p = p[len(taken):]
		switch decoded := decoded.(type) {
		case uv.PasteStartEvent:
			t.pasting = true
		case uv.PasteEndEvent:
			t.pasting = false
		case uv.KeyPressEvent:
			if t.pasting {
				t.followTypingLocked(control.Input{Paste: taken}, true)
			} else {
				t.followTypingLocked(control.Input{Key: &screen.Key{Key: uv.Key(decoded)}}, true)
			}
		case uv.UnknownEvent:
			// The rest of an answer that breaks off would pass for typing.
			t.lostTrack = len(taken) > 2 && bytes.ContainsAny(taken[1:2], "]P_^X")
			t.uncertain, t.pasting = true, t.pasting && len(taken) == 1
		}
	}
}

func (t *Terminal) addTypedLocked(text string) {
	t.typed = append(t.typed, []rune(text)...)
	t.unkept += max(len(t.typed)-maxPrompt, 0)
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
