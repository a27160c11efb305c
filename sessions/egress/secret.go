package egress

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"atelier/sessions/diagnostics"
	"atelier/sessions/egress/rule"
)

// Secret is a credential that the gateway puts in place of its placeholder.
type Secret struct {
	rule.Binding
	// Placeholder is what the cage sees. It is worth nothing elsewhere.
	Placeholder string
	// Unencrypted lets the value go over plain HTTP, to an address that the user has confirmed as such.
	Unencrypted bool
	// Only, if set, covers all the requests that may have the value, whatever the rules allow.
	Only []rule.Rule
	// source is a function so that no formatting or encoding of a Secret can show the value.
	source func(context.Context) (string, error)
	fixed  bool
	dummy  bool
	// cloud is set in place of source, for a credential that goes with calls to a model alone.
	cloud *Cloud
	// bearer is set for a token that the gateway adds by itself.
	bearer *Bearer
}

// NewSecret binds a value. Space around it, as a file or a command leaves, is dropped.
func NewSecret(binding rule.Binding, value string) (Secret, error) {
	secret := NewChangingSecret(binding, func(context.Context) (string, error) { return value, nil })
	secret.fixed = true
	_, err := secret.value(context.Background())
	return secret, err
}

// NewDummySecret binds a word that a server wants in place of a key. Responses may hold it, as "ollama".
func NewDummySecret(binding rule.Binding, word string) Secret {
	secret := NewChangingSecret(binding, func(context.Context) (string, error) { return word, nil })
	secret.dummy = true
	return secret
}

// NewChangingSecret binds a value that is asked for at each use, from many goroutines.
func NewChangingSecret(binding rule.Binding, source func(context.Context) (string, error)) Secret {
	return Secret{Binding: binding, Placeholder: Placeholder(binding.Name), source: source}
}

// Placeholder is what the cage sees of the secret with this name.
func Placeholder(name string) string { return "atelier_placeholder_" + name }

// A shorter value would be masked all over ordinary text.
const minSecret, maxSecret = 4, 16 << 10

// value is the only reader of a secret's source, so it also keeps the value out of the log.
func (secret Secret) value(ctx context.Context) (string, error) {
	value, err := secret.source(ctx)
	if err != nil {
		return "", fmt.Errorf("secret %s: %w", secret.Name, err)
	}
	value = strings.TrimSpace(value)
	if !secret.dummy && len(value) >= minSecret {
		diagnostics.Hide(value)
	}
	if len(value) < minSecret && !secret.dummy || len(value) > maxSecret || !httpguts.ValidHeaderFieldValue(value) {
		return "", fmt.Errorf("secret %s must be one line of %d bytes to %d KiB, to go in a header", secret.Name, minSecret, maxSecret>>10)
	}
	return value, nil
}

// reveal returns a secret's value, and masks it from then on.
func (s *Session) reveal(ctx context.Context, secret Secret) (string, error) {
	value, err := secret.value(ctx)
	if !secret.dummy {
		s.Conceal(value)
	}
	return value, err
}

func (s *Session) secretsFor(q rule.Request) (bound []Secret) {
	for _, secret := range s.policy.Secrets {
		if secret.Host.Matches(q.Host) && (secret.Port == 0 || secret.Port == q.Port) {
			bound = append(bound, secret)
		}
	}
	return bound
}

// moveGoogleKey returns a query without the placeholder of a key to Google's APIs, and puts that in its
// header. Google takes either, and LiteLLM uses the query, where no secret is put in.
func moveGoogleKey(query string, header http.Header, secrets []Secret) string {
	pairs := strings.Split(query, "&")
	for _, secret := range secrets {
		if at := slices.Index(pairs, "key="+secret.Placeholder); at >= 0 && secret.Header == "X-Goog-Api-Key" {
			header.Set(secret.Header, secret.Placeholder)
			return strings.Join(slices.Delete(pairs, at, at+1), "&")
		}
	}
	return query
}

// swapSecrets puts each value in the one header that its binding names.
func (s *Session) swapSecrets(ctx context.Context, header http.Header, scheme rule.Scheme, secrets []Secret) error {
	for _, secret := range secrets {
		for i, value := range header[secret.Header] {
			c := parseCredential(value)
			at := slices.Index(c.parts, secret.Placeholder)
			if at < 0 || secret.cloud != nil || scheme != rule.HTTPS && !secret.Unencrypted {
				continue
			}
			revealed, err := s.reveal(ctx, secret)
			if err != nil {
				return err
			}
			c.parts[at] = revealed
			header[secret.Header][i] = c.String()
		}
	}
	return nil
}
