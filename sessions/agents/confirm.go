package agents

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"atelier/sessions/cloud"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
)

// A tool such as direnv puts a repository's variables in the user's shell. So an address counts
// only once the user has said yes to it, or has a rule of their own that names it.

// confirmation is the user's agreement to an address. It names the vendor, so that no other vendor's key may go there.
type confirmation struct {
	URL    string `json:"url"`
	Vendor string `json:"vendor,omitempty"`
}

func confirmations(dirs config.Dirs) config.Record[[]confirmation] {
	return config.Record[[]confirmation](filepath.Join(dirs.State, "addresses.json"))
}

// Confirm records the user's agreement to an address, for all projects.
func Confirm(dirs config.Dirs, address control.ModelAddress) error {
	return confirmations(dirs).Update(func(all *[]confirmation) error {
		if yes := (confirmation{address.URL, address.Vendor}); !slices.Contains(*all, yes) {
			*all = append(*all, yes)
		}
		return nil
	})
}

// ForgetAddresses removes every confirmation, and returns the addresses.
func ForgetAddresses(dirs config.Dirs) (forgotten []string, err error) {
	err = confirmations(dirs).Update(func(all *[]confirmation) error {
		for _, yes := range *all {
			forgotten = append(forgotten, yes.URL)
		}
		*all = nil
		return nil
	})
	return forgotten, err
}

// PendingAddresses returns the addresses that the user has to agree to before a session can start.
// It looks for no key, since that may unlock a keyring or run a command.
func PendingAddresses(project config.Project, request control.StartRequest) ([]control.ModelAddress, error) {
	choice, err := Choose(project.Dirs, request, false)
	if err != nil || !choice.NeedsModel() {
		return nil, err
	}
	u := choice.Preset.settingsOn(project.Host(choice.Options.Environ))
	addresses, err := u.addresses()
	if err != nil {
		return nil, err
	}
	return u.unconfirmed(project, addresses, choice.Options.Allow)
}

func (u *userSettings) unconfirmed(project config.Project, addresses []Address, flags []rule.Rule) ([]control.ModelAddress, error) {
	if len(addresses) == 0 {
		return nil, nil
	}
	own, err := ownRules(project)
	if err != nil {
		return nil, err
	}
	confirmed, err := confirmations(project.Dirs).Read()
	if err != nil {
		return nil, err
	}
	var pending []control.ModelAddress
	for _, a := range addresses {
		agreed := slices.Contains(confirmed, confirmation{a.URL(), a.inPlaceOf()})
		if agreed || a.cloud == nil && a.model.isVendor(a.Base) || slices.ContainsFunc(slices.Concat(flags, own), a.isNamedBy) {
			continue
		}
		key, err := u.describeKey(a, project.Dirs)
		if err != nil {
			return nil, err
		}
		pending = append(pending, control.ModelAddress{
			Agent: u.Summary, URL: a.URL(), From: a.From, Vendor: a.inPlaceOf(), Key: key,
			Unencrypted: a.Base.Scheme == rule.HTTP && !a.Base.OnLoopback(), Rule: a.Rules[0].String(),
		})
	}
	return pending, nil
}

// inPlaceOf names the vendor, and the cloud and region too: a gateway that was confirmed for a vendor's key
// has not been for a cloud's credential.
func (a Address) inPlaceOf() string {
	vendor := a.model.vendor.Host
	if a.cloud == nil {
		return vendor
	}
	return fmt.Sprintf("%s (through %s)", vendor, strings.TrimSpace(a.cloud.provider.Name+" "+a.cloud.region))
}

// ownRules returns the user's own allow rules. Those of the project's file do not count, even if it was accepted.
func ownRules(project config.Project) (allowed []rule.Rule, err error) {
	settings, err := project.Dirs.Settings()
	if err != nil {
		return nil, err
	}
	lasting, err := project.Rules(config.Config{User: settings.Shared})
	for _, r := range lasting {
		if !r.Deny {
			allowed = append(allowed, r.Rule)
		}
	}
	return allowed, err
}

// isNamedBy reports whether a rule allows a prompt to the address, and names its host with no wildcard.
func (a Address) isNamedBy(r rule.Rule) bool {
	// Everybody's projects are at one host of a cloud's, so there the rule has to name the user's.
	if a.cloud != nil && !cloud.IsAzure(a.Base.Host) && !strings.HasPrefix(r.Path, a.Base.Path) {
		return false
	}
	prompt := a.Base
	prompt.Method = "POST"
	prompt.Body = true
	prompt.Path = strings.ReplaceAll(a.Rules[0].Path, "*", "model")
	return string(r.Host) == a.Base.Host && r.Allows(prompt)
}

// NotConfirmed is the error for an address that the user has yet to agree to.
func NotConfirmed(address control.ModelAddress) error {
	return fmt.Errorf("%s would send its key and prompts to %s (from %s), which you have not confirmed. Key: %s.\n"+
		"If that is meant, start it on a terminal and say yes, or name it in a rule:\n  %s\nIf not, take out that setting",
		address.Agent, address.URL, address.From, address.Key, shellquote.Join("atelier", "allow", address.Rule))
}
