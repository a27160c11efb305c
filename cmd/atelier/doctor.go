package main

import (
	"slices"

	"github.com/spf13/cobra"
)

type doctorFlags struct{ json bool }

func doctorCommand() *cobra.Command {
	var flags doctorFlags
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to get what is missing",
		Args:  cobra.NoArgs,
		RunE:  flags.run,
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	return command
}

func (f *doctorFlags) run(cmd *cobra.Command, _ []string) error {
	findings := checkMachine(cmd.Context())
	if err := f.print(findings); err != nil {
		return err
	}
	if slices.ContainsFunc(findings, func(found finding) bool { return found.Status == statusMissing }) {
		return exitCode(1)
	}
	return nil
}

func (f *doctorFlags) print(findings []finding) error {
	if f.json {
		return printJSON(findings)
	}
	marks := map[status]string{statusOK: "✓", statusNote: "!", statusMissing: "✗"}
	var table [][]string
	for _, found := range findings {
		table = append(table, []string{marks[found.Status] + " " + found.Check, found.Detail})
		if found.Remedy != "" {
			table = append(table, []string{"", "→ " + found.Remedy})
		}
	}
	printTable(table)
	return nil
}
