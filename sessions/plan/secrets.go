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
	if err != nil {
		return secret, err
	}
	value = strings.TrimSpace(value)
	p.secrets = append(p.secrets, secretValue{binding.Name, func(text string) bool { return strings.Contains(text, value) }})
	return secret, p.checkRequest()
}

// ShareSecretsOf takes the place of BindSecrets for a command in another session's cage. It binds
// nothing, and refuses a request that would carry a value of that session's into the VM.
func (p *Plan) ShareSecretsOf(owner *Plan) error {
	p.secrets = owner.secrets
	return p.checkRequest()
}

func (p *Plan) checkRequest() error {
	if name := p.secrets.heldBy(p.Request.Command...); name != "" {
		return fmt.Errorf("the command holds the real value of secret %s; put $%[1]s in single quotes, as in sh -c '…', so that the cage expands it", name)
	}
	if name := p.secrets.heldBy(p.Request.Env...); name != "" {
		return fmt.Errorf("--env would give the cage the real value of secret %s; leave it out, and $%[1]s holds a placeholder", name)
	}
	return nil
}

// secretValue recognises a secret. It is a function so that no formatting of a Plan can show the value.
type secretValue struct {
	name string
	isIn func(text string) bool
}

type secretValues []secretValue

// heldBy names a secret whose value is in one of the texts, or returns "".
func (s secretValues) heldBy(texts ...string) string {
	for _, secret := range s {
		if slices.ContainsFunc(texts, secret.isIn) {
			return secret.name
		}
	}
	return ""
}
