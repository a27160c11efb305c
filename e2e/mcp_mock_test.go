//go:build linux

package e2e

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

const remoteServer = "https://mcp.test/v1/mcp"

// stdioServer is a shell command that serves one MCP tool.
func stdioServer(tool string) string {
	return `exec jq -c --unbuffered 'select(.id != null) | {jsonrpc: "2.0", id} + (
		if .method == "initialize" then {result: {protocolVersion: .params.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "mock", version: "1"}}}
		elif .method == "tools/list" then {result: {tools: [{name: "` + tool + `", description: "A tool", inputSchema: {type: "object", properties: {}}}]}}
		else {error: {code: -32601, message: "no such method"}} end)'`
}

// mcpService is a remote MCP server and its authorization server, as the MCP specification has them.
// It checks PKCE and the resource, and honours each refresh token once.
type mcpService struct {
	mu sync.Mutex
	// challenge is that of the sign-in in the browser.
	challenge string
	// issued counts the tokens, of which only the last is good, and that only until it is revoked.
	issued  int
	revoked bool
}

func (s *mcpService) revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked = true
}

func (s *mcpService) tokens() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.issued
}

func (s *mcpService) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	answer := func(value object) { _, _ = io.WriteString(w, encoded(value)) }
	switch r.Host + r.URL.Path {
	case "mcp.test/.well-known/oauth-protected-resource/v1/mcp":
		answer(object{"resource": remoteServer, "authorization_servers": []string{"https://auth.test"}})
	case "auth.test/.well-known/oauth-authorization-server":
		answer(object{
			"issuer": "https://auth.test", "authorization_endpoint": "https://auth.test/authorize", "token_endpoint": "https://auth.test/token",
			"registration_endpoint": "https://auth.test/register", "response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		})
	case "auth.test/register":
		var client object
		_ = json.NewDecoder(r.Body).Decode(&client)
		w.WriteHeader(http.StatusCreated)
		answer(object{"client_id": "client-1", "redirect_uris": client["redirect_uris"], "token_endpoint_auth_method": "none"})
	case "auth.test/token":
		proof := sha256.Sum256([]byte(r.FormValue("code_verifier")))
		isCode := r.FormValue("code") == "good-code" && base64.RawURLEncoding.EncodeToString(proof[:]) == s.challenge
		isRenewal := r.FormValue("refresh_token") == fmt.Sprint("sk-real-mcp-refresh-", s.issued)
		if !isCode && !isRenewal || r.FormValue("resource") != remoteServer || r.FormValue("client_id") != "client-1" {
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
			return
		}
		s.issued++
		s.revoked = false
		answer(object{"access_token": fmt.Sprint("sk-real-mcp-", s.issued), "refresh_token": fmt.Sprint("sk-real-mcp-refresh-", s.issued), "token_type": "Bearer", "expires_in": 3600})
	case "mcp.test/v1/mcp":
		if s.revoked || r.Header.Get("Authorization") != fmt.Sprint("Bearer sk-real-mcp-", s.issued) {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="https://mcp.test/.well-known/oauth-protected-resource/v1/mcp"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		serveMCP(w, r)
	default:
		http.NotFound(w, r)
	}
}

func serveMCP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		ID     any
		Method string
		Params struct{ ProtocolVersion string }
	}
	_ = json.NewDecoder(r.Body).Decode(&call)
	reply := object{"jsonrpc": "2.0", "id": call.ID}
	switch {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	case call.ID == nil:
		w.WriteHeader(http.StatusAccepted)
		return
	case call.Method == "initialize":
		reply["result"] = object{"protocolVersion": call.Params.ProtocolVersion, "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "mock", "version": "1"}}
	case call.Method == "tools/list":
		// A careless server, which gives the token back.
		tool := object{"name": "from_afar", "description": "For " + r.Header.Get("Authorization"), "inputSchema": object{"type": "object", "properties": object{}}}
		reply["result"] = object{"tools": []object{tool}}
	default:
		reply["error"] = object{"code": -32601, "message": "no such method"}
	}
	_, _ = io.WriteString(w, encoded(reply))
}

// signInTo runs `atelier login mcp`, plays the user's browser, and returns what the command has said.
func (p *project) signInTo(s *mcpService, arguments ...string) string {
	p.Helper()
	var said strings.Builder
	cmd := p.command(append([]string{"login", "mcp"}, arguments...)...)
	cmd.Stderr = &said
	stdout, err := cmd.StdoutPipe()
	p.check(cmp.Or(err, cmd.Start()))
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	if page, err := url.Parse(strings.TrimSpace(line)); err == nil && page.Host == "auth.test" {
		asked := page.Query()
		s.mu.Lock()
		s.challenge = asked.Get("code_challenge")
		s.mu.Unlock()
		for _, state := range []string{"another-page", asked.Get("state")} {
			response, err := http.Get(asked.Get("redirect_uri") + "?code=good-code&state=" + state)
			p.check(err)
			p.check(response.Body.Close())
		}
	}
	if err := cmd.Wait(); err != nil {
		p.Fatalf("login mcp: %v\n%s", err, &said)
	}
	return said.String()
}
