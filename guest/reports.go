//go:build linux

package guest

import (
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
)

const (
	// maxPendingBytes keeps a Report within a frame even if JSON spells out every byte.
	maxPendingBytes = rpc.MaxFrame / 8
	// gathering is the pause after a Report with observations, in which a flood merges.
	gathering = 10 * time.Millisecond
)

// reports gathers what the host has yet to hear. Repeats merge; past its bounds it only counts.
type reports struct {
	due, urgent chan struct{}

	mu      sync.Mutex
	pending wire.Report
	index   map[repeat]int
	bytes   int
}

// repeat is what two observations must share to be merged.
type repeat struct {
	seen                                    wire.Seen
	session, call, args, target, errno, exe string
	executedBy                              int
}

func newReports() reports {
	return reports{due: make(chan struct{}, 1), urgent: make(chan struct{}, 1), index: map[repeat]int{}}
}

func nudge(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (r *reports) observe(o wire.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := repeat{seen: o.Seen, session: o.Session, call: o.Call, args: o.Args, target: o.Target, errno: o.Errno, exe: o.Process.Exe}
	if o.Seen == wire.Executed {
		key.executedBy = o.Process.PID
	} else {
		nudge(r.due) // commands can wait for the next heartbeat
	}
	// A flood of refused files must leave room for what the host's tripwires look at.
	room, bytes := wire.MaxObservations/2, maxPendingBytes*3/4
	if o.Layer == "seccomp" || o.Layer == "decoy" || o.Reason != "" {
		room, bytes = wire.MaxObservations*3/4, maxPendingBytes
	}
	if _, found := r.index[key]; !found && (len(r.index) >= room || r.bytes > bytes) {
		o, key = wire.Observation{Seen: wire.Lost, Session: o.Session, Count: o.Count}, repeat{seen: wire.Lost, session: o.Session}
	}
	o.Count = max(o.Count, 1)
	if at, found := r.index[key]; found {
		r.pending.Observations[at].Count += o.Count
		return
	}
	r.index[key] = len(r.pending.Observations)
	r.pending.Observations = append(r.pending.Observations, o)
	r.bytes += len(o.Args) + len(o.Target) + len(o.Process.Exe)
	for _, texts := range [][]string{o.Process.Command, o.Process.Parents} {
		for _, text := range texts {
			r.bytes += len(text) + 1
		}
	}
	if len(r.index) > wire.MaxObservations/8 || r.bytes > maxPendingBytes/4 {
		nudge(r.urgent)
	}
}

// add sends the pending Report at once, after a change.
func (r *reports) add(change func(*wire.Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.pending)
	nudge(r.urgent)
}

func (r *reports) take() wire.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := r.pending
	r.pending, r.bytes = wire.Report{}, 0
	clear(r.index)
	return report
}

// send reports until the host has gone. The first Report tells it that the guest is ready.
func (r *reports) send(host *rpc.Conn) error {
	for {
		report := r.take()
		if err := host.Send(report); err != nil {
			return err
		}
		if len(report.Observations) > 0 {
			select {
			case <-time.After(gathering):
			case <-r.urgent:
				continue
			}
		}
		select {
		case <-r.due:
		case <-r.urgent:
		}
	}
}

// beat reports each session's usage, which also shows the host that the guest is alive.
func (s *supervisor) beat() {
	for range time.Tick(wire.Heartbeat) {
		var usage []wire.Usage
		for _, live := range s.liveSessions() {
			usage = append(usage, live.usage())
		}
		s.reports.add(func(r *wire.Report) { r.Usage, r.Clock = usage, time.Now() })
	}
}
