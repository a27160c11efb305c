package egress

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"

	"atelier/sessions/diagnostics"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// A cloud's credential can do far more than call a model. So no rule decides where it goes: the
// gateway adds it to the calls to a model, after it has read them, and to nothing else.

// Cloud is the way to the models at one host of a cloud provider's.
type Cloud struct {
	// Allow lets the calls through. What it covers and is no call is refused.
	Allow []rule.Rule
	// IsCall reports whether a request is a call to a model, in the user's region and project.
	IsCall func(rule.Request) bool
	Signer Signer
}

// Signer adds a credential to requests. It is used from many goroutines.
type Signer interface {
	// Sign changes the request's headers, and returns the secrets that it used.
	Sign(r *http.Request, body []byte) (secrets []string, err error)
	// Rejected says that the server has turned a signed request down.
	Rejected()
}

// NewCloudSecret binds a cloud's credential. Its placeholder only satisfies an agent that wants a key.
func NewCloudSecret(binding rule.Binding, cloud Cloud) Secret {
	return Secret{Binding: binding, Placeholder: Placeholder(binding.Name), cloud: &cloud}
}

func anyAllows(rules []rule.Rule, q rule.Request) bool {
	return slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.Allows(q) })
}

// goesWith reports whether a request to the secret's host may have it.
func (secret Secret) goesWith(q rule.Request) bool {
	if secret.cloud != nil {
		return q.Overrides == nil && secret.cloud.IsCall(q)
	}
	if secret.bearer != nil {
		return secret.bearer.IsFor(q)
	}
	return secret.Only == nil || anyAllows(secret.Only, q)
}

// signerFor returns nil unless q is a call to a model at a cloud.
func (s *Session) signerFor(q rule.Request) Signer {
	for _, secret := range s.secretsFor(q) {
		if secret.cloud != nil && secret.goesWith(q) {
			return secret.cloud.Signer
		}
	}
	return nil
}

// checkCloudCall refuses a request that counts on a cloud's credential, and is not going to get it.
func (s *Session) checkCloudCall(q rule.Request, header http.Header) *refusal {
	secrets := s.secretsFor(q)
	for _, secret := range secrets {
		// One credential may serve several regions at a host.
		gets := slices.ContainsFunc(secrets, func(same Secret) bool { return same.Placeholder == secret.Placeholder && same.goesWith(q) })
		if !gets && (hasPlaceholder(header, secret) || secret.cloud != nil && anyAllows(secret.cloud.Allow, q)) {
			refused := refuse(event.SecretMisuse, "your user's cloud credential goes only with calls to a model, in the region and project that they have set")
			if secret.bearer != nil {
				refused.reason = "your user's token goes only to the address at which they signed in"
			}
			refused.remedy = "No rule changes that. " + doNotRetry
			return refused
		}
	}
	return nil
}

func hasPlaceholder(header http.Header, secret Secret) bool {
	for _, values := range header {
		for _, value := range values {
			if slices.Contains(parseCredential(value).parts, secret.Placeholder) {
				return true
			}
		}
	}
	return false
}

// judgedBody is the body of a request that has been read whole and judged.
type judgedBody struct {
	*bytes.Reader
	content []byte
}

func (judgedBody) Close() error { return nil }

// signing signs a request last of all, since a signature covers the headers as they are sent.
type signing struct {
	session *Session
	signer  Signer
	body    []byte
	next    http.RoundTripper
}

func (s *Session) signing(signer Signer, r *http.Request, next http.RoundTripper) (http.RoundTripper, error) {
	judged, isJudged := r.Body.(judgedBody)
	if !isJudged && r.ContentLength != 0 {
		return nil, errors.New("the request has not been read, so it is not signed")
	}
	return signing{s, signer, judged.content, next}, nil
}

func (t signing) RoundTrip(r *http.Request) (*http.Response, error) {
	// A signer may have to ask the cloud for new credentials.
	if err := t.session.reachable(r.Context()); err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	for name := range r.Header {
		// These could name another operation, as X-Amz-Target does, or another project, as X-Goog-User-Project does.
		steers := strings.HasPrefix(plainName(name), "x-amz-") || strings.HasPrefix(plainName(name), "x-goog-")
		if steers || carriesCredential(name, nil) {
			delete(r.Header, name)
		}
	}
	secrets, err := t.signer.Sign(r, t.body)
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			diagnostics.Hide(secret)
			t.session.Conceal(secret)
		}
	}
	response, err := t.next.RoundTrip(r)
	if err == nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		t.signer.Rejected()
	}
	return response, err
}
