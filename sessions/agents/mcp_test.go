package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"atelier/sessions/egress"
	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
)

func requestOf(line, body string, headers ...string) (rule.Request, *http.Request) {
	method, address, _ := strings.Cut(line, " ")
	r := must(http.NewRequest(method, address, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	q := must(registry.RequestFor(r.URL))
	q.Method = method
	return q, r
}

func TestAnMCPTokenGoesOnlyToItsServer(t *testing.T) {
	for address, requests := range map[string]map[string]bool{
		" https://MCP.test/mcp?read_only=true\r\n": {
			"POST https://mcp.test/mcp?read_only=true": true, "DELETE https://mcp.test/mcp?x=1&read_only=true": true,
			"POST https://mcp.test/mcp": false, "POST https://mcp.test/mcp?read_only=true&read_only=false": false,
			"POST https://mcp.test/mcp/../api?read_only=true": false, "POST https://mcp.test/mcp/x?read_only=true": false,
			"POST https://mcp.test:8443/mcp?read_only=true": false, "POST http://mcp.test/mcp?read_only=true": false,
		},
		"https://mcp.test/sse?read_only=true": {
			"GET https://mcp.test/sse?read_only=true": true, "POST https://mcp.test/sse?read_only=true": true, "POST https://mcp.test/sse/message?id=1": true,
			"POST https://mcp.test/sse": false, "POST https://mcp.test/sse/": false, "GET https://mcp.test/sse/x?read_only=true": false,
			"POST https://mcp.test/messages/../sse": false, "GET https://mcp.test/messages": false,
		},
		"https://mcp.test":        {"POST https://mcp.test/": true, "POST https://mcp.test/api": false},
		"https://mcp.test/v1/sse": {"GET https://mcp.test/v1/sse": true, "POST https://mcp.test/v1/messages/?session=1": true, "POST https://mcp.test/v1/keys": false},
	} {
		for line, want := range requests {
			if q, _ := requestOf(line, ""); must(ParseMCPServer(address)).isFor(q) != want {
				t.Errorf("the token of %s with %s: want %v", address, line, want)
			}
		}
	}
}

func FuzzParseMCPServer(f *testing.F) {
	for _, seed := range []string{"https://a.test/sse?x=1", "https://*.test/", "https://a.test/%2A", "https://a.test:443:443", "https:///x", "https://a.test/a b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		server, err := ParseMCPServer(text)
		if err != nil {
			return
		}
		again, err := ParseMCPServer(server.String())
		if err != nil || again.id() != server.id() || strings.Contains(fmt.Sprint(server.rules), "*") {
			t.Errorf("%q gave %v and %v, and then %v", text, server, server.rules, err)
		}
	})
}

func TestAnAgentCannotSignInToAnMCPServer(t *testing.T) {
	project := newProject(t)
	var policy egress.Policy
	must(0, must(Load(project.Dirs, "codex")).JoinMCP(&policy, project, Servers{URLs: map[string][]string{"far": {"https://mcp.test/mcp"}}}, nil))
	if len(policy.Rules)+len(policy.Secrets) > 0 {
		t.Errorf("a server with no sign-in got %v and %v", policy.Rules, policy.Secrets)
	}
	const form, code = "Content-Type: application/x-www-form-urlencoded", "grant_type=authorization_code&code_verifier=v"
	const asJSON = "Content-Type: application/json"
	padding := strings.Repeat("x", 2<<20)
	for body, passes := range map[string]bool{
		`{"params": {"text": "` + padding + `", "grant_type": "authorization_code"}}`: true,
		`{"pad": "` + padding + `\"{", "grant_type": "authorization_code"}`:           false,
	} {
		q, r := requestOf("POST https://mcp.test/mcp", body, asJSON)
		refusal := policy.Inspectors[0](q, r).Refusal
		if sent, err := io.ReadAll(r.Body); refusal != nil || (err == nil) != passes || (string(sent) == body) != passes {
			t.Errorf("%.20s: %v, and %v after %d bytes", body, refusal, err, len(sent))
		}
	}
	for _, c := range []struct {
		line, body, header string
		refused            bool
	}{
		{"GET https://mcp.test/.well-known/oauth-protected-resource/mcp", "", "A: b", true},
		{"POST https://mcp.test/register", `{"redirect_uris": []}`, "A: b", true},
		{"POST https://mcp.test/token", code, form, true},
		{"POST https://mcp.test/token", code, form + "\nContent-Encoding: identity", true},
		{"POST https://mcp.test/token", code + "&pad=" + padding, form, true},
		{"POST https://mcp.test/token", "grant_type=other&" + code, form, true},
		{"POST https://mcp.test/token?" + code, "", form, true},
		{"POST https://mcp.test/token", code, "A: b", true},
		{"POST https://mcp.test/token", `{"grant_type": "\u0061uthorization_code"}`, asJSON, true},
		{"POST https://mcp.test/token", "{}", asJSON + "\nContent-Encoding: gzip", true},
		{"POST https://mcp.test/token", "--b\r\nContent-Disposition: form-data; name=grant_type\r\n\r\nauthorization_code\r\n--b--", "Content-Type: multipart/form-data; boundary=b", true},
		{"POST https://mcp.test/mcp", `{"params": {"grant_type": "authorization_code", "text": "&` + code + `"}}`, asJSON, false},
		{"POST https://mcp.test/search", "q=1", form, false},
		{"POST https://auth.test/token", code + "&resource=https://other.test/mcp", form, true},
		{"POST https://older.test/token", code, form, false}, // an app's own sign-in
		{"GET https://older.test/.well-known/openid-configuration", "", "A: b", false},
		{"GET https://older.test/.well-known/oauth-authorization-server", "", "Mcp-Protocol-Version: 2025-03-26", true},
		{"POST https://older.test/token", code, form, true},
		{"POST https://auth.openai.com/oauth/token", code + "&resource=https://api.openai.com", form, false},
	} {
		if found := policy.Inspectors[0](requestOf(c.line, c.body, strings.Split(c.header, "\n")...)); (found.Refusal != nil) != c.refused {
			t.Errorf("%s with %.99s: %v", c.line, c.body, found.Refusal)
		}
	}
	for header, want := range map[string]string{"Accept: application/json, text/event-stream": "atelier login mcp https://new.test/mcp", "Accept: */*": "<nil>"} {
		q, r := requestOf("POST https://new.test/mcp", "", header)
		_, err := policy.Wrap(q, answering(401, "")).RoundTrip(r) //nolint:bodyclose // it is in memory
		expect(t, fmt.Sprint(err), want)
	}
}

// oldServer has no metadata of its own as a resource, and wants its client's secret in a header.
func oldServer(tokenEndpoint string) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		_, secret, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/.well-known/oauth-authorization-server":
			return answering(200, `{"issuer": "https://mcp.test", "authorization_endpoint": "https://mcp.test/authorize", "token_endpoint": "`+tokenEndpoint+`",
				"code_challenge_methods_supported": ["S256"], "token_endpoint_auth_methods_supported": ["client_secret_basic"]}`)(r)
		case r.URL.Path != "/token":
			return answering(404, "")(r)
		case r.Header.Get("Accept") != "application/json":
			return answering(200, "access_token=LEAK")(r)
		case secret != "LEAK-client":
			return answering(401, `{"error": "invalid_client"}`)(r)
		}
		form := must(url.ParseQuery(string(must(io.ReadAll(r.Body)))))
		return answering(200, fmt.Sprintf(`{"access_token": "by %s for %s", "refresh_token": "LEAK", "expires_in": 1}`, form.Get("grant_type"), form.Get("resource")))(r)
	}
}

func TestMCPLoginWithAPastedAddress(t *testing.T) {
	for _, c := range []struct{ endpoint, pasted, want string }{
		{want: "by refresh_token for https://mcp.test/mcp"},
		{pasted: "http://localhost/callback?code=c&state=another", want: "state mismatch"},
		{pasted: "http://localhost/callback?error=access_denied", want: "access_denied"},
		{endpoint: "http://mcp.test/token", want: "HTTPS"},
	} {
		project, pasted := newProject(t), make(chan string, 1)
		login := MCPLogin{
			Server: must(ParseMCPServer("https://mcp.test/mcp")), Client: MCPClient{ID: "mine", Secret: "LEAK-client"},
			Transport: oldServer(cmp.Or(c.endpoint, "https://mcp.test/token")), Pasted: pasted,
			Show: func(page string) {
				pasted <- cmp.Or(c.pasted, " http://localhost/callback?code=c&state="+must(url.Parse(page)).Query().Get("state")+"\r")
			},
		}
		err := login.Run(t.Context(), project)
		token, _ := login.Server.Account(project).token(t.Context(), login.Transport, "")
		expect(t, fmt.Sprint(token, err), c.want)
		if (token == "") == (err == nil) {
			t.Errorf("%q was stored after %v", token, err)
		}
		// The sign-in is this project's alone.
		project.State = t.TempDir()
		_, err = login.Server.Account(project).token(t.Context(), login.Transport, "")
		expect(t, fmt.Sprint(err), "run `atelier login mcp https://mcp.test/mcp`")
	}
}

func FuzzGrantFinder(f *testing.F) {
	f.Add(`a\"{`, "authorization_code", uint(3))
	f.Fuzz(func(t *testing.T, other, kind string, cut uint) {
		body := must(json.Marshal(map[string]any{"a": []string{other}, "grant_type": kind}))
		cut %= uint(len(body))
		var finder grantFinder
		if found := finder.finds(body[:cut]) || finder.finds(body[cut:]); found != isSignInGrant(kind) {
			t.Errorf("%s: %v", body, found)
		}
	})
}
