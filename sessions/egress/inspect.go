package egress

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// maxPeek bounds what an Inspector may read of a body.
const maxPeek = 1 << 20

// Inspector judges the requests of a service that it knows better than a rule can.
type Inspector func(rule.Request, *http.Request) Inspection

// Inspection is an Inspector's finding. The zero value leaves a request to the rules, and a deny
// rule outranks any.
type Inspection struct {
	// Warrant lets the request go with no rule, and names it in the journal.
	Warrant string
	// Ask says what the request would do. It is then a question each time, unless a rule names its whole path.
	Ask string
}

// PeekBody returns a request's body and leaves it to be read again. A body that is long,
// encoded or cut short gives nil.
func PeekBody(r *http.Request) []byte {
	content, err := io.ReadAll(io.LimitReader(r.Body, maxPeek+1))
	r.Body = body{io.MultiReader(bytes.NewReader(content), r.Body), r.Body}
	if err != nil || len(content) > maxPeek || r.Header.Get("Content-Encoding") != "" {
		return nil
	}
	return content
}

// inspect runs before the flow is listed.
func (f *flow) inspect(r *http.Request) (warrant string) {
	for _, inspector := range f.session.policy.Inspectors {
		switch found := inspector(f.request, r); {
		case found.Ask != "":
			f.eachTime = true
			f.edit(func(e *event.Event) { e.Args = strings.TrimSpace(e.Args + " " + escape.Clip(found.Ask, maxClaim)) })
			return ""
		case found.Warrant != "":
			warrant = found.Warrant
		}
	}
	return warrant
}

// decideLocked is the session's, less the allow rules that do not settle this flow.
func (f *flow) decideLocked() *entry {
	decider := f.session.decideLocked(f.request)
	if decider == nil || decider.Deny || f.isSettledBy(decider.Rule) {
		return decider
	}
	for e := range f.session.entriesLocked {
		if !e.Deny && f.isSettledBy(e.Rule) && e.Rule.Allows(f.request) {
			return e
		}
	}
	return nil
}

// isSettledBy is false for a rule that is too broad for a flow that asks each time, or too narrow
// for one that stands for a whole host.
func (f *flow) isSettledBy(r rule.Rule) bool {
	switch {
	case f.eachTime:
		return r.Path == f.request.Path
	case f.anyPath:
		return r.Path == "" && (r.Methods == nil || !f.request.Body)
	}
	return true
}

// Transport carries the host's own requests on a session's behalf, by its routes, roots and proxy.
func (s *Session) Transport() http.RoundTripper { return s.transports.http1() }
