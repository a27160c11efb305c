package tui

import (
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// ruleRow is a rule, or the line that stands for all the rules of a preset.
type ruleRow struct {
	control.RuleInfo
	folded []control.RuleInfo
	// inFold marks a rule that is listed under such a line.
	inFold bool
}

func (r ruleRow) isFold() bool { return r.folded != nil }

func (r ruleRow) opensWholeWeb() bool {
	parsed, err := rule.Parse(r.Rule)
	return err == nil && parsed.Host == rule.WholeWeb && r.Verdict == event.Allow
}

// isInFile reports whether the rule is from a file that the user writes, which is then its source.
func (r ruleRow) isInFile() bool { return r.Session == "" && strings.HasSuffix(r.Source, ".toml") }

// isImplicit reports whether it stands for a registry or a port, and is no rule that could be written.
func (r ruleRow) isImplicit() bool {
	_, err := rule.Parse(r.Rule)
	return err != nil
}

// isPresets reports whether a rule came with an agent, and not by a decision of the user's on that rule.
func isPresets(r control.RuleInfo) bool {
	row := ruleRow{RuleInfo: r}
	return r.Session != "" && r.Source != "flag" && r.Source != "answer" && !row.isImplicit() && !row.opensWholeWeb()
}

// foldRules lists the user's own rules, and then one line for each preset. Those that are open have their rules below.
func foldRules(rules []control.RuleInfo, open map[string]bool) (rows []ruleRow) {
	var sources []string
	bySource := map[string][]control.RuleInfo{}
	for _, r := range rules {
		if !isPresets(r) {
			rows = append(rows, ruleRow{RuleInfo: r})
			continue
		}
		if bySource[r.Source] == nil {
			sources = append(sources, r.Source)
		}
		bySource[r.Source] = append(bySource[r.Source], r)
	}
	for _, source := range sources {
		folded := bySource[source]
		if len(folded) == 1 {
			rows = append(rows, ruleRow{RuleInfo: folded[0]})
			continue
		}
		rows = append(rows, foldOf(folded))
		if open[source] {
			for _, r := range folded {
				rows = append(rows, ruleRow{RuleInfo: r, inFold: true})
			}
		}
	}
	return rows
}

// foldOf sums up a preset's rules. One that several sessions have counts once.
func foldOf(folded []control.RuleInfo) ruleRow {
	row := ruleRow{folded: folded}
	row.Source = folded[0].Source
	var sessions []string
	distinct := map[event.Verdict]map[string]bool{event.Allow: {}, event.Deny: {}}
	for _, r := range folded {
		row.Hits += r.Hits
		sessions = append(sessions, r.Session)
		distinct[r.Verdict][r.Rule] = true
	}
	row.Session = strings.Join(slices.Compact(sessions), ", ")
	row.Rule = fmt.Sprintf("%d allow, %d deny", len(distinct[event.Allow]), len(distinct[event.Deny]))
	return row
}
