package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/agents"
	"atelier/sessions/config"
)

// addUsageHints makes an error about a subcommand's arguments show how the subcommand is used.
func addUsageHints(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		addUsageHints(command)
		check := command.Args
		if check == nil {
			continue
		}
		command.Args = func(command *cobra.Command, args []string) error {
			if err := check(command, args); err != nil {
				return fmt.Errorf("%w; the usage is `%s`, and --help says more", err, command.UseLine())
			}
			return nil
		}
	}
}

func addHelpHint(command *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
}

// unknownCommand is the error for a first word that is neither a command nor an agent.
func unknownCommand(root *cobra.Command, word string) error {
	similar := slices.Concat(agentsLike(word), root.SuggestionsFor(word))
	if len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean `atelier %s`? `atelier -- %s` would run it in a cage", word, similar[0], word)
	}
	return fmt.Errorf("unknown command %q; `atelier -- %s` would run it in a cage, and `atelier --help` lists the commands", word, word)
}

// agentsLike returns the agents whose names have the same first letters as a mistyped word.
func agentsLike(word string) []string {
	const letters = 3
	if len(word) < letters {
		return nil
	}
	dirs, _ := config.Locate() // the built-in agents need no folder
	start := strings.ToLower(word[:letters])
	return slices.DeleteFunc(agents.Names(dirs), func(name string) bool { return !strings.HasPrefix(name, start) })
}

// parseChoice returns the known value that word names, in any letter case or in the plural.
func parseChoice[T ~string](flag, word string, known ...T) (T, error) {
	plain := strings.ToLower(strings.TrimSpace(word))
	names := make([]string, len(known))
	for i, value := range known {
		names[i] = string(value)
		if plain == names[i] || plain == names[i]+"s" {
			return value, nil
		}
	}
	return "", fmt.Errorf("%s takes %s, not %.40q", flag, strings.Join(names, ", "), word)
}

// parseOptionalChoice is parseChoice for a flag that may be left out.
func parseOptionalChoice[T ~string](flag, word string, known ...T) (T, error) {
	if word == "" {
		return "", nil
	}
	return parseChoice(flag, word, known...)
}

// parseChoices is parseChoice for a flag that can be repeated.
func parseChoices[T ~string](flag string, words []string, known ...T) ([]T, error) {
	var chosen []T
	for _, word := range words {
		value, err := parseChoice(flag, word, known...)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, value)
	}
	return chosen, nil
}
