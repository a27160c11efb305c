//go:build manual

package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// releaseCommands has the command that writes the manual pages. Only the build that makes a release
// has it, because its Markdown library would slow every start.
func releaseCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use:    "manual FOLDER",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			root.DisableAutoGenTag = true
			quoteHelp(root)
			return doc.GenManTree(root, &doc.GenManHeader{Source: "Atelier", Manual: "Atelier manual"}, args[0])
		},
	}}
}

// quoteHelp keeps the layout of help that is in columns, which Markdown would run together.
func quoteHelp(command *cobra.Command) {
	if strings.Contains(command.Long, "  ") {
		command.Long = "```\n" + command.Long + "\n```"
	}
	for _, sub := range command.Commands() {
		quoteHelp(sub)
	}
}
