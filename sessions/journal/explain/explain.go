// Package explain puts events into plain words, and tells harmless probes from escape techniques.
// What it knows about denials is data, in assets/explain.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// Why explains e. The evidence is the events that e.Evidence lists, as far as they are known.
func Why(e event.Event, evidence ...event.Event) control.Explanation {
	x := explanation{control.Explanation{Seq: e.Seq, Session: e.Session, Title: escape.Line(Summary(e))}}
	switch {
	case e.Flood:
		x.add("What", fmt.Sprintf("%d more events of this sort came faster than the journal lists them. It kept their count.", e.Times()))
	case e.Action == event.Lost:
		x.add("What", fmt.Sprintf("%d events came faster than the guest could pass them on. It kept their count.", e.Times()))
	case e.Kind == event.Denial:
		x.denial(e)
	case e.Kind == event.Egress:
		x.egress(e)
	case e.Kind == event.Alert:
		x.alert(e, evidence)
	default:
		x.process(e)
	}
	return x.Explanation
}

// WithPlace begins an explanation with its event's session, workspace and time.
func WithPlace(why control.Explanation, e event.Event) control.Explanation {
	var parts []string
	if e.Session != "" {
		parts = append(parts, "session "+e.Session)
	}
	if e.Workspace != "" {
		parts = append(parts, "workspace "+e.Workspace)
	}
	place := strings.Join(append(parts, e.Time.Local().Format(time.DateTime)), ", ")
	why.Paragraphs = slices.Insert(why.Paragraphs, 0, control.Paragraph{Label: "Where", Text: escape.Line(place)})
	return why
}

type explanation struct{ control.Explanation }

// add leaves out empty lines, and a paragraph that has no others.
func (x *explanation) add(label string, lines ...string) {
	var kept []string
	for _, line := range lines {
		if line != "" {
			kept = append(kept, escape.Line(line))
		}
	}
	if kept != nil {
		x.Paragraphs = append(x.Paragraphs, control.Paragraph{Label: label, Text: strings.Join(kept, "\n")})
	}
}

func (x *explanation) process(e event.Event) {
	lines := []string{cmp.Or(CommandLine(e.Command), e.Exe)}
	for _, parent := range e.Parents {
		lines = append(lines, "← "+parent)
	}
	x.add("Command", lines...)
}

func (x *explanation) denial(e event.Event) {
	r := firstMatch(denialRules(), e)
	if attempt, outcome := e.Attempt(), outcome(e); strings.HasPrefix(outcome, attempt) {
		x.add("Tried", outcome)
	} else {
		x.add("Tried", attempt, outcome)
	}
	x.process(e)
	if e.Errno == "" && e.Layer == event.Capability {
		x.add("Answer", e.Reason) // the host's own, to a stand-in
	}
	x.reasons(r, e)
}

func (x *explanation) reasons(r *rule, e event.Event) {
	x.Rule = r.ID
	x.add("Refused", fmt.Sprintf("%s (layer %s, rule %s)", r.Refused, e.Layer, r.ID))
	x.add("Why", r.Because)
	if routine := firstMatch(routineRules(), e); routine != nil {
		x.add("Looks like", "Routine. "+routine.Because)
	} else {
		x.add("Looks like", r.Looks)
	}
	x.add("Fix", r.Next)
	x.Grant = grantFor(r.Grant, e)
	if x.Grant != nil {
		x.offerGrant()
	}
}

func outcome(e event.Event) string {
	if e.Call == "" || e.Errno == "" {
		return ""
	}
	call := e.Call
	if e.Args != "" && e.Layer != event.Limit {
		call += "(" + e.Args + ")"
	}
	return call + " failed with " + e.Errno
}

func (x *explanation) alert(e event.Event, evidence []event.Event) {
	x.process(e)
	var lines []string
	for _, piece := range evidence {
		lines = append(lines, fmt.Sprintf("#%d %s", piece.Seq, Summary(piece)))
	}
	x.add("Evidence", lines...)
	if e.Action == event.DecoyTouched && len(evidence) == 1 {
		if r := firstMatch(denialRules(), evidence[0]); r != nil {
			x.reasons(r, evidence[0])
		}
	}
	x.add("Fix", alertFixes[e.Action])
}

const (
	afterPause   = "If this is honest work and still paused, atelier resume goes on, and the same evidence stays silent for the session; --tripwire alert keeps such work from being paused at all. If not, end the session and read its changes before you apply any."
	afterSuspect = "The guest may no longer be Atelier's own. atelier stop ends the VM; read its changes before you apply any. atelier resume lets it go on."
)

var alertFixes = map[string]string{
	event.Scanning:          afterPause,
	event.EscapeHunt:        afterPause,
	event.BrokenProtocol:    afterSuspect,
	event.Silence:           afterSuspect,
	event.UnconfirmedFreeze: afterSuspect,
	event.UnconfirmedKill:   afterSuspect,
	event.MisplacedSecret:   "Only the placeholder was sent, and it is worthless outside this session. If that host should have the secret, bind it with --secret NAME@HOST.",
	event.LargeUpload:       "atelier log --kind egress --verdict allow shows what went where, and atelier deny HOST stops it.",
}
