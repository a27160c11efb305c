package guard

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaksconfig "github.com/zricethezav/gitleaks/v8/config"

	"atelier/sessions/lazy"
)

// Only gitleaks' rules are used. Its own scanner compiles all of them before it looks at a file.

// looseRules match any value that is named like a secret, or is a sample as often as not.
const looseRules = "generic-api-key jwt jwt-base64 curl-auth-header curl-auth-user sourcegraph-access-token"

// publicRule matches the rules for names that are given out, such as a client's id.
var publicRule = lazy.Regexp(`-(client|access|api)-id$|-pub(lic)?-|-browser-`)

// pattern is an expression that is compiled when it is first needed.
type pattern struct{ compiled func() *regexp.Regexp }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *pattern) UnmarshalText(text []byte) error {
	p.compiled = lazy.Regexp(string(text))
	return nil
}

func matchesAny(patterns []pattern, text string) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.compiled().MatchString(text) })
}

type ruleSet struct {
	Allowlist allowlist
	Rules     []*tokenRule
	// byStart finds the keywords by their first two bytes.
	byStart map[[2]byte][]keyword
}

type keyword struct {
	text []byte
	rule *tokenRule
}

type tokenRule struct {
	ID          string
	Regex, Path pattern
	Keywords    []string
	Entropy     float64
	SecretGroup int
	Allowlists  []allowlist
}

// allowlist describes what a rule matches and is no secret.
type allowlist struct {
	Condition, RegexTarget string
	Paths, Regexes         []pattern
	Stopwords              []string
}

var gitleaks = sync.OnceValue(func() *ruleSet {
	set := &ruleSet{byStart: map[[2]byte][]keyword{}}
	if err := toml.Unmarshal([]byte(gitleaksconfig.DefaultConfig), set); err != nil {
		panic(err) // the text is part of the program
	}
	for _, rule := range set.Rules {
		// Private keys span lines, and have a check of their own.
		if rule.ID == "private-key" || publicRule().MatchString(rule.ID) {
			continue
		}
		for _, word := range rule.Keywords {
			text := []byte(strings.ToLower(word))
			set.byStart[[2]byte(text)] = append(set.byStart[[2]byte(text)], keyword{text, rule})
		}
	}
	return set
})

// skips is true of lock files, pictures and other people's code.
func (s *ruleSet) skips(file fileKind) bool { return matchesAny(s.Allowlist.Paths, file.path) }

// rulesFor returns the rules that have a keyword in an excerpt.
func (s *ruleSet) rulesFor(excerpt []byte) (rules []*tokenRule) {
	lower := lowerASCII(excerpt)
	for ; len(lower) >= 2; lower = lower[1:] {
		for _, k := range s.byStart[[2]byte(lower)] {
			if bytes.HasPrefix(lower, k.text) && !slices.Contains(rules, k.rule) {
				rules = append(rules, k.rule)
			}
		}
	}
	return rules
}

func (r *tokenRule) finds(file fileKind, excerpt []byte) bool {
	if !file.settings && listed(looseRules, r.ID) || r.Path.compiled != nil && !r.Path.compiled().MatchString(file.path) {
		return false
	}
	line := string(excerpt)
	for _, groups := range r.Regex.compiled().FindAllStringSubmatch(line, -1) {
		secret := r.secretIn(groups)
		allows := func(a allowlist) bool { return a.allows(file, line, groups[0], secret) }
		if entropy(secret) > r.Entropy && !isPlaceholder(secret) && !slices.ContainsFunc(r.Allowlists, allows) {
			return true
		}
	}
	return false
}

// secretIn picks the group that the rule names, or else the first that matched.
func (r *tokenRule) secretIn(groups []string) string {
	for _, group := range groups[max(1, r.SecretGroup):] {
		if group != "" {
			return group
		}
	}
	return groups[0]
}

func (a allowlist) allows(file fileKind, line, match, secret string) bool {
	target := secret
	switch a.RegexTarget {
	case "line":
		target = line
	case "match":
		target = match
	}
	if a.Condition == "AND" {
		return matchesAny(a.Paths, file.path) && matchesAny(a.Regexes, target)
	}
	lower := strings.ToLower(secret)
	stops := slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) })
	return stops || matchesAny(a.Paths, file.path) || matchesAny(a.Regexes, target)
}

// entropy is Shannon's, in bits for each byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for _, b := range []byte(text) {
		counts[b]++
	}
	for _, count := range counts {
		if count > 0 {
			fraction := float64(count) / float64(len(text))
			bits -= fraction * math.Log2(fraction)
		}
	}
	return bits
}
