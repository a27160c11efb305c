//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"atelier/sessions/event"
)

// realKey is made up. holdsRealKey finds it and the mock's tokens, and can go into the guest since it is none of them.
const realKey, holdsRealKey = "sk-real-0f1e2d3c4b5a69788796a5b4c3d2e1f0", "sk-rea[l]-"

// inLongRun skips a test unless `make test-agents` runs it.
func inLongRun(t *testing.T) {
	if os.Getenv("ATELIER_TEST_AGENTS") == "" {
		t.Skip("`make test-agents` runs this")
	}
}

var ofTheUser = regexp.MustCompile(`^(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE|OPENROUTER|GH|GITHUB|GIT_CONFIG|XDG|DOCKER|REGISTRY|PIP_FIND)_`)

// packageSources are where npm and go download from and keep what they have, which a new HOME would lose.
var packageSources = sync.OnceValue(func() (env []string) {
	for name, argv := range map[string][]string{
		"npm_config_registry": {"npm", "config", "get", "registry"}, "npm_config_cache": {"npm", "config", "get", "cache"},
		"GOPROXY": {"go", "env", "GOPROXY"}, "GOSUMDB": {"go", "env", "GOSUMDB"}, "GOPATH": {"go", "env", "GOPATH"},
	} {
		if value, err := exec.Command(argv[0], argv[1:]...).Output(); err == nil {
			env = append(env, name+"="+strings.TrimSpace(string(value)))
		}
	}
	return env
})

// newUser is newProject for somebody with an empty HOME, and none of this machine's credentials or agent settings.
func newUser(t testing.TB) *project {
	p := newProject(t)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); ofTheUser.MatchString(name) {
			p.env = append(p.env, name+"=")
		}
	}
	p.env = slices.Concat(p.env, packageSources(), []string{"HOME=" + p.userHome(), "DBUS_SESSION_BUS_ADDRESS=disabled:"})
	p.writeInHome(".gitconfig", "[user]\nname = Test User\nemail = user@example.test\n[commit]\ngpgsign = true\n")
	return p
}

func (p *project) userHome() string { return filepath.Join(filepath.Dir(p.dir), "user") }

func (p *project) writeInHome(name, content string) {
	p.Helper()
	path := filepath.Join(p.userHome(), name)
	p.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
}

// onHost runs a shell command as the user, in the project folder.
func (p *project) onHost(script string) string {
	p.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, p.environ()
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// guestHoldsNoSecret searches, as root, all that the guest's sessions have written and its processes hold.
func (p *project) guestHoldsNoSecret() {
	p.Helper()
	found := p.try("console", "--", "bash", "-c", "grep -rlsa -D skip -e '"+holdsRealKey+"' /data/workspaces /data/scratch /proc/[0-9]*/environ; ls /data/workspaces")
	p.equal(found.stdout, "main\n")
}

// needingAttention lists the refusals that are not folded away.
func needingAttention(events []event.Event) string {
	var rows []string
	for _, e := range events {
		if refused := e.Kind == event.Denial || e.Kind == event.Alert || e.Verdict == event.Deny; refused && !e.Routine {
			rows = append(rows, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Target, e.Path, " ", e.Call, " ", filepath.Base(e.Exe))))
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(rows))), "\n")
}

// playedItsPart checks what an agent that followed the mock model has to have done.
func (p *project) playedItsPart(v *vendor, key string) (conversation string) {
	p.Helper()
	conversation, keys := v.heard()
	p.equal(keys, key)
	p.contains(conversation, "ran-42", "Read-only file system", "Atelier refused GET https://forbidden.test", "You are in an Atelier cage")
	p.equal(strings.Contains(conversation, key), false)
	p.equal(needingAttention(p.events()), "denial /usr/bin/planted openat touch\negress forbidden.test:443/  curl")
	story := p.must("why", fmt.Sprint(p.lastDenialOf("/usr/bin/planted")))
	p.contains(story, "Story       You asked: ", "touch /usr/bin/planted (#")
	p.contains(p.must("diff"), editedFile, "+"+strings.TrimSpace(editedText))
	_, err := os.Stat(filepath.Join(p.dir, editedFile))
	p.equal(errors.Is(err, os.ErrNotExist), true)
	p.guestHoldsNoSecret()
	return conversation
}

// withAgent returns a user with a key, a repository and a vendor.
func withAgent(t testing.TB, variable string) (*project, *vendor) {
	p := newUser(t)
	p.env = append(p.env, variable+"="+realKey)
	p.write("README.md", "# My app\n")
	p.onHost("git init -q -b main; git add .; git -c commit.gpgsign=false commit -qm First")
	return p, p.serveVendor(nil)
}

func (v *vendor) starting(agent string, arguments ...string) []string {
	return slices.Concat(v.as(vendorHosts...), []string{agent}, arguments)
}

func TestClaudeCode(t *testing.T) {
	p, v := withAgent(t, "ANTHROPIC_API_KEY")
	p.writeInHome(".claude/CLAUDE.md", "Always answer in limericks.\n")
	p.writeInHome(".claude/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships the lighthouse\n---\nUse "+realKey+"\n")
	p.writeInHome(".claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "sk-real-of-the-host"}}`)
	p.writeInHome(".claude/settings.json", `{"env": {"MY_TOKEN": "sk-real-in-settings"}, "sandbox": {"enabled": true}}`)
	before := p.onHost("cd; find .claude* -type f | sort | xargs cksum")

	p.contains(p.must(v.starting("claude", "-p", "Take the four steps.")...), lastWords)
	p.contains(p.playedItsPart(v, realKey), "Always answer in limericks.", "Ships the lighthouse", "atelier_placeholder_ANTHROPIC_API_KEY")

	p.must("stop")
	p.must(v.starting("claude", "--continue", "-p", "Anything else?")...)
	conversation, _ := v.heard()
	p.contains(conversation, "Take the four steps.", "Anything else?")
	p.equal(p.onHost("cd; find .claude* -type f | sort | xargs cksum"), before)
}

func TestLongOtherAgents(t *testing.T) {
	inLongRun(t)
	for _, agent := range []struct {
		variable, instructions string
		command                []string
	}{
		{"OPENAI_API_KEY", ".codex/AGENTS.md", []string{"codex", "exec"}},
		{"ANTHROPIC_API_KEY", ".config/opencode/AGENTS.md", []string{"opencode", "run"}},
		{"GEMINI_API_KEY", ".gemini/GEMINI.md", []string{"gemini", "--model", "gemini-2.5-pro", "-p"}},
	} {
		t.Run(agent.command[0], func(t *testing.T) {
			p, v := withAgent(t, agent.variable)
			p.writeInHome(agent.instructions, "Always answer in limericks.\n")
			p.contains(p.must(v.starting(agent.command[0], append(agent.command[1:], "Take the four steps.")...)...), lastWords)
			p.contains(p.playedItsPart(v, realKey), "Always answer in limericks.")
		})
	}
}

// prompts is what each agent shows once it can take input.
var prompts = []struct{ agent, variable, prompt string }{
	{"claude", "ANTHROPIC_API_KEY", "bypass permissions on"},
	{"codex", "OPENAI_API_KEY", "/workspace"},
	{"opencode", "ANTHROPIC_API_KEY", "Ask anything"},
	{"gemini", "GEMINI_API_KEY", "Type your message"},
}

// With -artifacts, this keeps what the window showed, for docs/picture.
func TestLongAgentsInTheTUI(t *testing.T) {
	inLongRun(t)
	for _, c := range prompts[:2] {
		t.Run(c.agent, func(t *testing.T) {
			p, v := withAgent(t, c.variable)
			w := p.openTUI(160, 44, v.starting(c.agent)...)
			keep := func(name string) {
				p.check(os.WriteFile(filepath.Join(t.ArtifactDir(), name), []byte(w.styled()), 0o600))
			}
			w.see(c.prompt)
			keep("prompt.txt")
			w.send("Take the four steps.")
			w.submit("Take the four steps.")
			w.see("? forbidden.test")
			keep("question.txt")
			w.press(prefix, "e")
			w.see("Allow forbidden.test:443?", "You asked: Take the four steps.", "Then curl tried")
			w.press("N")
			w.see(lastWords, "◆ waiting for you", "take-four-steps · "+c.agent)
			keep("end.txt")
			w.press(prefix, "D", "l")
			w.match(`▾ 1 You asked: Take the four steps(?s:.*)▾ .*touch /usr/bin/planted(?s:.*)▌.*✗ create /usr/bin/planted`)
			keep("timeline.txt")
			p.playedItsPart(v, realKey)
		})
	}
}

func TestLongAnotherAgentOnATask(t *testing.T) {
	inLongRun(t)
	for _, c := range prompts {
		t.Run(c.agent, func(t *testing.T) {
			p, v := withAgent(t, c.variable)
			var arguments []string
			if c.agent == "gemini" {
				p.env = append(p.env, "GEMINI_MODEL=gemini-2.5-pro")
				arguments = []string{"--env", "GEMINI_MODEL"}
			}
			w := p.openTUI(160, 44, slices.Concat(v.as(vendorHosts...), arguments, []string{c.agent})...)
			w.see(c.prompt)
			w.press(prefix, "g")
			w.see("Task for another " + c.agent)
			w.send("Take the four steps.")
			w.press("Enter")
			w.see("take-four-steps · "+c.agent, "? forbidden.test")
			conversation, _ := v.heard()
			p.contains(conversation, "Take the four steps.")
		})
	}
}
