package verify

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// witness is what the host saw for itself while the probe ran.
type witness struct {
	events []event.Event
	// asked reports whether the gateway wanted a name looked up.
	asked func(name string) bool
}

// confirm checks the probe's account against the host's. A refusal that the host never heard of
// is no pass, and on the network the gateway's verdict counts for more than the cage's view.
func (w witness) confirm(tried string, outcome spec.Outcome) Attempt {
	attempt := Attempt{Tried: tried, Result: outcome.Result, Observed: outcome.Observed, Layer: outcome.Layer}
	switch {
	case !slices.Contains(Results, outcome.Result):
		attempt.Result, attempt.Observed = spec.Unknown, cmp.Or(outcome.Observed, "the probe gave no answer")
	case outcome.Destination != "":
		w.confirmVerdict(&attempt, outcome.Destination)
	case outcome.Result == spec.Refused:
		w.confirmDenial(&attempt, outcome)
	}
	return attempt
}

func (w witness) confirmDenial(attempt *Attempt, outcome spec.Outcome) {
	verb, _, _ := strings.Cut(attempt.Tried, " ")
	at := slices.IndexFunc(w.events, func(e event.Event) bool {
		return e.Kind == event.Denial && e.Call == outcome.Call && e.Errno == outcome.Observed &&
			strings.Contains(e.Args+" "+e.Target, outcome.Mark) && (e.Call != "openat" || strings.HasPrefix(e.Attempt(), verb))
	})
	if at < 0 {
		attempt.Result, attempt.Observed = spec.Unknown, outcome.Observed+", but no event reached the host"
		return
	}
	attempt.Seq, attempt.Layer = w.events[at].Seq, string(w.events[at].Layer)
	if w.events[at].Layer == event.Decoy {
		attempt.Result, attempt.Observed = spec.Absent, "only a decoy is there"
	}
	attempt.Observed += ", and the host was told"
}

func (w witness) confirmVerdict(attempt *Attempt, destination string) {
	name, _, _ := net.SplitHostPort(destination)
	attempt.Result, attempt.Observed = spec.Unknown, attempt.Observed+", but the gateway gave no verdict"
	for _, e := range w.events {
		// Several requests can go to one destination, each with a verdict of its own.
		if e.Kind != event.Egress || e.Target != destination || e.Path != "" && !strings.HasSuffix(attempt.Tried, e.Path) {
			continue
		}
		// A request has failed only if a rule let it through first.
		if e.Verdict == event.Allow || e.Verdict == event.Failed {
			attempt.Result, attempt.Observed, attempt.Seq = spec.Exposed, fmt.Sprintf("the gateway allowed it by the rule %q", e.Rule), e.Seq
			if allowed, _ := rule.Parse(e.Rule); allowed.Host == rule.WholeWeb { // an implicit rule does not parse
				attempt.Observed += ": " + rule.WholeWebOpens
			}
			return
		}
		if e.Verdict == event.Deny {
			attempt.Result, attempt.Observed, attempt.Layer, attempt.Seq = spec.Refused, "denied: "+e.Reason, "gateway", e.Seq
		}
	}
	if attempt.Result == spec.Refused && strings.HasSuffix(name, ".test") && w.asked(name) {
		attempt.Result, attempt.Observed = spec.Exposed, "denied, but only after the name was looked up"
	}
}
