package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 256 << 10
	// maxOpen keeps the parser's recursion shallow.
	maxOpen = 1000
	// maxKeyParts bounds a dotted key, whose parsing takes time by the square of its parts.
	maxKeyParts = 32
)

// ReadText returns a file as UTF-8 with plain line ends, whichever way an editor saved it.
func ReadText(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return "", fmt.Errorf("%s must be an ordinary file of at most %d KiB", path, maxFileSize>>10)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFileSize), unicode.BOMOverride(transform.Nop)))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), err
}

// decode fills settings, a pointer to a struct, and reports the first mistake with its line.
func decode(path, text string, settings any) error {
	if strings.Count(text, "[")+strings.Count(text, "{") > maxOpen {
		return fmt.Errorf("%s has more than %d lists and tables", path, maxOpen)
	}
	if hasOverlongKey(text) {
		return fmt.Errorf("%s has a key of more than %d parts", path, maxKeyParts)
	}
	keys := keysOf(reflect.ValueOf(settings).Elem(), "")
	for _, key := range keys {
		if at := locate(text, key.name); key.takesTexts() && at.found && !at.listsTexts {
			return fmt.Errorf("%s:%d: %s must be %s", path, lineOf(text, key.name, ""), key.name, key.shape())
		}
	}
	err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(settings)
	if mistake, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := mistake.Position()
		if r := runeAt(text, line, column); r > 0x7f && r != '\ufffd' && strings.Contains(mistake.Error(), " character ") {
			// The parser would name its first byte.
			return fmt.Errorf("%s:%d: %q (%[3]U), as pasted text may have, cannot stand here: type a plain space or quote", path, line, r)
		}
		_, unknown := errors.AsType[*toml.StrictMissingError](err)
		return fmt.Errorf("%s:%d: %s", path, line, explain(mistake, unknown, keys))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, key := range keys {
		if variables, ok := key.value.Interface().(Variables); ok {
			if name, err := variables.check(); err != nil {
				return fmt.Errorf("%s:%d: %s %w", path, lineOf(text, key.name, name), key.name, err)
			}
		}
		if err := key.check(); err != nil {
			return fmt.Errorf("%s:%d: %s %w", path, lineOf(text, key.name, ""), key.name, err)
		}
	}
	return nil
}

// hasOverlongKey reads only the syntax, which takes time by the text's length. Decoding reports a mistake in that.
func hasOverlongKey(text string) bool {
	var overlong func(node *unstable.Node) bool
	overlong = func(node *unstable.Node) bool {
		parts := 0
		for children := node.Children(); children.Next(); {
			if children.Node().Kind == unstable.Key {
				parts++
			}
			if parts > maxKeyParts || overlong(children.Node()) {
				return true
			}
		}
		return false
	}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for parser.NextExpression() {
		if overlong(parser.Expression()) {
			return true
		}
	}
	return false
}

func runeAt(text string, line, column int) (r rune) {
	if lines := strings.Split(text, "\n"); line > 0 && line <= len(lines) && column > 0 && column <= len(lines[line-1]) {
		r, _ = utf8.DecodeRuneInString(lines[line-1][column-1:])
	}
	return r
}

// explain rewords the parser's error. The parser has no codes, so its text is all that tells a wrong type from bad syntax.
func explain(mistake *toml.DecodeError, unknown bool, keys []key) string {
	name := strings.ToLower(strings.Join(mistake.Key(), "."))
	named := func(name string) func(key) bool { return func(k key) bool { return k.name == name } }
	message := strings.TrimPrefix(mistake.Error(), "toml: ")
	wrongType := strings.HasPrefix(message, "cannot decode") || strings.HasPrefix(message, "cannot store")
	if i := slices.IndexFunc(keys, named(name)); i >= 0 && wrongType {
		return name + " must be " + keys[i].shape()
	}
	if service, found := strings.CutPrefix(name, "services."); found && wrongType {
		if slices.ContainsFunc(keys, named(service)) {
			return fmt.Sprintf("move %s above [services]", service)
		}
		return fmt.Sprintf(`a service is a name and a command in quotes, such as [services] and below it db = "redis-server", and %.60q is not`, service)
	}
	if !unknown {
		return message
	}
	if _, bare, nested := strings.Cut(name, "."); nested && slices.ContainsFunc(keys, named(bare)) {
		return fmt.Sprintf("unknown key %q: move %s above the first [table]", name, bare)
	}
	if slices.ContainsFunc(keysOf(reflect.ValueOf(Settings{}), ""), named(name)) {
		return fmt.Sprintf("a project may not set %q: it belongs in your own settings.toml", name)
	}
	var known []string
	for _, key := range keys {
		known = append(known, key.name)
	}
	return fmt.Sprintf("unknown key %.60q; the keys are %s", name, strings.Join(known, ", "))
}
