package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/cloud"
	"atelier/sessions/config"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// Access is how one session's agent reaches its models: where, with which keys, and what the cage is told.
type Access struct {
	Keys []FoundKey
	// Login is nil unless the agent uses a subscription.
	Login *PlaceholderLogin

	preset *Preset
	// replaced are the hosts of the vendors that an address of the user's replaces.
	replaced []rule.Pattern
	// copied are the variables of the user's shell that go into the cage.
	copied []string
	// leftOut names what the agent would heed on the host, outside the home, and the cage does not get.
	leftOut []string
	// cloudEnv holds the agent to the user's choice of a cloud.
	cloudEnv map[string]string
	// account is nil unless the user's cloud account signs. CheckAccount finds its secrets.
	account        *cloud.Account
	accountSecrets []string
}

// noKey goes to an address that has no key, since an agent does not start without one.
const noKey = "none"

// FindAccess reads the user's shell, settings and sign-in. flags are the session's --allow.
func (p *Preset) FindAccess(project config.Project, host config.Host, flags []rule.Rule) (*Access, error) {
	u := p.settingsOn(host)
	addresses, err := u.addresses()
	if err != nil {
		return nil, err
	}
	pending, err := u.unconfirmed(project, addresses, flags)
	if err != nil {
		return nil, err
	}
	if len(pending) > 0 {
		return nil, NotConfirmed(pending[0])
	}
	access := &Access{preset: p, replaced: vendorsOf(addresses), cloudEnv: u.cloudEnv(addresses)}
	for _, address := range addresses {
		if address.cloud != nil {
			if err := access.addCloud(u, address); err != nil {
				return nil, err
			}
			continue
		}
		key, err := u.keyFor(address)
		if err != nil {
			return nil, err
		}
		key.Value = cmp.Or(key.Value, noKey)
		access.Keys = append(access.Keys, key)
	}
	if access.TakesSignIn() {
		if access.Login, err = p.Account(project).Placeholder(); err != nil {
			return nil, err
		}
	}
	for _, key := range p.Keys {
		// A sign-in was made for Atelier, so it outranks a key that happens to be in the shell.
		if !p.EveryKey && (access.Login != nil || len(access.Keys) > 0) {
			break
		}
		if key.NotForVendor || slices.Contains(access.replaced, key.Secret.Host) {
			continue
		}
		found, err := u.findKey(key)
		if err != nil {
			return nil, err
		}
		if found.Value != "" {
			found.Allow = slices.Concat(found.Allow, p.vendorRules(key.Secret.Host))
			access.Keys = append(access.Keys, found)
		}
	}
	access.copied, access.leftOut = u.fromShell(access.Keys)
	access.leftOut = append(access.leftOut, u.onlyRead()...)
	return access, nil
}

func secretsOf(keys []FoundKey) (values []string) {
	for _, key := range keys {
		if key.Value != "" && !key.IsDummy() {
			values = append(values, key.Value)
		}
	}
	return values
}

func vendorsOf(addresses []Address) (hosts []rule.Pattern) {
	for _, address := range addresses {
		if address.model.Vendor != "" {
			hosts = append(hosts, rule.Pattern(address.model.vendor.Host))
		}
	}
	return hosts
}

// NoAccess is for a session that needs no model, as one that signs in.
func (p *Preset) NoAccess() *Access { return &Access{preset: p} }

// vendorRules allows the paths of the models whose vendor is at host.
func (p *Preset) vendorRules(host rule.Pattern) (rules []rule.Rule) {
	for _, m := range p.Models {
		if m.Vendor != "" && host.Matches(m.vendor.Host) {
			own, _ := m.rules(m.vendor) // they were checked when the preset was loaded
			rules = append(rules, own...)
		}
	}
	return rules
}

// TakesSignIn is false where the agent has none, or the user has replaced the vendor that it is for.
func (a *Access) TakesSignIn() bool {
	login := a.preset.Login
	if login == nil || len(a.replaced) > 0 && !a.preset.EveryKey {
		return false
	}
	return !slices.ContainsFunc(a.replaced, func(vendor rule.Pattern) bool { return sameSite(vendor, login.endpoint.Host) })
}

// sameSite compares the last two labels, as of api.openai.com and auth.openai.com.
func sameSite(a, b rule.Pattern) bool {
	site := func(host rule.Pattern) []string {
		labels := strings.Split(string(host), ".")
		return labels[max(len(labels)-2, 0):]
	}
	return slices.Equal(site(a), site(b))
}

// AddRules gives a policy the preset's own rules, which apply with any credential.
func (p *Preset) AddRules(policy *egress.Policy) {
	policy.Rules = slices.Concat(policy.Rules, egress.Entries(p.Name, false, p.Allow...), egress.Entries(p.Name, true, p.Deny...))
	policy.Routine = append(policy.Routine, p.Routine...)
	for _, key := range p.Keys {
		policy.Models.Hosts = append(policy.Models.Hosts, key.Secret.Host)
	}
	if p.Login != nil {
		policy.Models.Hosts = append(policy.Models.Hosts, p.Login.Hosts...)
	}
}

// AddRules gives a policy the way to each model, and closes the vendors that were replaced.
func (a *Access) AddRules(policy *egress.Policy) {
	p := a.preset
	closed := slices.Clone(a.replaced)
	if p.Login != nil && !a.TakesSignIn() {
		closed = append(closed, p.Login.Hosts...)
		// The rest of that host, which may have the vendor's manual, is left to the rules.
		tokens := rule.Rule{Host: p.Login.endpoint.Host, Port: p.Login.endpoint.Port, Path: p.Login.endpoint.Path}
		policy.Rules = append(policy.Rules, egress.Entries(egress.ByOwnAddress, true, tokens)...)
	}
	for _, key := range a.Keys {
		policy.Rules = append(policy.Rules, egress.Entries(p.Name, false, key.Allow...)...)
		if key.Address != nil {
			own := key.Address.Base
			own.Host = string(key.Secret.Host) // a cloud may list its models at a second host
			policy.Models.Own = append(policy.Models.Own, own)
		}
		// A replaced vendor's host may also serve another of the user's models. Only that model's paths are then allowed.
		closed = slices.DeleteFunc(closed, func(host rule.Pattern) bool { return host == key.Secret.Host })
	}
	// Rules of the preset's that lead to a replaced vendor must not show as if they applied.
	policy.Rules = slices.DeleteFunc(policy.Rules, func(e egress.Entry) bool {
		return e.Source == p.Name && !e.Deny && slices.Contains(closed, e.Rule.Host)
	})
	for _, host := range slices.Compact(slices.Sorted(slices.Values(closed))) {
		whole := rule.Rule{Host: host, Port: rule.HTTPS.DefaultPort()}
		policy.Rules = append(policy.Rules, egress.Entries(egress.ByOwnAddress, true, whole)...)
	}
	policy.Models.Replaced = closed
}

// Env holds the variables that tell the agent which models to use, and where they are.
func (a *Access) Env() []string { return slices.Concat(a.copied, a.addressEnv()) }

func (a *Access) addressEnv() (env []string) {
	env = pairs(a.cloudEnv)
	for _, key := range a.Keys {
		if key.Address == nil || key.Address.cloud != nil {
			continue
		}
		for _, name := range key.Address.model.Variables {
			if !strings.Contains(name, "/") {
				env = append(env, name+"="+key.Address.URL())
			}
		}
	}
	return env
}

// Notes says where each model is that is not at its vendor.
func (a *Access) Notes() (notes []string) {
	for _, key := range a.Keys {
		if key.Address != nil {
			notes = append(notes, fmt.Sprintf("the model is at %s (from %s), with %s", key.Address.URL(), key.Address.From, cmp.Or(key.From, "no key")))
		}
	}
	return slices.Compact(notes)
}

// TemplateData is what the preset's files are filled from.
func (a *Access) TemplateData() TemplateData {
	data := TemplateData{Login: a.Login, Addresses: map[string]string{}, CloudEnv: a.cloudEnv}
	for _, key := range a.Keys {
		data.Key = cmp.Or(data.Key, key.placeholder())
		if key.Address != nil && key.Address.cloud != nil {
			data.Cloud = key.Address.cloud.Provider
		}
		if key.Address != nil && key.Address.model.Vendor != "" {
			data.Addresses[key.Address.model.vendor.Host] = key.Address.URL()
		}
	}
	return data
}

// redirect points a parsed settings file at the addresses and placeholders that the cage is to use.
func (a *Access) redirect(file string, settings any) {
	top := table{file: file}
	top.members, _ = settings.(map[string]any)
	for _, key := range a.Keys {
		if address := key.Address; address != nil && address.table != nil && address.table.file == file {
			for _, t := range top.follow(address.table.path) {
				t.members[address.layout.URL] = verbatim(address.URL())
				if t.get(address.layout.Key).value != "" {
					t.members[address.layout.Key] = verbatim(key.placeholder())
				}
			}
		}
	}
	// A variable in the settings would outrank the cage's own.
	for _, place := range a.preset.VariablesFrom {
		if !slices.Contains(place.Files, file) {
			continue
		}
		for _, t := range top.follow(steps(place.At, slices.Values([]table{top}))) {
			for _, pair := range a.variables() {
				if name, value, _ := strings.Cut(pair, "="); t.members[name] != nil {
					t.members[name] = verbatim(value)
				}
			}
		}
	}
}

func (a *Access) variables() []string {
	env := a.addressEnv()
	for _, key := range a.Keys {
		env = append(env, key.Secret.Name+"="+key.placeholder())
	}
	return env
}
