// Package registry knows package registries: where the user's own tools say that they are, which
// requests are plain reads of them, and what has been recorded of them.
package registry

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// Kind is the protocol that a registry speaks.
type Kind string

// The kinds of registry.
const (
	NPM         Kind = "npm"
	Go          Kind = "go"
	GoChecksums Kind = "go checksums"
	Pip         Kind = "pip"
	Cargo       Kind = "cargo"
	Maven       Kind = "maven"
	Gem         Kind = "gem"
)

// Ecosystem is the name that --registry has for the kind.
func (k Kind) Ecosystem() Kind {
	if k == GoChecksums {
		return Go
	}
	return k
}

// Registry is one base URL.
type Registry struct {
	Kind   Kind
	Scheme rule.Scheme
	Host   string
	Port   uint16
	Prefix string // with no slash at the end
	// Preferred marks a Python index whose packages are taken from no index that is listed after it.
	// MissingAt403 says that it answers so for a package that it lacks.
	Preferred, MissingAt403 bool
	// login is a function so that no formatting of a Registry can show a password.
	login func() Login
	// aliasOf is the registry that answers for this one, if any.
	aliasOf *Registry
}

// Parse reads a registry's URL. Its errors leave out the text, which may hold a password.
func Parse(kind Kind, address string) (Registry, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return Registry{}, fmt.Errorf("the %s registry's address is not a URL", kind)
	}
	q, err := RequestFor(u)
	if err != nil {
		return Registry{}, fmt.Errorf("the %s registry: %w", kind, err)
	}
	r := Registry{Kind: kind, Scheme: q.Scheme, Host: q.Host, Port: q.Port, Prefix: strings.TrimRight(q.Path, "/")}
	r.setLogin(BasicLogin(u.User))
	return r, nil
}

// RequestFor describes a GET of an absolute URL.
func RequestFor(u *url.URL) (rule.Request, error) {
	scheme := rule.Scheme(u.Scheme)
	if scheme != rule.HTTP && scheme != rule.HTTPS {
		return rule.Request{}, fmt.Errorf("only http and https URLs work, not %.20q", u.Scheme)
	}
	pattern, port, err := rule.ParseAuthority(u.Host)
	if err != nil {
		return rule.Request{}, err
	}
	host, err := rule.CanonicalHost(string(pattern))
	return rule.Request{
		Scheme: scheme, Host: host, Port: cmp.Or(port, scheme.DefaultPort()),
		Method: "GET", Path: cmp.Or(u.EscapedPath(), "/"), Query: u.RawQuery,
	}, err
}

// String is the registry's URL with no credentials.
func (r Registry) String() string { return r.request("").URL().String() }

func (r Registry) request(path string) rule.Request {
	return rule.Request{Scheme: r.Scheme, Host: r.Host, Port: r.Port, Method: "GET", Path: r.Prefix + path}
}

// Serves reports whether q goes to the registry's own server.
func (r Registry) Serves(q rule.Request) bool {
	return q.Scheme == r.Scheme && q.Host == r.Host && q.Port == r.Port
}

const (
	// MaxPath is far above any real package's, and bounds what one request can carry out.
	MaxPath = 512

	// No segment begins with a dot, so none can climb.
	word       = `[A-Za-z0-9_~][A-Za-z0-9._~-]*`
	version    = `[A-Za-z0-9]([A-Za-z0-9._!~+-]|%2[1Bb])*`
	npmPackage = `((@|%40)` + word + `(/|%2[Ff]))?[A-Za-z0-9_-][A-Za-z0-9._~-]*`
	gitHubFile = `download/@` + word + `/` + word + `/` + version + `/[0-9a-f]{40,64}`
	goWord     = `([a-z0-9_~-]|!|%21)([a-z0-9._~-]|!|%21)*`
	goModule   = goWord + `(/` + goWord + `)*`
	goSums     = `(latest|lookup/` + goModule + `@` + version + `|tile/[0-9]{1,2}/([0-9]{1,2}|data)(/x[0-9]{3})*/[0-9]{3}(\.p/[0-9]{1,3})?)`
	crate      = `[A-Za-z0-9_-]{1,64}`
	mavenWord  = `[A-Za-z0-9_]([A-Za-z0-9._~+-]|%2[Bb])*`
)

var grammars = map[Kind]func() *regexp.Regexp{
	NPM:         lazy.Regexp(`^/(` + npmPackage + `(/` + version + `|/-/(@` + word + `/)?` + word + `(\+` + word + `)?\.tgz)?|` + gitHubFile + `)$`),
	Go:          lazy.Regexp(`^/(` + goModule + `/(@latest|@v/list|@v/` + version + `\.(info|mod|zip))|sumdb/` + goWord + `/(supported|` + goSums + `))$`),
	GoChecksums: lazy.Regexp(`^/` + goSums + `$`),
	Pip:         lazy.Regexp(`^/` + word + `/?$`),
	Cargo:       lazy.Regexp(`^/(config\.json|([12]|3/[a-z0-9_-]|[a-z0-9_-]{2}/[a-z0-9_-]{2})/` + crate + `)$`),
	Maven:       lazy.Regexp(`^((/` + mavenWord + `)+|/\.meta/prefixes\.txt)$`),
	Gem:         lazy.Regexp(`^/(versions|names|info/` + word + `|gems/` + word + `\.gem|quick/Marshal\.4\.8/` + word + `\.gemspec\.rz|(latest_|prerelease_)?specs\.4\.8\.gz)$`),
}

func onlyReads(q rule.Request) bool {
	return (q.Method == http.MethodGet || q.Method == http.MethodHead) && !q.Body && !q.Upgrade && q.Overrides == nil && q.Query == "" && len(q.Path) <= MaxPath
}

// Fits reports whether q is a plain read of one of the registry's own paths.
func (r Registry) Fits(q rule.Request) bool {
	if r.described(q) != "" {
		return true
	}
	path, within := strings.CutPrefix(q.Path, r.Prefix)
	if !within || !r.Serves(q) || !onlyReads(q) || !grammars[r.Kind]().MatchString(path) {
		return false
	}
	if r.Kind == Maven {
		return inMavenLayout(path)
	}
	return !strings.HasPrefix(path+"/", "/-/") // where npm keeps its accounts, tokens and search
}

var archive = lazy.Regexp(`\.(tgz|zip|whl|crate|[jwea]ar|gem|gemspec\.rz|4\.8\.gz|tar\.(gz|bz2|xz))$|/download$|/` + gitHubFile + `$`)

// IsArchive reports whether a path names a package's file, which has one form whatever is asked for.
func IsArchive(path string) bool { return archive().MatchString(path) }
