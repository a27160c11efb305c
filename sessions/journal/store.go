package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"atelier/sessions/event"
)

// maxUnwritten bounds the records that wait in memory for a full disk to get room.
const maxUnwritten = 8 << 20

// file is what the store needs of an open segment.
type file interface {
	io.WriteCloser
	Sync() error
}

// store appends to the newest segment and keeps the head.
type store struct {
	dir  string
	keep retention

	headFile *os.File
	head     head
	last     link

	active       file // nil until the next write creates it
	first        segment
	size         int64  // of the active segment, with unwritten
	unwritten    []byte // what a failed write left over
	lost         int    // events that found unwritten full
	retentionDue bool
	err          error
}

// append gives e its seq and writes it. It returns the record's size, or 0 if it was lost.
func (s *store) append(e *event.Event) int {
	if len(s.unwritten) > maxUnwritten {
		s.lost += e.Times()
		e.Seq = 0
		return 0
	}
	if s.size >= s.keep.segment && s.err == nil {
		s.sync(file.Sync)
		if s.err == nil {
			s.beginSegment()
		}
	}
	e.Seq = s.last.Seq + 1
	line, hash := seal(*e, s.last.Hash)
	s.last = link{e.Seq, hash}
	s.queue(line)
	s.err = s.write()
	return len(line)
}

func (s *store) queue(line []byte) {
	s.unwritten = append(s.unwritten, line...)
	s.size += int64(len(line))
}

func (s *store) beginSegment() {
	if s.active != nil {
		_ = s.active.Close() // synced already
	}
	s.active = nil
	s.first = segment(s.last.Seq + 1)
	s.size = 0
	s.retentionDue = true
	s.queue(append(encode(header{formatVersion, s.last}), '\n'))
}

// write carries on where a short write stopped, so a full disk tears only the last record.
func (s *store) write() error {
	if len(s.unwritten) == 0 {
		return nil
	}
	if s.active == nil {
		created, err := os.OpenFile(s.first.path(s.dir), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		s.active = created
	}
	n, err := s.active.Write(s.unwritten)
	if err != nil {
		s.unwritten = s.unwritten[n:]
		return err
	}
	s.unwritten = nil
	return nil
}

// sync moves the head only once the records are durable, so a power cut never looks like tampering.
// awaitDisk syncs the segment, and may release the journal's lock while it waits.
func (s *store) sync(awaitDisk func(file) error) {
	if s.err == nil && s.head.Newest == s.last {
		return
	}
	if err := s.write(); err != nil {
		s.err = err
		return
	}
	active := s.active
	durable := s.last
	err := awaitDisk(active)
	if s.active != active || s.head.Newest.Seq > durable.Seq {
		return // another sync has run meanwhile, and its result counts
	}
	if err != nil {
		s.err = err
		return
	}
	s.head.Newest = durable
	if err := s.writeHead(); err != nil {
		s.err = err
		return
	}
	s.err = s.write() // what came during the wait
}

func (s *store) writeHead() error {
	text := bytes.Repeat([]byte(" "), headSize)
	copy(text, encode(s.head))
	text[headSize-1] = '\n'
	_, err := s.headFile.WriteAt(text, 0)
	return err
}

func (s *store) nextSession() uint64 {
	s.head.Sessions++
	if err := s.writeHead(); err != nil {
		s.err = err
	}
	return s.head.Sessions
}

// maintain applies retention, and returns what the journal has to record about itself.
func (s *store) maintain() (notes []event.Event) {
	if s.lost > 0 && len(s.unwritten) == 0 {
		notes = append(notes, event.Event{Kind: event.Alert, Action: actionUnwritten, Count: s.lost,
			Reason: fmt.Sprintf("%d events were lost while the journal could not be written", s.lost)})
		s.lost = 0
	}
	if s.retentionDue && s.err == nil {
		notes = append(notes, s.dropOldest()...)
	}
	return notes
}

func (s *store) settled() bool { return s.err == nil && s.lost == 0 && s.head.Newest == s.last }

func (s *store) failure() error {
	if s.err == nil {
		return nil
	}
	return fmt.Errorf("the journal cannot be written: %w", s.err)
}

func (s *store) close() error {
	var err error
	if s.active != nil {
		err = s.active.Close()
		s.active = nil
	}
	return errors.Join(err, s.headFile.Close())
}
