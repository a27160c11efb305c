package diagnostics

import (
	"cmp"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"atelier/sessions/lazy"
)

// scrubber takes what may be private out of free text, such as an error. It replaces the values that
// are known to be private, and then all that has the shape of one. In doubt it replaces.
type scrubber struct {
	placeholders privateValues
	// values has the longest first, so that a folder goes before the home folder that it is in.
	values []string
}

func newScrubber(private privateValues) scrubber {
	values := slices.SortedFunc(maps.Keys(private), func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	})
	return scrubber{placeholders: private, values: values}
}

// restOfPath runs to the colon that follows a path in an error, since a file's name may have spaces.
const restOfPath = `[^:;,"'` + "`" + `\n]*`

var (
	settingsMistake = lazy.Regexp(`(\.toml(?::\d+)?): .*`)
	quoted          = lazy.Regexp(`"(?:\\.|[^"\\\n])*"?`)
	url             = lazy.Regexp(`\b[A-Za-z][\w+.-]*://\S+`)
	pathInFolder    = lazy.Regexp(`(<(?:home|project|variable|setting)>)[/\\]` + restOfPath)
	absolutePath    = lazy.Regexp(`(^|[\s=('` + "`" + `])((?:~?/|[A-Za-z]:\\|\\\\)[^\s:;,]` + restOfPath + `)`)
	systemPath      = lazy.Regexp(`^/(?:usr|etc|dev|proc|sys|s?bin|lib)/`)
	credential      = lazy.Regexp(`(?i)\b([\w-]*(?:token|secret|passw(?:or)?d|passphrase|credential|authorization|cookie|api[-_]?key)[\w-]*\s*[=:]\s*(?:bearer |basic )?|bearer )\S+`)
	variable        = lazy.Regexp(`\b([A-Z][A-Z0-9_]+=)\S+`)
	email           = lazy.Regexp(`[\w.+-]+@`)
	ipAddress       = lazy.Regexp(`\b\d{1,3}(?:\.\d{1,3}){3}\b|[0-9A-Fa-f]*(?::[0-9A-Fa-f]{0,4}){2,7}`)
	dottedName      = lazy.Regexp(`(?:[\pL\pN_-]+\.)+\pL[\pL\pN_-]+`)
	ownFile         = lazy.Regexp(`^[a-z-]+\.(?:toml|json|lock|sock|log|stderr|img|erofs|gpg)$`)
	longWord        = lazy.Regexp(`[\w+/=-]{16,}`)
	// plainPart is a piece of a long word that a person could have made up, as in qemu-system-x86_64.
	plainPart = lazy.Regexp(`^(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,10}|[a-z0-9]{1,7}|deb\d+u\d+)$`)
)

func (s scrubber) text(text string) string {
	text = s.replaceKnown(text)
	// A mistake in a settings file may quote any part of the file.
	text = settingsMistake().ReplaceAllString(text, "$1: <left out>")
	// Errors quote the values that came from the user or the guest.
	text = quoted().ReplaceAllString(text, "<text>")
	text = url().ReplaceAllString(text, "<url>")
	text = pathInFolder().ReplaceAllString(text, "$1/<path>")
	text = replacePaths(text)
	text = credential().ReplaceAllString(text, "$1<secret>")
	text = variable().ReplaceAllString(text, "$1<variable>")
	text = email().ReplaceAllString(text, "<user>@")
	text = ipAddress().ReplaceAllStringFunc(text, replaceAddress)
	text = longWord().ReplaceAllStringFunc(text, replaceToken)
	return dottedName().ReplaceAllStringFunc(text, replaceName)
}

func (s scrubber) replaceKnown(text string) string {
	for _, value := range s.values {
		placeholder := s.placeholders[value]
		if placeholder == "<secret>" {
			text = strings.ReplaceAll(text, value, placeholder)
		} else {
			text = replaceWord(text, value, placeholder)
		}
	}
	return text
}

// replaceWord leaves a value alone inside a longer word, such as the user "al" in "already".
func replaceWord(text, word, placeholder string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, word)
		if !found {
			return out.String() + text
		}
		out.WriteString(before)
		joinedBefore := before != "" && isLetter(before[len(before)-1]) && isLetter(word[0])
		joinedAfter := after != "" && isLetter(after[0]) && isLetter(word[len(word)-1])
		isPlaceholder := strings.HasSuffix(before, "<") && strings.HasPrefix(after, ">")
		if joinedBefore || joinedAfter || isPlaceholder {
			out.WriteString(word)
		} else {
			out.WriteString(placeholder)
		}
		text = after
	}
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// replacePaths keeps a path in one of the system's folders, and searches the text after it again.
func replacePaths(text string) string {
	return absolutePath().ReplaceAllStringFunc(text, func(match string) string {
		parts := absolutePath().FindStringSubmatch(match)
		lead, found := parts[1], parts[2]
		if !systemPath().MatchString(found) {
			return lead + "<path>"
		}
		kept, rest, hasRest := strings.Cut(found, " ")
		if !hasRest {
			return match
		}
		return lead + kept + " " + replacePaths(rest)
	})
}

func replaceAddress(text string) string {
	address, err := netip.ParseAddr(text)
	if err != nil {
		// An IPv6 address may be followed by a colon.
		address, err = netip.ParseAddr(strings.TrimSuffix(text, ":"))
	}
	if err != nil || address.IsLoopback() || address.IsUnspecified() {
		return text
	}
	return "<address>"
}

func replaceToken(word string) string {
	parts := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("_+/=-", r) })
	if slices.ContainsFunc(parts, func(part string) bool { return !plainPart().MatchString(part) }) {
		return "<token>"
	}
	return word
}

// replaceName replaces what may be the name of a host or of one of the user's files.
func replaceName(name string) string {
	if ownFile().MatchString(name) {
		return name
	}
	return "<name>"
}

var (
	logField   = lazy.Regexp(`(?:^| )([\w.-]+)=("(?:\\.|[^"\\])*"|\S*)`)
	logTime    = lazy.Regexp(`^[\dTZ:.+-]+$`)
	stackStart = lazy.Regexp(`^goroutine \d+ .*\]:$`)
	stackCall  = lazy.Regexp(`^((?:created by )?[\w./%~-]+\.[\w.()*\[\]-]+?)(?:\([^()]*\)| in goroutine \d+)$`)
	stackFile  = lazy.Regexp(`^\t(.+\.(?:go|s):\d+)(?: \+0x.*| fp=0x.*)?$`)
)

// lines scrubs a log or a program's stderr. It keeps the fields of log records and the frames of Go's stack traces.
func (s scrubber) lines(text string) []string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	inStack := false
	for i, line := range lines {
		inStack = stackStart().MatchString(line) || inStack && line != ""
		// A frame is a line with the function, and then one with its file.
		hasFile := i+1 < len(lines) && stackFile().MatchString(lines[i+1])
		switch {
		case strings.HasPrefix(line, "time="):
			lines[i] = s.logRecord(line)
		case inStack && hasFile && stackCall().MatchString(line):
			lines[i] = stackCall().FindStringSubmatch(line)[1]
		case inStack && stackFile().MatchString(line):
			// The folders are those of the machine that built the program.
			lines[i] = "    " + path.Base(stackFile().FindStringSubmatch(line)[1])
		default:
			lines[i] = s.text(line)
		}
	}
	return lines
}

// logRecord scrubs each value of a line that slog wrote, and drops whatever is not a field.
func (s scrubber) logRecord(line string) string {
	var fields []string
	for _, field := range logField().FindAllStringSubmatch(line, -1) {
		key, value := field[1], field[2]
		if key == "time" && logTime().MatchString(value) {
			fields = append(fields, "time="+value)
			continue
		}
		if unquoted, err := strconv.Unquote(value); err == nil {
			value = unquoted
		}
		// The key is scrubbed with the value, since it may say that the value is a secret.
		scrubbed := s.text(key + "=" + value)
		if key, value, _ := strings.Cut(scrubbed, "="); strings.Contains(value, " ") {
			scrubbed = key + `="` + value + `"`
		}
		fields = append(fields, scrubbed)
	}
	return strings.Join(fields, " ")
}
