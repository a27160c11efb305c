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
	// Repeats are held for a window that doubles for as long as they keep coming.
	firstWindow = 200 * time.Millisecond
	lastWindow  = 5 * time.Second
	// A flood's totals are outside any allowance, so a lasting one is written seldom.
	lastFloodWindow = time.Minute
	// maxRuns bounds memory. Past it a new event is still written, but its repeats are not held.
	maxRuns = 1024
)

// FloodReason is the Reason of a Flood record. In older journals it is the only mark of one, so it must not change.
const FloodReason = "too many to list one by one"

// class is what shares an allowance, so that a flood of one sort leaves the others their detail.
type class struct {
	session string
	kind    event.Kind
	verdict event.Verdict
	layer   event.Layer
	routine bool
}

// allowance is the bytes that a class may write. A short flood drains only the first bucket,
// which soon refills; the second keeps an endless one from pushing history out of retention.
type allowance [2]*rate.Limiter

func newAllowance() allowance {
	return allowance{rate.NewLimiter(2<<10, 4<<20), rate.NewLimiter(64, 32<<20)}
}

func (a allowance) spend(size int, now time.Time) bool {
	if a[0].TokensAt(now) < float64(size) || !a[1].AllowN(now, size) {
		return false
	}
	return a[0].AllowN(now, size)
}

// run is an event that was written, and its repeats that were not yet.
type run struct {
	seq    uint64
	held   event.Event // Count is 0 while there are none
	size   int         // 0 for a flood's totals
	window time.Duration
	due    time.Time
}

// merger stands between Record and the store. Whatever it does, the counts add up.
type merger struct {
	write      func(event.Event) uint64
	runs       map[string]*run
	floods     map[class]*run
	allowances map[class]allowance
}

func newMerger(write func(event.Event) uint64) merger {
	return merger{write, map[string]*run{}, map[class]*run{}, map[class]allowance{}}
}

func classOf(e event.Event) class { return class{e.Session, e.Kind, e.Verdict, e.Layer, e.Routine} }

// add returns the seq of the record that shows e.
func (m *merger) add(e event.Event, now time.Time) uint64 {
	// What a guest cannot cause at will is always written in full, after all that led up to it.
	if e.Kind == event.Alert || e.Kind == event.Operator || e.Kind == event.Session && e.Action != event.Exec {
		m.releaseAll(now)
		if e.Kind == event.Session && e.Action == event.Exit {
			maps.DeleteFunc(m.allowances, func(c class, _ allowance) bool { return c.session == e.Session })
		}
		return m.write(e)
	}
	key := identity(e)
	if r := m.runs[key]; r != nil {
		r.hold(e)
		return r.seq
	}
	size := len(key) + sealLength
	if !m.afford(e, size, now) {
		return m.flood(e, now)
	}
	seq := m.write(e)
	if len(m.runs) < maxRuns {
		m.runs[key] = &run{seq: seq, size: size, window: firstWindow, due: now.Add(firstWindow)}
	}
	return seq
}

// identity leaves out what differs between repeats of the same thing.
func identity(e event.Event) string {
	e.Seq, e.Time, e.PID, e.Count, e.Sent, e.Received, e.Millis = 0, time.Time{}, 0, 0, 0, 0, 0
	return string(encode(e))
}

func (r *run) hold(e event.Event) {
	e.Count, e.Millis = e.Times()+r.held.Count, max(e.Millis, r.held.Millis)
	e.Sent, e.Received = e.Sent+r.held.Sent, e.Received+r.held.Received
	r.held = e
}

func (m *merger) afford(e event.Event, size int, now time.Time) bool {
	a, known := m.allowances[classOf(e)]
	if !known {
		a = newAllowance()
		m.allowances[classOf(e)] = a
	}
	return a.spend(size, now)
}

func (m *merger) flood(e event.Event, now time.Time) uint64 {
	total := event.Event{Session: e.Session, Kind: e.Kind, Verdict: e.Verdict, Layer: e.Layer, Routine: e.Routine,
		Flood: true, Reason: FloodReason, Count: e.Count, Sent: e.Sent, Received: e.Received}
	if e.Kind == event.Session {
		total.Action = e.Action
	}
	r := m.floods[classOf(e)]
	if r == nil {
		r = &run{seq: m.write(total), window: firstWindow, due: now.Add(firstWindow)}
		m.floods[classOf(e)] = r
	} else {
		r.hold(total)
	}
	return r.seq
}

func (m *merger) release(r *run, now time.Time) {
	held := r.held
	if r.held = (event.Event{}); held.Count == 0 {
		return
	}
	if held.Count == 1 {
		held.Count = 0
	}
	if r.size == 0 || m.afford(held, r.size, now) {
		m.write(held)
	} else {
		m.flood(held, now)
	}
}

func (m *merger) releaseAll(now time.Time) {
	for _, r := range holding(m.runs) {
		m.release(r, now)
	}
	for _, r := range holding(m.floods) {
		m.release(r, now)
	}
}

// releaseDue writes the repeats whose window is over, and forgets the runs that had none.
func (m *merger) releaseDue(now time.Time) {
	expire(m, m.runs, lastWindow, now)
	expire(m, m.floods, lastFloodWindow, now)
}

func expire[K comparable](m *merger, runs map[K]*run, longest time.Duration, now time.Time) {
	maps.DeleteFunc(runs, func(_ K, r *run) bool { return r.held.Count == 0 && !now.Before(r.due) })
	for _, r := range holding(runs) {
		if !now.Before(r.due) {
			m.release(r, now)
			r.window = min(2*r.window, longest)
			r.due = now.Add(r.window)
		}
	}
}

// holding returns the runs that have repeats to write, oldest first.
func holding[K comparable](runs map[K]*run) (found []*run) {
	for _, r := range runs {
		if r.held.Count > 0 {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *run) int { return cmp.Compare(a.seq, b.seq) })
	return found
}

func (m *merger) idle() bool { return len(m.runs)+len(m.floods) == 0 }
