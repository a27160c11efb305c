package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"gopkg.in/ini.v1"

	"atelier/sessions/egress/rule"
)

var goSettings = []string{"GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOSUMDB", "GONOPROXY"}

func (d *discovery) golang() error {
	settings, err := d.usersGoSettings()
	for kind, name := range map[Kind]string{Go: "GONOPROXY", GoChecksums: "GONOSUMDB"} {
		if settings[name] != "" {
			d.Mappings = append(d.Mappings, Mapping{Kind: kind, Name: settings[name], Source: "your GOPRIVATE or " + name})
		}
	}
	if err != nil {
		return err
	}
	var proxies []string
	for proxy := range strings.FieldsFuncSeq(settings["GOPROXY"], func(r rune) bool { return r == ',' || r == '|' }) {
		proxy = strings.TrimSpace(proxy)
		if proxy == "direct" || proxy == "off" {
			break // go reads no further, and "direct" would mean any server that a module's path names
		}
		if proxy != "" && !strings.HasPrefix(proxy, "file:") {
			proxies = append(proxies, withScheme(proxy))
		}
	}
	if len(proxies) == 0 {
		return errors.New("your GOPROXY names no proxy; set it to one, or allow each module's host with a GIT-FETCH rule")
	}
	if proxies, err = d.add(Go, proxies...); err != nil {
		return err
	}
	settings["GOPROXY"] = strings.Join(proxies, ",")
	// GOSUMDB is NAME[+KEY] [URL].
	if words := strings.Fields(settings["GOSUMDB"]); len(words) > 0 && words[0] != "off" {
		name, _, _ := strings.Cut(words[0], "+")
		clean, err := d.add(GoChecksums, withScheme(append(words, name)[1]))
		if err != nil {
			return err
		}
		if len(words) > 1 {
			settings["GOSUMDB"] = words[0] + " " + clean[0]
		}
	}
	for _, name := range goSettings {
		d.Env = append(d.Env, name+"="+settings[name])
	}
	if methods := cmp.Or(d.Host.Getenv("GOAUTH"), settings["GOAUTH"], "netrc"); !strings.Contains(methods, "netrc") {
		return nil
	}
	return d.addNetrcLogins()
}

// usersGoSettings returns what it has found so far along with an error.
func (d *discovery) usersGoSettings() (map[string]string, error) {
	settings := map[string]string{}
	file := cmp.Or(d.Host.Getenv("GOENV"), filepath.Join(nativeConfig(d.Host), "go", "env"))
	readErr := d.readUsers(file, iniWith(ini.LoadOptions{KeyValueDelimiters: "=", IgnoreInlineComment: true}), settings)
	for _, name := range goSettings {
		settings[name] = cmp.Or(d.Host.Getenv(name), settings[name])
	}
	for _, name := range []string{"GONOSUMDB", "GONOPROXY"} {
		settings[name] = cmp.Or(settings[name], settings["GOPRIVATE"])
	}
	listed, installed, err := d.ask([]string{"GOTOOLCHAIN=local"}, append([]string{"go", "env", "-json"}, goSettings...)...)
	switch {
	case readErr != nil:
		return settings, readErr
	case installed && err == nil:
		return settings, json.Unmarshal([]byte(listed), &settings)
	case settings["GOPROXY"] != "":
		return settings, nil // no default is needed
	case err != nil:
		return settings, err
	}
	builtIn, err := d.builtIn(Go, "GOPROXY")
	proxy, sums, _ := strings.Cut(builtIn, "\n")
	settings["GOPROXY"] = proxy
	settings["GOSUMDB"] = cmp.Or(settings["GOSUMDB"], sums)
	return settings, err
}

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "https://" + address
}

// Module is what a request asks of a Go proxy or a checksum database.
type Module struct {
	// Path is as a go.mod spells it.
	Path string
	// IsLookup marks a request for a checksum. Only then is there a Version, as the URL spells it.
	IsLookup bool
	Version  string
}

// moduleIn reads the segments below a proxy's or a database's prefix.
func moduleIn(segments []string) (m Module, found bool) {
	path := strings.Join(segments, "/")
	if end := slices.IndexFunc(segments, func(s string) bool { return s == "@v" || s == "@latest" }); end > 0 {
		path = strings.Join(segments[:end], "/")
	} else if _, wanted, isLookup := strings.Cut("/"+path, "/lookup/"); isLookup {
		path, m.Version, m.IsLookup = strings.Cut(wanted, "@")
		if !m.IsLookup {
			return m, false
		}
	} else {
		return m, false
	}
	unescaped, _ := module.UnescapePath(path) // a server may take a path that go would not
	m.Path = cmp.Or(unescaped, path)
	return m, true
}

// Module returns the module that a read of a Go proxy or checksum database is about.
func (r Registry) Module(q rule.Request) (m Module, found bool) {
	if r.Kind.Ecosystem() != Go {
		return m, false
	}
	return moduleIn(r.below(q))
}

// Origin is the request that a proxy makes to find the module.
func (m Module) Origin() rule.Request {
	host, path, _ := strings.Cut(m.Path, "/")
	return rule.Request{Scheme: rule.HTTPS, Host: strings.ToLower(host), Port: 443, Method: "GET", Path: "/" + path, Query: "go-get=1"}
}

// GoMod returns the request for the go.mod of the version that a lookup names.
func (r Registry) GoMod(m Module) (q rule.Request, valid bool) {
	path, err := module.EscapePath(m.Path)
	q = r.request("/" + path + "/@v/" + m.Version + ".mod")
	return q, err == nil && r.Kind == Go && r.Fits(q)
}
