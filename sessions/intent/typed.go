package intent

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"atelier/sessions/escape"
)

const (
	// maxTyped bounds the lines that wait for a request. They are only ever in memory: one may be a password.
	maxTyped = 64
	// compared is how much of a line has to be the same, in bytes. A terminal passes on at least that.
	compared = 160
	// maxLines is how far from each end of a prompt a typed line is looked for.
	maxLines = 32
)

// typedLines holds what the host has seen the user type or pass, and no turn has taken yet.
type typedLines struct {
	mu    sync.Mutex
	lines []typedLine
	// last is when a line was last sent, and lastOfWords when one had several words.
	last, lastOfWords time.Time
	// input is the start of a session's standard input, until inputSeen says that its first line has ended.
	input     []byte
	inputSeen bool
}

type typedLine struct{ text, essence string }

// Typed takes a line that has been sent to the session's terminal. It does not wait.
// Unless it is certain to be the owner's, and as they left it, only its time counts.
func (s *Session) Typed(line string, certain bool) {
	s.typed.mu.Lock()
	defer s.typed.mu.Unlock()
	s.typed.addLocked(line, certain)
}

// Passed takes the arguments of the user's command.
func (s *Session) Passed(arguments []string) {
	for _, argument := range arguments {
		if _, value, found := strings.Cut(argument, "="); found && strings.HasPrefix(argument, "-") {
			argument = value
		}
		s.Typed(argument, true)
	}
}

// Input takes the next bytes of a session's standard input, where that is no terminal. Only the first line counts.
func (s *Session) Input(p []byte) {
	t := &s.typed
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inputSeen {
		return
	}
	t.input = append(t.input, p[:min(len(p), maxLooked-len(t.input))]...)
	if end := bytes.IndexAny(t.input, "\r\n"); end >= 0 || len(t.input) == maxLooked {
		t.endInputLocked()
	}
}

// EndInput says that the session's standard input has ended.
func (s *Session) EndInput() {
	s.typed.mu.Lock()
	defer s.typed.mu.Unlock()
	s.typed.endInputLocked()
}

func (t *typedLines) endInputLocked() {
	// The input may be read from the user's terminal, whose answer to a program's query begins with a control.
	line := firstLine(string(t.input))
	t.addLocked(line, !strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' || r == unicode.ReplacementChar }))
	t.input, t.inputSeen = nil, true
}

func (t *typedLines) addLocked(text string, certain bool) {
	line := firstLine(text)
	if line == "" {
		return
	}
	t.last = time.Now()
	if strings.Contains(line, " ") {
		t.lastOfWords = t.last
	}
	if certain {
		t.lines = append(t.lines[max(len(t.lines)+1-maxTyped, 0):], typedLine{strings.Clone(escape.Clip(line, maxLooked)), essence(line)})
	}
}

// since reports whether a line has been sent after a time, and whether one of several words has.
func (t *typedLines) since(then time.Time) (line, words bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last.After(then), t.lastOfWords.After(then)
}

// take returns the host's own copy of the oldest line that the prompts have, or "". So an argument comes
// before a piped file, and a request's first line before its others. All those lines have then served.
func (t *typedLines) take(prompts []string) (found string) {
	sent := map[string]bool{}
	for _, prompt := range prompts {
		lines := outerLines(prompt)
		for i, line := range lines {
			// A single word, such as a typed "y", could stand by chance in the midst of any text.
			if line = essence(line); line != "" && (i == 0 || i == len(lines)-1 || strings.Contains(line, " ")) {
				sent[line] = true
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = slices.DeleteFunc(t.lines, func(typed typedLine) bool {
		served := sent[typed.essence]
		if served && found == "" {
			found = typed.text
		}
		delete(sent, typed.essence) // the same request may have been typed again, for a later turn
		return served
	})
	return found
}

// outerLines returns the lines at both ends of a prompt. An agent puts its input before the request, or after it.
func outerLines(prompt string) []string {
	first := strings.SplitN(prompt, "\n", maxLines+1)
	if len(first) <= maxLines {
		return first
	}
	last := strings.Split(prompt[max(len(prompt)-maxLooked, 0):], "\n")
	return append(first[:maxLines], last[max(len(last)-maxLines, 0):]...)
}

// essence leaves out what agents change in a request: opencode puts it in quotes.
func essence(line string) string {
	line = strings.Join(strings.Fields(withoutQuotes.Replace(line[:min(len(line), 2*compared)])), " ")
	return line[:min(len(line), compared)]
}

func firstLine(text string) string {
	text = strings.TrimSpace(text)
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return strings.TrimSpace(text[:end])
	}
	return text
}
