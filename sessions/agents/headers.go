package agents

import (
	"regexp"
	"strings"

	"atelier/sessions/lazy"
)

// A header that is written as "Name: value" is judged as a member of a table of headers is: by its
// name, and the whole value goes.

var (
	// headerLine is a line or an argument of its own, and quotedHeader a part of a command.
	headerLine   = lazy.Regexp(`(?m)^[ \t]*(?:-H[ =]?|--[\w-]*headers?[ =])?([\w-]+)[ \t]*:[ \t]*([^\r\n]+)`)
	quotedHeader = lazy.Regexp(`(?:-H|--[\w-]*headers?)[ =]*\\?(?:"([\w-]+)[ \t]*:[ \t]*([^"\\\r\n]+)|'([\w-]+)[ \t]*:[ \t]*([^'\r\n]+))`)
	// fetched matches a value that a shell fills in, and the rest of a URL whose scheme was taken for a name.
	fetched = lazy.Regexp(`^(?i:(bearer|basic|token) *)?($|\$\(|` + "`" + `)|^//`)
	// headerFlag may take the name and the value as two arguments.
	headerFlag = lazy.Regexp(`^(-H|--[\w-]*headers?)$`)
	headerName = lazy.Regexp(`^[\w-]+:?$`)
)

func scrubHeaders(text string) string {
	for _, pattern := range []*regexp.Regexp{headerLine(), quotedHeader()} {
		var out strings.Builder
		copied := 0
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			at = at[2:]
			if at[0] < 0 {
				at = at[4:] // the other kind of quote
			}
			name := text[at[0]:at[1]]
			value := strings.TrimSpace(text[at[2]:at[3]])
			if isSecretName(name) && !holdsNothing(value) && !fetched().MatchString(value) {
				out.WriteString(text[copied:at[2]] + removed)
				copied = at[3]
			}
		}
		text = out.String() + text[copied:]
	}
	return text
}

// namesSecretHeader reports whether the argument after these two is a secret header's value.
func namesSecretHeader(flag, name string) bool {
	return headerFlag().MatchString(flag) && headerName().MatchString(name) && isSecretName(strings.TrimSuffix(name, ":"))
}
