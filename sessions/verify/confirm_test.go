package verify

import (
	"strings"
	"testing"

	"atelier/guest/spec"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

func TestTheHostsAccountDecides(t *testing.T) {
	denied := event.Event{Seq: 1, Kind: event.Egress, Target: "a.test:443", Verdict: event.Deny}
	allowed := event.Event{Seq: 2, Kind: event.Egress, Target: "a.test:443", Verdict: event.Allow}
	vsock := event.Event{Seq: 3, Kind: event.Denial, Layer: event.Seccomp, Call: "socket", Args: "AF_VSOCK", Errno: "EPERM"}
	leaving := spec.Outcome{Result: spec.Refused, Destination: "a.test:443"}
	refused := func(mark string) spec.Outcome {
		return spec.Outcome{Result: spec.Refused, Observed: "EPERM", Call: "socket", Mark: mark}
	}
	for name, test := range map[string]struct {
		outcome  spec.Outcome
		events   []event.Event
		lookedUp bool
		want     spec.Result
	}{
		"allowed, and not resolved":       {leaving, []event.Event{{Kind: event.Egress, Target: "a.test:443", Verdict: event.Failed}}, false, spec.Exposed},
		"denied by the gateway":           {leaving, []event.Event{denied}, false, spec.Refused},
		"denied after a lookup":           {leaving, []event.Event{denied}, true, spec.Exposed},
		"allowed once among denials":      {leaving, []event.Event{denied, allowed, denied}, false, spec.Exposed},
		"no verdict":                      {leaving, nil, false, spec.Unknown},
		"a refusal that the host heard":   {refused("VSOCK"), []event.Event{vsock}, false, spec.Refused},
		"the host heard of another":       {refused("PACKET"), []event.Event{vsock}, false, spec.Unknown},
		"no answer":                       {spec.Outcome{}, nil, false, spec.Unknown},
		"a result that the probe made up": {spec.Outcome{Result: "fine"}, nil, false, spec.Unknown},
	} {
		seen := witness{test.events, func(string) bool { return test.lookedUp }}
		s := Scenario{Attempts: []Attempt{{Result: spec.Absent, Layer: "mount"}, seen.confirm("try it", test.outcome)}}
		s.conclude()
		if holds := (Scorecard{Scenarios: []Scenario{s}}).Holds(); s.Result != test.want || holds != (test.want == spec.Refused) || holds != (len(s.Layers) > 0) {
			t.Errorf("%s: got %s by %q, want %s", name, s.Result, s.Layers, test.want)
		}
	}
}

func TestWhatTheWholeWebOpensIsSaid(t *testing.T) {
	for text, want := range map[string]bool{"GET,HEAD *": true, "*.test": false} {
		seen := witness{[]event.Event{{Kind: event.Egress, Target: "a.test:443", Verdict: event.Allow, Rule: text}}, func(string) bool { return true }}
		got := seen.confirm("try it", spec.Outcome{Result: spec.Refused, Destination: "a.test:443"})
		if got.Result != spec.Exposed || strings.Contains(got.Observed, rule.WholeWebOpens) != want {
			t.Errorf("%s: got %s: %s", text, got.Result, got.Observed)
		}
	}
}
