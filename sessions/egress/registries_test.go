package egress

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"atelier/sessions/egress/registry"
)

func reading(t testing.TB, mode RegistryMode, kind registry.Kind, address string) Policy {
	return Policy{Registries: []registry.Registry{must(registry.Parse(kind, address))}, RegistryMode: mode, Store: registry.StoreIn(t.TempDir())}
}

func TestRegistryRequestIsRebuilt(t *testing.T) {
	r := newRig(t, reading(t, Live, registry.NPM, "https://me:password1@mirror.test/npm/"), hexEcho)
	r.names["mirror.test"] = "10.0.0.5"
	seen := r.serverSaw("GET https://mirror.test/npm/@scope%2fname", "",
		"Accept: application/vnd.npm.install-v1+json; smuggled", "User-Agent: smuggled", "Authorization: smuggled", "If-None-Match: smuggled", "Range: smuggled", "X: smuggled")
	r.equal(seen, "HTTP/2.0 GET mirror.test /npm/@scope%2fname\nAccept: application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1\r\n"+
		"Accept-Encoding: gzip\r\n"+basicOf("me:password1")+"\r\nUser-Agent: atelier\r\n")
	r.equal(r.network(), "mirror.test 10.0.0.5:443")

	for _, line := range []string{"PUT /npm/name", "POST /npm/name", "GET /npm/name?x=1", "GET /npm/-/whoami", "GET /npm/../admin", "GET /admin", "GET /npm/a/b/c/d", "GET /npm/" + strings.Repeat("a", 600)} {
		r.expect(403, "no rule", strings.Replace(line, " ", " https://mirror.test", 1), "")
	}
	r.expect(403, "no rule", "GET https://mirror.test/npm/name", "a body")
	r.expect(403, "no rule", "GET https://mirror.test/npm/name", "", "Connection: upgrade", "Upgrade: websocket")
	r.equal(r.network(), "")

	// The mirror is private for the requests that the gateway builds, and no others.
	r.session.Edit(func([]Entry) []Entry { return allowing("mirror.test").Rules })
	r.expect(403, "private", "GET https://mirror.test/admin", "")
	r.session.Edit(func([]Entry) []Entry { return Entries("test", true, rules("mirror.test/npm/bad")...) })
	r.expect(403, "on purpose", "GET https://mirror.test/npm/bad", "")
}

func TestRegistryRedirects(t *testing.T) {
	r := newRig(t, reading(t, Live, registry.Go, "https://me:password1@mirror.test"), func(w http.ResponseWriter, request *http.Request) {
		if host, _, moved := strings.Cut(request.URL.Path[1:], "/@v/v1.zip"); moved {
			http.Redirect(w, request, map[bool]string{true: "http://", false: "https://"}[host == "plain.test"]+host+"/signed?by=mirror", http.StatusFound)
			return
		}
		echo(w, request)
	})
	r.names["inside.test"], r.names["mirror.test"] = "10.0.0.9", "10.0.0.5"
	r.equal(strings.Contains(r.expect(200, "storage.test /signed?by=mirror", "GET https://mirror.test/storage.test/@v/v1.zip", "").body, "Authorization"), false)
	r.expect(403, "private", "GET https://mirror.test/inside.test/@v/v1.zip", "")
	r.expect(403, "plain HTTP", "GET https://mirror.test/plain.test/@v/v1.zip", "")
	r.expect(403, "no rule", "GET https://storage.test/signed?by=mirror", "")
	r.equal(strings.Contains(r.network(), "10.0.0.9"), false)

	r.names["mirror.test"] = "169.254.169.254"
	r.open(reading(t, Live, registry.Go, "https://mirror.test"))
	r.expect(403, "metadata", "GET https://mirror.test/a/@v/list", "")
	r.equal(r.network(), "mirror.test")
}

func packageIndex(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/simple/my-pkg/":
		_, _ = io.WriteString(w, `<a href="https://files.test/ab/my_pkg-1.0%2Bcpu-py3-none-any.whl#sha256=00">w</a><a href="../../cd/My.Pkg-1.0.tar.gz">s</a>`)
	case "/config.json":
		_, _ = io.WriteString(w, `{"dl": "https://files.test/crates"}`)
	case "/simple/gone/":
		http.NotFound(w, r)
	case "/simple/broken/":
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	default:
		_, _ = fmt.Fprint(w, "file ", r.Host, r.URL.Path)
	}
}

// On a slow host, the guest reports a look-up as never dialled before the connection comes.
func TestLookingUpARegistryIsNoDenial(t *testing.T) {
	r := newRig(t, reading(t, Live, registry.Pip, "https://index.test/simple"), packageIndex)
	r.expect(200, "", "GET https://index.test/simple/My_Pkg", "")
	r.expect(200, "", "GET https://files.test/ab/my_pkg-1.0%2Bcpu-py3-none-any.whl", "")
	for _, host := range []string{"index.test", "files.test", "files.tes"} {
		r.session.Report("dns", Attempt{Host: host}, 1)
	}
	implicit := registryRule(r.session.registries()[0])
	r.equal(r.event("allow index.test "+implicit).Routine, true)
	r.equal(r.event("allow files.test "+implicit).Routine, true)
	r.equal(r.event("deny files.tes default").Routine, false)
}

func TestFilesThatTheIndexLinksTo(t *testing.T) {
	policy := reading(t, Live, registry.Pip, "https://index.test/simple")
	policy.Registries = append(policy.Registries, must(registry.Parse(registry.Cargo, "https://index.test")))
	r := newRig(t, policy, packageIndex)
	r.expect(200, "", "GET https://index.test/simple/My_Pkg", "")
	for _, url := range []string{
		"files.test/ab/my_pkg-1.0+cpu-py3-none-any.whl", "files.test/ab/my_pkg-1.0+cpu-py3-none-any.whl.metadata",
		"index.test/cd/My.Pkg-1.0.tar.gz", "files.test/crates/serde/1.0.0/download",
	} {
		r.expect(200, "file "+url, "GET https://"+url, "")
	}
	for _, url := range []string{
		"files.test/smuggled/my_pkg-1.0+cpu-py3-none-any.whl", "no.test/ab/my_pkg-1.0+cpu-py3-none-any.whl", "files.test/ab/my_pkg-2.0-py3-none-any.whl",
		"no.test/crates/serde/1.0.0/download", "files.test/other/serde/1.0.0/download",
	} {
		r.expect(403, "no rule", "GET https://"+url, "")
	}
	r.equal(strings.Contains(r.network(), "no.test"), false)
}

func TestFrozenAnswersFromTheStoreAlone(t *testing.T) {
	policy := reading(t, Record, registry.Pip, "https://index.test/simple")
	r := newRig(t, policy, packageIndex)
	const wheel = "GET https://files.test/ab/my_pkg-1.0+cpu-py3-none-any.whl"
	r.expect(200, "", "GET https://index.test/simple/my-pkg/", "")
	recorded := r.expect(200, "file", wheel, "", "Range: bytes=0-1")
	r.expect(404, "", "GET https://index.test/simple/gone/", "")
	r.equal(r.send("GET https://index.test/simple/broken/", "").status, 0)
	r.network()

	frozen, offline := policy, policy
	frozen.RegistryMode, frozen.Rules = Frozen, allowing("tls://index.test", "tcp://index.test:443", "files.test").Rules
	offline.RegistryMode, offline.Offline = Live, true
	for _, policy := range []Policy{frozen, offline} {
		r.open(policy)
		r.equal(r.expect(200, "", wheel, "").body, recorded.body)
		r.expect(404, "", "GET https://index.test/simple/gone/", "")
		r.expect(403, "never recorded", "GET https://index.test/simple/broken/", "")
		r.expect(403, "--registry-mode record", "GET https://index.test/simple/new/", "")
		r.equal(r.network(), "")
	}
}
