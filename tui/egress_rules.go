package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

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
		return func() tea.Cmd {
			return p.prompt(verb+", always: [METHOD ]HOST[:PORT][/PATH]", "", func(text string) tea.Cmd {
				return call(p.app, control.AddRule.Call, control.RuleRequest{Rule: text, Deny: deny, By: p.Name}, refresh)
			})
		}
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
	about := fmt.Sprintf("%-14s %-14s %6d hits", r.Source, scope, r.Hits)
	return p.spread(verdict+" "+escape.Line(r.Rule), p.theme.dim.Render(escape.Line(about)), width)
}
