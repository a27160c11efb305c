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

// ruleFlags are the flags of the commands that take one rule.
type ruleFlags struct{ session, hostPort string }

func (f *ruleFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.session, "session", "", "act on this running `session` alone")
}

func allowCommand() *cobra.Command {
	return addRuleCommand(event.Allow, "Allow a destination")
}

func denyCommand() *cobra.Command {
	return addRuleCommand(event.Deny, "Deny a destination, and cut what is open to it")
}

func addRuleCommand(verdict event.Verdict, summary string) *cobra.Command {
	var flags ruleFlags
	command := &cobra.Command{
		Use:     string(verdict) + " RULE",
		Short:   summary,
		Long:    summary + ".\n\n" + ruleHelp,
		Example: fmt.Sprintf("  atelier %s example.com\n  atelier %[1]s 'GET,HEAD *.example.com/docs'", verdict),
		RunE: withSession(&flags.session, func(ctx context.Context, project config.Project, words []string) error {
			return flags.add(ctx, project, verdict, words)
		}),
	}
	flags.addTo(command)
	if verdict == event.Allow {
		command.Flags().StringVar(&flags.hostPort, "host-port", "", "in place of a rule, open this `port` of the host's localhost to the running sessions")
	}
	return command
}

func (f *ruleFlags) openHostPort(ctx context.Context, project config.Project, words []string) error {
	port, err := rule.ParsePort(f.hostPort)
	if err != nil {
		return fmt.Errorf("--host-port: %w", err)
	}
	if len(words) > 0 {
		return errors.New("give either a rule or --host-port")
	}
	request := control.HostPortRequest{Port: port, Session: f.session, By: config.UserName()}
	if _, err := callProject(ctx, project, control.OpenHostPort, request); err != nil {
		return err
	}
	say("localhost:%d now leads to the host; later sessions need --host-port %[1]d, or host_ports in your settings", port)
	return nil
}

// parseRule takes a rule in quotes or not.
func parseRule(words []string) (rule.Rule, error) { return rule.Parse(strings.Join(words, " ")) }

func (f *ruleFlags) add(ctx context.Context, project config.Project, verdict event.Verdict, words []string) error {
	if f.hostPort != "" {
		return f.openHostPort(ctx, project, words)
	}
	added, err := parseRule(words)
	if err != nil {
		return err
	}
	request := control.RuleRequest{Rule: added.String(), Deny: verdict == event.Deny, Session: f.session, By: config.UserName()}
	if _, err := callProject(ctx, project, control.AddRule, request); err != nil {
		return err
	}
	scope := "this project"
	if f.session != "" {
		scope = "session " + f.session
	}
	if request.Deny {
		say("denied %s for %s", added, scope)
		return nil
	}
	say("allowed %s for %s", added, scope)
	if added.Host == rule.WholeWeb {
		say("%s", rule.WholeWebOpens)
	}
	sayOutranking(ctx, project, added)
	return nil
}

// sayOutranking names the deny rules that make a new allow rule useless.
func sayOutranking(ctx context.Context, project config.Project, allowed rule.Rule) {
	rules, _ := callProject(ctx, project, control.Rules, control.Nothing{}) // only this hint depends on them
	for _, other := range rules {
		if other.Verdict != event.Deny {
			continue
		}
		denied, err := rule.Parse(other.Rule)
		if err == nil && denied.Bars(string(allowed.Host), allowed.Port) {
			say("deny %s (%s) still outranks it", other.Rule, other.Source)
		}
	}
}

func removeRuleCommand() *cobra.Command {
	var flags ruleFlags
	command := &cobra.Command{
		Use:     "remove RULE",
		Aliases: []string{"rm"},
		Short:   "Remove a rule, and cut what only it allowed",
		RunE:    withSession(&flags.session, flags.remove),
	}
	flags.addTo(command)
	return command
}

func (f *ruleFlags) remove(ctx context.Context, project config.Project, words []string) error {
	removed, err := parseRule(words)
	if err != nil {
		return err
	}
	request := control.RuleRequest{Rule: removed.String(), Session: f.session, By: config.UserName()}
	_, err = callProject(ctx, project, control.RemoveRule, request)
	return err
}

type rulesFlags struct{ json bool }

func rulesCommand() *cobra.Command {
	var flags rulesFlags
	command := &cobra.Command{
		Use:   "rules",
		Short: "List the egress rules, with their sources and hits",
		Args:  cobra.NoArgs,
		RunE:  withProject(flags.run),
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	command.AddCommand(removeRuleCommand(), suggestRulesCommand())
	return command
}

func (f *rulesFlags) run(ctx context.Context, project config.Project, _ []string) error {
	rules, err := callProject(ctx, project, control.Rules, control.Nothing{})
	if err != nil {
		return err
	}
	defer warnIfUntrusted(project)
	if f.json {
		return printJSONArray(rules)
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
