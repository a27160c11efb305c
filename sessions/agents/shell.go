package agents

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Shell says what becomes of the agent's variables in the user's shell. Both lists hold patterns.
type Shell struct {
	// Copied go into the cage, unless they hold what may be a secret.
	Copied []string `toml:"bring"`
	// Reads are the others that the agent would heed. They stay on the host, and are named.
	Reads []string `toml:"reads"`
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// fromShell returns the variables that go into the cage, and a notice of those that do not.
func (u *userSettings) fromShell(keys []FoundKey) (env, notices []string) {
	scrub := scrubber{known: secretsOf(keys)}
	names := map[string]bool{}
	for _, pair := range u.host.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		names[name] = true
	}
	var leftOut, replaced []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		value := u.host.Getenv(name)
		presets, isSet := u.Env[name]
		switch copied := matchesAny(u.Shell.Copied, name); {
		case value == "" || value == presets || u.follows(name, keys):
		case isSet && !copied:
			replaced = append(replaced, name)
		case copied && !isSecret(name, value, true) && scrub.setting(value) == value:
			env = append(env, name+"="+value)
		case copied || matchesAny(u.Shell.Reads, name):
			leftOut = append(leftOut, name)
		}
	}
	if len(leftOut) > 0 {
		notices = append(notices, fmt.Sprintf("your shell: left out %.2000s; --env passes a variable, and --secret a secret", strings.Join(leftOut, ", ")))
	}
	if len(replaced) > 0 {
		notices = append(notices, "your shell: replaced "+strings.Join(replaced, ", "))
	}
	return env, notices
}

// onlyRead names the files in which an address or a key was looked for, of the kinds that are never
// copied: the system's, and a .env that has a variable of the agent's.
func (u *userSettings) onlyRead() (notices []string) {
	for _, name := range slices.Sorted(maps.Keys(u.files)) {
		content := u.files[name].content
		if isAbsolute(name) && len(bytes.TrimSpace(content)) > 0 {
			notices = append(notices, name+" stays on the host: only a model's address and key are taken from it")
		} else if path.Base(name) == ".env" && !strings.HasPrefix(name, ofProject) {
			lost := slices.DeleteFunc(slices.Sorted(maps.Keys(parseDotEnv(content))), func(variable string) bool {
				return u.follows(variable, nil) || !matchesAny(slices.Concat(u.Shell.Copied, u.Shell.Reads), variable)
			})
			if len(lost) > 0 {
				notices = append(notices, fmt.Sprintf("%s: left out %.2000s", inWords(name), strings.Join(lost, ", ")))
			}
		}
	}
	return notices
}

// follows reports whether the host itself acts on a variable.
func (p *Preset) follows(name string, found []FoundKey) bool {
	isAddress := func(variable string) bool { return variableName(variable) == name }
	return p.MovedBy[name] != "" || slices.Contains(p.Unsupported, name) ||
		slices.ContainsFunc(p.Models, func(m Model) bool { return slices.ContainsFunc(m.Variables, isAddress) }) ||
		slices.ContainsFunc(p.Clouds, func(c Cloud) bool { return c.follows(name) }) ||
		slices.ContainsFunc(p.Keys, func(key Key) bool { return slices.Contains(key.names(), name) }) ||
		slices.ContainsFunc(found, func(key FoundKey) bool { return key.Secret.Name == name })
}
