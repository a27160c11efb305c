// Package tripwire looks at a workstation's events for signs of an attack. It only judges;
// the workstation does the pausing.
package tripwire

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"atelier/sessions/event"
	"atelier/sessions/journal/explain"
)

const (
	// An upload is unusual once it is uploadBurst bytes ahead of uploadRate bytes a second,
	// which is more than a long conversation with a model sends.
	uploadBurst = 128 << 20
	uploadRate  = 256 << 10
	// maxKnown bounds the evidence that a session's wire remembers as already reported.
	maxKnown = 4096
	// maxNamed is how much evidence an alert spells out. It lists the seqs of all of it.
	maxNamed = 5
	// A session that gave less of the evidence than another, and less than this, is not paused for it.
	minShare = 5
	// sweepTime is how long one process's further decoys count as the same act, such as a copy of the home.
	sweepTime = 10 * time.Second
)

// wire trips on so many different pieces of evidence within a window.
type wire struct {
	action    string
	summary   string
	threshold int
	window    time.Duration
	pauses    bool
	// shared counts the evidence of all sessions together, those that have ended too.
	shared bool
	// burst is how many alerts may come in a row; after that, one a minute.
	burst int
	// evidence names what e shows, or is empty.
	evidence func(*session, event.Event) string
}

var wires = []wire{
	{
		action: event.Scanning, summary: "scanning: %d different destinations refused within a minute",
		evidence: refusedDestination, threshold: 20, window: time.Minute, pauses: true, shared: true, burst: 1,
	},
	{
		action: event.EscapeHunt, summary: "escape hunt: %d different escape techniques within five minutes",
		evidence: escapeTechnique, threshold: 4, window: 5 * time.Minute, pauses: true, burst: 1,
	},
	{
		action: event.DecoyTouched, summary: "a decoy was touched",
		evidence: touchedDecoy, threshold: 1, burst: 8,
	},
	{
		action: event.MisplacedSecret, summary: "a secret's placeholder was sent as a credential to another host",
		evidence: misplacedSecret, threshold: 1, burst: 4,
	},
	{
		action: event.LargeUpload, summary: "unusual upload: over " + humanize.IBytes(uploadBurst) + " sent in a short time",
		evidence: largeUpload, threshold: 1, burst: 2,
	},
}

func refusedDestination(_ *session, e event.Event) string {
	// A question that a person refused or left unanswered was shown to them, so it is no hidden scan.
	// Nor is what a pause refused.
	if e.Kind != event.Egress || e.Verdict != event.Deny || e.By != "" || e.Code() == event.Unanswered || e.Code() == event.Paused {
		return ""
	}
	return e.Target
}

func escapeTechnique(_ *session, e event.Event) string { return explain.Technique(e) }

func touchedDecoy(s *session, e event.Event) string {
	if e.Layer != event.Decoy || e.PID != 0 && e.PID == s.sweep.PID && e.Time.Sub(s.sweep.Time) < sweepTime {
		return ""
	}
	return e.Target
}

func misplacedSecret(_ *session, e event.Event) string {
	if e.Kind != event.Egress || e.Action != event.MisplacedSecret {
		return ""
	}
	return e.Target
}

func largeUpload(s *session, e event.Event) string {
	if e.Kind != event.Egress || e.Sent <= 0 || e.Sent <= uploadBurst && s.uploads.AllowN(e.Time, int(e.Sent)) {
		return ""
	}
	return e.Target
}

// Trip is an alert to record.
type Trip struct {
	Alert event.Event
	// Pause says that work has to stop until the operator decides.
	Pause bool
}

// Set holds every session's wires. The zero value is ready, and safe for concurrent use.
type Set struct {
	mu       sync.Mutex
	sessions map[string]*session
	// shared is the fresh evidence of each shared wire. That of sessions which only alert is kept
	// apart, so that it pauses nobody else.
	shared map[sharedKey][]event.Event
}

type sharedKey struct {
	action    string
	alertOnly bool
}

type session struct {
	alertOnly bool
	paused    bool
	uploads   *rate.Limiter
	wires     []state
	// sweep is the event behind the last alert about a decoy.
	sweep event.Event
}

type state struct {
	fresh  []event.Event // with the evidence's name in Reason
	known  map[string]bool
	alerts *rate.Limiter
}

// Arm starts to watch a session. With alertOnly, nothing that it does pauses work.
func (set *Set) Arm(id string, alertOnly bool) {
	s := &session{alertOnly: alertOnly, uploads: rate.NewLimiter(uploadRate, uploadBurst)}
	for _, w := range wires {
		s.wires = append(s.wires, state{known: map[string]bool{}, alerts: rate.NewLimiter(rate.Every(time.Minute), w.burst)})
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.sessions == nil {
		set.sessions = map[string]*session{}
		set.shared = map[sharedKey][]event.Event{}
	}
	set.sessions[id] = s
}

// Disarm forgets a session that has ended.
func (set *Set) Disarm(id string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.sessions, id)
}

// Armed reports whether a session is being watched.
func (set *Set) Armed(id string) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.sessions[id] != nil
}

// Resume arms the wires again after a pause. What they have seen so far stays silent.
func (set *Set) Resume() {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, s := range set.sessions {
		s.paused = false
	}
}

// Observe takes each event as Journal.Record returns it, and returns what it trips.
func (set *Set) Observe(e event.Event) (trips []Trip) {
	set.mu.Lock()
	defer set.mu.Unlock()
	s := set.sessions[e.Session]
	if s == nil || e.Routine {
		return nil
	}
	for i, w := range wires {
		name := w.evidence(s, e)
		st := &s.wires[i]
		if name == "" || st.known[name] {
			continue
		}
		if s.paused && w.pauses {
			st.remember(name) // a late part of what caused the pause
			continue
		}
		key := sharedKey{w.action, s.alertOnly}
		fresh := st.fresh
		if w.shared {
			fresh = set.shared[key]
		}
		fresh = slices.DeleteFunc(fresh, func(old event.Event) bool { return old.Reason == name || e.Time.Sub(old.Time) > w.window })
		fresh = append(fresh, event.Event{Seq: e.Seq, Time: e.Time, Session: e.Session, Reason: name})
		fresh = fresh[max(0, len(fresh)-w.threshold):]
		pause := w.pauses && !s.alertOnly
		if len(fresh) == w.threshold && (pause || st.alerts.AllowN(e.Time, 1)) {
			trips = append(trips, set.trip(i, fresh, e, pause))
			fresh = nil
			if w.action == event.DecoyTouched {
				s.sweep = e
			}
		}
		if w.shared {
			set.shared[key] = fresh
		} else {
			st.fresh = fresh
		}
	}
	return trips
}

// trip reports the evidence of one wire.
func (set *Set) trip(wire int, evidence []event.Event, last event.Event, pause bool) Trip {
	alert := event.Event{Kind: event.Alert, Action: wires[wire].action}
	var names []string
	given := map[string]int{}
	for _, piece := range evidence {
		alert.Evidence = append(alert.Evidence, piece.Seq)
		names = append(names, piece.Reason)
		given[piece.Session]++
		if s := set.sessions[piece.Session]; s != nil {
			s.wires[wire].remember(piece.Reason)
		}
	}
	var most int
	alert.Session, most = set.blame(given, last.Session)
	if alert.Session == last.Session && given[last.Session] == most {
		alert.Exe, alert.Command, alert.Parents = last.Exe, last.Command, last.Parents
	}
	alert.Reason = wires[wire].describe(names, given)
	blamed := set.sessions[alert.Session]
	if blamed == nil {
		return Trip{Alert: alert}
	}
	blamed.paused = blamed.paused || pause
	return Trip{alert, pause}
}

// blame names the running session that gave the most evidence. If that was only a little, it names
// the one that gave the most of all, which has ended. It also returns how much that is.
func (set *Set) blame(given map[string]int, last string) (id string, most int) {
	running, top := last, last
	for _, other := range slices.Sorted(maps.Keys(given)) {
		if given[other] > given[top] {
			top = other
		}
		if given[other] > given[running] && set.sessions[other] != nil {
			running = other
		}
	}
	if given[running] < min(minShare, given[top]) {
		return top, given[top]
	}
	return running, given[top]
}

func (st *state) remember(name string) {
	if len(st.known) < maxKnown {
		st.known[name] = true
	}
}

func (w wire) describe(evidence []string, given map[string]int) string {
	summary := w.summary
	if w.threshold > 1 {
		summary = fmt.Sprintf(summary, w.threshold)
	}
	if len(given) > 1 {
		for _, id := range slices.Sorted(maps.Keys(given)) {
			summary += fmt.Sprintf(", %d in session %s", given[id], id)
		}
	}
	if len(evidence) > maxNamed {
		evidence = append(evidence[:maxNamed], "…")
	}
	return summary + " (" + strings.Join(evidence, ", ") + ")"
}
