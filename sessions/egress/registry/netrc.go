package registry

import (
	"cmp"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// addNetrcLogins gives the registries the logins in the user's .netrc, as go, pip and uv do.
func (d *discovery) addNetrcLogins() error {
	path := filepath.Join(d.Host.Home(), "_netrc")
	if runtime.GOOS != "windows" || stampOf(path) == (stamp{}) {
		path = filepath.Join(d.Host.Home(), ".netrc")
	}
	logins := map[string]Login{}
	err := d.readUsers(cmp.Or(d.Host.Getenv("NETRC"), path), decodeNetrc, logins)
	d.addLogins(func(r Registry) Login {
		if r.Kind.Ecosystem() == Go && r.Scheme != rule.HTTPS {
			return Login{} // go would not send it
		}
		return cmp.Or(logins[rule.Authority(r.Host, r.Port)], logins[r.Host])
	})
	return err
}

var (
	netrcMacro = lazy.Regexp(`(?ms)^\s*macdef\s.*?(\n\r?\n|\z)`)
	// netrcEntry matches a comment, the word "default", or a keyword with its value.
	netrcEntry = lazy.Regexp(`#.*|\bdefault\b|(\S+)\s+("(?:[^"\\]|\\.)*"|\S+)`)
)

// decodeNetrc maps each machine to its first login. The default entry is left out, since it would
// go to public registries too.
func decodeNetrc(content []byte, into any) error {
	logins := into.(map[string]Login)
	var entries []map[string]string
	for _, match := range netrcEntry().FindAllStringSubmatch(netrcMacro().ReplaceAllString(string(content), "\n"), -1) {
		keyword, value := match[1], match[2]
		if keyword == "machine" || match[0] == "default" || entries == nil {
			entries = append(entries, map[string]string{})
		}
		if unquoted, err := strconv.Unquote(value); err == nil && value[0] == '"' {
			value = unquoted
		}
		entries[len(entries)-1][keyword] = value
	}
	for _, entry := range entries {
		if machine := strings.ToLower(entry["machine"]); machine != "" {
			logins[machine] = cmp.Or(logins[machine], pairLogin(entry["login"]+":"+entry["password"]))
		}
	}
	return nil
}
