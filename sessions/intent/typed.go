package intent

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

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
	lines []string
	last  time.Time
	// input is the line so far of a session's standard input, and inputLines counts those before it.
	input      []byte
	inputLines int
}

// Typed takes a line that the user has sent to the session's terminal. It does not wait.
func (s *Session) Typed(line string) {
	s.typed.mu.Lock()
	defer s.typed.mu.Unlock()
	s.typed.addLocked(line)
}

// Passed takes the arguments of the user's command.
func (s *Session) Passed(arguments []string) {
	for _, argument := range arguments {
		if _, value, found := strings.Cut(argument, "="); found && strings.HasPrefix(argument, "-") {
			argument = value
		}
		s.Typed(argument)
	}
}

// Input takes the next bytes of a session's standard input. Of a pipe, only the first line counts.
func (s *Session) Input(p []byte, isTerminal bool) {
	t := &s.typed
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(p) > 0 && (isTerminal || t.inputLines == 0) {
		end := bytes.IndexAny(p, "\r\n")
		if end < 0 {
			end = len(p)
		}
		t.input = append(t.input, p[:min(end, maxLooked-len(t.input))]...)
		if end == len(p) {
			return
		}
		t.endInputLocked()
		p = p[end+1:]
	}
}

// EndInput says that the session's standard input has ended.
func (s *Session) EndInput() {
	s.typed.mu.Lock()
	defer s.typed.mu.Unlock()
	s.typed.endInputLocked()
}

func (t *typedLines) endInputLocked() {
	const backspace = '\x7f'
	var line []rune
	for i, part := range strings.Split(string(t.input), string(backspace)) {
		if i > 0 && len(line) > 0 {
			line = line[:len(line)-1]
		}
		line = append(line, []rune(ansi.Strip(part))...)
	}
	t.addLocked(string(line))
	t.input = t.input[:0]
	t.inputLines++
}

func (t *typedLines) addLocked(text string) {
	if line := firstLine(text); line != "" {
		t.lines = append(t.lines[max(len(t.lines)+1-maxTyped, 0):], strings.Clone(escape.Clip(line, maxLooked)))
		t.last = time.Now()
	}
}

func (t *typedLines) since(then time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last.After(then)
}

// take returns the host's own copy of a line that one of the prompts has, or "". A line serves once.
func (t *typedLines) take(prompts []string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, prompt := range prompts {
		for i, line := range outerLines(prompt) {
			// A single word, such as a typed "y", could stand by chance in the midst of any text.
			sent := essence(line)
			if sent == "" || i > 0 && !strings.Contains(sent, " ") {
				continue
			}
			if at := slices.IndexFunc(t.lines, func(typed string) bool { return essence(typed) == sent }); at >= 0 {
				found := t.lines[at]
				t.lines = slices.Delete(t.lines, at, at+1)
				return found
			}
		}
	}
	return ""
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
