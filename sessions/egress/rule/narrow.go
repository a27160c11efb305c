package rule

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// maxSuggested bounds a suggested rule, which a person has to read whole before agreeing to it.
const maxSuggested = 400

// Destination returns the rule that allows all that q's protocol can do at its host and port.
func Destination(q Request) Rule {
	r := Rule{Scheme: q.Scheme, Host: Pattern(q.Host), Port: q.Port}
	if q.Scheme == HTTPS {
		r.Scheme = ""
	}
	return r
}

// ReadOnly returns the rule that allows reading at q's host and port.
func ReadOnly(q Request) Rule {
	r := Destination(q)
	r.Methods = []string{http.MethodGet, http.MethodHead}
	return r
}

// Narrowest returns the rule for q's method and its very path. There is none where servers could
// read the path in several ways, since only a rule for far more would allow it.
func Narrowest(q Request) (r Rule, found bool) { return narrow(q, true) }

// Below is Narrowest for q's path and all that is below it.
func Below(q Request) (r Rule, found bool) { return narrow(q, false) }

func narrow(q Request, exact bool) (r Rule, found bool) {
	r = Destination(q)
	if r.Unread() {
		return r, true
	}
	path := q.Path
	r.Methods = slices.Concat([]string{q.Method}, q.Overrides)
	r.Exact = exact
	if q.FetchesGit() {
		// One rule covers both requests of the fetch.
		r.Methods = []string{GitFetch}
		r.Exact = false
		path = strings.TrimSuffix(strings.TrimSuffix(path, "/git-upload-pack"), "/info/refs")
	} else if !r.allowsMethod(q) {
		r.Methods = append(r.Methods, http.MethodPost) // a rule that only reads takes no body and no WebSocket
	}
	if slices.ContainsFunc(r.Methods, func(method string) bool { return !slices.Contains(methods, method) }) {
		r.Methods = nil
	}
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		decoded, _ := url.PathUnescape(segment) // a rule for the wrong path fails the check below
		r.Path += "/" + url.PathEscape(decoded)
	}
	r, err := Parse(r.String())
	whole := strings.Count(strings.TrimSuffix(r.Path, "/"), "/") == strings.Count(strings.TrimSuffix(path, "/"), "/")
	return r, err == nil && whole && r.Allows(q) && len(r.String()) <= maxSuggested
}
