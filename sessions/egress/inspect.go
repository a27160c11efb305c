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
	// ImplicitRule allows the request without a rule of the user's. The journal has it as the request's rule.
	ImplicitRule string
	// Ask says what the request would do. It is then a question each time, unless a rule names its whole path.
	Ask string
	// Refusal, if set, refuses the request whatever the rules say. Routine folds that out of view.
	Refusal error
	Routine bool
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

// inspect asks the session's Inspectors about a request, before the rules see it.
func (f *flow) inspect(r *http.Request) (implicitRule string, _ error) {
	for _, inspector := range f.session.policy.Inspectors {
		switch found := inspector(f.request, r); {
		case found.Refusal != nil:
			f.edit(func(e *event.Event) { e.Routine = found.Routine })
			return "", found.Refusal
		case found.Ask != "":
			f.eachTime = true
			f.edit(func(e *event.Event) { e.Args = strings.TrimSpace(e.Args + " " + escape.Clip(found.Ask, maxField)) })
			return "", nil
		case found.ImplicitRule != "":
			implicitRule = found.ImplicitRule
		}
	}
	return implicitRule, nil
}

// decideLocked returns the rule that decides the flow, or nil. It skips the allow rules that do not settle it.
func (f *flow) decideLocked() *entry {
	decider := f.session.decideLocked(f.request)
	if decider == nil {
		return f.wholeWebLocked()
	}
	if decider.Deny || f.isSettledBy(decider.Rule) {
		return decider
	}
	for e := range f.session.entriesLocked {
		if !e.Deny && f.isSettledBy(e.Rule) && e.Rule.Allows(f.request) {
			return e
		}
	}
	return f.wholeWebLocked()
}

// isSettledBy reports whether an allow rule that matches the flow is enough for it. A flow that asks
// each time needs a rule with its whole path. One whose path a vendor will choose needs a rule with none.
func (f *flow) isSettledBy(r rule.Rule) bool {
	switch {
	case f.eachTime:
		return r.Path == f.request.Path
	case f.anyPath:
		return r.Path == "" && (r.Methods == nil || !f.request.Body)
	}
	return true
}
