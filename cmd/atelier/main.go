// Atelier runs coding agents in cages inside a microVM, and shows what they try.
//
// This package only parses the command line and prints. newCommandLine lists every command.
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"atelier/sessions/control"
)

// newCommandLine returns the tree of commands, which it lists in the order of the help.
func newCommandLine() *cobra.Command {
	root := rootCommand()
	addGroup(root, "Sessions:",
		agentsCommand(),
		attachCommand(),
		cpCommand(),
		execCommand(),
		renameCommand(),
		killCommand(),
		lsCommand(),
		pauseCommand(),
		publishCommand(),
		resumeCommand(),
		runCommand(),
		shareCommand(),
		stopCommand())
	addGroup(root, "Network and credentials:",
		allowCommand(),
		answerCommand(),
		denyCommand(),
		loginCommand(),
		questionsCommand(),
		registryCommand(),
		rulesCommand(),
		secretCommand(),
		trustCommand())
	addGroup(root, "Journal:",
		logCommand(),
		replayCommand(),
		reportCommand(),
		whyCommand())
	addGroup(root, "Workspace:",
		applyCommand(),
		diffCommand(),
		discardCommand(),
		folderCommand(),
		openCommand(),
		undoCommand(),
		workspaceCommand())
	const setUp = "Set-up and containment:"
	addGroup(root, setUp,
		addCommand(),
		consoleCommand(),
		demoCommand(),
		doctorCommand(),
		imageCommand(),
		initCommand(),
		prepareCommand(),
		toolchainsCommand(),
		verifyCommand())
	root.SetCompletionCommandGroupID(setUp)
	root.SetHelpCommandGroupID(setUp)

	// The help leaves these out.
	root.AddCommand(workstationCommand(), cloudCommand())
	root.AddCommand(releaseCommands()...)

	addUsageHints(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func main() {
	lipgloss.EnableLegacyWindowsANSI(os.Stdout)
	lipgloss.EnableLegacyWindowsANSI(os.Stderr)
	// Only a project's workstation keeps a log. In a client, the records would land on the user's terminal.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	command, err := newCommandLine().ExecuteContextC(context.Background())
	if err == nil {
		return
	}
	if code, isCode := errors.AsType[exitCode](err); isCode {
		os.Exit(int(code))
	}
	say("%v", err)
	if _, passes := command.Annotations[passesExitCode]; passes {
		os.Exit(control.OwnFailure)
	}
	os.Exit(1)
}

// exitCode is an error that ends the program with no message.
type exitCode int

func (c exitCode) Error() string { return "exit " + strconv.Itoa(int(c)) }

// passesExitCode annotates a command that exits with its session's code. Atelier's own failure
// then has a code of its own.
const passesExitCode = "passes-exit-code"
