package agents

import (
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// FoundKey is a Key that has a value on the host.
type FoundKey struct {
	Key
	Value string
	// From says where the value was found, in words.
	From string
	// Address is nil for a key that goes to its vendor.
	Address *Address
	// Only, if set, covers all the requests that may have the key.
	Only []rule.Rule
	// Cloud is set if the address is a cloud's. Value is "" if an account signs.
	Cloud *egress.Cloud

	// name is the variable or stored secret that had the value.
	name string
}

// Bindings has one for each header that the key may go in.
func (k Key) Bindings() []rule.Binding {
	bindings := []rule.Binding{k.Secret}
	for _, header := range k.Headers {
		binding := k.Secret
		binding.Header = textproto.CanonicalMIMEHeaderKey(header)
		bindings = append(bindings, binding)
	}
	return bindings
}

// findKey looks under each of a key's names: where the agent itself would, and then among the stored
// secrets. The Value is "" if there is none.
func (u *userSettings) findKey(key Key) (FoundKey, error) {
	for _, name := range key.names() {
		own, err := u.variable(name)
		if err != nil {
			return FoundKey{}, err
		}
		// A project's key would send the prompts to an account of its choice.
		if own.isUsers() {
			return FoundKey{Key: key, Value: own.value, From: own.from, name: name}, nil
		}
		stored, err := u.secret(name)
		if !errors.Is(err, config.ErrNoSecret) {
			return FoundKey{Key: key, Value: strings.TrimSpace(stored), From: "the stored secret " + name, name: name}, err
		}
	}
	return FoundKey{}, nil
}

// IsDummy reports whether the key is only a word that a server on the user's own network wants in
// place of one, such as "ollama".
func (k FoundKey) IsDummy() bool {
	if k.Address == nil {
		return false
	}
	nearby := k.Address.Base.OnLoopback() || k.Unencrypted()
	isWord := len(k.Value) < 4 || len(k.Value) < 20 && !strings.ContainsAny(k.Value, "0123456789")
	return k.From == "" || nearby && isWord
}

// Unencrypted reports whether the key goes to an http:// address of the user's.
func (k FoundKey) Unencrypted() bool { return k.Address != nil && k.Address.Base.Scheme == rule.HTTP }

func (k FoundKey) placeholder() string { return egress.Placeholder(k.Secret.Name) }

// VendorKeys are the keys that work with no address of the user's.
func (p *Preset) VendorKeys() []Key {
	return slices.DeleteFunc(slices.Clone(p.Keys), func(key Key) bool { return key.NotForVendor })
}

// NoCredential says how to give the agent one.
func (p *Preset) NoCredential() error {
	var ways [][2]string
	if p.Login != nil {
		ways = append(ways, [2]string{"atelier login " + p.Name, "sign in with your subscription, once for all projects"})
	}
	keys := p.VendorKeys()
	name := keys[0].Secret.Name
	ways = append(ways, [2]string{"atelier secret set " + name, "store an API key"}, [2]string{"export " + name + "=…", "use a key in this shell"})
	text := fmt.Sprintf("%s has no credential. Do one of these; the real value never enters the VM:\n", p.Summary)
	for _, way := range ways {
		text += fmt.Sprintf("  %-*s  %s\n", len(name)+len("atelier secret set "), way[0], way[1])
	}
	var others []string
	for _, key := range keys[1:] {
		others = append(others, key.Secret.Name)
	}
	if len(others) > 0 {
		text += "It also takes " + strings.Join(others, ", ") + ".\n"
	}
	return fmt.Errorf("%sTo start it with none: atelier --agent %s", text, p.Name)
}

// Credentials names what the agent would be given, and the user's addresses. It reads no stored
// secret: isStored says which there are.
func (p *Preset) Credentials(project config.Project, isStored func(name string) bool) (names, urls []string, err error) {
	u := p.settingsOn(project.Host(nil)).withoutSecretValues(isStored)
	addresses, err := u.addresses()
	if err != nil {
		return nil, nil, err
	}
	access := &Access{preset: p, replaced: vendorsOf(addresses)}
	for _, address := range addresses {
		urls = append(urls, address.URL())
	}
	if len(addresses) > 0 && addresses[0].cloud != nil {
		key, err := u.describeCloudKey(addresses[0])
		return []string{key}, urls, err
	}
	login, err := p.Account(project).Placeholder()
	if login != nil && access.TakesSignIn() {
		names = append(names, "signed in")
	}
	for _, key := range p.Keys {
		replaced := slices.Contains(access.replaced, key.Secret.Host)
		withheld := key.Subscription && replaced || key.NotForVendor && !replaced
		if withheld || !p.EveryKey && len(names) > 0 {
			continue
		}
		found, _ := u.findKey(key) // a start reports a file that cannot be read
		if found.Value != "" {
			names = append(names, found.name)
		}
	}
	return names, urls, err
}

func (k Key) names() []string { return append([]string{k.Secret.Name}, k.Also...) }
