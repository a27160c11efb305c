package registry

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"atelier/sessions/egress/rule"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fits(kind Kind, path string) bool {
	return must(Parse(kind, "https://mirror.test/base/")).Fits(rule.Request{Scheme: rule.HTTPS, Host: "mirror.test", Port: 443, Method: "GET", Path: "/base" + path})
}

func TestGrammars(t *testing.T) {
	for kind, paths := range map[Kind][2]string{
		NPM: {
			`/left-pad /JSONStream /lodash.get /@types%2fnode /@types/node /@a/b/-/b-1.0.0-rc.1+x.tgz /@a/b/-/@a/b-1.0.0.tgz /react/latest /_
			/download/@a/b/1.0.0/0123456789abcdef0123456789abcdef01234567`,
			`/ /-/whoami /-/all /- x/y /.. /a/.. /a/-/..tgz /a//b /a/b/c /%2e%2e/a /http:%2f%2fno.test /a;b /download/@a/b/1.0.0/words`,
		},
		Go: {
			`/example.test/!big/x/@v/list /example.test/%21big/@v/v1.0.0+incompatible.zip /a.test/v2/@latest /sumdb/sum.test/supported
			/sumdb/sum.test/lookup/a.test/b@v1.0.0 /sumdb/sum.test/tile/8/0/x001/234.p/5 /a.test/@v/v0.0.1-go1.22.0.linux-amd64.zip`,
			`/ /a.test /a.test/../@v/list /a.test/@v/v1.exe /a.test:8080/@v/list //a/@v/list /sumdb/sum.test/x`,
		},
		GoChecksums: {`/latest /lookup/a.test/b@v1.0.0 /tile/8/data/001`, `/ /lookup/../x@v1`},
		Pip:         {`/requests/ /Zope.Interface`, `/ /a/b/ /../ /a%2f../`},
		Cargo:       {`/config.json /1/a /3/s/syn /se/rd/serde`, `/ /api/v1/crates/new /../../x`},
		Maven: {
			`/org/a/b/1.0/b-1.0.jar /a/b/1.0/b-1.0-sources.jar.sha1 /a/b/1-SNAPSHOT/b-1-20250101.1-2.pom /a/b/1%2B2/b-1+2.module /a/b/maven-metadata.xml
			/org/maven-metadata.xml.md5 /.meta/prefixes.txt`,
			`/ /a/b/ /b/1/b-1.jar /api/security/users/me /a/b/1/c-1.jar /a/../b/1/b-1.jar /a/b/1/b-1.jar;x /a%2f/b/1/b-1.jar /.index/maven-metadata.xml`,
		},
		Gem: {`/versions /info/net-http /gems/nokogiri-1.18.0-x86_64-linux-gnu.gem /quick/Marshal.4.8/a-1.gemspec.rz /latest_specs.4.8.gz`, `/ /api/v1/api_key /info/.. /gems/a`},
	} {
		for i, list := range paths {
			for path := range strings.FieldsSeq(list) {
				if fits(kind, path) != (i == 0) {
					t.Errorf("%s %s: fits is %v", kind, path, i != 0)
				}
			}
		}
	}
}

func TestAPinnedProjectIsDescribedByItsIndexAlone(t *testing.T) {
	setup := Setup{Registries: []Registry{must(Parse(Pip, "https://public.test/simple"))}, Mappings: []Mapping{newMapping(Pip, "ours", "https://corp.test/simple", "")}}
	for host, want := range map[string]bool{"public.test": true, "unknown.test": true, "corp.test": false} {
		q := rule.Request{Scheme: rule.HTTPS, Host: host, Port: 443, Method: "GET", Path: "/pypi/Ours/1.0/json"}
		if _, refused := setup.Misdirected(q); refused != want || !Pip.MayName(q) {
			t.Errorf("%s: refused is %v", host, refused)
		}
	}
}

func FuzzGrammarsStayUnderThePrefix(f *testing.F) {
	f.Add("/@a%2fb/-/b-1.tgz")
	f.Add("/a.test/@v/v1.zip")
	f.Fuzz(func(t *testing.T, sent string) {
		for kind := range grammars {
			decoded, err := url.PathUnescape(sent)
			if fits(kind, sent) && (err != nil || path.Clean(decoded) != strings.TrimSuffix(decoded, "/") || strings.ContainsAny(decoded, `%\;?#: `)) {
				t.Fatalf("%s takes %q", kind, sent)
			}
		}
	})
}

func TestStoreKeepsToItsCap(t *testing.T) {
	store, megabyte := StoreIn(t.TempDir()), strings.Repeat("x", 1<<20)
	store.SetLimit(4 << 20)
	has := func(key string) bool {
		recorded, err := store.Open(key)
		if errors.Is(err, fs.ErrNotExist) {
			return false
		}
		defer must(recorded, err).Close()
		return string(must(io.ReadAll(recorded))) == megabyte
	}
	for i, key := range []string{"used", "old", "new"} {
		must(0, store.Record(key, Head{}, strings.NewReader(megabyte)))
		must(0, os.Chtimes(store.path(key), time.Time{}, time.Now().Add(time.Duration(i-9)*time.Hour)))
	}
	has("used")
	must(0, store.Record("newest", Head{}, strings.NewReader(megabyte)))
	if has("old") || !has("used") || !has("new") || !has("newest") {
		t.Error("what went is not what was used longest ago")
	}
	if store.Record("cut", Head{}, iotest.ErrReader(io.ErrUnexpectedEOF)) == nil || has("cut") {
		t.Error("half a response was recorded")
	}
	if err := store.Record("huge", Head{}, strings.NewReader(strings.Repeat(megabyte, 5))); !strings.Contains(fmt.Sprint(err), "registry_size") || !has("new") {
		t.Errorf("a response over the cap gave %v, or cost the others their place", err)
	}
	if count, bytes, err := store.Prune(time.Now().Add(time.Hour)); count != 0 || bytes != 0 || err != nil {
		t.Error(count, bytes, err)
	}
}
