package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"atelier/sessions/lazy"
)

// The limits on one file's variables, and on one value.
const (
	MaxVariables = 100
	MaxValue     = 4 << 10
)

var variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// Variables is a table of plain variables. A value is text, a whole number or a boolean.
type Variables map[string]any

// Pairs returns them as NAME=VALUE, in the order of their names.
func (v Variables) Pairs() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, fmt.Sprintf("%s=%v", name, v[name]))
	}
	return pairs
}

// CheckVariable says why no cage can be given a variable. It never quotes the value.
func CheckVariable(name, value string) error {
	switch {
	case !variableName().MatchString(name):
		name, _, _ = strings.Cut(name, "=")
		return fmt.Errorf("%.40q is no variable's name, which has only letters, digits and _", name)
	case len(value) > MaxValue || strings.ContainsRune(value, 0):
		return fmt.Errorf("%s must be text of at most %d KiB, with no zero byte", name, MaxValue>>10)
	}
	return nil
}

// check returns the first mistake, and the name that has it.
func (v Variables) check() (name string, _ error) {
	if len(v) > MaxVariables {
		return "", fmt.Errorf("has more than %d variables", MaxVariables)
	}
	keys := keysOf(reflect.ValueOf(Settings{}), "")
	for _, name := range slices.Sorted(maps.Keys(v)) {
		// Whatever follows a [table] belongs to it, so a setting that is added at the file's end lands here.
		if slices.ContainsFunc(keys, func(k key) bool { return k.name == name }) {
			return name, fmt.Errorf("has the setting %s in it: move that above the first [table]", name)
		}
		if err := CheckVariable(name, fmt.Sprint(v[name])); err != nil {
			return name, fmt.Errorf("has a mistake: %w", err)
		}
		switch v[name].(type) {
		case string, int64, bool:
		default: // a number such as 3.10 would lose its spelling
			return name, fmt.Errorf("needs the value of %s as text in quotes", name)
		}
	}
	return "", nil
}
