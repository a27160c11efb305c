package control

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// Allowable reports whether an attempt lacked only the user's permission, as opposed to failing a check.
func Allowable(attempt event.Event) bool {
	return slices.Contains([]event.Code{event.NoRule, event.Unanswered, event.Refused, event.Revoked, event.Handshake}, attempt.Code())
}

// RemedyFor returns the least that would let an attempt through. Where the gateway recorded none,
// nothing is known of the host, so the rule is for the attempt's method and path.
func RemedyFor(attempt event.Event) event.Remedy {
	if attempt.Remedy != nil {
		return *attempt.Remedy
	}
	q, valid := RequestOf(attempt)
	if !valid {
		return event.Remedy{}
	}
	if q.Method == "" && q.Scheme != rule.TCP && q.Scheme != rule.TLS {
		return event.Remedy{Rule: rule.ReadOnly(q).String()} // it ended before it asked for anything
	}
	if narrowest, found := rule.Below(q); found {
		return event.Remedy{Rule: narrowest.String()}
	}
	return event.Remedy{}
}

// RuleChoice is a rule that would allow an attempt, and a few words for how much else it allows.
type RuleChoice struct{ Rule, Scope string }

// RuleChoices lists the rules to offer for an attempt, narrowest first. None allows all of a
// registry, or of a host with a secret, and there is none where --registry would do.
func RuleChoices(attempt event.Event) (choices []RuleChoice) {
	remedy := RemedyFor(attempt)
	narrowest, err := rule.Parse(remedy.Rule)
	if err != nil || remedy.EachTime || remedy.Registry != "" {
		return nil
	}
	q, valid := RequestOf(attempt)
	rules := []rule.Rule{narrowest}
	switch {
	case !valid: // a vendor's tool may ask for all the subdomains of a domain
	case remedy.Host == "":
		rules = append(rules, rule.Destination(q))
	case remedy.Host == event.RegistryHost && rule.ReadOnly(q).Allows(q):
		rules = append(rules, rule.ReadOnly(q))
	}
	for _, r := range rules {
		choices = append(choices, RuleChoice{r.String(), scopeOf(r)})
	}
	return slices.Compact(choices)
}

func scopeOf(r rule.Rule) string {
	switch {
	case slices.Contains(r.Methods, rule.GitFetch):
		return "clone and fetch"
	case r.Exact:
		return "this path alone"
	case r.Path != "":
		return "this path and below"
	case r.Methods == nil:
		return "any request to this host"
	case slices.Equal(r.Methods, []string{"GET", "HEAD"}):
		return "read-only"
	}
	return "at any path"
}

// RequestOf rebuilds what was asked for, as far as the event has it.
func RequestOf(attempt event.Event) (q rule.Request, valid bool) {
	q.Scheme = rule.Scheme(attempt.Protocol)
	switch q.Scheme {
	case "", "dns":
		q.Scheme = rule.HTTPS
	case rule.HTTP, rule.HTTPS, rule.TCP, rule.TLS:
	default:
		return q, false
	}
	pattern, port, err := rule.ParseAuthority(attempt.Target)
	if err != nil {
		return q, false
	}
	q.Host, err = rule.CanonicalHost(string(pattern)) // a name from the guest must not pass for a pattern
	q.Port, q.Method = cmp.Or(port, q.Scheme.DefaultPort()), attempt.Method
	q.Path, q.Query, _ = strings.Cut(attempt.Path, "?")
	q.Body = attempt.Args == event.SendsBody || attempt.Args == event.OpensWebSocket
	return q, err == nil
}

// Answer returns the request that gives a decision about q. For the session or for always, that is the narrowest rule.
func (q Question) Answer(decision Decision) (AnswerRequest, error) {
	request := AnswerRequest{ID: q.ID, Decision: decision}
	if decision == Once || decision == No || q.Packages != nil {
		return request, nil
	}
	request.Session = q.Attempt.Session
	remedy, rules := RemedyFor(q.Attempt), RuleChoices(q.Attempt)
	switch {
	case remedy.Restart && decision == ForSession:
		return request, errors.New("the session has to start again with --registry " + remedy.Registry + ", so the answer is always, once or no")
	case remedy.Registry != "":
		request.Registry = remedy.Registry
	case q.EachTime || len(rules) == 0:
		return request, errors.New("no rule is offered for this request, so the answer is once or no")
	default:
		request.Rule = rules[0].Rule
	}
	return request, nil
}
