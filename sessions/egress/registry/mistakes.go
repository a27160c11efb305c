package registry

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"atelier/sessions/lazy"
)

// What is said about a user's settings takes no text from them, since any of it may be a password.

var (
	yamlMistake = lazy.Regexp(`^yaml: (unmarshal errors:\s+)?(?:line (\d+):)?`)
	// usualVariable is a name that is unlikely to be a password which begins with $.
	usualVariable = lazy.Regexp(`^[A-Z][A-Z0-9_]{0,63}$`)
)

// describeMistake says where a decoder failed, and why.
func describeMistake(content []byte, err error) string {
	if bytes.IndexByte(content, 0) >= 0 {
		return "(save it as UTF-8)"
	}
	if mistake, is := errors.AsType[*xml.SyntaxError](err); is {
		reason := "it is not well-formed XML"
		switch {
		case strings.HasPrefix(mistake.Msg, "invalid character entity"):
			reason = "write & as &amp;"
		case strings.HasPrefix(mistake.Msg, "invalid UTF-8"):
			reason = "save it as UTF-8"
		case strings.HasPrefix(mistake.Msg, "element <"), strings.HasPrefix(mistake.Msg, "unexpected EOF"):
			reason = "an element is not closed"
		}
		return fmt.Sprintf("at line %d (%s)", mistake.Line, reason)
	}
	if mistake, is := errors.AsType[*toml.DecodeError](err); is {
		line, _ := mistake.Position()
		return fmt.Sprintf("at line %d (it is not the TOML that is expected there)", line)
	}
	found := yamlMistake().FindStringSubmatch(err.Error())
	if found == nil {
		return "or too complex"
	}
	reason := "(it is not YAML: check the quotes, brackets and indentation)"
	if found[1] != "" {
		reason = "(a key is repeated, or has the wrong kind of value)"
	}
	if found[2] == "" {
		return reason
	}
	return "near line " + found[2] + " " + reason
}

// noteUnset says that a registry gets no login, for want of a variable.
func (d *discovery) noteUnset(registry, name string) {
	if !usualVariable().MatchString(name) {
		name = "a variable"
	}
	note := fmt.Sprintf("%s gets no login: your settings take it from %s, which is not set in your shell", registry, name)
	if !slices.Contains(d.Notes, note) {
		d.Notes = append(d.Notes, note)
	}
}
