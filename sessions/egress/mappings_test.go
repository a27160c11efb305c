package egress

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/egress/registry"
)

// withSettings is the policy of a user who has these variables and no tool, and opens some ecosystems.
func withSettings(t testing.TB, env []string, open ...registry.Kind) Policy {
	finder, setups := registry.Finder{Host: config.Project{Root: t.TempDir()}.Host(env)}, map[registry.Kind]registry.Setup{}
	policy := Policy{Store: registry.StoreIn(t.TempDir()), Setup: func(ecosystem registry.Kind) registry.Setup { return setups[ecosystem] }}
	for _, ecosystem := range registry.Ecosystems {
		setups[ecosystem], _ = finder.Discover(ecosystem)
		if slices.Contains(open, ecosystem) {
			policy.Registries = append(policy.Registries, setups[ecosystem].Registries...)
		}
	}
	return policy
}

// pages is a server of pages by host and path, which notes what it is asked. A page that
// starts with http is a redirect.
type pages struct {
	content map[string]string
	mu      sync.Mutex
	asked   []string
}

func (p *pages) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.asked = append(p.asked, strings.TrimSpace(r.Host+r.URL.Path+" "+r.Header.Get(cachedOnlyHeader)))
	p.mu.Unlock()
	switch content, found := p.content[r.Host+r.URL.Path]; {
	case !found:
		http.NotFound(w, r)
	case content == "locked":
		w.WriteHeader(http.StatusForbidden)
	case strings.HasPrefix(content, "http"):
		http.Redirect(w, r, content, http.StatusFound)
	default:
		_, _ = io.WriteString(w, content)
	}
}

// heard returns what has been asked since the last call.
func (p *pages) heard() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked := strings.Join(p.asked, ", ")
	p.asked = nil
	return asked
}

var scoped = []string{"NPM_CONFIG_REGISTRY=https://public.test", "npm_config_@corp:registry=https://corp.test/npm"}

func TestScopeIsAskedOfItsOwnRegistryAlone(t *testing.T) {
	server := &pages{content: map[string]string{
		"corp.test/npm/@corp/x": "ours", "public.test/@types/x": "theirs", "cdn.test/@corp/x/-/x-1.tgz": "file",
		"corp.test/npm/@corp/lost": "https://public.test/@corp%2flost", "corp.test/npm/@corp/far": "https://unknown.test/@corp%2ffar",
		"corp.test/npm/@corp/x/-/x-1.tgz": "https://cdn.test/@corp/x/-/x-1.tgz",
	}}
	policy := withSettings(t, scoped, registry.NPM)
	policy.Rules = allowing("tls://public.test", "*.test").Rules
	r := newRig(t, policy, server.serve)
	for _, address := range []string{"public.test/@corp%2fx", "public.test/@corp/x/-/x-1.tgz", "public.test/@corp/x?write=true", "other.test/@corp%2fx"} {
		r.expect(403, "take @corp from https://corp.test/npm alone", "GET https://"+address, "")
	}
	r.equal(r.network(), "")
	r.expect(403, "redirected to public.test", "GET https://corp.test/npm/@corp%2flost", "")
	r.expect(403, "redirected to unknown.test", "GET https://corp.test/npm/@corp%2ffar", "")
	r.equal(server.heard(), "corp.test/npm/@corp/lost, corp.test/npm/@corp/far")
	r.expect(200, "ours", "GET https://corp.test/npm/@corp%2fx", "")
	r.expect(200, "file", "GET https://corp.test/npm/@corp/x/-/x-1.tgz", "")
	r.expect(200, "theirs", "GET https://public.test/@types%2fx", "")

	// The mapping holds where only a rule lets the cage reach a registry.
	policy.Registries, policy.Rules = nil, allowing("public.test", "GET cdn.test/@corp").Rules
	r.open(policy)
	r.expect(403, "--registry npm", "GET https://public.test/@corp%2fx", "")
	r.expect(200, "file", "GET https://cdn.test/@corp/x/-/x-1.tgz", "")
}

func TestPrivateModuleReachesNoProxyAndNoChecksumDatabase(t *testing.T) {
	r := newRig(t, withSettings(t, []string{"GOPROXY=https://go.test", "GOSUMDB=sum.test", "GOPRIVATE=*.corp.test"}, registry.Go), echo)
	for _, address := range []string{"go.test/git.corp.test/x/@v/list", "sum.test/lookup/git.corp.test/x@v1.0.0", "go.test/sumdb/sum.test/lookup/git.corp.test/x@v1.0.0"} {
		r.expect(403, "git.corp.test/x is private", "GET https://"+address, "")
	}
	r.equal(r.network(), "")
}

func TestGoProxyIsNotSentToAServerOfTheCagesChoice(t *testing.T) {
	server := &pages{content: map[string]string{"go.test/known.test/!a/@v/v1.0.0.mod": "module", "sum.test/lookup/known.test/!a@v1.0.0": "sum"}}
	r := newRig(t, withSettings(t, []string{"GOPROXY=https://go.test", "GOSUMDB=sum.test", "GONOSUMDB=corp.test"}, registry.Go), server.serve)
	r.expect(404, "atelier allow 'GET drop.test/data'", "GET https://go.test/drop.test/data/@v/list", "")
	r.equal(server.heard(), "go.test/drop.test/data/@v/list true")
	for _, database := range []string{"sum.test", "go.test/sumdb/sum.test"} {
		r.expect(403, "would fetch it from drop.test", "GET https://"+database+"/lookup/drop.test/data@v1.0.0", "")
		r.equal(server.heard(), "go.test/drop.test/data/@v/v1.0.0.mod true")
	}
	r.expect(200, "sum", "GET https://sum.test/lookup/known.test/!a@v1.0.0", "")
	server.heard()

	r.session.Edit(func([]Entry) []Entry {
		return append(allowing("GET drop.test/data").Rules, Entries("test", true, rules("github.com/denied")...)...)
	})
	for module, header := range map[string]string{"drop.test/data": "", "corp.test/x": "", "github.com/a/b": "", "github.com/denied/b": " true", "drop.test/more": " true"} {
		r.send("GET https://go.test/"+module+"/@latest", "")
		r.equal(server.heard(), "go.test/"+module+"/@latest"+header)
	}
}

func TestPreferredIndexKeepsItsProjectsFromTheRest(t *testing.T) {
	server := &pages{content: map[string]string{"corp.test/ours/": "1.0", "public.test/ours/": "99.0", "public.test/theirs/": "1.0", "corp.test/hidden/": "locked"}}
	env := []string{"UV_INDEX=https://corp.test", "UV_DEFAULT_INDEX=https://public.test"}
	r := newRig(t, withSettings(t, env, registry.Pip), server.serve)
	r.expect(403, "prefer https://corp.test, which has ours", "GET https://public.test/Ours/", "")
	r.expect(403, "status 403", "GET https://public.test/hidden/", "")
	r.expect(200, "1.0", "GET https://public.test/theirs/", "")
	r.equal(server.heard(), "corp.test/ours/, corp.test/hidden/, corp.test/theirs/, public.test/theirs/")

	file := filepath.Join(t.TempDir(), "uv.toml")
	must(0, os.WriteFile(file, []byte("[[index]]\nurl = 'https://corp.test'\nignore-error-codes = [403]"), 0o600))
	r.open(withSettings(t, []string{"UV_CONFIG_FILE=" + file, env[1]}, registry.Pip))
	r.expect(404, "", "GET https://public.test/hidden/", "")
	r.open(withSettings(t, append(env, "UV_INDEX_STRATEGY=unsafe-best-match"), registry.Pip))
	r.expect(200, "99.0", "GET https://public.test/ours/", "")
}

func TestAnIndexsJSONKeepsToTheSameRules(t *testing.T) {
	server := &pages{content: map[string]string{"corp.test/simple/ours/": "1.0", "public.test/pypi/theirs/1.0/json": "{}"}}
	r := newRig(t, withSettings(t, []string{"UV_INDEX=https://corp.test/simple", "UV_DEFAULT_INDEX=https://public.test/simple"}, registry.Pip), server.serve)
	r.expect(200, "{}", "GET https://public.test/pypi/theirs/1.0/json", "")
	r.expect(403, "which has ours", "GET https://public.test/pypi/Ours/json", "")
	r.expect(403, "no rule", "GET https://public.test/pypi/theirs/1.0/more/json", "")
	r.equal(server.heard(), "corp.test/simple/theirs/, public.test/pypi/theirs/1.0/json, corp.test/simple/ours/")
}

func TestFileElsewhereIsNeverLookedUpInAnIndex(t *testing.T) {
	server := &pages{content: map[string]string{
		"one.test/public/simple/pip/":   `<a href="https://files.test/pip-1-py3-none-any.whl"></a><a href="https://no.test/about"></a>`,
		"one.test/public/simple/pad/":   `<a href="https://files.test/pad-1.tar.gz"></a>`,
		"one.test/private/simple/ours/": `<a href="../../files/ours-1.tar.gz"></a>`,
		"one.test/private/simple/far/":  `<a href="https://store.test/far-1.tar.gz"></a>`,
		"files.test/pad-1.tar.gz":       "pad", "one.test/private/files/ours-1.tar.gz": "ours", "store.test/far-1.tar.gz": "far",
	}}
	r := newRig(t, withSettings(t, []string{"PIP_INDEX_URL=https://one.test/public/simple", "PIP_EXTRA_INDEX_URL=https://one.test/private/simple"}, registry.Pip), server.serve)
	r.expect(403, "no rule", "GET https://no.test/secret_name-1-py3-none-any.whl", "")
	r.expect(403, "no rule", "GET https://store.test/far-1.tar.gz", "")
	r.equal(server.heard(), "one.test/public/simple/pip/, one.test/private/simple/pip/")

	// With a lock file, a program goes straight for the files.
	r.expect(200, "pad", "GET https://files.test/pad-1.tar.gz", "")
	r.equal(server.heard(), "one.test/public/simple/pad/, files.test/pad-1.tar.gz")
	r.expect(200, "ours", "GET https://one.test/private/files/ours-1.tar.gz", "")
	r.equal(server.heard(), "one.test/private/simple/ours/, one.test/private/files/ours-1.tar.gz")

	r.expect(200, "", "GET https://one.test/private/simple/far/", "")
	r.expect(200, "far", "GET https://store.test/far-1.tar.gz", "")
	r.equal(strings.Contains(server.heard(), "public"), false)
}
