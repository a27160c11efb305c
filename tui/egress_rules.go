package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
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

func (p *egressPane) readsWholeWeb() bool {
	return slices.Contains(p.state.Egress.WholeWeb, p.slot.session)
}

func (p *egressPane) wholeWebSegment() segment {
	if !p.readsWholeWeb() {
		return segment{}
	}
	t := p.theme
	text := t.warn.Render("can read the whole web")
	if !p.Watch {
		text += t.warn.Render(": ") + t.key.Render(p.Prefix+" E")
	}
	return segment{text, t.warn.Render("reads whole web")}
}

// rulesView lists the rules in force.
type rulesView struct {
	*app
	rules    []control.RuleInfo
	unfolded map[string]bool // by source
	rows     []ruleRow
	menu     *menu[ruleRow]
}

func newRulesView(a *app) *rulesView {
	v := &rulesView{app: a, unfolded: map[string]bool{}}
	dim := a.theme.dim.Render
	m := newMenu(a, "Egress rules", func() []ruleRow { return v.rows }, []column[ruleRow]{
		{head: "RULE", text: v.ruleText},
		{head: "SOURCE", text: func(r ruleRow) string { return dim(escape.Line(r.Source)) }},
		{head: "SESSION", text: func(r ruleRow) string { return dim(escape.Line(cmp.Or(r.Session, "all"))) }},
		{head: "HITS", text: func(r ruleRow) string { return dim(fmt.Sprint(r.Hits)) }},
	})
	v.menu = m
	m.about, m.empty = v.about, "There are no rules, so nothing leaves unasked"
	m.bindIf(binding{keys: "enter", hint: "fold"}, func(r ruleRow) bool { return v.unfolded[r.Source] && (r.isFold() || r.inFold) }, v.toggleFold)
	m.bindIf(binding{keys: "enter", hint: "unfold", help: "List a preset's rules, or fold them", decides: true, whyNot: "Only a preset's rules fold"}, ruleRow.isFold, v.toggleFold)
	m.keys = append(m.keys,
		binding{keys: "+", hint: "allow", help: "Add a rule that allows, always", decides: true, run: func() tea.Cmd { return v.askRule("Allow", false, "") }},
		binding{keys: "-", hint: "deny", help: "Add a rule that denies, always", decides: true, run: func() tea.Cmd { return v.askRule("Deny", true, "") }})
	m.bindIf(binding{keys: "X", hint: "remove", help: "Remove the selected rule", decides: true}, func(r ruleRow) bool { return whyItStays(r) == "" }, v.remove)
	m.bind(binding{keys: "X"}, func(r ruleRow) tea.Cmd { return v.refuse(whyItStays(r)) })
	return v
}

func (p *egressPane) listRules() tea.Cmd {
	v := newRulesView(p.app)
	p.open(v.menu.overlay)
	return v.reload(func() {
		if p.readsWholeWeb() { // the status line leads here
			v.menu.position.selected = max(slices.IndexFunc(v.rows, ruleRow.opensWholeWeb), 0)
		}
	})
}

// whyItStays says why a row cannot be removed from the list, or is empty.
func whyItStays(r ruleRow) string {
	switch {
	case r.isFold():
		return "These are several rules; Enter lists them"
	case r.isInFile():
		return "This rule is in " + r.Source + "; take it out there"
	case r.isImplicit():
		return "This is no rule of its own, and ends with its session"
	}
	return ""
}

// reload fetches the rules, and then calls done if that is set.
func (v *rulesView) reload(done func()) tea.Cmd {
	return call(v.app, control.Rules.Call, control.Nothing{}, func(listed []control.RuleInfo) tea.Cmd {
		v.rules = listed
		v.rows = foldRules(v.rules, v.unfolded)
		if done != nil {
			done()
		}
		return nil
	})
}

func (v *rulesView) toggleFold(r ruleRow) tea.Cmd {
	v.unfolded[r.Source] = !v.unfolded[r.Source]
	v.rows = foldRules(v.rules, v.unfolded)
	v.menu.position.selected = slices.IndexFunc(v.rows, func(row ruleRow) bool { return row.isFold() && row.Source == r.Source })
	return nil
}

func (v *rulesView) askRule(verb string, deny bool, typed string) tea.Cmd {
	return v.prompt(verb+", always: [METHOD ]HOST[:PORT][/PATH]", typed, func(text string) tea.Cmd {
		request := control.RuleRequest{Rule: text, Deny: deny, By: v.Name}
		return try(v.app, control.AddRule.Call, request, func(_ control.Nothing, err error) tea.Cmd {
			if err != nil {
				return tea.Batch(v.askRule(verb, deny, text), v.fail(err), v.reload(nil)) // so that the rule can be corrected
			}
			return v.reload(func() { v.selectAdded(text) })
		})
	})
}

// selectAdded shows what a new rule does, however the user has spelled it.
func (v *rulesView) selectAdded(text string) {
	added, _ := rule.Parse(text) // the workstation has taken it
	if at := slices.IndexFunc(v.rows, func(r ruleRow) bool { return r.Rule == added.String() }); at >= 0 {
		v.menu.position.selected = at
	}
}

func (v *rulesView) remove(r ruleRow) tea.Cmd {
	request := control.RuleRequest{Rule: r.Rule, Session: r.Session, By: v.Name}
	return call(v.app, control.RemoveRule.Call, request, func(control.Nothing) tea.Cmd { return v.reload(nil) })
}

func (v *rulesView) ruleText(r ruleRow) string {
	t := v.theme
	text := escape.Line(r.Rule)
	verdict := t.good.Render("allow ")
	switch {
	case r.isFold() && v.unfolded[r.Source]:
		return t.accent.Render("▾ ") + t.bold.Render(escape.Line(r.Source)) + ": " + text
	case r.isFold():
		return t.accent.Render("▸ ") + t.bold.Render(escape.Line(r.Source)) + ": " + text
	case r.opensWholeWeb():
		return t.warn.Render("allow " + text + "  (the whole web)")
	case r.Verdict == event.Deny:
		verdict = t.bad.Render("deny  ")
	}
	if r.inFold {
		verdict = "  " + verdict
	}
	return verdict + text
}

func (v *rulesView) about(r ruleRow) string {
	switch {
	case r.opensWholeWeb():
		return v.theme.warn.Render("With this rule, " + rule.WholeWebOpens + ".")
	case r.isFold():
		var hosts []string
		for _, one := range r.folded {
			if parsed, _ := rule.Parse(one.Rule); one.Verdict == event.Allow && !slices.Contains(hosts, string(parsed.Host)) {
				hosts = append(hosts, string(parsed.Host))
			}
		}
		return "These come with the session, and allow requests to " + escape.Line(cmp.Or(strings.Join(hosts, ", "), "no host")) + "."
	case r.Session == "":
		return escape.Line(r.Rule) + v.theme.dim.Render(" holds for every session of this project.")
	}
	return escape.Line(r.Rule) + v.theme.dim.Render(" holds until session "+escape.Line(r.Session)+" ends.")
}
