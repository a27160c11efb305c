package agents

import (
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/lazy"
)

// Place is a table in the user's settings on the host. In VariablesFrom, one with no files is the shell.
type Place struct {
	// Files are in the home, or absolute, and the strongest comes first. An absolute one may be a pattern.
	Files []string `toml:"files"`
	// At leads from the top of a file to the table, with dots. A * stands for each member, and
	// {a.b} for the first value that the files have at a.b.
	At string `toml:"at"`
}

// table is an object in a parsed settings file.
type table struct {
	file    string
	path    []string
	members map[string]any
	// inProject says that the file lies in the project's folder, so the project may have written it.
	inProject bool
}

// setting is a value of the user's, with where it came from in words.
type setting struct {
	value, from string
	inProject   bool
}

// isUsers reports whether the setting has a value that the project cannot have written.
func (s setting) isUsers() bool { return s.value != "" && !s.inProject }

func (t table) get(name string) setting {
	from := strings.Join(append(slices.Clone(t.path), name), ".") + " in " + inWords(t.file)
	switch value := t.members[name].(type) {
	case nil, map[string]any, []any:
		return setting{}
	default:
		return setting{strings.TrimSpace(fmt.Sprint(value)), from, t.inProject}
	}
}

// names expands the patterns. Of the files in a folder of drop-ins, the last is the strongest.
func (p Place) names() (names []string) {
	for _, name := range p.Files {
		if !isAbsolute(name) || !strings.Contains(name, "*") {
			names = append(names, name)
			continue
		}
		if !filepath.IsAbs(name) {
			continue // another system's
		}
		matches, _ := filepath.Glob(name)
		for _, match := range slices.Backward(matches) {
			if !strings.HasPrefix(filepath.Base(match), ".") {
				names = append(names, filepath.ToSlash(match))
			}
		}
	}
	return names
}

// innermost matches a {reference} that has no other inside it.
var innermost = lazy.Regexp(`\{[^{}]*\}`)

// steps splits a Place's At, and fills in its references. A value may hold a dot, and stays one step.
func steps(at string, layers iter.Seq[table]) []string {
	const separator = "\x00"
	at = strings.ReplaceAll(at, ".", separator)
	for range strings.Count(at, "{") {
		at = innermost().ReplaceAllStringFunc(at, func(reference string) string {
			steps := strings.Split(strings.Trim(reference, "{}"), separator)
			last := len(steps) - 1
			for top := range layers {
				for _, holder := range top.follow(steps[:last]) {
					if value := holder.get(steps[last]).value; value != "" {
						return value
					}
				}
			}
			return "?" // which leads nowhere
		})
	}
	return strings.FieldsFunc(at, func(r rune) bool { return r == 0 })
}

func (t table) follow(steps []string) (found []table) {
	if len(steps) == 0 {
		return []table{t}
	}
	for _, name := range slices.Sorted(maps.Keys(t.members)) {
		members, isTable := t.members[name].(map[string]any)
		if isTable && (steps[0] == "*" || steps[0] == name) {
			inner := table{t.file, append(slices.Clone(t.path), name), members, t.inProject}
			found = append(found, inner.follow(steps[1:])...)
		}
	}
	return found
}
