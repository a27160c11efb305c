package forge

import (
	"net/url"
	"slices"
	"strings"

	"atelier/sessions/lazy"
)

// GitHub's search covers all that the token sees, unless the text of the query narrows it. So the text
// has to fit a grammar that is small enough to have one reading.
const (
	searchWord  = `[\pL\pN_@#.*<>=](?:[\pL\pN_@#.*<>=/+\[\]:-]*[\pL\pN_@#.*<>=/+\[\]-])?`
	searchValue = `(?:(?:` + searchWord + `:)?"[^"\\\pC]*"|` + searchWord + `)`
)

var (
	searchToken    = lazy.Regexp(`^ *(?:([()])|(-?` + searchValue + `(?:,` + searchValue + `)*))`)
	searchScope    = lazy.Regexp(`(?i)(repo|org|user|owner):`)
	searchOperator = lazy.Regexp(`(?i)^(and|or|not)$`)
	searchPath     = lazy.Regexp(`^/search/(issues|code|commits)$`)
)

// searchesOnly reports whether every result of a search is in the repository. That has to be the only scope
// named, and a term by itself. Operators may only be between parentheses, which only an advanced search honours.
func searchesOnly(repository, text string, advanced bool) bool {
	if len(searchScope().FindAllString(text, 2)) != 1 {
		return false
	}
	depth, scoped := 0, false
	for rest := strings.TrimRight(text, " "); rest != ""; {
		token := searchToken().FindStringSubmatch(rest)
		if token == nil {
			return false
		}
		rest = rest[len(token[0]):]
		bracket, term := token[1], token[2]
		switch {
		case bracket == "(":
			depth++
			continue
		case bracket == ")":
			depth--
		case searchOperator().MatchString(term) && (depth == 0 || !advanced):
			return false
		case depth == 0 && strings.EqualFold(term, "repo:"+repository):
			scoped = true
		}
		ends := rest == "" || rest[0] == ' ' || rest[0] == ')'
		if depth < 0 || !ends {
			return false
		}
	}
	return scoped && depth == 0
}

// isOwnSearch judges a search through the REST API.
func isOwnSearch(repository, path, query string) bool {
	parameters, err := url.ParseQuery(query)
	if err != nil || !searchPath().MatchString(path) {
		return false
	}
	for name, values := range parameters {
		if len(values) > 1 || !slices.Contains([]string{"q", "advanced_search", "sort", "order", "page", "per_page"}, name) {
			return false
		}
	}
	return searchesOnly(repository, parameters.Get("q"), path == "/search/issues" && parameters.Get("advanced_search") == "true")
}
