package egress

import (
	"net/http"
	"strings"
	"testing"

	"atelier/sessions/egress/rule"
)

// byBody allows a request that says "read", and asks about one that says "write".
func byBody(_ rule.Request, r *http.Request) Inspection {
	return map[string]Inspection{"read": {ImplicitRule: "reading"}, "write": {Ask: "write"}}[string(PeekBody(r))]
}

func TestInspectorWarrantsUnlessDenied(t *testing.T) {
	r := newRig(t, Policy{Inspectors: []Inspector{byBody}, Rules: Entries("test", true, rules("forge.test/secret")...)}, echo)
	r.expect(200, "\nread", "POST https://forge.test/api", "read")
	r.event("allow forge.test:443 reading")
	r.expect(403, "denied by a rule", "POST https://forge.test/secret", "read")
	r.expect(403, "no rule", "POST https://forge.test/api", "other")
	r.expect(403, "no rule", "POST https://forge.test/api", "read", "Content-Encoding: gzip")
}

func TestInspectorAsksUnlessARuleNamesTheWholePath(t *testing.T) {
	policy := allowing("forge.test", "POST forge.test/agreed")
	policy.Inspectors = []Inspector{byBody}
	r := newRig(t, policy, echo)
	r.expect(403, "asked each time you want to write", "POST https://forge.test/api", "write")
	r.expect(403, "asked each time", "POST https://forge.test/agreed/more", "write")
	r.expect(200, "\nwrite", "POST https://forge.test/agreed", "write")
	long := strings.Repeat("x", 2*maxPeek)
	r.expect(200, long, "POST https://forge.test/api", long)

	r.gateway.SetAttended(true)
	answered := r.ask("POST https://forge.test/api", "write")
	r.gateway.SetLastingRules(Entries("test", false, rules("POST forge.test")...))
	r.equal(r.oldest().EachTime && r.oldest().Attempt.Args == "write", true)
	must(r.gateway.Answer(r.oldest().ID, true, "me"))
	r.equal((<-answered).status, 200)
}

// gh opens a connection for each of two requests, and then sends both on the first.
func TestASpareConnectionToAnInspectedHostIsExpected(t *testing.T) {
	secret := NewChangingSecret(rule.Binding{Name: "TOKEN", Host: "forge.test", Header: "Authorization"}, nil)
	r := newRig(t, Policy{Inspectors: []Inspector{byBody}, Secrets: []Secret{secret}}, echo)
	r.equal(r.session.expects(rule.Request{Host: "forge.test", Port: 443}), true)
	r.equal(r.session.expects(rule.Request{Host: "forge.test", Port: 22}), false)
	r.equal(r.session.expects(rule.Request{Host: "other.test", Port: 443}), false)
}
