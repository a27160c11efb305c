package intent

import (
	"path"
	"slices"
	"strings"

	"atelier/guest/wire"
	"atelier/sessions/lazy"
)

// An agent runs a call's command through a shell, inside a script of its own:
//
//	Claude Code  bash -c "source SNAPSHOT && eval 'COMMAND' < /dev/null && pwd -P >| FILE"
//	Gemini CLI   bash -c "shopt …; ( trap … EXIT; COMMAND ); __code=$?; …", or with { COMMAND; }
//	Codex        bash -lc COMMAND, or a script that ends in exec bash -c 'COMMAND'
//	opencode     bash -c COMMAND
var (
	openers = []string{"eval ", "{ ", "( ", "-c ", "-lc ", "EXIT "}
	closers = []string{" && pwd", " }", " )"}
)

// minCutMatch is how much of a command has to be there where the guest has cut a long line short.
const minCutMatch = 32

var (
	withoutQuotes = strings.NewReplacer(`'`, "", `"`, "", `\`, "")
	scriptFlag    = lazy.Regexp(`^-[a-z]*c[a-z]*$`)
)

func isScriptFlag(word string) bool { return scriptFlag().MatchString(word) }

// plainCommand leaves out what an agent's quoting and wrapping change.
func plainCommand(text string) string {
	words := strings.Fields(strings.ReplaceAll(withoutQuotes.Replace(text), ";", " "))
	return strings.ReplaceAll(strings.Join(words, " "), " < /dev/null", "")
}

// commandLine is what a process was started with, ready to be held against calls.
type commandLine struct {
	words []string
	// starts has the line from each place at which a call's command could begin. Those in cutStarts break off.
	starts, cutStarts []string
	// tail is the end of a line that the guest has cut short, from its first whole word.
	tail    string
	isShell bool
}

func readCommandLine(p wire.Process) commandLine {
	words, cut := p.Command, len(p.Command) > 1 && p.Command[len(p.Command)-1] == "…"
	if cut {
		words = words[:len(words)-1]
	}
	words = clipWords(words)
	line := commandLine{words: words, starts: []string{plainCommand(strings.Join(words, " "))}}
	for i := 1; i < len(words)-1; i++ {
		line.isShell = line.isShell || strings.HasSuffix(words[i-1], "sh") && strings.HasPrefix(words[i], "-")
	}
	if line.isShell {
		script := plainCommand(words[len(words)-1])
		line.starts = slices.Concat(line.starts, []string{script}, afterOpeners(script))
	}
	if cut {
		_, line.tail, _ = strings.Cut(plainCommand(p.Tail[:min(len(p.Tail), maxLooked)]), " ")
		line.starts, line.cutStarts = afterOpeners(line.tail), line.starts
	}
	return line
}

// clipWords bounds the work for each call. An honest guest has cut a line shorter than this.
func clipWords(words []string) []string {
	room := maxLooked
	for i, word := range words {
		if room -= len(word) + 1; room < 0 {
			return words[:i]
		}
	}
	return words
}

// afterOpeners returns a script from each of its openers on. Of very many, the last count.
func afterOpeners(script string) (starts []string) {
	for at := len(script) - 1; at >= 0 && len(starts) < maxValues; at-- {
		for _, opener := range openers {
			if (at == 0 || script[at-1] == ' ') && strings.HasPrefix(script[at:], opener) {
				starts = append(starts, script[at+len(opener):])
			}
		}
	}
	return starts
}

// beginsWith reports whether a script begins with a command, and then closes it or, if it is whole, ends.
func beginsWith(script, command string, whole bool) bool {
	rest, found := strings.CutPrefix(script, command)
	return found && (whole && rest == "" || slices.ContainsFunc(closers, func(closer string) bool { return strings.HasPrefix(rest, closer) }))
}

var searchPrograms = []string{"rg", "grep", "ugrep", "find", "bfs", "fd"}

// matches returns the length of the longest of a call's commands that the line runs, or 0.
func (l commandLine) matches(c signs) (length int) {
	for _, wanted := range c.commands {
		if slices.ContainsFunc(l.starts, func(start string) bool { return beginsWith(start, wanted, true) }) ||
			slices.ContainsFunc(l.cutStarts, func(start string) bool { return beginsWith(start, wanted, false) }) {
			length = max(length, len(wanted))
		}
		for _, start := range l.cutStarts {
			if len(start) >= minCutMatch && strings.HasPrefix(wanted, start) {
				length = max(length, len(start))
			}
		}
		if len(l.tail) >= minCutMatch && strings.HasSuffix(wanted, l.tail) {
			length = max(length, len(l.tail))
		}
	}
	isSearch := len(l.words) > 1 && (slices.Contains(searchPrograms, path.Base(l.words[0])) || l.words[0] == "git" && l.words[1] == "grep")
	for _, pattern := range c.searches {
		if isSearch && slices.ContainsFunc(l.words[1:], func(word string) bool { return strings.TrimPrefix(word, "--glob=") == pattern }) {
			length = max(length, len(pattern))
		}
	}
	return length
}

var (
	redirection = lazy.Regexp(`>>?\|?\s*([^\s;&|<>()]+)`)
	leadingCd   = lazy.Regexp(`^\s*cd +([^\s;&|<>()]+) *(?:&&|;|\n)`)
	separator   = lazy.Regexp(`[;&|()\n]|\d?[<>].*?(?:[;&|()\n]|$)`)
	quotedWord  = lazy.Regexp(`(?s)(?:-l?c +)?(?:'[^']*'?|"(?:\\.|[^"\\])*"?)`)
	// In quotes, an operator is only text.
	withoutOperators = strings.NewReplacer(";", "_", "&", "_", "|", "_", "(", "_", ")", "_", "<", "_", ">", "_", "\n", "_")
)

// writtenBy returns the paths that a shell command plainly writes. It knows nothing of what programs do.
func writtenBy(text string) (paths []string) {
	if at := strings.Index(text, "<<"); at >= 0 {
		text = text[:at] + firstLine(text[at:]) // a here-document follows
	}
	text = withoutQuotes.Replace(quotedWord().ReplaceAllStringFunc(text, func(word string) string {
		if word[0] == '-' {
			return word // another shell's script
		}
		return withoutOperators.Replace(word)
	}))
	for _, found := range redirection().FindAllStringSubmatch(text, maxValues) {
		paths = append(paths, found[1])
	}
	for _, simple := range separator().Split(text, -1) {
		words := strings.Fields(simple)
		switch {
		case len(words) < 2:
		case slices.Contains([]string{"touch", "rm", "mv", "tee"}, words[0]):
			paths = append(paths, words[1:]...)
		case words[0] == "cp", words[0] == "sed" && strings.HasPrefix(words[1], "-i"):
			paths = append(paths, words[len(words)-1])
		}
	}
	if folder := leadingCd().FindStringSubmatch(text); folder != nil {
		paths = paths[:min(len(paths), maxValues)]
		for i, name := range paths {
			if !path.IsAbs(name) {
				paths[i] = path.Join(folder[1], name)
			}
		}
	}
	return paths
}
