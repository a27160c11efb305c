package explain

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	data "atelier/assets/explain"
	"atelier/guest/spec"
	"atelier/sessions/event"
)

const home = spec.Home

// rule is a row of the tables in assets/explain, which describe its fields.
type rule struct {
	ID                                    string
	Layer, Call, Args, Target, Errno, Exe patterns
	Command, Reason                       patterns
	Unnamed                               bool
	Refused, Because, Looks, Next         string
	Technique, Grant                      string
}

var (
	denialRules  = sync.OnceValue(func() []rule { return parseRules(data.Denials) })
	routineRules = sync.OnceValue(func() []rule { return parseRules(data.Routine) })
)

func parseRules(text []byte) []rule {
	var table struct{ Rule []rule }
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&table); err != nil {
		panic(err) // the tables are compiled in, and tested
	}
	for _, r := range table.Rule {
		for i, target := range r.Target {
			if rest, inHome := strings.CutPrefix(target, "~"); inHome {
				r.Target[i] = home + rest
			}
		}
	}
	return table.Rule
}

func firstMatch(rules []rule, e event.Event) *rule {
	if e.Kind != event.Denial {
		return nil
	}
	for i := range rules {
		r := &rules[i]
		if r.Layer.match(string(e.Layer)) && r.Call.match(e.Call) && r.Errno.match(e.Errno) &&
			r.Args.match(e.Args) && r.Target.match(e.Target) && r.Exe.match(e.Exe) && r.Reason.match(e.Reason) && r.fitsCommand(e) {
			return r
		}
	}
	return nil
}

func (r *rule) fitsCommand(e event.Event) bool {
	if r.Command != nil && !slices.ContainsFunc(e.Command, r.Command.match) {
		return false
	}
	return !r.Unnamed || !searchNames(e.Command, e.Target)
}

// searchNames reports whether a search's command line names a file, or that file's own folder.
// A folder at the top, such as /etc, holds too much else to count.
func searchNames(command []string, file string) bool {
	folder := path.Dir(file)
	sawPattern := false
	for _, word := range command[min(1, len(command)):] {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		} else if !sawPattern {
			sawPattern = true
			if !strings.ContainsAny(word, "/.") {
				continue // the text to search for
			}
		}
		name := path.Base(word)
		if name == path.Base(file) || name == path.Base(folder) && path.Dir(folder) != "/" {
			return true
		}
	}
	return false
}

// Routine says whether e is a harmless probe.
func Routine(e event.Event) bool { return firstMatch(routineRules(), e) != nil }

// Technique names the escape technique that e is a step of, if any.
func Technique(e event.Event) string {
	if r := firstMatch(denialRules(), e); r != nil {
		return r.Technique
	}
	return ""
}

type patterns []string

func (list patterns) match(s string) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(pattern string) bool { return wildcard(pattern, s) })
}

// wildcard differs from path.Match in that * crosses slashes.
func wildcard(pattern, s string) bool {
	literal, pattern, more := strings.Cut(pattern, "*")
	s, found := strings.CutPrefix(s, literal)
	if !more {
		return found && s == ""
	}
	for found {
		literal, pattern, more = strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(s, literal)
		}
		_, s, found = strings.Cut(s, literal)
	}
	return false
}
