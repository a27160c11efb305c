package egress

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"atelier/sessions/egress/rule"
)

// Bearer is a token that the gateway adds to requests by itself, for programs that are told of no
// credential. It is used from many goroutines.
type Bearer struct {
	// IsFor covers all the requests that may have the token, whatever the rules allow.
	IsFor func(rule.Request) bool
	Token func(context.Context) (string, error)
	// Rejected says that the server has turned a token down.
	Rejected func(token string)
}

// NewBearerSecret binds such a token.
func NewBearerSecret(binding rule.Binding, bearer Bearer) Secret {
	secret := NewChangingSecret(binding, bearer.Token)
	secret.bearer = &bearer
	return secret
}

// addingBearer returns next, with the token for q if there is one.
func (s *Session) addingBearer(q rule.Request, next http.RoundTripper) http.RoundTripper {
	for _, secret := range s.secretsFor(q) {
		if secret.bearer != nil && q.Scheme == rule.HTTPS && secret.goesWith(q) {
			return withBearer{s, secret, next}
		}
	}
	return next
}

type withBearer struct {
	session *Session
	secret  Secret
	next    http.RoundTripper
}

// RoundTrip tries a rejected request once more with a renewed token, since the program cannot renew it.
// If there is no other token, the program gets the rejection.
func (t withBearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Authorization") != "" {
		return t.next.RoundTrip(r) // it has another of the user's secrets
	}
	r = r.Clone(r.Context())
	var content []byte
	if r.Body != nil {
		content = PeekBody(r)
	}
	token, err := t.session.reveal(r.Context(), t.secret)
	if err != nil {
		return nil, err
	}
	response, err := t.send(r, token)
	if err != nil || response.StatusCode != http.StatusUnauthorized || r.Body != nil && content == nil {
		return response, err
	}
	renewed, err := t.session.reveal(r.Context(), t.secret)
	if err == nil && renewed == token {
		return response, nil
	}
	_ = response.Body.Close() // nothing of it is used
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	if r.Body != nil {
		r.Body = io.NopCloser(bytes.NewReader(content))
	}
	return t.send(r, renewed)
}

func (t withBearer) send(r *http.Request, token string) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := t.next.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		t.secret.bearer.Rejected(token)
	}
	return response, err
}
