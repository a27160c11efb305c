package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// place is where a key, or a table that holds it or that it holds, first stands in a file.
type place struct {
	found      bool
	isTable    bool
	listsTexts bool
	start, end int // of the key
	value      unstable.Range
}

func locate(text, name string) place {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for table := ""; parser.NextExpression(); {
		node := parser.Expression()
		path := ""
		at := place{found: true}
		for parts := node.Key(); parts.Next(); {
			part := parts.Node()
			path += strings.ToLower(string(part.Data)) + "."
			at.start, at.end = int(part.Raw.Offset), int(part.Raw.Offset+part.Raw.Length)
		}
		at.isTable = node.Kind != unstable.KeyValue
		if at.isTable {
			table = path
		} else {
			path = table + path
			at.value = node.Value().Raw
			at.listsTexts = node.Value().Kind == unstable.Array
			for items := node.Value().Children(); items.Next(); {
				at.listsTexts = at.listsTexts && items.Node().Kind == unstable.String
			}
		}
		if strings.HasPrefix(path, name+".") || !at.isTable && strings.HasPrefix(name+".", path) {
			return at
		}
	}
	return place{}
}

// lineOf returns the line that sets a key, or the later one that holds the given text.
func lineOf(text, name, holding string) int {
	start := locate(text, name).start
	return 1 + strings.Count(text[:start+max(0, strings.Index(text[start:], holding))], "\n")
}

// Grant sets a key of the project's file, such as limits.memory, or adds an item to it if it is
// a list. The user asked for this change, so the result counts as accepted.
func (p Project) Grant(name string, value any) error {
	text, err := ReadText(p.File())
	if err != nil {
		return err
	}
	_, untrusted, err := p.interpret(text)
	if err != nil {
		return err
	}
	if untrusted != nil {
		return errors.New(FileName + " has not been accepted: run `atelier trust` first")
	}
	if text, err = edit(text, name, value); err != nil {
		return err
	}
	if _, _, err := p.interpret(text); err != nil {
		return fmt.Errorf("cannot set %s, so set it by hand: %w", name, err)
	}
	if err := atomic.WriteFile(p.File(), strings.NewReader(text)); err != nil {
		return err
	}
	return p.Accept(digest(text))
}

func edit(text, name string, value any) (string, error) {
	keys := keysOf(reflect.ValueOf(Shared{}), "")
	index := slices.IndexFunc(keys, func(k key) bool { return k.name == name })
	if index < 0 {
		return "", fmt.Errorf("a project may not set %q", name)
	}
	encoded, err := toml.Marshal(map[string]any{"v": value})
	if err != nil {
		return "", err
	}
	literal := strings.TrimSpace(strings.TrimPrefix(string(encoded), "v = "))
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	at := locate(text, name)
	isList := keys[index].value.Kind() == reflect.Slice
	table, bare, nested := strings.Cut(name, ".")
	header := locate(text, table)
	insertAfter := func(from int, mark, addition string) string {
		cut := from + strings.Index(text[from:], mark) + 1
		return text[:cut] + addition + text[cut:]
	}
	switch {
	case at.found && isList:
		return insertAfter(at.end, "[", literal+", "), nil
	case at.found:
		return text[:at.value.Offset] + literal + text[at.value.Offset+at.value.Length:], nil
	case isList:
		return name + " = [" + literal + "]\n" + text, nil
	case nested && header.isTable:
		return insertAfter(header.end, "\n", bare+" = "+literal+"\n"), nil
	case nested && !header.found:
		return text + "[" + table + "]\n" + bare + " = " + literal + "\n", nil
	default:
		return name + " = " + literal + "\n" + text, nil
	}
}
