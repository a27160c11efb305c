package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/agents"
	"atelier/sessions/config"
)

type agentsFlags struct{ json, forgetAddresses bool }

func agentsCommand() *cobra.Command {
	var flags agentsFlags
	command := &cobra.Command{
		Use:   "agents",
		Short: "List the agents, with their versions and credentials",
		Args:  cobra.NoArgs,
		RunE:  flags.run,
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	command.Flags().BoolVar(&flags.forgetAddresses, "forget-addresses", false, "forget the model addresses that you confirmed")
	command.MarkFlagsMutuallyExclusive("json", "forget-addresses")
	return command
}

func (f *agentsFlags) run(cmd *cobra.Command, _ []string) error {
	if f.forgetAddresses {
		return forgetAddresses()
	}
	project, err := openProject(cmd)
	if err != nil {
		return err
	}
	settings, err := project.Load()
	if err != nil {
		return err
	}
	secrets, err := project.Dirs.Secrets()
	if err != nil {
		return err
	}
	// One broken preset does not hide the others.
	rows, failures := agentRows(project, settings, secrets)
	if f.json {
		return errors.Join(failures, printJSONArray(rows))
	}
	printAgents(rows)
	return failures
}

// agentRow is an element of `agents --json`.
type agentRow struct {
	Name       string `json:"name"`
	Summary    string `json:"summary"`
	Version    string `json:"version,omitempty"`
	Credential string `json:"credential,omitempty"`
	Untested   bool   `json:"untested,omitempty"`
	// Addresses are the user's own base URLs.
	Addresses []string `json:"addresses,omitempty"`
}

func agentRows(project config.Project, settings config.Config, secrets []config.StoredSecret) (rows []agentRow, failures error) {
	// Only the secrets' names are needed, so no keyring is unlocked and no command is run.
	isStored := func(name string) bool {
		return slices.ContainsFunc(secrets, func(secret config.StoredSecret) bool { return secret.Name == name })
	}
	for _, name := range agents.Names(project.Dirs) {
		preset, err := agents.Load(project.Dirs, name)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		version, _, err := preset.Version(project.Dirs, settings.Pin)
		failures = errors.Join(failures, err)
		credentials, addresses, err := preset.Credentials(project, isStored)
		if err != nil {
			say("%s cannot start: %v", name, err)
		}
		rows = append(rows, agentRow{
			Name: name, Summary: preset.Summary, Version: version,
			Credential: strings.Join(credentials, ", "), Untested: preset.Untested, Addresses: addresses,
		})
	}
	return rows, failures
}

func printAgents(rows []agentRow) {
	table := [][]string{{"AGENT", "VERSION", "CREDENTIAL", ""}}
	for _, agent := range rows {
		credential := cmp.Or(agent.Credential, "none")
		if len(agent.Addresses) > 0 {
			credential += " at " + strings.Join(agent.Addresses, ", ")
		}
		summary := agent.Summary
		if agent.Untested {
			summary += " (untested)"
		}
		table = append(table, []string{agent.Name, agent.Version, credential, summary})
	}
	printTable(table)
}
