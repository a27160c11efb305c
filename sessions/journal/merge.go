package journal

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"atelier/sessions/event"
)

const (
	// Repeats are counted over a window that doubles for as long as they keep coming.
	firstWindow = 200 * time.Millisecond
	lastWindow  = 5 * time.Second
	// A flood's totals are outside any budget, so a lasting one is written seldom.
	lastFloodWindow = time.Minute
	// maxRuns bounds memory. Past it a new event is still written, but its repeats are not merged.
	maxRuns = 1024
)

// FloodReason is the Reason of a Flood record. In older journals it is the only mark of one, so it must not change.
const FloodReason = "too many to list one by one"

// class is the events that have one budget, so that a flood of one sort leaves the others their detail.
type class struct {
	session   string
	workspace string
	kind      event.Kind
	verdict   event.Verdict
	layer     event.Layer
	routine   bool
}

// budget is the bytes that a class may write. A short flood drains only the first bucket,
// which soon refills; the second keeps an endless one from pushing history out of retention.
type budget [2]*rate.Limiter

func newBudget() budget {
	return budget{rate.NewLimiter(2<<10, 4<<20), rate.NewLimiter(64, 32<<20)}
}

func (a budget) spend(size int, now time.Time) bool {
	if a[0].TokensAt(now) < float64(size) || !a[1].AllowN(now, size) {
		return false
	}
	return a[0].AllowN(now, size)
}

// run is an event that has been written, and its repeats that have not.
type run struct {
	seq     uint64
	pending event.Event // Count is 0 while there are none
	size    int         // 0 for a flood's totals
	window  time.Duration
	due     time.Time
}

// merger folds repeats and floods into records with counts, before they reach the store. No event goes uncounted.
type merger struct {
	write   func(event.Event) uint64
	runs    map[string]*run
	floods  map[class]*run
	budgets map[class]budget
}

func newMerger(write func(event.Event) uint64) merger {
	return merger{write, map[string]*run{}, map[class]*run{}, map[class]budget{}}
}

func classOf(e event.Event) class {
	return class{e.Session, e.Workspace, e.Kind, e.Verdict, e.Layer, e.Routine}
}

// isReferredTo reports whether other records name e by its seq, so that it cannot share a record with a repeat.
func isReferredTo(e event.Event) bool { return e.Kind == event.Turn || e.Kind == event.Tool }

// add returns the seq of the record that shows e, and whether that only counts a flood.
func (m *merger) add(e event.Event, now time.Time) (seq uint64, flood bool) {
	// What a guest cannot cause at will is always written in full, after all that led up to it.
	if e.Kind == event.Alert || e.Kind == event.Operator || e.Kind == event.Session && e.Action != event.Exec {
		m.writeAllPending(now)
		if e.Kind == event.Session && e.Action == event.Exit {
			maps.DeleteFunc(m.budgets, func(c class, _ budget) bool { return c.session == e.Session })
		}
		return m.write(e), false
	}
	key := identity(e)
	if r := m.runs[key]; r != nil {
		r.count(e)
		return r.seq, false
	}
	size := len(key) + sealLength
	if !m.afford(e, size, now) {
		return m.flood(e, now), true
	}
	seq = m.write(e)
	if len(m.runs) < maxRuns && !isReferredTo(e) {
		m.runs[key] = &run{seq: seq, size: size, window: firstWindow, due: now.Add(firstWindow)}
	}
	return seq, false
}

// identity leaves out what differs between repeats of the same thing.
func identity(e event.Event) string {
	e.Seq = 0
	e.Time = time.Time{}
	e.PID = 0
	e.Count = 0
	e.Sent = 0
	e.Received = 0
	e.Millis = 0
	e.Tokens = event.Tokens{}
	return string(encode(e))
}

func (r *run) count(e event.Event) {
	e.Count = e.Times() + r.pending.Count
	e.Millis = max(e.Millis, r.pending.Millis)
	e.Sent = e.Sent + r.pending.Sent
	e.Received = e.Received + r.pending.Received
	e.Tokens = e.Tokens.Plus(r.pending.Tokens)
	r.pending = e
}

func (m *merger) afford(e event.Event, size int, now time.Time) bool {
	a, known := m.budgets[classOf(e)]
	if !known {
		a = newBudget()
		m.budgets[classOf(e)] = a
	}
	return a.spend(size, now)
}

func (m *merger) flood(e event.Event, now time.Time) uint64 {
	total := event.Event{Session: e.Session, Workspace: e.Workspace, Kind: e.Kind, Verdict: e.Verdict, Layer: e.Layer, Routine: e.Routine,
		Flood: true, Reason: FloodReason, Count: e.Count, Sent: e.Sent, Received: e.Received, Tokens: e.Tokens}
	if e.Kind == event.Session {
		total.Action = e.Action
	}
	r := m.floods[classOf(e)]
	if r == nil {
		r = &run{seq: m.write(total), window: firstWindow, due: now.Add(firstWindow)}
		m.floods[classOf(e)] = r
	} else {
		r.count(total)
	}
	return r.seq
}

func (m *merger) writePending(r *run, now time.Time) {
	pending := r.pending
	r.pending = (event.Event{})
	if pending.Count == 0 {
		return
	}
	if pending.Count == 1 {
		pending.Count = 0
	}
	if r.size == 0 || m.afford(pending, r.size, now) {
		m.write(pending)
	} else {
		m.flood(pending, now)
	}
}

func (m *merger) writeAllPending(now time.Time) {
	for _, r := range withPending(m.runs) {
		m.writePending(r, now)
	}
	for _, r := range withPending(m.floods) {
		m.writePending(r, now)
	}
}

// writeDuePending writes the repeats whose window is over, and forgets the runs that had none.
func (m *merger) writeDuePending(now time.Time) {
	expire(m, m.runs, lastWindow, now)
	expire(m, m.floods, lastFloodWindow, now)
}

func expire[K comparable](m *merger, runs map[K]*run, longest time.Duration, now time.Time) {
	maps.DeleteFunc(runs, func(_ K, r *run) bool { return r.pending.Count == 0 && !now.Before(r.due) })
	for _, r := range withPending(runs) {
		if !now.Before(r.due) {
			m.writePending(r, now)
			r.window = min(2*r.window, longest)
			r.due = now.Add(r.window)
		}
	}
}

// withPending returns the runs that have repeats to write, oldest first.
func withPending[K comparable](runs map[K]*run) (found []*run) {
	for _, r := range runs {
		if r.pending.Count > 0 {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *run) int { return cmp.Compare(a.seq, b.seq) })
	return found
}

func (m *merger) idle() bool { return len(m.runs)+len(m.floods) == 0 }
