package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxName is in characters.
const maxName = 40

// IsID reports whether a word is a session's number, and so no name.
func IsID(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

func inName(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }

// CheckName returns a session's name as it is kept: a word that every command can take.
func CheckName(text string) (string, error) {
	name := strings.Join(strings.Fields(text), "-")
	switch {
	case name == "" || utf8.RuneCountInString(name) > maxName:
		return "", fmt.Errorf("a session's name has 1 to %d characters", maxName)
	case IsID(name):
		return "", errors.New("a session's name cannot be a number; add a letter")
	case name[0] == '-' || strings.ContainsFunc(name, func(r rune) bool { return !inName(r) && r != '-' && r != '_' }):
		return "", errors.New("a session's name has letters, digits, _ and -, and does not begin with -")
	}
	return name, nil
}

// fillers say nothing of a task.
var fillers = strings.Fields("a an the please can could would you i we me my our to of in on for and that this is it")

// NameOfTask makes a name of a task's first telling words. It returns "" if there are none.
func NameOfTask(task string) string {
	const most, longest = 3, 12
	words := slices.DeleteFunc(strings.FieldsFunc(strings.ToLower(task), func(r rune) bool { return !inName(r) }), func(word string) bool {
		return slices.Contains(fillers, word) || utf8.RuneCountInString(word) > longest
	})
	name, _ := CheckName(strings.Join(words[:min(len(words), most)], "-"))
	return name
}

// Named returns the sessions that a word means, oldest first. Those that run outrank those that have
// ended, and a session's own name outranks another's program.
func (s State) Named(word string) []Session {
	for _, ended := range []bool{false, true} {
		for _, name := range []func(Session) string{func(s Session) string { return s.Name }, func(s Session) string { return s.Program }} {
			found := slices.DeleteFunc(slices.Clone(s.Sessions), func(s Session) bool {
				return (s.State == Exited) != ended || !strings.EqualFold(name(s), word)
			})
			if len(found) > 0 {
				return found
			}
		}
	}
	return nil
}

// NeedsUser reports whether a session can do no more until its user acts.
func (s Session) NeedsUser() bool { return s.State == Asking || s.State == Waiting && !s.Service }
