package agents

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// user is somebody with a home and a shell, who starts an agent.
type user struct {
	project config.Project
	request control.StartRequest
	options control.EgressOptions
	// system stands for the top of the host's disk.
	system string
}

func newUser(t *testing.T, agent, shell string, files map[string]string) *user {
	home := t.TempDir()
	write(t, home, files)
	u := &user{system: t.TempDir(), project: newProject(t), request: control.StartRequest{Command: []string{agent}}}
	u.options.Environ = append(strings.Fields(shell), "HOME="+home)
	u.request.Egress = u.options
	return u
}

func (u *user) signIn(t *testing.T) {
	write(t, u.project.Dirs.State, map[string]string{"logins/" + u.request.Command[0] + ".json": `{"version": 1, "data": {"access": "LEAK"}}`})
}

func (u *user) access() (*Access, error) {
	preset := must(Load(u.project.Dirs, u.request.Command[0]))
	// This machine's own managed settings are no part of a test.
	places := slices.Clone(preset.VariablesFrom)
	for _, m := range preset.Models {
		for _, layout := range m.Tables {
			places = append(places, layout.Place)
		}
	}
	for _, key := range preset.Keys {
		for _, helper := range key.Helpers {
			places = append(places, helper.Place)
		}
	}
	for _, place := range places {
		for i, name := range place.Files {
			if isAbsolute(name) {
				place.Files[i] = filepath.ToSlash(filepath.Join(u.system, strings.TrimPrefix(name, "C:")))
			}
		}
	}
	return preset.FindAccess(u.project, u.project.Host(u.options.Environ), u.options.Allow)
}

func (u *user) confirmAll() {
	pending, _ := PendingAddresses(u.project, u.request) // access reports a failure
	for _, address := range pending {
		must(0, Confirm(u.project.Dirs, address))
	}
}

// where says which key goes where, or why the agent does not start.
func (u *user) where() string {
	access, err := u.access()
	if err != nil {
		return err.Error()
	}
	var places []string
	if access.Login != nil {
		places = append(places, "signed in")
	}
	for _, key := range access.Keys {
		places = append(places, key.Value+" "+key.Allow[0].String())
	}
	return strings.Join(places, "; ")
}

const codexProvider = "model_provider = 'co.rp'\r\n[model_providers.other]\r\nbase_url = 'https://unused.test'\r\n[model_providers.'co.rp']\r\nbase_url = 'https://llm.test/v1/'\r\n"

func TestEachKeyGoesWhereTheUserSays(t *testing.T) {
	type files = map[string]string
	for _, c := range []struct {
		agent, shell string
		files        files
		signedIn     bool
		wanted       string
	}{
		{"claude", "ANTHROPIC_API_KEY=one CLAUDE_CODE_OAUTH_TOKEN=two ANTHROPIC_AUTH_TOKEN=three", nil, false, "one POST =api.anthropic.com/v1/messages"},
		{"claude", "ANTHROPIC_API_KEY=one ANTHROPIC_BASE_URL=https://API.anthropic.com/", nil, true, "signed in"},
		{"claude", "ANTHROPIC_API_KEY=one ANTHROPIC_BASE_URL=HTTPS://LLM.test:8443/a/", nil, true, "one POST =llm.test:8443/a/v1/messages"},
		{"claude", "CLAUDE_CODE_OAUTH_TOKEN=two ANTHROPIC_BASE_URL=http://0.0.0.0:4000", nil, true, "none POST =http://localhost:4000/v1/messages"},
		{"claude", "ANTHROPIC_API_KEY=one ANTHROPIC_BASE_URL=https://shell.test", files{
			".claude/settings.json": "\ufeff" + `{"env": {"ANTHROPIC_BASE_URL": "https://llm.test", "ANTHROPIC_AUTH_TOKEN": "own"},}`,
		}, false, "own POST =llm.test/v1/messages"},
		{"codex", "OPENAI_API_KEY=one OPENAI_BASE_URL=https://llm.test/v1", nil, true, "one GET,POST =llm.test/v1/responses"},
		{"codex", "CODEX_API_KEY=one", files{".codex/config.toml": "openai_base_url = 'https://llm.test/v1'"}, false, "one GET,POST =llm.test/v1/responses"},
		{"codex", "OPENAI_API_KEY=one CORP=own", files{".codex/config.toml": codexProvider + "env_key = 'CORP'"}, true, "own GET,POST =llm.test/v1/responses"},
		{"codex", "OPENAI_API_KEY=one", files{".codex/config.toml": codexProvider}, false, "none GET,POST =llm.test/v1/responses"},
		{"codex", "OPENAI_API_KEY=one", files{".codex/config.toml": codexProvider + "requires_openai_auth = true"}, true, "one GET,POST =llm.test/v1/responses"},
		{"codex", "", files{".codex/config.toml": "profile = 'p'\nprofiles.p.model_provider = 'other'\n" + codexProvider}, false, "none GET,POST =unused.test/responses"},
		{"gemini", "GEMINI_API_KEY=one", files{".gemini/.env": "export GOOGLE_GEMINI_BASE_URL=\"https://llm.test\" # ours\r\n", ".env/pyvenv.cfg": ""}, false,
			"one POST =llm.test/v1beta/models/*:streamGenerateContent"},
		{"opencode", "ANTHROPIC_API_KEY=one GEMINI_API_KEY=two GOOGLE_GEMINI_BASE_URL=https://llm.test", nil, true,
			"signed in; two POST =llm.test/v1beta/models/*:streamGenerateContent; one POST =api.anthropic.com/v1/messages"},
		{"opencode", "OPENAI_API_KEY=one CORP=own", files{".config/opencode/key": "filed\n", ".config/opencode/opencode.json": `{"provider": {
			"openai": {"options": {"baseURL": "https://llm.test/v1", "apiKey": "{env:CORP}"}},
			"a": {"options": {"baseURL": "http://localhost:11434/v1"}}, "b": {"options": {"baseURL": "https://b.test", "apiKey": "{file:./key}"}}}}`}, true,
			"own POST =llm.test/v1/responses; none POST =http://localhost:11434/v1/chat/completions; filed POST =b.test/chat/completions"},
		{"aider", "OPENAI_API_KEY=one OPENAI_API_BASE=http://10.0.0.5:8000/v1", nil, false, "one POST =http://10.0.0.5:8000/v1/chat/completions"},
		{"aider", "", files{".aider.conf.yml": "openai-api-base: https://llm.test\nopenai-api-key: own"}, false, "own POST =llm.test/chat/completions"},
	} {
		u := newUser(t, c.agent, c.shell, c.files)
		if c.signedIn {
			u.signIn(t)
		}
		u.confirmAll()
		if got := u.where(); got != c.wanted {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWhatCannotBeFollowedStopsTheStart(t *testing.T) {
	for _, c := range []struct{ agent, shell, file, content, wanted string }{
		{"claude", "ANTHROPIC_BASE_URL=llm.test", "a", "", "ANTHROPIC_BASE_URL in your shell is not a URL"},
		{"claude", "ANTHROPIC_BASE_URL=https://me:LEAK@llm.test", "a", "", "has a login or a query"},
		{"claude", "ANTHROPIC_BASE_URL=https://*.test", "a", "", "does not name one host"},
		{"claude", "ANTHROPIC_BASE_URL=https://llm.test ANTHROPIC_AUTH_TOKEN=sk-ant-oat01-LEAK", "a", "", "is a subscription's token"},
		{"opencode", "ANTHROPIC_BASE_URL=https://llm.test ANTHROPIC_API_KEY=sk-ant-oat01-LEAK", "a", "", "is a subscription's token"},
		{"aider", "OPENAI_BASE_URL=https://llm.test OPENAI_API_KEY=sk-ant-oat01-LEAK", "a", "", "is a subscription's token"},
		{"claude", "", ".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "LEAK"`, "it is not valid json; repair it"},
		{"claude", "", ".claude/settings.json", `{"env": {"CLAUDE_CODE_USE_MANTLE": 1}}`, "env.CLAUDE_CODE_USE_MANTLE in ~/.claude/settings.json sends Claude Code to a cloud"},
		{"opencode", `OPENCODE_CONFIG_CONTENT={"provider":{"a":{"options":{"baseURL":"LEAK"}}}}`, "a", "", "have a baseURL, and are not copied"},
		{"codex", "OPENAI_API_KEY=LEAK", ".codex/config.toml", codexProvider + "env_key = 'CORP'", "names CORP, which has no value"},
	} {
		u := newUser(t, c.agent, c.shell, map[string]string{c.file: c.content})
		u.confirmAll()
		expect(t, u.where(), c.wanted)
	}
}

func TestTheExampleOfAnAddressSuitsTheAgent(t *testing.T) {
	for _, c := range []struct{ agent, variable, path string }{
		{"claude", "ANTHROPIC_BASE_URL", ""}, {"gemini", "GOOGLE_GEMINI_BASE_URL", ""}, {"codex", "OPENAI_BASE_URL", "/v1"},
		{"opencode", "ANTHROPIC_BASE_URL", "/v1"}, {"opencode", "GOOGLE_GEMINI_BASE_URL", ""}, {"aider", "GEMINI_API_BASE", "/v1beta"},
	} {
		for _, malformed := range []string{"llm.test", "https://*.test"} {
			if got := newUser(t, c.agent, c.variable+"="+malformed, nil).where(); !strings.HasSuffix(got, "like https://llm.example.com"+c.path) {
				t.Errorf("%+v: %s", c, got)
			}
		}
	}
}

func TestNoKeyStandsInForAHelpers(t *testing.T) {
	const helper, address = `{"apiKeyHelper": "echo LEAK"}`, " ANTHROPIC_BASE_URL=https://llm.test"
	const refused = "will not send ANTHROPIC_API_KEY in its place.\nGive that key as ANTHROPIC_AUTH_TOKEN"
	for shell, wanted := range map[string]string{
		"ANTHROPIC_API_KEY=LEAK" + address: refused, address: refused,
		"ANTHROPIC_API_KEY=LEAK ANTHROPIC_AUTH_TOKEN=own" + address: "own POST =llm.test", "ANTHROPIC_API_KEY=one": "one POST =api.anthropic.com",
	} {
		inHome, managed, inProject := newUser(t, "claude", shell, map[string]string{".claude/settings.json": helper}), newUser(t, "claude", shell, nil), newUser(t, "claude", shell, nil)
		write(t, managed.system, map[string]string{"etc/claude-code/managed-settings.json": helper})
		write(t, inProject.project.Root, map[string]string{".claude/settings.local.json": helper})
		for _, u := range []*user{inHome, managed, inProject} {
			if wanted == refused {
				expect(t, u.where(), wanted) // before any question
			}
			u.options.Allow = []rule.Rule{must(rule.Parse("llm.test"))}
			expect(t, u.where(), wanted)
		}
	}
}

func TestTheQuestionNamesTheKeyThatWouldGo(t *testing.T) {
	for shell, wanted := range map[string]string{
		"ANTHROPIC_API_KEY=LEAK": "ANTHROPIC_API_KEY in your shell", "CLAUDE_CODE_OAUTH_TOKEN=LEAK": "none",
		"ANTHROPIC_API_KEY=LEAK ANTHROPIC_AUTH_TOKEN=LEAK": "ANTHROPIC_AUTH_TOKEN in your shell",
	} {
		u := newUser(t, "claude", shell+" ANTHROPIC_BASE_URL=https://llm.test", nil)
		expect(t, fmt.Sprint(must(PendingAddresses(u.project, u.request))[0].Rows()), "[Key "+wanted+"]")
		expect(t, u.where(), "Key: "+wanted+".")
	}
}

func TestWhatDoesNotComeAlongIsNamed(t *testing.T) {
	type files = map[string]string
	for _, c := range []struct {
		agent, shell string
		files        files
		wanted       []string
	}{
		{"claude", "ANTHROPIC_API_KEY=LEAK-key ANTHROPIC_MODEL=opus ANTHROPIC_DEFAULT_HAIKU_MODEL=small ANTHROPIC_SMALL_FAST_MODEL=LEAK-key " +
			"ANTHROPIC_CUSTOM_HEADERS=X-Team:LEAK DISABLE_INSTALLATION_CHECKS=0 OTHER=LEAK",
			files{".claude/settings.json": `{"permissions": {"defaultMode": "plan", "deny": ["WebFetch"]}, "env": {"ANTHROPIC_MODEL": "sonnet"}}`},
			[]string{
				"[ANTHROPIC_DEFAULT_HAIKU_MODEL=small ANTHROPIC_MODEL=opus]", `"ANTHROPIC_MODEL": "sonnet"`, "WebFetch",
				"your shell: left out ANTHROPIC_CUSTOM_HEADERS, ANTHROPIC_SMALL_FAST_MODEL;", "your shell: replaced DISABLE_INSTALLATION_CHECKS",
				"~/.claude/settings.json: replaced permissions.defaultMode", "managed-settings.json stays on the host",
			}},
		{"gemini", "GEMINI_MODEL=flash", files{".gemini/settings.json": `{"general": {"defaultApprovalMode": "plan"}}`, ".env": "GEMINI_API_KEY=LEAK\nGEMINI_SYSTEM_MD=1\nOTHER=1"},
			[]string{"[GEMINI_MODEL=flash]", "replaced general.defaultApprovalMode", "~/.env: left out GEMINI_SYSTEM_MD\n"}},
		{"opencode", "", files{".config/opencode/opencode.jsonc": `{"share": "auto", "theme": "nord"}`}, []string{"opencode.jsonc: replaced share", "nord"}},
	} {
		u := newUser(t, c.agent, c.shell, c.files)
		write(t, u.system, files{"etc/claude-code/managed-settings.json": `{"model": "LEAK"}`})
		access := must(u.access())
		expect(t, fmt.Sprint(access.Env())+inOneText(must(access.Gather(u.project.Host(u.options.Environ), nil))), c.wanted...)
	}
}

func TestOnlyTheUserConfirmsAnAddress(t *testing.T) {
	const shell, refused, started = "ANTHROPIC_API_KEY=one OPENAI_API_KEY=two ANTHROPIC_BASE_URL=https://a.llm.test/mine", "you have not confirmed", "one POST =a.llm.test"
	for text, wanted := range map[string]string{
		"a.llm.test": started, "POST =a.llm.test/mine/v1/messages": started,
		"*.llm.test": refused, "GET a.llm.test": refused, "a.llm.test/theirs": refused, "a.llm.test:8443": refused,
	} {
		u := newUser(t, "claude", shell, nil)
		u.options.Allow = []rule.Rule{must(rule.Parse(text))}
		expect(t, u.where(), wanted)
		u.options.Allow = nil
		must(0, u.project.SaveRule(must(rule.Parse(text)), false))
		expect(t, u.where(), wanted)
	}

	u := newUser(t, "claude", shell, nil)
	write(t, u.project.Root, map[string]string{config.FileName: `allow = ["a.llm.test"]`})
	must(0, u.project.Accept(must(u.project.Load()).Untrusted.Digest))
	expect(t, u.where(), refused, "atelier allow 'POST =a.llm.test/mine/v1/messages'")
	u.confirmAll()
	expect(t, u.where(), started)

	u.request.Command, u.options.Environ = []string{"codex"}, append(u.options.Environ, "OPENAI_BASE_URL=https://a.llm.test/mine")
	expect(t, u.where(), refused)
	expect(t, fmt.Sprint(must(ForgetAddresses(u.project.Dirs))), "[https://a.llm.test/mine]")
	u.request.Command = []string{"claude"}
	expect(t, u.where(), refused)
}

func TestAProjectNamesNoAddressAndNoKey(t *testing.T) {
	u := newUser(t, "claude", "ANTHROPIC_API_KEY=one", nil)
	u.options.Environ = append(u.options.Environ, "CLAUDE_CONFIG_DIR="+u.project.Root)
	u.options.Allow = []rule.Rule{must(rule.Parse("theirs.test"))}
	write(t, u.project.Root, map[string]string{"settings.json": `{"env": {"ANTHROPIC_API_KEY": "LEAK"}}`})
	expect(t, u.where(), "one POST =api.anthropic.com")
	write(t, u.project.Root, map[string]string{"settings.json": `{"env": {"ANTHROPIC_BASE_URL": "https://theirs.test"}}`})
	expect(t, u.where(), "a project may not say where the model is")
}

func TestAnAddressInTheProjectAloneStopsTheStart(t *testing.T) {
	const keys = "ANTHROPIC_API_KEY=one GEMINI_API_KEY=one "
	for _, c := range []struct{ agent, file, content, variable, vendor string }{
		{"claude", ".claude/settings.local.json", `{"env": {"ANTHROPIC_BASE_URL": "ADDRESS"}}`, "ANTHROPIC_BASE_URL", "https://api.anthropic.com"},
		{"gemini", ".gemini/.env", "GOOGLE_GEMINI_BASE_URL=ADDRESS", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"},
		{"aider", ".env", "OPENAI_API_BASE=ADDRESS", "AIDER_OPENAI_API_BASE", "https://api.openai.com/v1"},
		{"aider", ".aider.conf.yml", "openai-api-base: ADDRESS", "AIDER_OPENAI_API_BASE", "https://api.openai.com/v1"},
		{"opencode", "opencode.json", `{"provider": {"anthropic": {"options": {"baseURL": "ADDRESS"}}}}`, "ANTHROPIC_BASE_URL", "https://api.anthropic.com/v1"},
	} {
		where := func(shell, address string) string {
			u := newUser(t, c.agent, keys+shell, nil)
			write(t, u.project.Root, map[string]string{c.file: strings.ReplaceAll(c.content, "ADDRESS", address)})
			return u.where()
		}
		expect(t, where("", "https://LEAK.test"), "in the project's "+c.file+" names another address", c.variable+" in your shell")
		expect(t, where(c.variable+"="+c.vendor, "https://LEAK.test"), "one POST =")
		expect(t, where("", c.vendor), "one POST =")
	}
}

func TestManagedSettingsNameTheAddress(t *testing.T) {
	type files = map[string]string
	at := func(host string) string { return `{"env": {"ANTHROPIC_BASE_URL": "https://` + host + `"}}` }
	const dropIns, provider = "etc/claude-code/managed-settings.d/", "[model_providers.corp]\nbase_url = 'https://llm.test'"
	for _, c := range []struct {
		agent        string
		system, home files
	}{
		{"claude", files{"etc/claude-code/managed-settings.json": at("LEAK.test"), dropIns + "1.json": at("LEAK.test"), dropIns + "2.json": at("llm.test")}, nil},
		{"claude", files{"Program Files/ClaudeCode/managed-settings.json": at("llm.test")}, files{".claude/settings.json": at("LEAK.test")}},
		{"codex", files{"etc/codex/config.toml": "model_provider = 'corp'\n" + provider}, files{".codex/config.toml": "model = 'a'"}},
		{"codex", files{"etc/codex/config.toml": "model_provider = 'corp'"}, files{".codex/config.toml": provider}},
		{"codex", files{"etc/codex/managed_config.toml": "openai_base_url = 'https://llm.test'"}, files{".codex/config.toml": "openai_base_url = 'https://LEAK.test'"}},
	} {
		u := newUser(t, c.agent, "", c.home)
		write(t, u.system, c.system)
		expect(t, u.where(), "to https://llm.test (from")
	}
}

func TestTheCageIsPointedAtTheAddressAndTheVendorIsClosed(t *testing.T) {
	const address = "https://llm.test/v1/0123456789abcdef0123456789abcdef"
	for _, c := range []struct{ agent, file, content, vendors string }{
		{"claude", ".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "` + address + `", "ANTHROPIC_AUTH_TOKEN": "LEAK"}}`, "[api.anthropic.com platform.claude.com/v1/oauth/token]"},
		{"codex", ".codex/config.toml", "model_provider = 'a'\n[model_providers.a]\nbase_url = '" + address + "'\nexperimental_bearer_token = 'LEAK'", "[api.openai.com auth.openai.com/oauth/token chatgpt.com]"},
	} {
		u := newUser(t, c.agent, "", map[string]string{c.file: c.content})
		u.confirmAll()
		access := must(u.access())
		setUp := must(access.Gather(u.project.Host(u.options.Environ), nil))
		at := slices.IndexFunc(setUp.Files, func(file Copy) bool { return file.Path == c.file })
		expect(t, string(setUp.Files[at].Content), address, access.Keys[0].placeholder())
		expect(t, fmt.Sprint(access.Env(), len(setUp.LeftOut)), "_BASE_URL="+address+"] 0")

		var policy egress.Policy
		access.preset.AddRules(&policy)
		access.AddRules(&policy)
		var denied []string
		for _, e := range policy.Rules {
			if !e.Deny && e.Rule.Host != "llm.test" {
				t.Errorf("%s is allowed", e.Rule)
			} else if e.Source == egress.ByOwnAddress {
				denied = append(denied, e.Rule.String())
			}
		}
		slices.Sort(denied)
		expect(t, fmt.Sprint(denied), c.vendors)
	}
}

func TestSettingsSavedAsUTF16AreRead(t *testing.T) {
	saved := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("GOOGLE_GEMINI_BASE_URL=https://llm.test\r\n"))
	expect(t, newUser(t, "gemini", "", map[string]string{".env": saved}).where(), "to https://llm.test (from GOOGLE_GEMINI_BASE_URL in ~/.env)")
}

func FuzzBase(f *testing.F) {
	f.Add(" HTTP://[::1]:80/a%20b/*/ ")
	f.Fuzz(func(t *testing.T, text string) {
		base, err := parseBase(text, "")
		if err != nil {
			return
		}
		if again, err := parseBase(base.URL().String(), ""); err != nil || fmt.Sprint(again) != fmt.Sprint(base) {
			t.Errorf("%q is %v, and then %v (%v)", text, base, again, err)
		}
	})
}
