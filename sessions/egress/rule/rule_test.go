package rule

import (
	"path"
	"reflect"
	"strings"
	"testing"
)

func parse(t *testing.T, text string) Rule {
	t.Helper()
	r, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

var spellings = map[string]string{
	"ok.test:443":                      "ok.test:443",
	"\ufeff OK.TEST.\r\n":              "ok.test",
	"post, get  *.ok.test:8443/v1/*":   "GET,POST *.ok.test:8443/v1",
	"HTTPS://ok.test/a%20b//c/?x=1#up": "https://ok.test/a%20b/c",
	"http://ok.test:80/":               "http://ok.test",
	"wss://ok.test/echo":               "https://ok.test/echo",
	"tcp://[2001:DB8::1]:22":           "tcp://[2001:db8::1]:22",
	"2001:db8::1":                      "[2001:db8::1]",
	"tcp://ok.test:443":                "tcp://ok.test:443",
	"tls://bücher.test":                "tls://xn--bcher-kva.test",
	"git-fetch ok.test/org/repo":       "GIT-FETCH ok.test/org/repo",
}

func TestSpellings(t *testing.T) {
	for text, want := range spellings {
		if got := parse(t, text).String(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		" ":                          "empty rule",
		"*":                          "only be read",
		"GET,POST *":                 "only be read",
		"GET *:8443":                 "subdomains",
		"GET */docs":                 "subdomains",
		"tcp://*:22":                 "subdomains",
		"ok.*.test":                  "subdomains",
		"a.test b.test":              "rule of its own",
		"a.test,b.test":              "rule of its own",
		"GTE ok.test":                "not a method",
		"ok.test:99999":              "not a port",
		"tcp://ok.test":              "needs a port",
		"GET tls://ok.test":          "no method or path",
		"ssh://ok.test":              "tcp://HOST:PORT",
		"ok.test/a/../b":             "no . or ..",
		"ok.test/*.json":             "no *",
		"0x7f.1":                     "not a host",
		"no.test\x00.ok.test":        "not a host",
		"https://me:hunter2@ok.test": "no user name",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestDestinations(t *testing.T) {
	exact, below := parse(t, "ok.test"), parse(t, "*.ok.test")
	for name, want := range map[string][2]bool{
		"ok.test": {true, false}, "OK.TEST.": {true, false}, "a.b.ok.test": {false, true},
		"notok.test": {}, "ok.test.no.test": {}, "no.test\x00.ok.test": {}, ".ok.test": {}, "o\u212a.test": {},
	} {
		host, _ := CanonicalHost(name)
		if got := [2]bool{exact.Covers(host, 443), below.Covers(host, 443)}; got != want || exact.Covers(host, 9999) {
			t.Errorf("%q: got %v, want %v", name, got, want)
		}
	}
}

func TestDenyWithNoSchemeOrPortCoversEveryPort(t *testing.T) {
	for text, want := range map[string][3]bool{
		"ok.test/a": {true, true, true}, "*.test": {true, true, true}, "GET ok.test": {true, true, true},
		"ok.test:443/a": {false, true, false}, "https://ok.test": {false, true, false},
		"http://ok.test": {true, false, false}, "ok.test:8080": {false, false, true}, "other.test": {},
	} {
		r := parse(t, parse(t, text).String()) // as it comes back from a file
		for i, port := range []uint16{80, 443, 8080} {
			q := request("GET /a")
			q.Port = port
			if r.Forbids(q) != want[i] {
				t.Errorf("%s at port %d: forbids is %v", text, port, !want[i])
			}
		}
	}
}

func request(line string) Request {
	method, target, _ := strings.Cut(line, " ")
	path, query, _ := strings.Cut(target, "?")
	return Request{Scheme: HTTPS, Host: "ok.test", Port: 443, Method: method, Path: path, Query: query}
}

func TestPathsCannotSlipPastAPrefix(t *testing.T) {
	prefix := parse(t, "ok.test/v1/files")
	const inside, outside, unclear = "inside", "outside", "unclear"
	for path, want := range map[string]string{
		"/v1/files": inside, "/v1/files/": inside, "/v1/%66iles/a%2fb": inside, "/v1/files//x": inside, "/v1/files/.git/a..b": inside,
		"/": outside, "/v1": outside, "/v1/filesystem": outside, "/x/v1/files": outside,
		"/v1/files/../x": unclear, "/x/../v1/files": unclear, "/v1/files/%2e%2E/x": unclear, "/v1/files/%252e%252e/x": unclear,
		"/v1/files/..%2fx": unclear, `/v1/files/..\x`: unclear, "/v1/files/..;/x": unclear, "/v1/files/%c0%ae%c0%ae/x": unclear,
		"/v1/files/..%00/x": unclear, "/v1/files/%ef%bc%8e%ef%bc%8e/x": unclear, "/v1/files/..%20/x": unclear,
		"//v1/files": unclear, "/v1//files": unclear, "/v1%2ffiles": unclear, "/V1/Files": unclear, "/v1;a/files": unclear, "/v1/./files": unclear,
	} {
		q := request("GET " + path)
		if prefix.Allows(q) != (want == inside) || prefix.Forbids(q) != (want != outside) {
			t.Errorf("%s is %s, yet allows=%v forbids=%v", path, want, prefix.Allows(q), prefix.Forbids(q))
		}
	}
}

func TestMethodsAndSchemes(t *testing.T) {
	for _, c := range []struct {
		rule, request   string
		change          func(*Request)
		allows, forbids bool
	}{
		{"GET ok.test", "GET /", nil, true, true},
		{"GET ok.test", "POST /", nil, false, false},
		{"POST ok.test", "post /", nil, false, true},
		{"GET ok.test", "GET /", func(q *Request) { q.Body = true }, false, true},
		{"GET ok.test", "GET /", func(q *Request) { q.Upgrade = true }, false, true},
		{"GET,POST ok.test", "GET /", func(q *Request) { q.Upgrade = true }, true, true},
		{"POST ok.test", "POST /", func(q *Request) { q.Overrides = []string{"DELETE"} }, false, true},
		{"DELETE ok.test", "POST /", func(q *Request) { q.Overrides = []string{"delete"} }, false, true},
		{"https://ok.test", "GET /", func(q *Request) { q.Scheme = HTTP }, false, true},
		{"ok.test", "", func(q *Request) { q.Scheme = TLS }, false, true},
		{"POST ok.test/x", "", func(q *Request) { q.Scheme = TCP }, false, true},
		{"tls://ok.test", "", func(q *Request) { q.Scheme = TCP }, false, true},
		{"tls://ok.test", "PUT /", nil, true, true},
		{"GIT-FETCH ok.test/o/r", "GET /o/r.git/info/refs?service=git-upload-pack", nil, true, true},
		{"GIT-FETCH ok.test/o/r", "POST /o/r/git-upload-pack", nil, true, true},
		{"GIT-FETCH ok.test/o/r", "POST /o/other/git-upload-pack", nil, false, false},
		{"GIT-FETCH ok.test", "GET /r/info/refs?service=git-receive-pack", nil, false, false},
		{"GIT-FETCH ok.test", "POST /r/git-receive-pack", nil, false, false},
		{"GIT-FETCH ok.test", "POST /r/git-receive-pack;/git-upload-pack", nil, false, true},
		{"GIT-FETCH ok.test", "GIT-FETCH /", nil, false, true},
	} {
		r, q := parse(t, c.rule), request(c.request)
		if c.change != nil {
			c.change(&q)
		}
		if r.Allows(q) != c.allows || r.Forbids(q) != c.forbids {
			t.Errorf("%s on %+v: allows=%v forbids=%v", c.rule, q, r.Allows(q), r.Forbids(q))
		}
	}
}

func TestBindingsAndRoutes(t *testing.T) {
	for text, want := range map[string]string{
		"KEY@OK.test":                         "KEY@ok.test=Authorization",
		"KEY@https://ok.test:8443/=x-api-key": "KEY@ok.test:8443=X-Api-Key",
		"KEY=sk-1@ok.test":                    "", "KEY": "", "KEY@http://ok.test": "", "KEY@ok.test=a b": "",
	} {
		var b Binding
		err := b.UnmarshalText([]byte(text))
		if got, _ := b.MarshalText(); (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"OK.test=127.0.0.1:80": "ok.test=127.0.0.1:80", "ok.test=::1": "ok.test=::1", "ok.test=other.test:80": "", "ok.test": "",
	} {
		var r Route
		err := r.UnmarshalText([]byte(text))
		if got, _ := r.MarshalText(); (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range spellings {
		f.Add(text, "/v1/x/../y")
	}
	f.Fuzz(func(t *testing.T, text, target string) {
		r, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(r.String()); err != nil || !reflect.DeepEqual(r, again) {
			t.Fatalf("%q became %q, which reads as %+v, %v", text, r, again, err)
		}
		if within(target, "/v1") && (!mayBeWithin(target, "/v1") || !strings.HasPrefix(path.Clean(decodeFully(target))+"/", "/v1/")) {
			t.Fatalf("%q passes for being under /v1", target)
		}
	})
}
