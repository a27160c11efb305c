// Package journal is the host's append-only record of events, and what is derived from it:
// tripwires, explanations, terminal recordings and reports.
//
// One process at a time has a journal open for writing. Read, a Reader and Check work on the files
// alone, with or without a writer.
package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"atelier/sessions/event"
)

const (
	// tick is how often pending repeats and failed writes are looked at. An idle journal has no timer.
	tick = 100 * time.Millisecond
	// syncEvery bounds what a power cut can lose. A killed process loses only pending repeats.
	syncEvery = time.Second
	// lockTimeout covers a command that has the journal open for a moment.
	lockTimeout = 3 * time.Second
)

// ErrBusy means that another process has the journal open for writing.
var ErrBusy = errors.New("another Atelier process is writing this project's journal")

// Journal is an open journal. Its methods are safe for concurrent use.
type Journal struct {
	lock *flock.Flock

	mu     sync.Mutex
	store  *store
	merger merger
	recent recent
	timer  *time.Timer // nil while nothing is due
	synced time.Time
	closed bool
	// failing says that the present failure to write has been logged.
	failing bool

	closing  sync.Once
	closeErr error
}

// Open opens the journal in dir, creating it or recovering it from a crash.
func Open(dir string) (*Journal, error) { return open(dir, defaultRetention) }

func open(dir string, keep retention) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrBusy
	}
	if err != nil {
		return nil, fmt.Errorf("lock the journal: %w", err)
	}
	store, damage, err := openStore(dir, keep)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the journal: %w", err), lock.Close())
	}
	j := &Journal{lock: lock, store: store, synced: time.Now()}
	j.merger = newMerger(j.appendLocked)
	if damage != "" {
		j.Record(event.Event{Kind: event.Alert, Action: actionDamaged, Reason: damage})
	}
	return j, nil
}

// Append records events in a journal that no workstation has open.
func Append(dir string, events ...event.Event) error {
	j, err := Open(dir)
	if err != nil {
		return err
	}
	for _, e := range events {
		j.Record(e)
	}
	return j.Close()
}

// Record stamps e and writes it at once, unless it is a repeat or part of a flood: those are
// counted and written later. It returns e with the Seq of the record that shows it.
// A turn or a tool call that got no record of its own is returned with Flood set.
// A failure to write shows in Err.
func (j *Journal) Record(e event.Event) event.Event {
	e = bounded(e)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		slog.Error("an event came after the journal was closed", "session", e.Session, "kind", e.Kind)
		return e
	}
	now := time.Now()
	seq, flood := j.merger.add(e, now)
	e.Seq = seq
	e.Flood = e.Flood || flood && isReferredTo(e)
	e.Time = now
	j.scheduleLocked()
	return e
}

func (j *Journal) appendLocked(e event.Event) uint64 {
	e.Time = time.Now().UTC().Truncate(time.Millisecond)
	size := j.store.append(&e)
	if size > 0 {
		j.recent.add(e, size)
	}
	return e.Seq
}

// LastSeq returns the seq of the newest record, or 0.
func (j *Journal) LastSeq() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.store.last.Seq
}

// NewSessionID returns an id that no earlier session in this journal has had.
func (j *Journal) NewSessionID() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	id := j.store.nextSession()
	j.scheduleLocked() // the head is written again if this write failed
	return strconv.FormatUint(id, 10)
}

// Err is not nil while records cannot be written. Whatever must not happen unrecorded has to
// stop until it is nil again; the journal keeps trying by itself.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return errors.New("the journal is closed")
	}
	return j.store.failure()
}

// Flush writes the pending repeats, and returns when all that was recorded is on disk.
func (j *Journal) Flush() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return j.closeErr
	}
	return j.flushLocked()
}

func (j *Journal) flushLocked() error {
	j.merger.writeAllPending(time.Now())
	j.syncLocked()
	if j.store.lost > 0 {
		j.syncLocked() // the alert about lost events fits only once the backlog is written
	}
	j.scheduleLocked()
	return j.store.failure()
}

func (j *Journal) syncLocked() {
	for _, note := range j.store.maintain() {
		j.appendLocked(note)
	}
	j.synced = time.Now()
	// A busy disk can take seconds, and every request through the gateway waits for Record.
	j.store.sync(func(segment file) error {
		j.mu.Unlock()
		defer j.mu.Lock()
		return segment.Sync()
	})
}

// Close flushes the journal and releases it. An error means that records may be missing from the
// disk. Every call returns the same one.
func (j *Journal) Close() error {
	j.closing.Do(func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.closed = true
		if j.timer != nil {
			j.timer.Stop()
		}
		flushErr := j.flushLocked()
		j.closeErr = errors.Join(flushErr, j.store.close(), j.lock.Close())
	})
	return j.closeErr
}

// scheduleLocked follows every use of the store. It starts the timer if anything is left to write.
func (j *Journal) scheduleLocked() {
	j.logFailureLocked()
	if j.timer != nil || j.closed || j.merger.idle() && j.store.settled() {
		return
	}
	j.timer = time.AfterFunc(tick, j.writeDue)
}

func (j *Journal) writeDue() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.timer = nil
	if j.closed {
		return
	}
	j.merger.writeDuePending(time.Now())
	if time.Since(j.synced) >= syncEvery {
		j.syncLocked()
	}
	j.scheduleLocked()
}

// logFailureLocked logs when writing begins to fail, and when it works again.
func (j *Journal) logFailureLocked() {
	err := j.store.err
	switch {
	case err != nil && !j.failing:
		slog.Error("the journal cannot be written", "error", err)
	case err == nil && j.failing:
		slog.Info("the journal can be written again")
	}
	j.failing = err != nil
}
