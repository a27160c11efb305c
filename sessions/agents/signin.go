package agents

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// SignIn sits between one session's agent and its vendor's token endpoint. The agent performs the
// flow as it always does; the tokens that come back are kept, and it gets placeholders.
type SignIn struct {
	Account
	// ForUser is set for `atelier login`: nobody is asked, and the result serves every project.
	ForUser bool
	// Transport carries the host's own requests.
	Transport http.RoundTripper

	// rejected is the last access token that a server turned down.
	rejected atomic.Value
	// ended is set once the vendor has refused to renew a sign-in, so that it is asked only once.
	ended atomic.Pointer[endedSignIn]
}

type endedSignIn struct {
	access string
	err    error
}

// Join adds the sign-in to a session's policy.
func (s *SignIn) Join(policy *egress.Policy) {
	login := s.preset.Login
	// The token endpoint's host is bound too, so that nothing can reach it unread.
	for _, host := range append([]rule.Pattern{login.endpoint.Host}, login.Hosts...) {
		secret := egress.NewChangingSecret(rule.Binding{Name: s.secretName(), Host: host, Header: "Authorization"}, s.current)
		secret.Placeholder = s.placeholderFor(grant{}).Access
		policy.Secrets = append(policy.Secrets, secret)
	}
	policy.Rules = append(policy.Rules, egress.Entries(s.preset.Name, false, login.Allow...)...)
	for _, host := range login.Hosts {
		policy.Rules = append(policy.Rules, egress.Entries(s.preset.Name, false, s.preset.vendorRules(host)...)...)
	}
	if s.ForUser {
		policy.Rules = append(policy.Rules, egress.Entries(s.preset.Name, false, login.AllowWhile...)...)
	}
	policy.Inspectors = append(policy.Inspectors, s.inspect)
	policy.Wrap = s.wrap
}

func (s *SignIn) current(ctx context.Context) (string, error) {
	record, before, err := s.read()
	if err != nil {
		return "", err
	}
	if ended := s.ended.Load(); ended != nil && ended.access == before.Access {
		return "", ended.err
	}
	rejected, _ := s.rejected.Load().(string)
	token, err := s.tokenOf(ctx, record, before, s.Transport, rejected)
	if _, isOut := errors.AsType[signedOut](err); isOut {
		err = egress.SignedOut(err.Error())
		s.ended.Store(&endedSignIn{before.Access, err})
	}
	return token, err
}

func (s *SignIn) isEndpoint(q rule.Request) bool {
	return q.Method == http.MethodPost && s.preset.Login.endpoint.Allows(q) && q.Path == s.preset.Login.endpoint.Path
}

// fieldsOf reads a token request, which is JSON or a form.
func fieldsOf(r *http.Request) (fields map[string]string, form bool) {
	body := egress.PeekBody(r)
	fields = map[string]string{}
	if json.Valid(body) {
		_ = json.Unmarshal(body, &fields) // it still reads the fields that are text
		return fields, false
	}
	values, _ := url.ParseQuery(string(body))
	for name := range values {
		fields[name] = values.Get(name)
	}
	return fields, true
}

func startsSignIn(fields map[string]string) bool { return isSignInGrant(fields["grant_type"]) }

func isSignInGrant(kind string) bool {
	return kind == "authorization_code" || kind == "urn:ietf:params:oauth:grant-type:device_code"
}

// inspect makes a new sign-in a question whatever the rules say: an agent that could sign in to
// somebody else's account could send them the project.
func (s *SignIn) inspect(q rule.Request, r *http.Request) egress.Inspection {
	if !s.isEndpoint(q) {
		return egress.Inspection{}
	}
	if fields, _ := fieldsOf(r); startsSignIn(fields) && !s.ForUser {
		return egress.Inspection{Ask: "sign " + s.preset.Name + " in for this project; agree only if you began this"}
	}
	return egress.Inspection{ImplicitRule: s.preset.Name + " sign-in"}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

var namesToken = lazy.Regexp(`(access|refresh|id)_token`)

func (s *SignIn) wrap(q rule.Request, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if s.preset.Login.endpoint.Host.Matches(q.Host) {
			return s.exchange(q, r, next)
		}
		response, err := next.RoundTrip(r)
		if err == nil && response.StatusCode == http.StatusUnauthorized {
			if _, g, _ := s.read(); r.Header.Get("Authorization") == "Bearer "+g.Access {
				s.rejected.Store(g.Access)
			}
		}
		if err == nil && challenged(response) {
			_ = response.Body.Close() // it is a page of script, which the agent would print
			message, _ := json.Marshal(map[string]any{"error": map[string]string{"message": "Atelier: " + challengeText}})
			return jsonResponse(r, http.StatusForbidden, message), nil
		}
		return response, err
	})
}

// exchange handles a request to the token endpoint's host. No answer that names a token reaches the cage.
func (s *SignIn) exchange(q rule.Request, r *http.Request, next http.RoundTripper) (*http.Response, error) {
	fields, form := fieldsOf(r)
	switch {
	case !s.isEndpoint(q), startsSignIn(fields):
	case fields["grant_type"] == "refresh_token":
		if _, err := s.current(r.Context()); err != nil {
			return nil, err
		}
		_, g, err := s.read()
		if err != nil {
			return nil, err
		}
		return jsonResponse(r, http.StatusOK, s.placeholderFor(g).answer(nil)), nil
	default:
		return jsonResponse(r, http.StatusBadRequest, []byte(`{"error":"unsupported_grant_type"}`)), nil
	}
	response, err := next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxTokenBody+1))
	switch encoding := response.Header.Get("Content-Encoding"); {
	case err != nil:
		return nil, err
	case len(answer) > maxTokenBody || encoding != "" && encoding != "identity":
		return nil, errors.New("the sign-in server's answer could not be checked for tokens")
	case s.isEndpoint(q) && response.StatusCode/100 == 2:
		return s.keep(r, answer, fields, form)
	case namesToken().Match(answer) || namesToken().MatchString(response.Header.Get("Location")):
		return nil, errors.New("the sign-in server's answer may hold a token, which must not enter the VM")
	}
	passed := *response
	passed.Body = io.NopCloser(bytes.NewReader(answer))
	return &passed, nil
}

// newGrant reads a token endpoint's answer, and keeps what a renewal has to repeat of the request.
func newGrant(r *http.Request, answer []byte, fields map[string]string, form bool) (grant, error) {
	g := grant{Began: time.Now(), Client: map[string]string{}, Form: form, UserAgent: r.UserAgent()}
	for _, name := range []string{"client_id", "client_secret", "resource"} {
		if fields[name] != "" {
			g.Client[name] = fields[name]
		}
	}
	err := g.take(answer)
	return g, err
}

func (s *SignIn) keep(r *http.Request, answer []byte, fields map[string]string, form bool) (*http.Response, error) {
	g, err := newGrant(r, answer, fields, form)
	if err != nil {
		return nil, err
	}
	record := s.project
	if s.ForUser {
		record = s.user
	}
	if err := record.Write(g); err != nil {
		return nil, err
	}
	return jsonResponse(r, http.StatusOK, s.placeholderFor(g).answer(answer)), nil
}

func jsonResponse(r *http.Request, status int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status, Request: r, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}
