package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

const ruleHelp = `A rule is [METHOD[,METHOD] ]HOST[:PORT][/PATH-PREFIX]. No port means 443, or in a deny every
port. *.example.com matches subdomains only, and a pasted URL means what it says. tcp://HOST:PORT
is plain TCP, and tls://HOST passes TLS through unread. Deny outranks allow.

It acts on running sessions at once, and is kept for this project, outside its folder.`

func init() {
	for verdict, short := range map[event.Verdict]string{event.Allow: "Allow a destination", event.Deny: "Deny a destination, and cut what is open to it"} {
		deny := verdict == event.Deny
		add(networkGroup, ruleCommand(&cobra.Command{
			Use: string(verdict) + " RULE", Short: short, Long: short + ".\n\n" + ruleHelp,
			Example: fmt.Sprintf("  atelier %s example.com\n  atelier %[1]s 'GET,HEAD *.example.com/docs'", verdict),
		}, func(ctx context.Context, project config.Project, r rule.Rule, request control.RuleRequest) error {
			request.Deny = deny
			_, err := control.AddRule.Call(ctx, control.Connect(project.State), request)
			if errors.Is(err, control.ErrNotRunning) && request.Session == "" {
				err = project.SaveRule(r, deny)
			}
			if err == nil {
				sayAdded(ctx, project, r, request)
			}
			return err
		}))
	}

	var asJSON bool
	rules := add(networkGroup, &cobra.Command{
		Use: "rules", Short: "List the egress rules, with their sources and hits", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return listRules(cmd.Context(), asJSON) },
	})
	rules.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	rules.AddCommand(ruleCommand(&cobra.Command{Use: "remove RULE", Aliases: []string{"rm"}, Short: "Remove a rule, and cut what only it allowed"},
		func(ctx context.Context, project config.Project, r rule.Rule, request control.RuleRequest) error {
			_, err := control.RemoveRule.Call(ctx, control.Connect(project.State), request)
			if errors.Is(err, control.ErrNotRunning) && request.Session == "" {
				var found bool
				if found, err = project.ForgetRule(r); err == nil && !found {
					err = config.NoSuchRule(r)
				}
			}
			return err
		}))
}

// ruleCommand completes a command that takes one rule, in quotes or not.
func ruleCommand(command *cobra.Command, run func(context.Context, config.Project, rule.Rule, control.RuleRequest) error) *cobra.Command {
	session := command.Flags().String("session", "", "act on the running session with this `id` alone")
	command.RunE = func(cmd *cobra.Command, words []string) error {
		r, ruleErr := rule.Parse(strings.Join(words, " "))
		project, err := project()
		if err := cmp.Or(ruleErr, err); err != nil {
			return err
		}
		return run(cmd.Context(), project, r, control.RuleRequest{Rule: r.String(), Session: *session, By: config.UserName()})
	}
	return command
}

func sayAdded(ctx context.Context, project config.Project, r rule.Rule, request control.RuleRequest) {
	scope := "this project"
	if request.Session != "" {
		scope = "session " + request.Session
	}
	if request.Deny {
		say("denied %s for %s", r, scope)
		return
	}
	say("allowed %s for %s", r, scope)
	rules, _ := rulesOf(ctx, project) // only a hint depends on them
	for _, other := range rules {
		if denied, _ := rule.Parse(other.Rule); other.Verdict == event.Deny && denied.Bars(string(r.Host), r.Port) {
			say("deny %s (%s) still outranks it", other.Rule, other.Source)
		}
	}
}

func rulesOf(ctx context.Context, project config.Project) ([]control.RuleInfo, error) {
	rules, err := control.Rules.Call(ctx, control.Connect(project.State), control.Nothing{})
	if !errors.Is(err, control.ErrNotRunning) {
		return rules, err
	}
	loaded, loadErr := project.Load()
	standing, err := project.Rules(loaded)
	for _, r := range standing {
		rules = append(rules, control.RuleInfo{Verdict: map[bool]event.Verdict{false: event.Allow, true: event.Deny}[r.Deny], Rule: r.Rule.String(), Source: r.Source})
	}
	return rules, cmp.Or(loadErr, err)
}

func listRules(ctx context.Context, asJSON bool) error {
	project, err := project()
	if err != nil {
		return err
	}
	rules, err := rulesOf(ctx, project)
	if err != nil {
		return err
	}
	defer warnIfUntrusted(project)
	if asJSON {
		return printJSON(append([]control.RuleInfo{}, rules...))
	}
	if len(rules) == 0 {
		say("no rules, so nothing leaves unasked; `atelier allow HOST` adds one")
		return nil
	}
	table := [][]string{{"VERDICT", "RULE", "SOURCE", "SESSION", "HITS"}}
	for _, r := range rules {
		table = append(table, []string{string(r.Verdict), r.Rule, r.Source, cmp.Or(r.Session, "all"), fmt.Sprint(r.Hits)})
	}
	printTable(table)
	return nil
}
