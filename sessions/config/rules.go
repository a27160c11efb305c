package config

import (
	"fmt"
	"path/filepath"
	"slices"

	"atelier/sessions/egress/rule"
)

// The sources of the rules that apply to every session of a project.
const (
	FromUser     = "saved"
	FromProject  = FileName
	FromSettings = "settings.toml"
)

// LastingRule is a rule that applies to every session of a project.
type LastingRule struct {
	Rule   rule.Rule `json:"rule"`
	Deny   bool      `json:"deny,omitempty"`
	Source string    `json:"-"`
}

func (p Project) savedRules() Record[[]LastingRule] {
	return Record[[]LastingRule](filepath.Join(p.State, "rules.json"))
}

// Rules lists what the user has saved for the project, then the rules of its file and the settings.
func (p Project) Rules(config Config) ([]LastingRule, error) {
	rules, err := p.savedRules().Read()
	for i := range rules {
		rules[i].Source = FromUser
	}
	add := func(source string, deny bool, listed []rule.Rule) {
		for _, r := range listed {
			rules = append(rules, LastingRule{r, deny, source})
		}
	}
	add(FromProject, false, config.Project.Allow)
	add(FromProject, true, config.Project.Deny)
	add(FromSettings, false, config.User.Allow)
	add(FromSettings, true, config.User.Deny)
	return rules, err
}

func spelledLike(r rule.Rule) func(LastingRule) bool {
	return func(other LastingRule) bool { return other.Rule.String() == r.String() }
}

// SaveRule stores a rule for the project, in place of one that is spelled the same.
func (p Project) SaveRule(r rule.Rule, deny bool) error {
	return p.savedRules().Update(func(saved *[]LastingRule) error {
		*saved = append(slices.DeleteFunc(*saved, spelledLike(r)), LastingRule{Rule: r, Deny: deny})
		return nil
	})
}

// NoSuchRule is the error for removing a rule that is not there.
func NoSuchRule(r rule.Rule) error {
	return fmt.Errorf("there is no rule %s; `atelier rules` lists them", r)
}

// ForgetRule removes a saved rule. A rule of that spelling in one of the user's files is an error,
// since it would stay in force.
func (p Project) ForgetRule(r rule.Rule) (found bool, err error) {
	err = p.savedRules().Update(func(saved *[]LastingRule) error {
		found = slices.ContainsFunc(*saved, spelledLike(r))
		*saved = slices.DeleteFunc(*saved, spelledLike(r))
		return nil
	})
	if err != nil {
		return false, err
	}
	config, err := p.Load()
	if err != nil {
		return found, err
	}
	left, err := p.Rules(config)
	if i := slices.IndexFunc(left, spelledLike(r)); i >= 0 {
		file := p.Dirs.SettingsFile()
		if left[i].Source == FromProject {
			file = p.File()
		}
		return found, fmt.Errorf("%s is still in force, since %s has it: take it out there", r, file)
	}
	return found, err
}
