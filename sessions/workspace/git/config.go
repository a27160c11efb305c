package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/gitconfig"
	"atelier/sessions/lazy"
	"atelier/sessions/workspace/guard"
)

// carried matches the settings that go into the cage. None names a program or holds a credential.
var carried = lazy.Regexp(`^(user\.(name|email)|init\.defaultbranch|pull\.(rebase|ff)|push\.default|` +
	`core\.(autocrlf|eol|filemode|symlinks|sparsecheckout|sparsecheckoutcone)|` +
	`remote\..+\.(url|fetch|promisor|partialclonefilter)|branch\..+\.(remote|merge)|submodule\.(.+\.)?(url|active))$`)

// cageConfig is the configuration of the cage's copy of r.
func (r *Repo) cageConfig(settings []Setting) []byte {
	// The host's index stays good in the cage if git compares only sizes and times.
	settings = slices.DeleteFunc(slices.Clone(settings), func(setting Setting) bool {
		section, _, _ := strings.Cut(setting.Key, ".")
		wholeRepository := slices.Contains([]string{"remote", "branch", "submodule"}, section) || strings.Contains(setting.Key, "sparse")
		return !carried().MatchString(setting.Key) || r.Prefix != "" && wholeRepository
	})
	settings = append(settings, Setting{Key: "core.checkstat", Value: "minimal"}, Setting{Key: "core.trustctime", Value: "false"})
	if r.UsesLFS() {
		settings = append(settings, Setting{Key: "filter.lfs.process", Value: "git-lfs filter-process"}, Setting{Key: "filter.lfs.required", Value: "true"})
	}
	config := formatConfig(r.Format)
	for _, setting := range settings {
		config = appendCarried(config, setting)
	}
	return config
}

// appendCarried adds one of the user's settings to a configuration, less any credentials in it.
func appendCarried(config []byte, setting Setting) []byte {
	key := setting.Key
	if first, last := strings.Index(key, "."), strings.LastIndex(key, "."); last > first {
		key = key[:first+1] + guard.WithoutCredentials(key[first+1:last]) + key[last:]
	}
	return gitconfig.Append(config, key, guard.WithoutCredentials(setting.Value))
}

// Excludes gathers the ignore rules that live outside Folder, for the cage's info/exclude.
func (r *Repo) Excludes(settings Settings) []byte {
	global := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config"), "git", "ignore")
	for _, setting := range settings {
		if setting.Key == "core.excludesfile" {
			global = setting.Value
		}
	}
	rules := rulesBelow(expand(filepath.ToSlash(global), r.Top()), r.Prefix)
	rules = append(rules, rulesBelow(filepath.Join(r.Common, "info", "exclude"), r.Prefix)...)
	for folder, rest := r.Top(), r.Prefix; rest != ""; {
		rules = append(rules, rulesBelow(filepath.Join(folder, ".gitignore"), rest)...)
		name, below, _ := strings.Cut(rest, "/")
		folder, rest = filepath.Join(folder, name), below
	}
	return []byte(lines(rules))
}

// rulesBelow restates the rules of an ignore file for a folder at prefix below it.
func rulesBelow(file, prefix string) (rules []string) {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		pattern, negated := strings.CutPrefix(line, "!")
		if pattern == "" || line[0] == '#' {
			continue
		}
		if strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = strings.TrimPrefix(pattern, "/")
			for _, folder := range strings.FieldsFunc(prefix, func(r rune) bool { return r == '/' }) {
				first, rest, _ := strings.Cut(pattern, "/")
				if first == "**" {
					break
				}
				pattern = rest
				if !matches(first, folder) {
					pattern = ""
				}
			}
			if pattern == "" {
				continue
			}
			pattern = "/" + pattern
		}
		if negated {
			pattern = "!" + pattern
		}
		rules = append(rules, pattern)
	}
	return rules
}

func matches(pattern, name string) bool {
	matched, _ := filepath.Match(pattern, name)
	return matched
}
