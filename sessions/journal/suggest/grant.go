package suggest

import (
	"cmp"
	"slices"
	"strings"

	"atelier/sessions/egress/rule"
)

// mostExact is how many paths of one host and method get a line each. More share one for their common folder.
const mostExact = 3

// grant is a rule that the user gave by hand, and the use that was made of it.
type grant struct {
	rule rule.Rule
	// groups are by host and method.
	groups map[string]*group
	// opaque counts the requests for which only the rule itself is known to do.
	opaque int
}

type group struct {
	// exact counts the requests by their narrowest rule, until there are too many of those.
	exact map[string]int
	// common covers them all.
	common   rule.Rule
	requests int
}

func newGrant(r rule.Rule) *grant { return &grant{rule: r, groups: map[string]*group{}} }

// hasMethodsOf reports whether a request's narrowest rule stays within the grant. That for the first
// half of a git fetch, say, allows the second half too.
func (g *grant) hasMethodsOf(narrowest rule.Rule) bool {
	if g.rule.Methods == nil {
		return g.rule.Path == "" || !slices.Contains(narrowest.Methods, rule.GitFetch)
	}
	return narrowest.Methods != nil && !slices.ContainsFunc(narrowest.Methods, func(method string) bool { return !slices.Contains(g.rule.Methods, method) })
}

// addPlain counts a request by its narrowest rule.
func (g *grant) addPlain(narrowest rule.Rule) {
	narrowest.Scheme = cmp.Or(narrowest.Scheme, g.rule.Scheme)
	anyPath := narrowest
	if narrowest.Exact { // each repository keeps a line of its own
		anyPath.Path, anyPath.Exact = "", false
	}
	similar := g.groups[anyPath.String()]
	if similar == nil {
		similar = &group{exact: map[string]int{}, common: narrowest}
		similar.common.Exact = false
		g.groups[anyPath.String()] = similar
	}
	similar.requests++
	similar.common.Path = commonFolder(similar.common.Path, narrowest.Path)
	if len(similar.exact) <= mostExact {
		similar.exact[narrowest.String()]++
	}
}

func commonFolder(a, b string) string {
	left, right := strings.Split(a, "/"), strings.Split(b, "/")
	n := 0
	for n < min(len(left), len(right)) && left[n] == right[n] {
		n++
	}
	return strings.TrimSuffix(strings.Join(left[:n], "/"), "/")
}

// narrow adds the lines that cover the grant's requests. None allows what the grant did not.
func (g *grant) narrow(requests map[string]int) {
	keepsRule := g.opaque > 0
	for _, similar := range g.groups {
		// The folder of the paths that an exact rule matched is wider than that rule.
		keepsRule = keepsRule || len(similar.exact) > mostExact && g.rule.Exact
	}
	if g.opaque > 0 {
		requests[g.rule.String()] += g.opaque
	}
	for _, similar := range g.groups {
		switch {
		case keepsRule:
			requests[g.rule.String()] += similar.requests
		case len(similar.exact) > mostExact:
			requests[similar.common.String()] += similar.requests
		default:
			for text, n := range similar.exact {
				requests[text] += n
			}
		}
	}
}
