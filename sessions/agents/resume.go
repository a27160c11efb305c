package agents

import (
	"slices"
	"strings"
	"unicode"
)

// ResumeArguments returns the arguments with which an agent goes on with its conversation. They keep
// the flags that it was first given, and leave out its first prompt. With a twin, which is another
// session of the agent in the workspace, the latest conversation may be the twin's.
func (p *Preset) ResumeArguments(given []string, hasTwin bool) []string {
	if hasTwin {
		return slices.Concat(p.ResumeByChoice, p.FlagsIn(given))
	}
	return slices.Concat(p.Resume, p.FlagsIn(given))
}

// FlagsIn leaves out of an agent's arguments its prompt, and the flags that choose a conversation.
func (p *Preset) FlagsIn(given []string) (arguments []string) {
	isFlag := func(word string) bool { return strings.HasPrefix(word, "-") }
	for i := 0; i < len(given); i++ {
		// Only the agent knows which flags take a value, so a flag and the word after it stay or go together.
		group := given[i : i+1]
		if isFlag(given[i]) && !strings.Contains(given[i], "=") && i+1 < len(given) && !isFlag(given[i+1]) {
			group = given[i : i+2]
			i++
		}
		name, _, _ := strings.Cut(group[0], "=")
		takesList := slices.Contains(p.ValueFlags, name+"...")
		for takesList && len(group) > 1 && i+1 < len(given) && !isFlag(given[i+1]) {
			group = group[:len(group)+1]
			i++
		}
		isPrompt := !takesList && !slices.Contains(p.ValueFlags, name) && strings.ContainsFunc(strings.Join(group, ""), unicode.IsSpace)
		if isFlag(name) && name != "--" && !isPrompt && !slices.Contains(p.ResumedBy, name) {
			arguments = append(arguments, group...)
		}
	}
	return arguments
}
