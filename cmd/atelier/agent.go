package main

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/control"
)

func init() {
	name := sessionFlags.String("agent", "", "give the command the programs, rules and credentials of the agent `NAME`")
	noSetup := sessionFlags.Bool("no-setup", false, "start without running the project's setup command")
	onRequest = append(onRequest, func(project config.Project, request *control.StartRequest) error {
		request.NoSetup = *noSetup
		if *name == "" {
			return nil
		}
		request.Agent = *name
		_, err := agents.Load(project.Dirs, *name) // before a VM starts for nothing
		return err
	})

	var asJSON, forget bool
	list := add(sessionGroup, &cobra.Command{
		Use: "agents", Short: "List the agents, with their versions and credentials", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if forget {
				return forgetAddresses()
			}
			return listAgents(asJSON)
		},
	})
	list.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	list.Flags().BoolVar(&forget, "forget-addresses", false, "take back your yes to each address of a model")
	list.MarkFlagsMutuallyExclusive("json", "forget-addresses")
}

func isAgent(word string) bool {
	dirs, err := config.Locate()
	return err == nil && agents.Exists(dirs, strings.ToLower(word))
}

// agentsLike returns the agents whose names begin as a mistyped word does.
func agentsLike(word string) []string {
	dirs, _ := config.Locate() // the built-in ones are found without
	return slices.DeleteFunc(agents.Names(dirs), func(name string) bool {
		return len(word) < 3 || !strings.HasPrefix(name, strings.ToLower(word[:3]))
	})
}

// startAgent serves `atelier AGENT ARGUMENT...`. In a pipeline it does as `atelier run` would.
func startAgent(cmd *cobra.Command, args []string) error {
	cmd.Annotations = map[string]string{passesExitCode: ""}
	own, rest := splitFlags(args[1:])
	if err := cmd.Flags().Parse(own); err != nil {
		return err
	}
	command := append([]string{strings.ToLower(args[0])}, rest...)
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		return openSession(cmd.Context(), command)
	}
	project, request, err := sessionRequest(command)
	if err != nil {
		return err
	}
	warnIfUntrusted(project)
	if err := confirmAddresses(cmd.Context(), project, request); err != nil {
		return err
	}
	return runOnPipes(cmd.Context(), started(project), request, os.Stdout, os.Stderr)
}

// splitFlags takes the session flags that lead an agent's arguments. Agents have an --agent of their own.
func splitFlags(args []string) (own, rest []string) {
	n := 0
	for n < len(args) {
		if args[n] == "--" {
			return args[:n], args[n+1:]
		}
		long, isLong := strings.CutPrefix(args[n], "--")
		name, _, hasValue := strings.Cut(long, "=")
		if !isLong || name == "agent" || sessionFlags.Lookup(name) == nil {
			break
		}
		if n++; !hasValue && sessionFlags.Lookup(name).NoOptDefVal == "" {
			n = min(n+1, len(args))
		}
	}
	return args[:n], args[n:]
}

type listedAgent struct {
	Name       string `json:"name"`
	Summary    string `json:"summary"`
	Version    string `json:"version,omitempty"`
	Credential string `json:"credential,omitempty"`
	Untested   bool   `json:"untested,omitempty"`
	// Addresses are the user's own base URLs.
	Addresses []string `json:"addresses,omitempty"`
}

func listAgents(asJSON bool) error {
	project, err := project()
	if err != nil {
		return err
	}
	settings, err1 := project.Load()
	stored, err2 := project.Dirs.Secrets()
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	// Only the names are wanted, so no keyring is unlocked and no command is run.
	isStored := func(name string) bool {
		return slices.ContainsFunc(stored, func(secret config.StoredSecret) bool { return secret.Name == name })
	}
	listed, table := []listedAgent{}, [][]string{{"AGENT", "VERSION", "CREDENTIAL", ""}}
	for _, name := range agents.Names(project.Dirs) {
		preset, loadErr := agents.Load(project.Dirs, name)
		if loadErr != nil {
			err = errors.Join(err, loadErr)
			continue
		}
		version, _, versionErr := preset.Version(project.Dirs, settings.Pin)
		credentials, addresses, accountErr := preset.Credentials(project, isStored)
		err = errors.Join(err, versionErr)
		if accountErr != nil {
			say("%s cannot start: %v", name, accountErr)
		}
		agent := listedAgent{name, preset.Summary, version, strings.Join(credentials, ", "), preset.Untested, addresses}
		listed = append(listed, agent)
		credential := cmp.Or(agent.Credential, "none")
		if len(addresses) > 0 {
			credential += " at " + strings.Join(addresses, ", ")
		}
		table = append(table, []string{name, version, credential, preset.Summary + map[bool]string{true: " (untested)"}[preset.Untested]})
	}
	if asJSON {
		return errors.Join(err, printJSON(listed))
	}
	printTable(table)
	return err
}
