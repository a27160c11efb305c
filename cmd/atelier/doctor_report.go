package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/diagnostics"
)

// gatherBugReport never fails, since the report is needed most when things are broken.
func gatherBugReport(cmd *cobra.Command, findings []finding) diagnostics.Report {
	var report diagnostics.Report
	for _, found := range findings {
		report.Findings = append(report.Findings, diagnostics.Finding{Check: found.Check, Status: string(found.Status), Detail: found.Detail, Remedy: found.Remedy})
	}
	report.Dirs, _ = config.Locate() // the findings have the failure
	report.Project, report.ProjectErr = openProject(cmd)
	if report.ProjectErr == nil {
		report.State, report.StateErr = describe(cmd.Context(), report.Project)
	}
	return report
}

// writeBugReport writes to the file that args name, or else to a new one in the current folder.
func writeBugReport(report diagnostics.Report, args []string) error {
	name := time.Now().Format("atelier-report-20060102-150405.txt")
	if len(args) > 0 {
		name = args[0]
	}
	text := report.Text()
	if name == "-" {
		_, err := fmt.Print(text)
		return err
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	file, err := createNew(path, 0o600)
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	_, writeErr := file.WriteString(text)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	say("wrote %s\n%s", path, diagnostics.ReportContents)
	return nil
}
