package agents

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/egress/model"
)

func TestBuiltInPresetsAllowOnlyExactPaths(t *testing.T) {
	dirs := newProject(t).Dirs
	if names := fmt.Sprint(Names(dirs)); names != "[aider claude codex gemini opencode]" {
		t.Fatal(names)
	}
	for _, name := range Names(dirs) {
		preset := must(Load(dirs, name))
		allowed := preset.Allow
		for _, key := range preset.Keys {
			allowed = slices.Concat(allowed, key.Allow, preset.vendorRules(key.Secret.Host))
		}
		if preset.Login != nil {
			allowed = slices.Concat(allowed, preset.Login.Allow, preset.Login.AllowWhile)
		}
		for _, r := range allowed {
			if !r.Exact || r.Methods == nil {
				t.Errorf("%s allows %s", name, r)
			}
			if slices.Contains(r.Methods, "POST") && r.Host != "auth.openai.com" && !model.Serves(strings.ReplaceAll(r.Path, "*", "m")) {
				t.Errorf("%s allows %s, which is not read", name, r)
			}
		}
	}
}

func TestMistakesInAPresetAreNamed(t *testing.T) {
	dirs := newProject(t).Dirs
	for text, wanted := range map[string]string{
		`summary = "x"`:                                                          "it needs a command",
		"command = ['x']\ncomand = 1":                                            "mine.toml:2: comand",
		"command = ['x']\nallow = ['a b c']":                                     "mine.toml:2: allow",
		"command = ['x']\nbring = ['../.ssh']":                                   "not a path inside the home",
		"command = ['x']\nbring = ['~/.mine']":                                   "not a path inside the home",
		"command = ['x']\nmodels = [{vendor = 'https://a.bc', paths = ['/v1']}]": "as METHOD /PATH",
		"command = ['x']\ninstall.npm = 'x'":                                     "needs a version",
		"command = ['x']\nlogin.token_url = 'http://a.bc'":                       "begins with https://",
	} {
		write(t, Folder(dirs), map[string]string{"mine.toml": text})
		if _, err := Load(dirs, "Mine"); !strings.Contains(fmt.Sprint(err), wanted) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestArgumentsOutrankThePresets(t *testing.T) {
	gemini := must(Load(newProject(t).Dirs, "gemini"))
	for given, wanted := range map[string]string{"-p hi": "[gemini --approval-mode=yolo -p hi]", "--approval-mode plan": "[gemini --approval-mode plan]"} {
		if got := fmt.Sprint(gemini.CommandLine(strings.Fields(given))); got != wanted {
			t.Errorf("got %s, want %s", got, wanted)
		}
	}
}

func TestSSHRemotesGoOverHTTPS(t *testing.T) {
	for remote, wanted := range map[string]string{
		"git@github.com:a/b.git": "git@github.com: github.com", "git@github.com-work:a/b": "git@github.com-work: github.com",
		"ssh://git@Git.Corp.test:2222/a/b": "ssh://git@Git.Corp.test:2222/ git.corp.test", "https://github.com/a/b": " ", `C:\a\b`: " ", "../b": " ",
	} {
		if start, host := OverHTTPS(remote); start+" "+host != wanted {
			t.Errorf("%s: got %q and %q", remote, start, host)
		}
	}
}

func TestARestartKeepsTheFlagsThatRestrict(t *testing.T) {
	p := Preset{Resume: []string{"--continue"}, ValueFlags: []string{"--deny...", "--settings"}}
	got := p.ResumeArguments([]string{"--deny", "Bash(git push:*)", "Write", "--settings", `{"a": 1}`, "fix it"}, false)
	if want := []string{"--continue", "--deny", "Bash(git push:*)", "Write", "--settings", `{"a": 1}`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
