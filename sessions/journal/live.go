package journal

import (
	"cmp"
	"slices"
	"sort"

	"atelier/sessions/event"
)

const (
	// Each sort of event keeps its own newest records, so that none pushes another out of view.
	recentEvents = 1000
	recentBytes  = 1 << 20
	// maxBatch keeps what Take returns well inside one frame of the control socket.
	maxBatch = 1 << 20
)

type sized struct {
	event.Event
	size int
}

type queue struct {
	events []sized
	bytes  int
}

// recent holds the newest records in memory for live clients.
type recent struct {
	queues  map[class]*queue
	newest  uint64
	changed chan struct{} // closed by the next add; nil while nobody waits
}

func (r *recent) add(e event.Event, size int) {
	c := classOf(e)
	c.session = ""
	c.workspace = ""
	if r.queues[c] == nil {
		if r.queues == nil {
			r.queues = map[class]*queue{}
		}
		r.queues[c] = &queue{}
	}
	q := r.queues[c]
	q.events = append(q.events, sized{e, size})
	q.bytes = q.bytes + size
	for len(q.events) > recentEvents || q.bytes > recentBytes {
		q.bytes -= q.events[0].size
		q.events[0] = sized{}
		q.events = q.events[1:]
	}
	r.newest = e.Seq
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

func (r *recent) after(seq uint64) (events []event.Event) {
	var found []*sized
	for _, q := range r.queues {
		for i := sort.Search(len(q.events), func(i int) bool { return q.events[i].Seq > seq }); i < len(q.events); i++ {
			found = append(found, &q.events[i])
		}
	}
	slices.SortFunc(found, func(a, b *sized) int { return cmp.Compare(a.Seq, b.Seq) })
	for room := maxBatch; len(found) > 0 && room > 0; found = found[1:] {
		events = append(events, found[0].Event)
		room = room - found[0].size
	}
	return events
}

// Subscription is one client's place among the records. The writer never waits for it: a client
// that falls far behind skips to the recent records. It needs no closing, and suits one goroutine.
type Subscription struct {
	journal *Journal
	seen    uint64
}

// Subscribe starts at the recent records of this run of the workstation.
func (j *Journal) Subscribe() *Subscription { return &Subscription{journal: j} }

// Ready returns a channel that is closed once Take has something. Ask again after each Take.
func (s *Subscription) Ready() <-chan struct{} {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	r := &s.journal.recent
	if r.newest > s.seen {
		now := make(chan struct{})
		close(now)
		return now
	}
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

// Take returns the next records in order, if there are any. It never waits.
func (s *Subscription) Take() []event.Event {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	events := s.journal.recent.after(s.seen)
	if len(events) > 0 {
		s.seen = events[len(events)-1].Seq
	}
	return events
}
