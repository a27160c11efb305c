package agents

import (
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/kballard/go-shellquote"

	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// mcpGuard refuses each step by which an agent would sign in to an MCP server itself, and so get a real token.
type mcpGuard struct {
	preset *Preset
	// hosts are those of the user's servers, and those that the cage has treated as a server.
	hosts *lru.Cache[string, bool]
}

func newMCPGuard(p *Preset) mcpGuard {
	hosts, _ := lru.New[string, bool](1024) // only a size below one fails
	return mcpGuard{p, hosts}
}

func (m mcpGuard) watch(host string) { m.hosts.Add(host, true) }

func (m mcpGuard) join(policy *egress.Policy) {
	policy.Inspectors = append([]egress.Inspector{m.inspect}, policy.Inspectors...)
	earlier := policy.Wrap
	policy.Wrap = func(q rule.Request, next http.RoundTripper) http.RoundTripper {
		if earlier != nil {
			next = earlier(q, next)
		}
		return m.wrap(q, next)
	}
}

func signInOnHost(address string) error {
	return egress.SignedOut("a sign-in to an MCP server has to stay on the host; run `atelier login mcp " + address + "`, and start the session again")
}

// inspect refuses an MCP client's search for the authorization server, its registration, and its request for a token.
func (m mcpGuard) inspect(q rule.Request, r *http.Request) egress.Inspection {
	if login := m.preset.Login; login != nil && login.endpoint.Host.Matches(q.Host) {
		return egress.Inspection{} // SignIn keeps the tokens of that host
	}
	refused := egress.Inspection{Refusal: signInOnHost("URL")}
	isServer := m.hosts.Contains(q.Host)
	discovers := strings.Contains(q.Path, "/.well-known/oauth-") || strings.Contains(q.Path, "/.well-known/openid-configuration")
	switch {
	case discovers && (isServer || r.Header.Get("Mcp-Protocol-Version") != ""):
		m.watch(q.Host)
		refused.Routine = true // Codex looks at each start
		return refused
	case q.Method != http.MethodPost:
	case isServer:
		// An older client asks the server's own host.
		if mayStartSignIn(q, r) {
			return refused
		}
	case strings.Contains(strings.ToLower(r.Header.Get("Content-Type")), "urlencoded"):
		// The specification has a client name the server as the resource.
		if fields, _ := fieldsOf(r); startsSignIn(fields) && fields["resource"] != "" && fields["code_verifier"] != "" {
			return refused
		}
	}
	return egress.Inspection{}
}

// wrap turns a server's call for a sign-in into a refusal that says what to do.
func (m mcpGuard) wrap(q rule.Request, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil || response.StatusCode != http.StatusUnauthorized || r.Header.Get("Authorization") != "" {
			return response, err
		}
		accepts := strings.Join(r.Header["Accept"], ",")
		challenge := strings.Join(response.Header["Www-Authenticate"], ",")
		streams := strings.Contains(accepts, "text/event-stream")
		if !strings.Contains(challenge, "resource_metadata") && (!streams || !strings.Contains(accepts, "application/json") && !m.hosts.Contains(q.Host)) {
			return response, nil
		}
		_ = response.Body.Close() // nothing of it is used
		m.watch(q.Host)
		return nil, signInOnHost(shellquote.Join(q.URL().String()))
	})
}
