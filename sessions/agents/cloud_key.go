package agents

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"atelier/sessions/cloud"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// cloudKey returns the key for a cloud's address, and the header that it goes in. usesAccount says
// that there is none, and that the user's account signs.
func (u *userSettings) cloudKey(a Address) (key FoundKey, usesAccount bool, err error) {
	c := a.cloud
	unsigned, err := u.usersVariable(c.Unsigned)
	if err != nil {
		return FoundKey{}, false, err
	}
	candidates := c.Keys
	if isOn(unsigned.value) && c.GatewayKey != "" {
		candidates = append(slices.Clone(c.Keys), CloudKey{Name: c.GatewayKey})
	}
	for _, candidate := range candidates {
		if candidate.HasProject && a.cloud.region != "" {
			continue
		}
		key, err := u.findKey(Key{Secret: rule.Binding{Name: candidate.Name, Header: cmp.Or(candidate.Header, "Authorization")}})
		if err != nil || key.Value != "" {
			return key, false, err
		}
	}
	return FoundKey{}, !isOn(unsigned.value), nil
}

// describeCloudKey says what cloudKey would choose.
func (u *userSettings) describeCloudKey(a Address) (string, error) {
	key, usesAccount, err := u.cloudKey(a)
	if usesAccount {
		return a.cloud.provider.Credentials, err
	}
	return cmp.Or(key.From, noKey), err
}

// addCloud adds a key for each endpoint of a cloud's address.
func (a *Access) addCloud(u *userSettings, address Address) error {
	c := address.cloud
	key, usesAccount, err := u.cloudKey(address)
	if err != nil {
		return err
	}
	if err := u.checkNotStray(key, address); err != nil {
		return err
	}
	signer := cloud.KeySigner(key.Secret.Header, key.Value)
	if usesAccount {
		if err := u.checkCloudHelpers(c.Cloud); err != nil {
			return err
		}
		if a.account == nil {
			a.account = c.provider.Account(c.host)
		}
		signer = a.account.Signer(c.region)
		key.From = c.provider.Credentials
	}
	key.Address = &address
	for _, endpoint := range c.endpoints {
		key.Secret = rule.Binding{Name: c.Placeholder, Host: rule.Pattern(endpoint.Base.Host), Port: endpoint.Base.Port, Header: "Authorization"}
		key.Allow = []rule.Rule{endpoint.Allow}
		key.Cloud = &egress.Cloud{Allow: key.Allow, IsCall: endpoint.IsCall, Signer: signer}
		a.Keys = append(a.Keys, key)
	}
	return nil
}

// checkCloudHelpers refuses to sign with the user's usual account where the agent would use another.
func (u *userSettings) checkCloudHelpers(c *Cloud) error {
	for _, helper := range c.Helpers {
		tables, err := u.tables(helper.Place, helper.Name)
		if err != nil {
			return err
		}
		for _, t := range tables {
			if own := t.get(helper.Name); own.value != "" {
				return fmt.Errorf("%s gives %s its credentials for %s. Atelier does not run it, and will not use others in their place.\n"+
					"Take it out, and use %s", own.from, u.Summary, c.provider.Name, helper.Instead)
			}
		}
	}
	return nil
}

// CheckAccount gets the credentials of the user's cloud account, if that signs, so that a dead
// sign-in stops the start. It may use the network.
func (a *Access) CheckAccount(ctx context.Context) error {
	if a.account == nil {
		return nil
	}
	secrets, err := a.account.Check(ctx)
	a.accountSecrets = slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
	return err
}

// Secrets returns the values that must not enter the cage.
func (a *Access) Secrets() []string { return slices.Concat(secretsOf(a.Keys), a.accountSecrets) }
