package egress

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/lazy"
)

var (
	credentialHeader = lazy.Regexp(`^(cookie|.*authorization|(.*-)?(api-?key|api-?token|access-?token|auth-?token|auth-key|auth|private-token|job-token|deploy-token|security-token|vault-token|subscription-key))$`)
	keyParameter     = lazy.Regexp(`^(\$?key|token|auth|authorization|password|(.*-)?(api-?key|api-?token|access-?token|auth-?token|oauth-token|private-token|job-token|bearer-token|client-secret|subscription-key|credential))$`)
	keyInSubprotocol = lazy.Regexp(`(?i)api-?key|bearer|token`)
	withScheme       = lazy.Regexp(`^([A-Za-z-]{1,16} +)?(\S+)$`)
)

func carriesCredential(name string, secrets []Secret) bool {
	name = plainName(name)
	return credentialHeader().MatchString(name) || slices.ContainsFunc(secrets, func(s Secret) bool { return plainName(s.Header) == name })
}

// credential is a header's value taken apart: a scheme and a token, or Basic's two halves.
type credential struct {
	scheme string
	parts  []string
}

func parseCredential(value string) credential {
	match := withScheme().FindStringSubmatch(value)
	if match == nil {
		return credential{parts: []string{value}}
	}
	if pair, err := base64.StdEncoding.DecodeString(match[2]); err == nil && strings.EqualFold(strings.TrimSpace(match[1]), "basic") {
		if user, password, found := strings.Cut(string(pair), ":"); found {
			return credential{match[1], []string{user, password}}
		}
	}
	return credential{match[1], []string{match[2]}}
}

func (c credential) String() string {
	if len(c.parts) == 2 {
		return c.scheme + base64.StdEncoding.EncodeToString([]byte(strings.Join(c.parts, ":")))
	}
	return c.scheme + c.parts[0]
}

// isOurs reports whether the credential has a bound secret's placeholder, and nothing else that could be a key.
func (c credential) isOurs(secrets []Secret) bool {
	bound := func(part string) bool {
		return slices.ContainsFunc(secrets, func(s Secret) bool { return part == s.Placeholder })
	}
	// Beside the placeholder, Basic has a user name. Some servers would take a key there instead.
	couldBeKey := func(part string) bool {
		return !bound(part) && len(part) > 20 && strings.ContainsAny(part, "0123456789") && !strings.Contains(part, "@")
	}
	return slices.ContainsFunc(c.parts, bound) && !slices.ContainsFunc(c.parts, couldBeKey)
}

// checkCredentials keeps a bound host from being used under any account but the user's.
func (s *Session) checkCredentials(q rule.Request, header http.Header) *refusal {
	secrets := s.secretsFor(q)
	if len(secrets) == 0 {
		return nil
	}
	foreign := func(where string) *refusal {
		refused := refuse(event.SecretMisuse, "%s holds a credential other than the one bound to this host", where)
		refused.remedy = fmt.Sprintf("Send the value of $%s in the %s header, and no other credential.", secrets[0].Name, secrets[0].Header)
		return refused
	}
	for name, values := range header {
		for _, value := range values {
			switch {
			case name == "Sec-Websocket-Protocol" && keyInSubprotocol().MatchString(value):
				return foreign("the WebSocket subprotocol")
			case value == "" || !carriesCredential(name, secrets):
			case !parseCredential(value).isOurs(secrets):
				return foreign("the header " + escape.Clip(name, maxField))
			case q.Scheme != rule.HTTPS && !slices.ContainsFunc(secrets, func(s Secret) bool { return s.Unencrypted }):
				return refuse(event.SecretMisuse, "a secret is sent only over HTTPS")
			}
		}
	}
	for name, value := range parameters(q.Query) {
		if keyParameter().MatchString(name) && value != "" && !(credential{parts: []string{value}}).isOurs(secrets) {
			return foreign("the parameter " + escape.Clip(name, maxField))
		}
	}
	return nil
}

// noteMisplacedSecrets records a placeholder that is offered as a credential to another host.
func (s *Session) noteMisplacedSecrets(f *flow, header http.Header) {
	if s.isRoutineToReplacedVendor(f.request) {
		return
	}
	for name, values := range header {
		if len(s.policy.Secrets) == 0 || !carriesCredential(name, s.policy.Secrets) {
			continue
		}
		offered := strings.Join(parseCredential(strings.Join(values, " ")).parts, ":")
		for _, secret := range s.policy.Secrets {
			boundHere := slices.ContainsFunc(s.secretsFor(f.request), func(b Secret) bool { return strings.Contains(offered, b.Placeholder) })
			if strings.Contains(offered, secret.Placeholder) && !boundHere {
				e := f.record
				e.Action = event.MisplacedSecret
				e.Verdict = event.Deny
				e.Rule = event.SecretMisuse
				e.Reason = fmt.Sprintf("the placeholder of %s was in the header %s for a host that it is not bound to; the value was not sent", secret.Name, escape.Clip(name, maxField))
				s.gateway.options.Emit(e)
				return
			}
		}
	}
}
