package agents

import (
	"slices"
	"strings"
)

// ResumeArguments returns the arguments with which an agent goes on with its last conversation.
// They keep the flags that it was first given, and leave out its first prompt.
func (p *Preset) ResumeArguments(given []string) []string {
	resumes := func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return slices.Contains(p.ResumedBy, name)
	}
	if len(p.Resume) == 0 || slices.ContainsFunc(given, resumes) {
		return given
	}
	arguments := slices.Clone(p.Resume)
	for i, word := range given {
		// Only the agent knows which flags take a value, so whatever follows a flag stays.
		if strings.HasPrefix(word, "-") || i > 0 && strings.HasPrefix(given[i-1], "-") && !strings.Contains(given[i-1], "=") {
			arguments = append(arguments, word)
		}
	}
	return arguments
}
