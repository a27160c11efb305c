//go:build linux

package guest

import (
	"slices"
	"strings"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
)

const (
	// maxPendingBytes keeps a Report within a frame even if JSON spells out every byte.
	maxPendingBytes = rpc.MaxFrame / 8
	// wordCost is what a word of a command counts beyond its length, which keeps a Report within wire.MaxValues.
	wordCost = 8
	// maxReasonBytes bounds an Exit's reason, which may quote the command.
	maxReasonBytes = 1024
	// maxUsages is twice the sessions that the host allows, and fits in a frame whatever they run.
	maxUsages = 256
	// A Report is small if no list is longer than smallList, and its observations are within smallBytes.
	smallList, smallBytes = wire.MaxObservations / 8, maxPendingBytes / 4
	// mergeTime is the pause after a Report with observations, in which a flood's repeats merge.
	mergeTime = 10 * time.Millisecond
)

// reports gathers what has yet to be sent to the host. Repeats merge; past its bounds it only counts.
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
	pid                                     int
	// run keeps apart the commands of different tool calls.
	run uint64
}

func newReports() reports {
	return reports{due: make(chan struct{}, 1), urgent: make(chan struct{}, 1), index: map[repeat]int{}}
}

func notify(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (r *reports) observe(o wire.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := repeat{seen: o.Seen, session: o.Session, call: o.Call, args: o.Args, target: o.Target, errno: o.Errno, exe: o.Process.Exe, run: o.Process.Run}
	// Whether a decoy's use is routine depends on the command, so each process is reported.
	if o.Seen == wire.Executed || o.Layer == "decoy" {
		key.pid = o.Process.PID
	}
	if o.Seen != wire.Executed {
		notify(r.due) // commands can wait for the next heartbeat
	}
	// A flood of refused files must leave room for what the host's tripwires look at.
	room, bytes := wire.MaxObservations/2, maxPendingBytes*3/4
	if o.Layer == "seccomp" || o.Layer == "decoy" || o.Reason != "" {
		room, bytes = wire.MaxObservations*3/4, maxPendingBytes
	}
	if _, found := r.index[key]; !found && (len(r.index) >= room || r.bytes > bytes) {
		o = wire.Observation{Seen: wire.Lost, Session: o.Session, Count: o.Count}
		key = repeat{seen: wire.Lost, session: o.Session}
	}
	o.Count = max(o.Count, 1)
	if at, found := r.index[key]; found {
		r.pending.Observations[at].Count += o.Count
		return
	}
	r.index[key] = len(r.pending.Observations)
	r.pending.Observations = append(r.pending.Observations, o)
	r.bytes += len(o.Args) + len(o.Target) + len(o.Process.Exe) + len(o.Process.Tail)
	for _, texts := range [][]string{o.Process.Command, o.Process.Parents} {
		for _, text := range texts {
			r.bytes += len(text) + wordCost
		}
	}
	if len(r.index) > smallList || r.bytes > smallBytes {
		notify(r.urgent)
	}
}

// hurry has the pending observations sent at once.
func (r *reports) hurry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending.Observations) > 0 {
		notify(r.urgent)
	}
}

// exit has a session's end sent at once.
func (r *reports) exit(exit wire.Exit) {
	if len(exit.Reason) > maxReasonBytes {
		exit.Reason = strings.ToValidUTF8(exit.Reason[:maxReasonBytes], "") + "…"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending.Exits = append(r.pending.Exits, exit)
	notify(r.urgent)
}

// heartbeat has the sessions' usage sent at once, in place of any that is still pending.
func (r *reports) heartbeat(usage []wire.Usage, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending.Usage = usage[:min(len(usage), maxUsages)]
	r.pending.Clock = now
	notify(r.urgent)
}

// take returns what is pending: as one Report if that is small, or else as several that are each
// within the host's limits, with the exits after the observations.
func (r *reports) take() (parts []wire.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := r.pending
	small := r.bytes <= smallBytes && max(len(all.Observations), len(all.Exits), len(all.Usage)) <= smallList
	r.pending = wire.Report{}
	r.bytes = 0
	clear(r.index)
	if small {
		return []wire.Report{all}
	}
	for observations := range slices.Chunk(all.Observations, wire.MaxObservations) {
		parts = append(parts, wire.Report{Observations: observations})
	}
	for exits := range slices.Chunk(all.Exits, smallList) {
		parts = append(parts, wire.Report{Exits: exits})
	}
	if !all.Clock.IsZero() {
		parts = append(parts, wire.Report{Usage: all.Usage, Clock: all.Clock})
	}
	return parts
}

// send reports until the host has gone. The first Report tells it that the guest is ready.
func (r *reports) send(host *rpc.Conn) error {
	for {
		parts := r.take()
		for _, report := range parts {
			if err := host.Send(report); err != nil {
				return err
			}
		}
		if len(parts[0].Observations) > 0 {
			select {
			case <-time.After(mergeTime):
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

// sendHeartbeats reports each session's usage, which also shows the host that the guest is alive.
func (s *supervisor) sendHeartbeats() {
	for range time.Tick(wire.Heartbeat) {
		var usage []wire.Usage
		for _, live := range s.liveSessions() {
			usage = append(usage, live.usage())
		}
		s.reports.heartbeat(usage, time.Now())
	}
}
