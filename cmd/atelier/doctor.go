package main

import (
	"github.com/spf13/cobra"

	"atelier/sessions/diagnostics"
)

type doctorFlags struct {
	json, report bool
	vmm          string
}

func doctorCommand() *cobra.Command {
	var flags doctorFlags
	command := &cobra.Command{
		Use:   "doctor [--report [FILE]]",
		Short: "Check this machine, and say how to get what is missing",
		Long: "Check this machine, and say how to get what is missing. On Linux it starts the hypervisor\n" +
			"in its confinement, with no guest, and stops it again.\n\n" +
			"With --report, write one text file to attach to a bug report: FILE, or a new file in the current folder.\n" +
			diagnostics.ReportContents,
		Example: "  atelier doctor\n  atelier doctor --report",
		Args: func(cmd *cobra.Command, args []string) error {
			if flags.report {
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: flags.run,
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	command.Flags().BoolVar(&flags.report, "report", false, "write a file that is safe to attach to a bug report; a FILE of - is standard output")
	command.Flags().StringVar(&flags.vmm, "vmm", "", "check this `hypervisor`, in place of the one in your settings")
	command.MarkFlagsMutuallyExclusive("json", "report")
	return command
}

func (f *doctorFlags) run(cmd *cobra.Command, args []string) error {
	findings := checkMachine(cmd.Context(), f.vmm)
	if f.report {
		return writeBugReport(gatherBugReport(cmd, findings), args)
	}
	if err := f.print(findings); err != nil {
		return err
	}
	if anyMissing(findings) {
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
