package agents

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/diagnostics"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

func answering(status int, body string) roundTripper {
	return func(r *http.Request) (*http.Response, error) { return jsonResponse(r, status, []byte(body)), nil }
}

// through returns what the cage gets for a POST that server answers.
func through(s *SignIn, address, body string, server roundTripper) string {
	request := must(http.NewRequest(http.MethodPost, address, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer LEAK-access")
	request.Header.Set("User-Agent", "the-agent/1")
	q := rule.Request{Scheme: rule.HTTPS, Host: request.Host, Port: 443, Method: request.Method, Path: request.URL.Path}
	response, err := s.wrap(q, server).RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

const tokenURL, withCode = "https://auth.openai.com/oauth/token", "grant_type=authorization_code&client_id=app"

func signedIn(t *testing.T, seconds int) (*SignIn, string) {
	project := newProject(t)
	s := &SignIn{Account: must(Load(project.Dirs, "codex")).Account(project), ForUser: true}
	s.Join(&egress.Policy{})
	return s, through(s, tokenURL, withCode, answering(200, fmt.Sprintf(`{"access_token": "LEAK-access", "refresh_token": "LEAK-refresh",
		"id_token": "e30.e30.LEAK", "other": "LEAK", "more": {"api_key": "LEAK", "plan": "plus"}, "expires_in": %d}`, seconds)))
}

func TestNoTokenPassesTheSignIn(t *testing.T) {
	s, answer := signedIn(t, 3600)
	expect(t, answer, "atelier_placeholder_", "e30.e30.unsigned", "plus")
	leaks := answering(200, `{"access_token": "LEAK"}`)
	expect(t, through(s, tokenURL, "grant_type=urn:ietf:params:oauth:grant-type:token-exchange", leaks), "unsupported_grant_type")
	expect(t, through(s, tokenURL, `{"grant_type": "refresh_token"}`, leaks), "atelier_placeholder_")
	expect(t, through(s, tokenURL+"/", withCode, leaks), "must not enter the VM")
	expect(t, through(s, tokenURL, withCode, answering(200, "access_token=LEAK")), "no access token that Atelier can read")
	expect(t, through(s, tokenURL, withCode, answering(400, `{"error": "invalid_grant"}`)), "invalid_grant")
}

func TestManyWaitForOneRenewal(t *testing.T) {
	s, _ := signedIn(t, 1)
	var renewals atomic.Int32
	s.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		if sent := string(must(io.ReadAll(r.Body))); sent != "client_id=app&grant_type=refresh_token&refresh_token=LEAK-refresh" {
			t.Error(sent)
		}
		expect(t, r.UserAgent(), "the-agent/1")
		return answering(200, fmt.Sprintf(`{"access_token": "renewal %d", "expires_in": 3600}`, renewals.Add(1)))(r)
	})
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { expect(t, must(s.current(t.Context())), "renewal 1") })
	}
	all.Wait()
}

func TestARejectedTokenIsRenewed(t *testing.T) {
	s, _ := signedIn(t, 3600)
	through(s, "https://chatgpt.com/backend-api/codex/responses", "", answering(401, ""))
	s.Transport = answering(503, "")
	_, err := s.current(t.Context())
	expect(t, fmt.Sprint(err), "status 503")
	s.Transport = answering(200, `{"access_token": "renewed"}`)
	expect(t, must(s.current(t.Context())), "renewed")
}

func TestADeadSignInIsTriedOnceUntilTheNextLogin(t *testing.T) {
	s, _ := signedIn(t, 1)
	for _, server := range []roundTripper{answering(400, `{"error": "invalid_grant"}`), answering(200, `{"access_token": "asked again"}`)} {
		s.Transport = server
		_, err := s.current(t.Context())
		expect(t, fmt.Sprint(err), "would not renew", "atelier login codex")
	}
	must(0, s.user.Write(grant{Access: "signed in anew"}))
	expect(t, must(s.current(t.Context())), "signed in anew")
}

func TestABotChallengeIsSaidInPlainWords(t *testing.T) {
	s, _ := signedIn(t, 1)
	challenge := roundTripper(func(r *http.Request) (*http.Response, error) {
		response := jsonResponse(r, http.StatusForbidden, []byte("<script>LEAK</script>"))
		response.Header.Set("Cf-Mitigated", "challenge")
		return response, nil
	})
	expect(t, through(s, "https://chatgpt.com/backend-api/codex/responses", "", challenge), "proof of a browser")
	s.Transport = challenge
	_, err := s.current(t.Context())
	expect(t, fmt.Sprint(err), "proof of a browser")
}

func TestThePlanOutlivesTheSignIn(t *testing.T) {
	project := newProject(t)
	preset := must(Load(project.Dirs, "claude"))
	account := preset.Account(project)
	// As the first release stored it.
	write(t, project.Dirs.State, map[string]string{"logins/claude.json": `{"version": 1, "data": {"access": "LEAK-old", "refresh": "LEAK", "client": {}}}`})
	credentials := func() string {
		host := project.Host([]string{})
		return inOneText(must(must(preset.FindAccess(project, host, nil)).Gather(host, nil)))
	}
	expect(t, fmt.Sprint(account.ProfileDue(), strings.Contains(credentials(), "subscriptionType")), "true false")
	expect(t, fmt.Sprint(account.UpdateProfile(t.Context(), answering(503, ""))), "status 503")
	must(0, account.UpdateProfile(t.Context(), roundTripper(func(r *http.Request) (*http.Response, error) {
		switch r.Header.Get("Authorization") {
		case "":
			return answering(200, `{"access_token": "LEAK-new"}`)(r)
		case "Bearer LEAK-new":
			return answering(200, `{"account": {"email": "LEAK"}, "organization": {"organization_type": "claude_max", "rate_limit_tier": "default_claude_max_20x"}}`)(r)
		}
		return answering(401, "")(r)
	})))
	expect(t, credentials(), `"subscriptionType": "max"`, `"rateLimitTier": "default_claude_max_20x"`)
	expect(t, fmt.Sprint(account.ProfileDue()), "false")
}

func TestTokensStayOutOfTheLog(t *testing.T) {
	s, _ := signedIn(t, 1)
	s.Transport = answering(200, `{"access_token": "second-access", "refresh_token": "second-refresh", "id_token": "second-id"}`)
	must(s.current(t.Context()))
	must(0, s.user.Write(grant{Access: "stored-access", Client: map[string]string{"client_secret": "stored-client"}}))
	must(s.current(t.Context()))
	project := config.Project{State: t.TempDir()}
	defer slog.SetDefault(slog.Default())
	defer log.SetOutput(log.Writer()) // slog redirects it, and does not undo that
	file := diagnostics.Start(project)
	slog.Warn("second-access second-refresh second-id stored-access stored-client")
	must(0, file.Close())
	expect(t, string(must(os.ReadFile(diagnostics.LogFile(project)))), `"[secret] [secret] [secret] [secret] [secret]"`)
}

func TestARejectedTokenThatCannotBeRenewedIsKept(t *testing.T) {
	s, _ := signedIn(t, 3600)
	must(0, s.user.Write(grant{Access: "LEAK-access"}))
	expect(t, through(s, "https://chatgpt.com/backend-api/codex/responses", "", answering(401, "not this call")), "not this call")
	if token, err := s.current(t.Context()); token != "LEAK-access" {
		t.Error(token, err)
	}
}
