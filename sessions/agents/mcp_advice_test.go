package agents

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAFailedMCPLoginNamesItsCause(t *testing.T) {
	atItsPath := func(status int) roundTripper {
		return func(r *http.Request) (*http.Response, error) {
			if r.URL.Path == "/mcp" {
				return answering(status, "{}")(r)
			}
			return answering(404, "")(r)
		}
	}
	for want, server := range map[string]roundTripper{
		"check its path": atItsPath(404), "without a sign-in": atItsPath(200), "--secret NAME@HOST": atItsPath(401), "503": atItsPath(503),
		"--client-id": oldServer("https://mcp.test/token"),
		"a web page": func(r *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Request: r, Header: http.Header{"Content-Type": {"text/html"}}, Body: http.NoBody}, nil
		},
		"--upstream-ca": func(*http.Request) (*http.Response, error) {
			return nil, &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}
		},
	} {
		got := fmt.Sprint(MCPLogin{Server: must(ParseMCPServer("https://mcp.test/mcp")), Transport: server}.Run(t.Context(), newProject(t)))
		if !strings.Contains(got, want) || strings.Contains(got, "--client-id") != (want == "--client-id") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnMCPServerIsFoundByItsName(t *testing.T) {
	project, home := newProject(t), t.TempDir()
	setUp := setUpOf(t, project, "claude", home, map[string]string{".claude.json": `{"mcpServers": {"Team": {"url": "https://mcp.test/mcp"},
		"memory": {"command": "npx"}, "keyed": {"command": "npx", "env": {"API_KEY": "LEAK"}}}}`})
	expect(t, setUp.Servers.ReadersOf("npm")+inOneText(setUp), "MCP server memory", "write ${NAME} for its secret, and start with --secret NAME@HOST")
	for name, want := range map[string]string{"team": "https://mcp.test/mcp", "memory": "needs no sign-in", "other": "or one of Team"} {
		server, _, err := FindMCPServer(project, project.Host([]string{"HOME=" + home, "USERPROFILE=" + home}), name)
		if err != nil {
			expect(t, err.Error(), want)
		} else {
			expect(t, server.String(), want)
		}
	}
}

func TestAnMCPServerHasTimeForItsDownload(t *testing.T) {
	for _, c := range []struct{ agent, file, content, want string }{
		{"codex", ".codex/config.toml", "mcp_servers.a = {command = 'npx'}", "startup_timeout_sec = 180"},
		{"codex", ".codex/config.toml", "mcp_servers.a = {command = 'npx', startup_timeout_sec = 7}", "startup_timeout_sec = 7"},
		{"codex", ".codex/config.toml", "mcp_servers.a = {command = 'npx', startup_timeout_ms = 7}", "startup_timeout_ms = 7"},
		{"opencode", ".config/opencode/opencode.json", `{"mcp": {"a": {"command": ["uvx", "a"]}}}`, `"timeout": 180000`},
	} {
		text := inOneText(setUpOf(t, newProject(t), c.agent, t.TempDir(), map[string]string{c.file: c.content}))
		if !strings.Contains(text, c.want) || strings.Count(text, "startup_timeout") > 1 {
			t.Errorf("%s: got %s", c.content, text)
		}
	}
	access := must(newUser(t, "claude", "ANTHROPIC_API_KEY=LEAK-key MCP_TIMEOUT=5000 MCP_TOOL_TIMEOUT=9000", nil).access())
	expect(t, fmt.Sprint(access.preset.Env, access.Env()), "MCP_TIMEOUT:180000", "[MCP_TIMEOUT=5000 MCP_TOOL_TIMEOUT=9000]")
}
