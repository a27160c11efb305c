package rule

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Request is what rules are matched against: an HTTP request, or a connection that is not read.
type Request struct {
	Scheme Scheme
	Host   string // canonical
	Port   uint16
	Method string
	// Overrides holds the methods that the request asks the server to use in place of Method.
	Overrides   []string
	Path, Query string // as sent
	// Body and Upgrade say that the request can carry data beyond its head.
	Body, Upgrade bool
}

// URL spells the request's destination. Only characters that no URL may hold get encoded.
func (q Request) URL() *url.URL {
	authority := strings.TrimSuffix(Authority(q.Host, q.Port), fmt.Sprintf(":%d", q.Scheme.DefaultPort()))
	u := &url.URL{Scheme: string(q.Scheme), Host: authority, RawPath: q.Path, RawQuery: q.Query}
	u.Path, _ = url.PathUnescape(q.Path)
	return u
}

// Covers reports whether the rule, as an allow, says anything about a destination.
func (r Rule) Covers(host string, port uint16) bool { return r.Port == port && r.Host.Matches(host) }

// Bars is Covers for a deny. With no scheme and no port it bars every port, since a server
// commonly answers the same at several.
func (r Rule) Bars(host string, port uint16) bool {
	everyPort := r.Scheme == "" && r.Port == HTTPS.DefaultPort() && !r.spellsPort
	return (everyPort || r.Port == port) && (r.Host == WholeWeb || r.Host.Matches(host))
}

// AllowsOnWeb reports whether the rule is for the whole web, and q a read at its scheme's usual port.
// The caller knows which hosts are no part of that web.
func (r Rule) AllowsOnWeb(q Request) bool {
	return r.Host == WholeWeb && r.Scheme.includes(q.Scheme) && q.Port == q.Scheme.DefaultPort() && r.allowsMethod(q)
}

// Allows reports whether q lies within the rule however a server reads it.
func (r Rule) Allows(q Request) bool {
	if !r.Covers(q.Host, q.Port) || !r.Scheme.includes(q.Scheme) {
		return false
	}
	if slices.Contains(r.Methods, GitFetch) && q.FetchesGit() && (within(q.Path, r.Path) || within(q.Path, r.Path+".git")) {
		return true
	}
	return r.allowsMethod(q) && r.allowsPath(q.Path)
}

func (s Scheme) includes(other Scheme) bool {
	return s == other || s == TCP || s == TLS && other == HTTPS || s == "" && (other == HTTP || other == HTTPS)
}

func (r Rule) allowsMethod(q Request) bool {
	if r.Methods == nil {
		return true
	}
	writes := func(method string) bool {
		return !slices.Contains([]string{"GET", "HEAD", "OPTIONS", GitFetch}, method)
	}
	if (q.Body || q.Upgrade) && !slices.ContainsFunc(r.Methods, writes) {
		return false
	}
	unlisted := func(method string) bool { return method == GitFetch || !slices.Contains(r.Methods, method) }
	return !unlisted(q.Method) && !slices.ContainsFunc(q.Overrides, unlisted)
}

// Forbids reports whether some server might read q as lying within the rule.
// What is not read could be any request, so every rule on its destination forbids it.
func (r Rule) Forbids(q Request) bool {
	if !r.Bars(q.Host, q.Port) {
		return false
	}
	if q.Scheme == TCP || q.Scheme == TLS {
		return true
	}
	if slices.Contains(r.Methods, GitFetch) && strings.Contains(strings.ToLower(decodeFully(q.Path+q.Query)), "git-upload-pack") {
		return mayBeWithin(q.Path, r.Path) || mayBeWithin(q.Path, r.Path+".git")
	}
	listed := func(method string) bool { return slices.Contains(r.Methods, strings.ToUpper(method)) }
	return (r.Methods == nil || listed(q.Method) || slices.ContainsFunc(q.Overrides, listed)) && r.forbidsPath(q.Path)
}

// FetchesGit reports whether q is one of the two requests of a git fetch or clone.
func (q Request) FetchesGit() bool {
	if q.Upgrade || q.Overrides != nil || climbs(q.Path) || strings.ContainsAny(decodeFully(q.Path), ";?#") {
		return false
	}
	return q.Method == http.MethodGet && !q.Body && strings.HasSuffix(q.Path, "/info/refs") && q.Query == "service=git-upload-pack" ||
		q.Method == http.MethodPost && strings.HasSuffix(q.Path, "/git-upload-pack") && q.Query == ""
}

// MayPush reports whether some server might take q for the request that carries a git push.
func (q Request) MayPush() bool {
	target := strings.ToLower(norm.NFKC.String(decodeFully(q.Path + "?" + q.Query)))
	return q.Body && strings.Contains(target, "git-receive-pack")
}

// Segments splits the path as the most lenient server would. Where it climbs, they do not say
// where it leads.
func (q Request) Segments() (segments []string, climbing bool) {
	return slices.DeleteFunc(looseSegments(q.Path), func(segment string) bool { return segment == "" }), climbs(q.Path)
}

// within is the strict reading: the path starts with the prefix's segments and cannot leave them.
func within(path, prefix string) bool {
	if prefix == "" {
		return true
	}
	got := strings.Split(path, "/")
	want := strings.Split(prefix, "/")
	return len(got) >= len(want) && !climbs(path) && slices.EqualFunc(got[:len(want)], want, func(got, want string) bool {
		decoded, err := url.PathUnescape(got)
		return err == nil && url.PathEscape(decoded) == want
	})
}

// mayBeWithin is the loose reading. A path that climbs might end up anywhere.
func mayBeWithin(path, prefix string) bool {
	if prefix == "" || climbs(path) {
		return true
	}
	blank := func(segment string) bool { return segment == "" }
	got := slices.DeleteFunc(looseSegments(path), blank)
	want := slices.DeleteFunc(looseSegments(prefix), blank)
	return len(got) >= len(want) && slices.EqualFunc(got[:len(want)], want, func(got, want string) bool {
		return strings.EqualFold(strings.TrimRight(got, "."), strings.TrimRight(want, "."))
	})
}

// climbs reports whether some server might find a dot segment in the path, or cut it short.
func climbs(path string) bool {
	decoded := decodeFully(path)
	if !utf8.ValidString(decoded) || strings.ContainsFunc(decoded, unicode.IsControl) || strings.Contains(strings.ToLower(decoded), "%u00") {
		return true
	}
	return slices.ContainsFunc(looseSegments(decoded), func(segment string) bool {
		return segment != "" && strings.Trim(segment, ". ") == ""
	})
}

// looseSegments splits a path as the most lenient servers do: decoded again and again, with
// backslashes for slashes, and without each segment's parameters.
func looseSegments(path string) []string {
	segments := strings.Split(strings.ReplaceAll(norm.NFKC.String(decodeFully(path)), `\`, "/"), "/")
	for i, segment := range segments {
		if end := strings.IndexAny(segment, ";?#"); end >= 0 {
			segment = segment[:end]
		}
		segments[i] = strings.TrimSpace(segment)
	}
	return segments
}

// decodeFully undoes any depth of percent-encoding in one pass.
func decodeFully(text string) string {
	out := make([]byte, 0, len(text))
	for i := range len(text) {
		out = append(out, text[i])
		for n := len(out); n >= 3 && out[n-3] == '%'; n = len(out) {
			decoded, err := url.PathUnescape(string(out[n-3:]))
			if err != nil {
				break
			}
			out = append(out[:n-3], decoded...)
		}
	}
	return string(out)
}
