package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// BindSecrets finds the values of the secrets that the user's flags and settings name.
func (p *Plan) BindSecrets(ctx context.Context) error {
	if p.Service {
		return nil
	}
	values := map[string]string{} // a secret's command runs once, however many hosts it is bound to
	for _, binding := range slices.Concat(p.Request.Egress.Secrets, p.Config.Secrets) {
		if _, known := values[binding.Name]; !known {
			value, err := p.Host.Until(ctx).Secret(binding.Name)
			if err != nil {
				return err
			}
			values[binding.Name] = value
		}
		secret, err := p.NewSecret(binding, values[binding.Name])
		if err != nil {
			return err
		}
		p.Policy.Secrets = append(p.Policy.Secrets, secret)
	}
	return nil
}

// NewSecret is egress.NewSecret, but refuses a value that the request would carry into the VM.
func (p *Plan) NewSecret(binding rule.Binding, value string) (egress.Secret, error) {
	secret, err := egress.NewSecret(binding, value)
	holdsValue := func(text string) bool { return strings.Contains(text, strings.TrimSpace(value)) }
	switch {
	case err != nil:
	case slices.ContainsFunc(p.Request.Command, holdsValue):
		err = fmt.Errorf("the command holds the real value of secret %s; put $%[1]s in single quotes, as in sh -c '…', so that the cage expands it", binding.Name)
	case slices.ContainsFunc(p.Request.Env, holdsValue):
		err = fmt.Errorf("--env would give the cage the real value of secret %s; leave it out, and $%[1]s holds a placeholder", binding.Name)
	}
	return secret, err
}
