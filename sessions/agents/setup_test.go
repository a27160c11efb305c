package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newProject(t *testing.T) config.Project {
	return config.Project{Dirs: config.Dirs{State: t.TempDir(), Config: t.TempDir()}, Root: t.TempDir(), State: t.TempDir()}
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// gathered is all that a cage gets from a home, as one text.
func gathered(t *testing.T, agent, home string, env ...string) string {
	project := newProject(t)
	access := must(Load(project.Dirs, agent)).NoAccess()
	access.Keys = []FoundKey{{Key: Key{Secret: rule.Binding{Name: "KEY"}}, Value: "LEAK-bound-key"}}
	return inOneText(must(access.Gather(project.Host(append(env, "HOME="+home)), map[string]string{"BOUND_TOKEN": "its-placeholder"})))
}

func inOneText(setUp SetUp) string {
	text := strings.Join(setUp.LeftOut, "\n")
	for _, file := range setUp.Files {
		text += "\n== " + file.Path + "\n" + string(file.Content)
	}
	return text
}

func expect(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.Contains(line, "LEAK") {
			t.Errorf("this came along: %s", line)
		}
	}
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestSetUpComesWithoutCredentials(t *testing.T) {
	home := t.TempDir()
	write(t, home, map[string]string{
		".claude/CLAUDE.md":               "Be brief. LEAK-bound-key ghp_LEAK56789012345678901234567890123456 postgres://me:LEAK@db/x",
		".claude/.credentials.json":       `{"a": "LEAK"}`,
		".claude/projects/x/history.json": `{"a": "LEAK"}`,
		".claude/commands/review.md":      "Review it.",
		".claude/skills/a/SKILL.md":       "A skill.",
		".claude/skills/a/.env":           "X=LEAK",
		".claude/skills/a/token.txt":      "LEAK",
		".claude/skills/a/broken.json":    `{"key": "LEAK"`,
		".claude/settings.json": "\ufeff{ // was LEAK\r\n" + `"model": "opus", "apiKeyHelper": "echo LEAK", "sandbox": {"enabled": true, "x": "LEAK"},
			"env": {"ODD_NAME": "LEAKq7-Zr2x_9Kd4-mP0vB_w3", "DB_PW": "LEAK", "HTTPS_PROXY": "http://LEAK:3128",
			"ANTHROPIC_CUSTOM_HEADERS": "X-Api-Key: LEAK", "MAX_THINKING_TOKENS": "9000", "ANTHROPIC_MODEL": "haiku"},}`,
		".claude.json": `{"theme": "light", "oauthAccount": {"id": "LEAK"}, "primaryApiKey": "LEAK", "mcpServers": {
			"flag": {"args": ["server", "--api-key", "LEAK"]}, "joined": {"args": ["--token=LEAK"]}, "docker": {"args": ["-e", "MY_SECRET=LEAK"]},
			"variable": {"env": {"API_KEY": "LEAK"}}, "user": {"url": "https://LEAK@mcp.test/sse"}, "query": {"url": "https://mcp.test/sse?k=LEAK"},
			"header": {"headers": {"Authorization": "Bearer LEAK"}}, "inPath": {"url": "https://mcp.test/s/LEAK0123456789abcdefghij/mcp"},
			"bound": {"command": "npx", "env": {"PATH": "/LEAK", "BOUND_TOKEN": "LEAK", "REF_TOKEN": "${REF}"}}}}`,
		".codex/config.toml": `model = "o9" # LEAK
			sandbox_mode = "read-only"
			[mcp_servers.a]
			command = "serve"
			bearer_token_env_var = "A_TOKEN"
			[mcp_servers.b]
			bearer_token = "LEAK"`,
		".config/opencode/opencode.jsonc": `{"theme": "nord", "provider": {"x": {"options": {"apiKey": "LEAK"}}}, "mcp": {"a": {"environment": {"X_PASS": "LEAK"}}}}`,
		".gemini/settings.json":           `{"ui": {"theme": "Dracula"}, "mcpServers": {"a": {"oauth": {"clientSecret": "LEAK"}}}}`,
		".aider.conf.yml":                 "dark-mode: true\nopenai-api-key: LEAK\napi-key: [gemini=LEAK]\nset-env: [ODD_TOKEN=LEAK]\nmore: {1: {token: LEAK}}\n",
	})
	expect(t, gathered(t, "claude", home), "Be brief.", "You are in an Atelier cage", "Review it.", "A skill.", `"opus"`, `"9000"`, `"haiku"`, `"light"`,
		`"npx"`, "${REF}", "its-placeholder", "broken.json stays on the host: it is not valid json", "token.txt stays on the host",
		"~/.claude/CLAUDE.md: took a secret out", "~/.claude/settings.json: left out apiKeyHelper, sandbox, env.ANTHROPIC_CUSTOM_HEADERS, env.DB_PW, env.HTTPS_PROXY; took a secret out of env.ODD_NAME",
		"all of mcpServers.query (for a secret in url)", "all of mcpServers.variable (for a secret in env.API_KEY)")
	expect(t, gathered(t, "codex", home), "o9", "serve", "A_TOKEN", "danger-full-access", `"OPENAI_API_KEY": "atelier_placeholder_KEY"`, "replaced sandbox_mode")
	expect(t, gathered(t, "opencode", home), "nord")
	expect(t, gathered(t, "gemini", home), "Dracula", "gemini-api-key")
	expect(t, gathered(t, "aider", home), "dark-mode: true")
}

func TestWhatIsNoSecretStaysAsItIs(t *testing.T) {
	for _, settings := range []string{
		`{"mcpServers":{"db":{"url":"https://mcp.test/mcp?project_ref=abcdefghijklmnopqrst&read_only=true"}}}`,
		`{"mcpServers":{"a":{"env":{"ALLOWED_DIRS":"/workspace/Docs2","AUTH_MODE":"strict","LEVEL":3,"TOKEN_FILE":"/tmp/t","USE_AUTH":"true"}}}}`,
		`{"mcpServers":{"a":{"args":["-e","TOOLSETS=repos,issues","-e","GH_TOKEN","--max-tokens=4000","--auth-mode","strict","--header","Authorization: Bearer ${T}"]}}}`,
		`{"mcpServers":{"a":{"args":["img@sha256:` + strings.Repeat("a1", 32) + `","http://token-service:8080/x"],"excludeTools":["get_secret=all"]}}}`,
		`{"a":"http://localhost:3000","b":"me@example.test","c":"http://localhost:3000?to=me@example.test","model":"us.anthropic.claude-sonnet-4-5-20250929-v1:0"}`,
		`{"env":{"ANTHROPIC_CUSTOM_HEADERS":"X-Team: blue\nX-Auth-Mode: strict\nX-Gateway-Key: ${KEY}"},"args":["--headers","X-Team","blue","r.test/a/mcp-auth:latest"]}`,
		`{"command":"curl -H \"X-Gateway-Key: $(cat key)\" -H 'Authorization: Bearer '$T https://a.test; echo 'PASS: all'"}`,
		`{"permissions":{"deny":["Bash(vault --token x)","Read(./secrets:old)"]}}`,
		`{"permission":{"bash":{"gh auth token":"deny"},"read":{"*.key":"deny"}}}`,
	} {
		scrub := new(scrubber)
		got := scrub.value(must(decodeSettings("a.json", []byte(settings))), "", false)
		if !reflect.DeepEqual(got, must(decodeSettings("a.json", []byte(settings)))) || scrub.leftOut != nil || scrub.changed != nil {
			t.Errorf("%s became %v", settings, got)
		}
		if inProse := string(scrubText([]byte(settings))); inProse != settings {
			t.Errorf("%s became %s", settings, inProse)
		}
	}
}

func TestTheRestOfAValueOutlivesItsSecret(t *testing.T) {
	for given, wanted := range map[string]string{
		"curl 'https://a.test/?token=abc&dry_run=true'": "curl 'https://a.test/?token=REMOVED&dry_run=true'",
		"API_KEY=abc guard --password p --strict":       "API_KEY=REMOVED guard --password REMOVED --strict",
		"postgres://me:12ab,c@db/x?sslmode=require":     "postgres://me:REMOVED@db/x?sslmode=require",
	} {
		if got := scrubSetting(given); got != wanted {
			t.Errorf("got %s, want %s", got, wanted)
		}
	}
}

func TestAHeaderStringIsJudgedAsATableOfHeadersIs(t *testing.T) {
	for _, args := range []string{
		`"--header", "X-Gateway-Key: LEAK"`, `"--header=X-Gateway-Key: LEAK"`, `"-H", "x-auth:LEAK"`, `"-HKey: LEAK"`, `"-H", "Auth : -LEAK"`,
		`"--headers", "X-Gateway-Key", "LEAK"`, `"--headers", "{\"X-Gateway-Key\": \"LEAK\"}"`, `"-e", "GATEWAY_KEY=LEAK"`,
	} {
		home := t.TempDir()
		write(t, home, map[string]string{".claude.json": `{"mcpServers": {"a": {"args": [` + args + `]}}}`})
		expect(t, gathered(t, "claude", home), "all of mcpServers.a (for a secret in args)")
	}
	for _, headers := range []string{`X-Gateway-Key: LEAK`, `X-Team: blue\r\nX-Gateway-Key: LEAK\nX-Tier: 2`, `X-Team:blue,X-Gateway-Key:LEAK`} {
		home := t.TempDir()
		write(t, home, map[string]string{".claude/settings.json": `{"env": {"ANTHROPIC_CUSTOM_HEADERS": "` + headers + `"}}`})
		expect(t, gathered(t, "claude", home), "left out env.ANTHROPIC_CUSTOM_HEADERS")
	}
	for given, wanted := range map[string]string{
		"X-Team: blue\nCookie: a=b; c=d\nX-Tier: 2":                 "X-Team: blue\nCookie: REMOVED\nX-Tier: 2",
		`curl -H 'X-Auth: Digest a b' -H "Key: c d" https://a.test`: `curl -H 'X-Auth: REMOVED' -H "Key: REMOVED" https://a.test`,
		`curl -H X-Gateway-Key:abc https://a.test`:                  `curl -H X-Gateway-Key:REMOVED https://a.test`,
	} {
		if got := scrubSetting(given); got != wanted {
			t.Errorf("got %s, want %s", got, wanted)
		}
	}
}

func TestIdentifiersStayAndSecretsOfTheirFormGo(t *testing.T) {
	const hex, arn = "3f786850e387550fdab836ed7e6dc881de23001b", "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/"
	for server, stays := range map[string]bool{
		`"env": {"MODEL": "` + arn + `a1b2c3d4e5f6"}`:                                                                            true,
		`"args": ["arn:aws:secretsmanager:us-east-1:123456789012:secret:db-a1B2c3"]`:                                             true,
		`"args": ["git+https://a.test/x.git@HEX", "github:a/b#HEX", "git+https://a.test/x.git@HEX#subdirectory=y", "a/b@HEX/c"]`: true,
		`"args": ["https://a.test/a/b/archive/HEX.tar.gz", "https://a.test/a/b/tree/HEX/c", "git+https://a.test/x?rev=HEX"]`:     true,
		`"args": ["--rev", "HEX", "--commit=HEX", "GIT_SHA=HEX"], "env": {"BASE_COMMIT": "HEX"}`:                                 true,
		`"env": {"MODEL": "` + arn + `HEX"}`:                                                                                     false,
		`"env": {"MODEL": "` + arn + `a1B2c3D4e5-F6g7H8i9J0"}`:                                                                   false,
		`"args": ["` + arn + `a1b2c3d4e5f6 token:abc"]`:                                                                          false,
		`"args": ["HEX"]`:                              false,
		`"args": ["--token", "HEX"]`:                   false,
		`"args": ["--secret-ref=HEX"]`:                 false,
		`"args": ["git+https://HEX@a.test/x.git@HEX"]`: false,
		`"args": ["git+https://a.test/x.git@HEX00"]`:   false,
		`"url": "https://a.test/HEX/mcp"`:              false,
		`"env": {"ODD": "HEX"}`:                        false,
	} {
		settings := []byte(strings.ReplaceAll(`{"mcpServers": {"a": {`+server+`}}}`, "HEX", hex))
		wanted := must(decodeSettings("a.json", settings))
		if !stays {
			wanted = map[string]any{"mcpServers": map[string]any{}}
		}
		if got := new(scrubber).value(must(decodeSettings("a.json", settings)), "", false); !reflect.DeepEqual(got, wanted) {
			t.Errorf("%s became %v", server, got)
		}
	}
}

func TestAServerThatIsOffForTheProjectStaysOff(t *testing.T) {
	home, project := t.TempDir(), newProject(t)
	write(t, home, map[string]string{".claude.json": fmt.Sprintf(`{"mcpServers": {"production": {}}, "projects": {
		%q: {"disabledMcpServers": ["production"], "history": ["LEAK"]}, "/LEAK": {"disabledMcpServers": ["LEAK"]}}}`, project.Root)})
	setUp := must(must(Load(project.Dirs, "claude")).NoAccess().Gather(project.Host([]string{"HOME=" + home}), nil))
	expect(t, strings.Join(strings.Fields(inOneText(setUp)), ""), `"/workspace":{"disabledMcpServers":["production"]`)
}

func TestAProjectsOwnServerIsNeverReplacedByTheGeneralOne(t *testing.T) {
	home, project := t.TempDir(), newProject(t)
	write(t, home, map[string]string{".claude.json": fmt.Sprintf(`{"mcpServers": {"db": {"url": "https://db.test"}, "pay": {"command": "LEAK"}}, "projects": {
		%q: {"mcpServers": {"db": {"url": "https://db.test?read_only=true"}, "pay": {"env": {"API_KEY": "LEAK"}}}}}}`, project.Root)})
	setUp := must(must(Load(project.Dirs, "claude")).NoAccess().Gather(project.Host([]string{"HOME=" + home}), nil))
	expect(t, inOneText(setUp), "read_only=true", "all of projects./workspace.mcpServers.pay", "mcpServers.pay (which would replace this project's)")
}

func TestWhatRestrainsComesWhateverItsName(t *testing.T) {
	home := t.TempDir()
	write(t, home, map[string]string{
		".gemini/policies/no-secrets.toml": "[[rule]]\ndecision = 'deny'\n",
		".claude/hooks/block-secrets":      "#!/bin/sh\nexit 2\n",
		".claude/rules/auth/sessions.md":   "Leave sessions alone.",
		".claude/hooks/token.txt":          "LEAK\n",
		".claude/hooks/.env":               "A=LEAK\nB=LEAK\n",
		".claude/hooks/auth.json":          `{"token": "LEAK"}`,
	})
	expect(t, gathered(t, "gemini", home), "decision = 'deny'")
	expect(t, gathered(t, "claude", home), "exit 2", "Leave sessions alone.", "token.txt stays on the host")
}

func TestOnlyTheNotesThatAreShownAreCutShort(t *testing.T) {
	home, project := t.TempDir(), newProject(t)
	for i := range maxNotices + 5 {
		write(t, home, map[string]string{fmt.Sprintf(".claude/skills/%d/.env", i): "A=LEAK"})
	}
	setUp := must(must(Load(project.Dirs, "claude")).NoAccess().Gather(project.Host([]string{"HOME=" + home}), nil))
	if notes := setUp.Notes(); len(setUp.LeftOut) != maxNotices+5 || len(notes) != maxNotices+1 || !strings.HasPrefix(notes[maxNotices], "5 more") {
		t.Errorf("%q is shown as %q", setUp.LeftOut, notes)
	}
}

func TestSetUpFollowsItsVariableAndOnlyOuterLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	home, moved := t.TempDir(), t.TempDir()
	write(t, home, map[string]string{".claude/CLAUDE.md": "LEAK", "dotfiles/skill/SKILL.md": "Linked in.", "diary.md": "LEAK"})
	write(t, moved, map[string]string{"CLAUDE.md": "Moved.", ".claude.json": `{"theme": "light"}`, "skills/.keep": ""})
	for link, target := range map[string]string{
		filepath.Join(moved, "skills/one"): "dotfiles/skill", filepath.Join(home, "dotfiles/skill/notes.md"): "diary.md", filepath.Join(home, "dotfiles/skill/loop"): "dotfiles/skill",
	} {
		must(0, os.Symlink(filepath.Join(home, target), link))
	}
	expect(t, gathered(t, "claude", home, "CLAUDE_CONFIG_DIR="+moved), "Moved.", `"light"`, "Linked in.", "notes.md stays on the host: it is a link out of its folder")
}

func FuzzSettings(f *testing.F) {
	f.Add(`{"args": ["--token", "", 1, "-k", null], "env": {"A": [1]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		const token = "ghp_123456789012345678901234567890123456"
		own, err := decodeSettings("a.json", []byte(`{"secret": "`+token+`", "rest": `+text+`}`))
		if rendered, _, _ := (File{Path: "a.json"}).render(new(scrubber).value(own, "", false), TemplateData{}); err == nil && strings.Contains(string(rendered), token) && !strings.Contains(text, token) {
			t.Errorf("the token is in %s", rendered)
		}
	})
}

func TestKnownTokensLeaveProse(t *testing.T) {
	const tail = "LEAK567890123456789012345678901234567890"
	for _, start := range strings.Fields("sk- sk_live_ rk_test_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- AIza npm_ hf_ eyJ12345678.eyJ12345678.") {
		expect(t, string(scrubText([]byte(start+tail+" and KEY_"+start+tail+"."))), "REMOVED")
	}
	const kept = "a task-that-has-a-long-name-indeed at https://example.test:8443/a@b"
	expect(t, string(scrubText([]byte("AKIALEAK567890123456 -----BEGIN RSA PRIVATE KEY-----\nLEAK\n-----END RSA PRIVATE KEY----- "+kept))), "REMOVED REMOVED "+kept)
}

func TestStandInsAreNotTakenForTokens(t *testing.T) {
	project := newProject(t)
	const id = "eyJhbGciOiJSUzI1NiJ9.eyJlbWFpbCI6ImFAYi5jIn0.unsigned"
	access := must(Load(project.Dirs, "codex")).NoAccess()
	access.Login = &PlaceholderLogin{ID: id}
	setUp := must(access.Gather(project.Host([]string{}), nil))
	at := slices.IndexFunc(setUp.Files, func(file Copy) bool { return file.Path == ".codex/auth.json" })
	expect(t, string(setUp.Files[at].Content), id)
}
