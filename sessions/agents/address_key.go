package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/cloud"
	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

var (
	notInName    = lazy.Regexp(`\W`)
	onlyVariable = lazy.Regexp(`^\{env:(\w+)\}$`)
)

// keyFor returns the key that goes to an address of the user's. That is never a subscription's.
func (u *userSettings) keyFor(a Address) (FoundKey, error) {
	key, err := u.ownKey(a)
	if err != nil {
		return FoundKey{}, err
	}
	vendorKeys := u.vendorKeysFor(a)
	if len(vendorKeys) > 0 && key.Secret.Name == "" && a.layout.VendorKeyIf == "" {
		key.Key = vendorKeys[0] // so that the agent finds a placeholder where it looks
	}
	if key.Value == "" && a.takesVendorsKey() {
		found, err := u.findVendorKey(a)
		if err != nil {
			return FoundKey{}, err
		}
		if found.Value != "" {
			key = found
		}
	}
	if err := u.checkNotStray(key, a); err != nil {
		return FoundKey{}, err
	}
	key.Secret.Name = cmp.Or(key.Secret.Name, a.secretName())
	key.Secret.Header = cmp.Or(key.Secret.Header, "Authorization")
	key.Secret.Host = rule.Pattern(a.Base.Host)
	key.Secret.Port = a.Base.Port
	key.Headers = slices.Concat(key.Headers, a.model.Headers)
	key.Allow = a.Rules
	key.Address = &a
	if cloud.IsAzure(a.Base.Host) {
		key.Only = a.Rules
	}
	return key, nil
}

func (u *userSettings) checkNotStray(key FoundKey, a Address) error {
	if u.isStrayToken(key.Value, a.Base) {
		return fmt.Errorf("%s is a subscription's token, which goes to its vendor alone; give %s a key of its own, or take out %s", key.From, a.URL(), a.From)
	}
	return nil
}

// vendorKeysFor lists the keys of the vendor that an address replaces, other than a subscription's.
func (u *userSettings) vendorKeysFor(a Address) []Key {
	return slices.DeleteFunc(slices.Clone(u.Keys), func(key Key) bool { return !a.model.owns(key) || key.Subscription })
}

// findVendorKey returns the first of vendorKeysFor that has a value. Its Value is "" if none has.
func (u *userSettings) findVendorKey(a Address) (FoundKey, error) {
	for _, key := range u.vendorKeysFor(a) {
		if err := u.checkHelpers(key, a); err != nil {
			return FoundKey{}, err
		}
		found, err := u.findKey(key)
		if err != nil || found.Value != "" {
			return found, err
		}
	}
	return FoundKey{}, nil
}

// describeKey says which key keyFor would return, and reads no stored secret.
func (u *userSettings) describeKey(a Address, dirs config.Dirs) (string, error) {
	switch variable, written := a.keySettings(); {
	case variable.value != "":
		return variable.value, nil
	case written.value != "":
		return cmp.Or(variableIn(written), written.from), nil
	case a.cloud == nil && !a.takesVendorsKey():
		return noKey, nil
	}
	stored, err := dirs.Secrets()
	if err != nil {
		return "", err
	}
	isStored := func(name string) bool {
		return slices.ContainsFunc(stored, func(secret config.StoredSecret) bool { return secret.Name == name })
	}
	if a.cloud != nil {
		return u.withoutSecretValues(isStored).describeCloudKey(a)
	}
	found, err := u.withoutSecretValues(isStored).findVendorKey(a)
	return cmp.Or(found.From, noKey), err
}

// isStrayToken reports whether a key is the token of any known subscription, and base not its vendor.
func (u *userSettings) isStrayToken(key string, base rule.Request) bool {
	return slices.ContainsFunc(slices.Concat(builtInLogins(), []*Login{u.Login}), func(login *Login) bool {
		if login == nil || login.TokenPrefix == "" || !strings.HasPrefix(key, login.TokenPrefix) {
			return false
		}
		return base.Scheme != rule.HTTPS || !slices.Contains(login.Hosts, rule.Pattern(base.Host))
	})
}

// ownKey returns the key that the provider's table names, if it names one.
func (u *userSettings) ownKey(a Address) (FoundKey, error) {
	variable, written := a.keySettings()
	switch {
	case variable.value != "":
		return u.keyInVariable(variable)
	case written.value != "":
		key, err := u.writtenKey(*a.table, written)
		key.Secret.Name = a.secretName()
		return key, err
	}
	return FoundKey{}, nil
}

func (u *userSettings) keyInVariable(variable setting) (FoundKey, error) {
	if err := rule.CheckSecretName(variable.value); err != nil {
		return FoundKey{}, fmt.Errorf("%s: %w", variable.from, err)
	}
	key, err := u.findKey(Key{Secret: rule.Binding{Name: variable.value}})
	if err == nil && key.Value == "" {
		err = fmt.Errorf("%s names %s, which has no value: export %[2]s, or store it with `atelier secret set %[2]s`", variable.from, variable.value)
	}
	return key, err
}

func (u *userSettings) writtenKey(t table, written setting) (FoundKey, error) {
	if name := variableIn(written); name != "" {
		return u.findKey(Key{Secret: rule.Binding{Name: name}})
	}
	written, err := u.expand(t, written)
	if err != nil || !written.isUsers() {
		return FoundKey{}, err
	}
	return FoundKey{Value: written.value, From: written.from}, nil
}

// secretName is for a key that has no variable of its own.
func (a Address) secretName() string {
	words := []string{"ATELIER_KEY"}
	if a.table != nil {
		words = append(words, a.table.path...)
	}
	return strings.ToUpper(notInName().ReplaceAllString(strings.Join(words, "_"), "_"))
}

func (m *Model) owns(key Key) bool { return m.Vendor != "" && key.Secret.Host.Matches(m.vendor.Host) }

// keySettings returns what the provider's table has for its key: the name of a variable, and the key written out.
func (a Address) keySettings() (variable, written setting) {
	if a.table == nil {
		return setting{}, setting{}
	}
	return a.table.get(a.layout.KeyVariable), a.table.get(a.layout.Key)
}

func (a Address) hasOwnKey() bool {
	variable, written := a.keySettings()
	return variable.value != "" || written.value != ""
}

// variableIn returns NAME for a setting that is just {env:NAME}, and otherwise "".
func variableIn(s setting) string {
	if reference := onlyVariable().FindStringSubmatch(s.value); reference != nil {
		return reference[1]
	}
	return ""
}

func (a Address) takesVendorsKey() bool {
	return !a.hasOwnKey() && (a.layout.VendorKeyIf == "" || a.table.get(a.layout.VendorKeyIf).value == "true")
}
