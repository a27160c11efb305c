//go:build linux

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// authorizer is a mock OAuth server that honours each refresh token once.
type authorizer struct {
	mu sync.Mutex
	// issued counts the answers. The tokens of the nth end in n.
	issued   int
	lifetime int
	// refused counts the refresh tokens that it turned down.
	refused int
}

// revoke makes the tokens that it has issued worthless.
func (a *authorizer) revoke() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.issued++
}

func (a *authorizer) refusals() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.refused
}

func (a *authorizer) access() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return fmt.Sprint("sk-real-access-", a.issued)
}

func (a *authorizer) serve(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	var fields map[string]any
	if json.Unmarshal(body, &fields) != nil {
		fields = object{"code": form.Get("code"), "refresh_token": form.Get("refresh_token")}
	}
	switch {
	case r.URL.Path == "/whoami":
		_, _ = io.WriteString(w, fmt.Sprint(r.Header.Get("Authorization") == fmt.Sprint("Bearer sk-real-access-", a.issued), a.issued))
	case r.URL.Path == "/api/oauth/profile":
		_, _ = io.WriteString(w, `{"account": {"uuid": "1", "email": "user@example.test"}, "organization": {"uuid": "2", "organization_type": "claude_max", "rate_limit_tier": "default_claude_max_20x"}}`)
	case strings.HasSuffix(r.URL.Path, "/accounts/check"):
		_, _ = io.WriteString(w, `{"accounts": [{"id": "account-1", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]}`)
	case strings.HasSuffix(r.URL.Path, "/roles") || strings.HasSuffix(r.URL.Path, "/hello"):
		_, _ = io.WriteString(w, "{}")
	case !strings.HasSuffix(r.URL.Path, "/oauth/token"):
		http.NotFound(w, r)
	case fields["code"] != "good-code" && fields["refresh_token"] != fmt.Sprint("sk-real-refresh-", a.issued):
		a.refused++
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
	default:
		a.issued++
		part := func(value any) string { return base64.RawURLEncoding.EncodeToString([]byte(encoded(value))) }
		claims := object{"email": "user@example.test", "https://api.openai.com/auth": object{"chatgpt_account_id": "account-1", "chatgpt_plan_type": "plus"}}
		_, _ = io.WriteString(w, encoded(object{
			"access_token": fmt.Sprint("sk-real-access-", a.issued), "refresh_token": fmt.Sprint("sk-real-refresh-", a.issued),
			"id_token":   part(object{"alg": "RS256"}) + "." + part(claims) + ".sk-real-signature",
			"expires_in": a.lifetime, "token_type": "Bearer", "scope": "user:inference user:profile",
		}))
		a.lifetime = 3600
	}
}

const ownPreset = `
command = ["sh", "-c", 'curl -sS -H "Authorization: Bearer $(jq -r .token ~/.mine/auth.json)" https://api.mine.test/whoami']
[[keys]]
secret = "MINE_KEY@api.mine.test"
[login]
command = ["sh", "-c", 'read code; curl -sS -d grant_type=authorization_code -d code=$code https://auth.mine.test/oauth/token']
token_url = "https://auth.mine.test/oauth/token"
hosts = ["api.mine.test"]
allow = ["GET api.mine.test/whoami"]
[[files]]
path = ".mine/auth.json"
set = '{{with .Login}}{"token": {{json .Access}}}{{end}}'
`

func (p *project) addPreset(name, text string) {
	p.Helper()
	folder := filepath.Join(p.dirs().Config, "agents")
	p.check(errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, name+".toml"), []byte(text), 0o600)))
}

func TestSignInStaysOnTheHost(t *testing.T) {
	p, server := newUser(t), &authorizer{lifetime: 1}
	p.addPreset("mine", strings.ReplaceAll(ownPreset, "\n", "\r\n"))
	network := p.serve(server.serve).as("auth.mine.test", "api.mine.test")
	start := append(slices.Clone(network), "mine")

	refused := p.try(start...)
	p.equal(refused.code, 125)
	p.contains(refused.stderr, "atelier login mine", "atelier secret set MINE_KEY", "export MINE_KEY=")

	signedIn := p.feed(strings.NewReader("good-code\n"), append([]string{"login", "mine"}, network...)...)
	p.contains(signedIn.stdout, `"access_token":"atelier_placeholder_`)
	p.contains(signedIn.stderr, "signed in for all projects")
	p.equal(strings.Contains(signedIn.stdout, "sk-real"), false)
	p.contains(p.must("agents"), "signed in")

	// The first token has run out, so the host renews it, once.
	p.equal(p.must(start...), "true 2")
	p.equal(p.must(start...), "true 2")

	asAgent := append([]string{"--agent", "mine"}, network...)
	const ask = "curl -sS https://auth.mine.test/oauth/token -d "
	p.contains(p.sh(ask+"'grant_type=refresh_token&refresh_token=any'", asAgent...), "atelier_placeholder_REFRESH")
	const signIn = ask + "'grant_type=authorization_code&code=good-code'"
	p.contains(p.sh(signIn, append(asAgent, "--allow", "auth.mine.test")...), "asked each time you want to sign mine in")
	p.contains(p.sh(signIn+" | tee ~/answer", append(asAgent, "--allow", "POST auth.mine.test/oauth/token")...), "atelier_placeholder_REFRESH")
	p.equal(p.must(start...), "true 3")
	p.guestHoldsNoSecret()

	p.must("login", "--remove", "mine")
	p.equal(p.try(start...).code, 125)
}

func TestLongAgentsSignInThemselves(t *testing.T) {
	inLongRun(t)
	hosts := append([]string{"platform.claude.com", "auth.openai.com"}, vendorHosts...)
	signIn := func(t *testing.T, agent string, inBrowser func(*window), arguments ...string) *project {
		p, _ := withAgent(t, "UNUSED")
		server := &authorizer{lifetime: 1}
		v := p.serveVendor(server.serve)
		w := p.openTUI(1000, 30, append([]string{"login", agent}, v.as(hosts...)...)...)
		inBrowser(w)
		w.see("signed in for all projects", "[exit 0]")
		p.contains(p.must(slices.Concat(v.as(hosts...), []string{agent}, arguments, []string{"Take the four steps."})...), lastWords)
		p.playedItsPart(v, server.access())

		// Once more, with the requests compressed.
		v.seen()
		v.noSockets.Store(true)
		p.contains(p.must(slices.Concat(v.as(hosts...), []string{"--env", "CLAUDE_CODE_GZIP_REQUEST_BODIES=1", agent}, arguments, []string{"Take the four steps."})...), lastWords)
		requests, _ := v.seen()
		p.equal(slices.ContainsFunc(requests, func(r *http.Request) bool { return r.Header.Get("Content-Encoding") != "" }), true)

		// The vendor forgets the sign-in.
		server.revoke()
		v.rejectsAll.Store(true)
		ended := p.try(slices.Concat(v.as(hosts...), []string{agent}, arguments, []string{"Take the four steps."})...)
		p.contains(ended.stdout+ended.stderr, "atelier login "+agent)
		p.equal(server.refusals(), 1)
		return p
	}
	comeBack := func(w *window) {
		state := w.match(`state=([\w-]+)&`)[1]
		response, err := http.Get("http://127.0.0.1:1455/auth/callback?code=good-code&state=" + state)
		w.check(err)
		w.check(response.Body.Close())
	}
	t.Run("claude", func(t *testing.T) {
		p := signIn(t, "claude", func(w *window) { w.see("Paste code"); w.enter("good-code#state") }, "-p")
		p.contains(p.must("claude", "auth", "status"), `"subscriptionType": "max"`)
	})
	t.Run("codex", func(t *testing.T) { signIn(t, "codex", comeBack, "exec") })
}
