package intent

import (
	"slices"
	"strings"

	"atelier/sessions/escape"
	"atelier/sessions/lazy"
	"atelier/sessions/workspace/guard"
)

const (
	// maxText bounds a text that is kept, and maxLooked what is looked at of a longer one. Both are in bytes.
	maxText   = 160
	maxLooked = 4096
	masked    = "****"
)

// summary has the first line of each argument that says what a call works on. Of the others it has at most the names.
func (a arguments) summary() string {
	v := a.values
	shown := slices.Concat(v[command], v[search], v[address], v[file], v[patched])
	if len(shown) == 0 {
		shown = v[label]
	}
	if len(shown) == 0 && len(a.others) > 0 {
		return "(" + strings.Join(a.others, ", ") + ")"
	}
	var lines []string
	for _, text := range shown {
		text = withoutContents(escape.Clip(text, maxLooked))
		line := firstLine(text)
		if line != strings.TrimSpace(text) {
			line += " …" // what follows may be a here-document
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " · ")
}

var (
	// printed matches text that goes to a file, or that is cut short. Its groups are what comes before and after.
	printed = lazy.Regexp(`(?s)((?:^|[;&|({\n])\s*(?:echo|printf)) (?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^"'\\;&|<>\n])*?` +
		`(?:( ?>>? ?[^&\s]| ?\| ?(?:sudo )?tee\b)|(?:"(?:\\.|[^"\\])*|'[^']*)?…$)`)
	hereString = lazy.Regexp(`<<< ?` + shellWord)
)

// withoutContents leaves out the text that a shell command plainly puts in a file.
func withoutContents(command string) string {
	return hereString().ReplaceAllString(printed().ReplaceAllString(command, "${1} …${2}"), "<<< …")
}

const (
	secretName = `[\w.-]*(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie|signature|\bsig|(?:api|access|private)key|[-_](?:key|pass|pwd))`
	shellWord  = `(?:"[^"]*"?|'[^']*'?|[^\s"'&;]+)`
)

var (
	// namedSecret has, as its group, what comes before a value that is a secret by where it stands.
	namedSecret = lazy.Regexp(`(?i)((?:` + secretName + `(?:_\w+)?["']?\s*[=:]\s*(?:bearer |basic |token )?|\s--` + secretName + `\s+|\bbearer |\bpassword is |\bsshpass -p ?))` + shellWord)
	userSecret  = lazy.Regexp(`(://[^\s/:@]*:)[^\s/]+(@)|(\s(?:-u|--user)[ =]?["']?[^\s:]+:)[^\s"']+`)
	longWord    = lazy.Regexp(`[\w+/~.=-]{16,}`)
)

// maskSecrets hides what looks like a secret. The gateway has hidden those that it knows.
func maskSecrets(text string) string {
	text = namedSecret().ReplaceAllString(text, "${1}"+masked)
	text = userSecret().ReplaceAllString(text, "${1}${3}"+masked+"${2}")
	return longWord().ReplaceAllStringFunc(text, func(word string) string {
		if guard.LooksSecret("text", []byte(word+"\n")) {
			return masked
		}
		return word
	})
}

// shorten cuts between words where it can, so that it leaves no start of a secret that was cut before it was masked.
func shorten(text string) string {
	if len(text) <= maxText {
		return strings.Clone(text)
	}
	if space := strings.LastIndexByte(text[:maxText], ' '); space > 0 {
		return text[:space] + " …"
	}
	return escape.Clip(text, maxText)
}
