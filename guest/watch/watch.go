//go:build linux

// Package watch captures what cages refuse, and who tried it. System calls that seccomp refuses
// arrive by user notification; every other refusal, and each fork and exec, from eBPF.
package watch

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"atelier/guest/spec"
	"atelier/guest/wire"
)

// Watcher follows every cage.
type Watcher struct {
	probes *probes

	mu     sync.Mutex // also guards each Cage's tables
	reader *ringbuf.Reader
	raw    ringbuf.Record
	cages  map[uint64]*Cage
}

// Start attaches the probes.
func Start() (*Watcher, error) {
	probes, err := attachProbes()
	if err != nil {
		return nil, err
	}
	reader, err := ringbuf.NewReader(probes.records)
	if err != nil {
		return nil, err
	}
	// The reader never waits, so that anyone can drain it; waiting is done on a copy of its descriptor.
	reader.SetDeadline(time.Unix(1, 0))
	fd, err := unix.FcntlInt(uintptr(probes.records.FD()), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	wakeups, err := os.NewFile(uintptr(fd), "records").SyscallConn()
	if err != nil {
		return nil, err
	}
	w := &Watcher{probes: probes, reader: reader, cages: map[uint64]*Cage{}}
	go wakeups.Read(func(uintptr) bool { //nolint:errcheck // it never returns
		w.follow()
		return false
	})
	return w, nil
}

// drainInterval is longer than the time after a wake-up in which the kernel side sends no other.
const drainInterval = 3 * time.Millisecond

// follow drains until there is a lull, so that a flood is read in batches.
func (w *Watcher) follow() {
	w.Drain()
	for {
		time.Sleep(drainInterval)
		if !w.Drain() {
			return
		}
	}
}

// Drain handles all that has happened up to now, and says whether there was anything.
func (w *Watcher) Drain() (busy bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Counting bytes keeps a flood from holding the lock for ever.
	for left := w.reader.AvailableBytes(); left > 0 && w.reader.AvailableBytes() > 0; left -= len(w.raw.RawSample) {
		err := w.reader.ReadInto(&w.raw)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			left += len(w.raw.RawSample)
			continue
		}
		if err != nil {
			return false
		}
		busy = true
		r := parseRecord(w.raw.RawSample)
		if c := w.cages[r.Cgroup]; c != nil {
			c.handle(r)
		}
	}
	return busy
}

// Cage is the watch on one cage.
type Cage struct {
	watcher *Watcher
	id      uint64
	spec    func() spec.Cage
	root    *os.File
	report  func(wire.Observation)

	processes map[uint32]wire.Process
	sockets   map[socket]wire.Process
	culprit   wire.Process
	lost      uint64
	runs      uint64

	// A loop repeats one failure, which is then explained once.
	last        record
	lastSeen    wire.Observation
	lastRefused bool
}

// Watch begins to report on a cgroup. Call it once the cage is built: bubblewrap's own set-up
// meets refusals that are not the agent's. root must stay open until Close.
func (w *Watcher) Watch(cgroupID uint64, cage func() spec.Cage, root *os.File, report func(wire.Observation)) (*Cage, error) {
	c := &Cage{
		watcher: w, id: cgroupID, spec: cage, root: root, report: report,
		processes: map[uint32]wire.Process{}, sockets: map[socket]wire.Process{},
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.probes.cages.Put(cgroupID, uint64(0)); err != nil {
		return nil, err
	}
	w.cages[cgroupID] = c
	return c, nil
}

func (c *Cage) handle(r record) {
	if r.Kind != kernelKindFAILED {
		c.track(r)
		return
	}
	if r != c.last {
		c.last = r
		c.lastSeen, c.lastRefused = c.explain(r)
	}
	if c.lastRefused {
		c.lastSeen.Process = c.processes[r.Pid]
		c.report(c.lastSeen)
	}
}

// Flush reports all that has happened up to now, and how much was lost.
func (c *Cage) Flush() {
	c.watcher.Drain()
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	var lost uint64
	if c.watcher.probes.cages.Lookup(c.id, &lost) == nil && lost > c.lost {
		c.report(wire.Observation{Seen: wire.Lost, Count: int(lost - c.lost)})
		c.lost = lost
	}
}

// Close flushes and ends the watch.
func (c *Cage) Close() {
	c.Flush()
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	_ = c.watcher.probes.cages.Delete(c.id) // Watch put it there
	delete(c.watcher.cages, c.id)
}
