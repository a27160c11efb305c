package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/journal"
	"atelier/sessions/journal/suggest"
)

type suggestFlags struct{ json bool }

func suggestRulesCommand() *cobra.Command {
	var flags suggestFlags
	command := &cobra.Command{
		Use:   "suggest",
		Short: "Print the narrowest atelier.toml lines for what you allowed by hand, and the unused rules",
		Args:  cobra.NoArgs,
		RunE:  withProject(flags.run),
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON object")
	return command
}

func (f *suggestFlags) run(_ context.Context, project config.Project, _ []string) error {
	loaded, err := project.Load()
	if err != nil {
		return err
	}
	lasting, err := project.Rules(loaded)
	if err != nil {
		return err
	}
	learner := suggest.NewLearner(lasting)
	if err := journal.Events(project.JournalDir(), journal.Filter{Kinds: suggest.Kinds}, learner.Add); err != nil {
		return err
	}
	policy := learner.Policy(slices.Concat(loaded.Project.Registries, loaded.User.Registries))
	defer warnIfUntrusted(project)
	if f.json {
		return printJSON(policy)
	}
	if len(policy.Allow)+len(policy.Registries)+len(policy.Personal) == 0 {
		say("nothing to add: no request went out by an answer of yours, or by `atelier allow`, that a file does not cover")
	}
	return writePolicy(os.Stdout, policy)
}

// writePolicy writes TOML. A rule's canonical spelling is printable ASCII, which Go and TOML quote alike.
func writePolicy(out io.Writer, policy suggest.Policy) error {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	if len(policy.Allow) > 0 {
		fmt.Fprintln(w, "allow = [")
		for _, line := range policy.Allow {
			fmt.Fprintf(w, "  %q,\t# %s\n", line.Rule, english.Plural(line.Requests, "request", ""))
		}
		fmt.Fprintln(w, "]")
	}
	if len(policy.Registries) > 0 {
		fmt.Fprintf(w, "registries = [\"%s\"]\n", strings.Join(policy.Registries, `", "`))
	}
	if len(policy.Personal) > 0 {
		fmt.Fprintln(w, "\n# A project may not allow these; keep them with `atelier allow`:")
		for _, line := range policy.Personal {
			fmt.Fprintf(w, "#   %s\n", line.Rule)
		}
	}
	if len(policy.Unused) > 0 {
		fmt.Fprintln(w, "\n# No request in the journal has used:")
		for _, unused := range policy.Unused {
			fmt.Fprintf(w, "#   %s (%s)\n", unused.Rule, unused.Source)
		}
	}
	return w.Flush()
}
