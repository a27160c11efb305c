package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize/english"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

func (p *egressPane) rulesBanner(int) []string {
	problem := p.state.Egress.Problem
	if problem == "" {
		return nil
	}
	return []string{" " + p.theme.badBadge.Render("Rules not read") + " " + escape.Line(problem)}
}

func (p *egressPane) listRules() tea.Cmd {
	var rules []control.RuleInfo
	refresh := func(control.Nothing) tea.Cmd {
		return call(p.app, control.Rules.Call, control.Nothing{}, func(listed []control.RuleInfo) tea.Cmd {
			rules = listed
			return nil
		})
	}
	add := func(verb string, deny bool) func() tea.Cmd {
		var ask func(typed string) tea.Cmd
		ask = func(typed string) tea.Cmd {
			return p.prompt(verb+", always: [METHOD ]HOST[:PORT][/PATH]", typed, func(text string) tea.Cmd {
				request := control.RuleRequest{Rule: text, Deny: deny, By: p.Name}
				return try(p.app, control.AddRule.Call, request, func(none control.Nothing, err error) tea.Cmd {
					if err != nil {
						return tea.Batch(ask(text), p.fail(err), refresh(none)) // so that the rule can be corrected
					}
					return refresh(none)
				})
			})
		}
		return with(ask, "")
	}
	m := newMenu(p.app, "Egress rules", func() []control.RuleInfo { return rules }, p.ruleRow)
	m.keys = append(m.keys,
		binding{keys: "+", hint: "allow", run: add("Allow", false)},
		binding{keys: "-", hint: "deny", run: add("Deny", true)})
	m.bind(binding{keys: "X", hint: "remove"}, func(r control.RuleInfo) tea.Cmd {
		return call(p.app, control.RemoveRule.Call, control.RuleRequest{Rule: r.Rule, Session: r.Session, By: p.Name}, refresh)
	})
	p.open(m.overlay)
	return refresh(control.Nothing{})
}

func (p *egressPane) ruleRow(r control.RuleInfo, width int) string {
	verdict := p.theme.good.Render("allow")
	if r.Verdict == event.Deny {
		verdict = p.theme.bad.Render("deny ")
	}
	scope := "every session"
	if r.Session != "" {
		scope = "session " + r.Session
	}
	about := fmt.Sprintf("%-14s %-14s %11s", r.Source, scope, english.Plural(int(r.Hits), "hit", ""))
	return p.spread(verdict+" "+escape.Line(r.Rule), p.theme.dim.Render(escape.Line(about)), width)
}
