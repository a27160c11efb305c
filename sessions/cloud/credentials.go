package cloud

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/egress"
)

// credentials are AWS's keys, or a bearer token in Secret.
type credentials struct {
	Secret       string `json:"secret"`
	KeyID        string `json:"key_id,omitempty"`
	SessionToken string `json:"session_token,omitempty"`
	// QuotaProject is the project that Google bills, if the credentials name one.
	QuotaProject string `json:"quota_project,omitempty"`
	// Expires is zero where the source does not say.
	Expires time.Time `json:"expires,omitzero"`
}

func (c credentials) secrets() []string { return []string{c.Secret, c.KeyID, c.SessionToken} }

const (
	// renewEarly leaves a request time to arrive before its credentials expire.
	renewEarly = time.Minute
	// retryAfter keeps a cage that provokes failures from having the user's tools run without end.
	retryAfter = 10 * time.Second
	// fetchTimeout leaves time to unlock a password manager.
	fetchTimeout = time.Minute
)

// Account keeps one session's credentials for a provider, in memory, and renews them.
type Account struct {
	provider *Provider
	host     config.Host

	// turn is held while the rest is used. It is a channel so that a request can give up waiting.
	turn     chan struct{}
	current  credentials
	failure  error
	asked    time.Time
	rejected chan struct{}
}

// Account returns the user's account, as host's variables choose it. Nothing is fetched yet.
func (p *Provider) Account(host config.Host) *Account {
	return &Account{provider: p, host: host, turn: make(chan struct{}, 1), rejected: make(chan struct{}, 1)}
}

// Check gets the credentials, and returns their secrets. Its error is for the user, not for a cage.
func (a *Account) Check(ctx context.Context) (secrets []string, err error) {
	c, err := a.fresh(ctx)
	if err != nil {
		return nil, fmt.Errorf("could not get %s for %s: %w\nTo sign in, %s", a.provider.Credentials, a.provider.Name, err, a.provider.signIn)
	}
	return c.secrets(), nil
}

func (a *Account) fresh(ctx context.Context) (credentials, error) {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return credentials{}, ctx.Err()
	}
	if !a.isDue() {
		return a.current, a.failure
	}
	c, err := a.fetch(ctx)
	if err == nil && !c.Expires.IsZero() && time.Now().After(c.Expires) {
		err = errors.New("they have expired")
	}
	a.current, a.failure, a.asked = c, err, time.Now()
	return c, err
}

func (a *Account) isDue() bool {
	expires := a.current.Expires
	if a.failure == nil && !expires.IsZero() && time.Now().After(expires) {
		return true
	}
	if time.Since(a.asked) < retryAfter {
		return false
	}
	select {
	case <-a.rejected:
		return true
	default:
		return a.asked.IsZero() || a.failure != nil || !expires.IsZero() && time.Until(expires) < renewEarly
	}
}

func (a *Account) fetch(ctx context.Context) (credentials, error) {
	if err := a.provider.checkFiles(a.host); err != nil {
		return credentials{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return a.provider.fetch(ctx, a.host)
}

// Signer signs for one region.
func (a *Account) Signer(region string) egress.Signer { return accountSigner{a, region} }

type accountSigner struct {
	*Account
	region string
}

func (s accountSigner) Sign(r *http.Request, body []byte) ([]string, error) {
	p := s.provider
	// A renewal runs to its end, or a cage could start and end the user's tools as often as it liked.
	c, err := s.fresh(context.WithoutCancel(r.Context()))
	if r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	if err != nil {
		// The cause may name the user's files and accounts, so the cage is not told it.
		slog.Warn("a cloud's credentials could not be renewed", "cloud", p.Name, "error", err)
		return nil, egress.SignedOut(fmt.Sprintf("the host could not renew its credentials for %s. Outside the sandbox, %s", p.Name, p.signIn))
	}
	return c.secrets(), p.sign(r, body, s.region, c)
}

// Rejected has the credentials read again, since a tool may have replaced them in their file.
func (s accountSigner) Rejected() {
	select {
	case s.rejected <- struct{}{}:
	default: // it is known already
	}
}

func signWithToken(r *http.Request, _ []byte, _ string, c credentials) error {
	r.Header.Set("Authorization", "Bearer "+c.Secret)
	if c.QuotaProject != "" {
		r.Header.Set("X-Goog-User-Project", c.QuotaProject)
	}
	return nil
}

// KeySigner sends a key that does not change: in Authorization as a bearer token, or as it is in
// another header. For an empty key it sends nothing.
func KeySigner(header, key string) egress.Signer {
	return keySigner(func(r *http.Request) string {
		switch {
		case key == "":
		case http.CanonicalHeaderKey(header) == "Authorization":
			r.Header.Set(header, "Bearer "+key)
		default:
			r.Header.Set(header, key)
		}
		return key
	})
}

// keySigner is a function so that no formatting can show the key.
type keySigner func(*http.Request) (key string)

func (add keySigner) Sign(r *http.Request, _ []byte) ([]string, error) { return []string{add(r)}, nil }

func (keySigner) Rejected() {}

func inHome(host config.Host, name string) string { return filepath.Join(host.Home(), name) }
