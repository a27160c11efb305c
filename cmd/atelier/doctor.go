package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
)

// finding is the outcome of one check.
type finding struct {
	Check  string `json:"check"`
	Status status `json:"status"`
	Detail string `json:"detail"`
	// Remedy is the command or step that mends it.
	Remedy string `json:"remedy,omitempty"`
}

type status string

const (
	fine    status = "ok"
	notable status = "note" // Atelier works, but less well
	missing status = "missing"
)

// checks are what doctor runs. A file adds its own in init.
var checks = []func(context.Context) []finding{checkSettings, checkHypervisor, checkGit, checkImages}

func init() {
	var asJSON bool
	command := add(setUpGroup, &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to get what is missing",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var findings []finding
			for _, check := range checks {
				findings = append(findings, check(cmd.Context())...)
			}
			if asJSON {
				err = printJSON(findings)
			} else {
				printFindings(findings)
			}
			if err == nil && slices.ContainsFunc(findings, func(f finding) bool { return f.Status == missing }) {
				return exitCode(1)
			}
			return err
		},
	})
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
}

func printFindings(findings []finding) {
	marks := map[status]string{fine: "✓", notable: "!", missing: "✗"}
	var table [][]string
	for _, f := range findings {
		table = append(table, []string{marks[f.Status] + " " + f.Check, f.Detail})
		if f.Remedy != "" {
			table = append(table, []string{"", "→ " + f.Remedy})
		}
	}
	printTable(table)
}

// found is a finding that is fine unless err says what is missing.
func found(check, detail string, err error, remedy string) finding {
	if err != nil {
		return finding{check, missing, err.Error(), remedy}
	}
	return finding{Check: check, Status: fine, Detail: detail}
}

func checkSettings(context.Context) []finding {
	dirs, err := config.Locate()
	if err == nil {
		err = errors.Join(writable(dirs.State), writable(dirs.Cache))
	}
	folders := found("folders", dirs.State+", "+dirs.Cache, err, "set ATELIER_HOME to a folder that you can write")
	settings, err := dirs.Settings()
	cpus, memory, shapeErr := settings.Shape()
	shape := fmt.Sprintf("the VM gets %d processors and %d MiB", cpus, memory)
	return []finding{folders, found("settings", shape, cmp.Or(err, shapeErr), "edit "+dirs.SettingsFile())}
}

func writable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "probe-")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}
