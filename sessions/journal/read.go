package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"atelier/sessions/event"
)

// followEvery is how often Follow looks for new records.
const followEvery = 50 * time.Millisecond

// ErrDamaged comes after all the records that could be read, if some could not.
var ErrDamaged = errors.New("parts of the journal are unreadable and were left out: run `atelier log --check`")

// Entry is a stored record. It is valid only during the call that receives it.
type Entry struct {
	Seq  uint64
	line []byte
}

// Clone returns an Entry that stays valid.
func (e Entry) Clone() Entry { return Entry{e.Seq, bytes.Clone(e.line)} }

// AppendJSON appends the event as one line of JSON that is safe to print.
func (e Entry) AppendJSON(to []byte) []byte {
	return append(append(to, e.line[:len(e.line)-sealLength]...), "}\n"...)
}

// Event decodes the record.
func (e Entry) Event() (decoded event.Event, err error) {
	// This decoder is several times faster than encoding/json, and more so with no names to remember.
	if json.Unmarshal(e.line, &decoded, jsontext.AllowDuplicateNames(true)) != nil {
		return decoded, ErrDamaged
	}
	if decoded.Reason == FloodReason {
		decoded.Flood = true // older journals lack the field
	}
	return decoded, nil
}

// Read calls each for the records that filter picks, oldest first, until it returns an error.
func Read(dir string, filter Filter, each func(Entry) error) error {
	r := reader{dir: dir, matcher: filter.matcher()}
	if err := r.catchUp(each); err != nil || !r.damaged {
		return err
	}
	return ErrDamaged
}

// Events is Read for callers that want every picked record decoded.
func Events(dir string, filter Filter, each func(event.Event)) error {
	damaged := false
	err := Read(dir, filter, func(entry Entry) error {
		if e, err := entry.Event(); err == nil {
			each(e)
		} else {
			damaged = true
		}
		return nil
	})
	if err == nil && damaged {
		return ErrDamaged
	}
	return err
}

// Follow is Read that goes on until ctx ends. It calls caughtUp before each wait.
func Follow(ctx context.Context, dir string, filter Filter, each func(Entry) error, caughtUp func() error) error {
	r := reader{dir: dir, matcher: filter.matcher()}
	for {
		if err := r.catchUp(each); err != nil {
			return err
		}
		if err := caughtUp(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followEvery):
		}
	}
}

type reader struct {
	dir     string
	matcher matcher
	lines   lineReader
	at      segment
	damaged bool
}

func (r *reader) catchUp(each func(Entry) error) error {
	if _, err := readHead(r.dir); errors.As(err, new(*VersionError)) {
		return err
	}
	// Listing first means that a segment with a successor is complete by the time it is read.
	segments, err := listSegments(r.dir)
	if err != nil {
		return err
	}
	for i, s := range segments {
		if s < r.at || i+1 < len(segments) && uint64(segments[i+1]) <= r.matcher.From {
			continue
		}
		if s != r.at {
			r.at = s
			r.lines.offset = 0
		}
		err := r.lines.scan(s.path(r.dir), func(line []byte, isHeader bool) error {
			text, _, seq, ok := unseal(line)
			switch {
			case ok && r.matcher.matches(seq, text):
				return each(Entry{seq, line})
			case !ok && isHeader:
				if err := decodeVersioned(s.path(r.dir), line, new(header)); !errors.Is(err, errMalformed) {
					return err
				}
			}
			r.damaged = r.damaged || !ok
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lineReader reads whole lines, and leaves an unfinished last one for its next scan.
type lineReader struct {
	buffer []byte
	offset int64
	torn   bool // the last scan stopped at an unfinished line
}

func (l *lineReader) scan(path string, each func(line []byte, first bool) error) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // retention has removed it since it was listed
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if l.buffer == nil {
		l.buffer = make([]byte, maxLine)
	}
	for {
		n, err := f.ReadAt(l.buffer, l.offset)
		if err != nil && err != io.EOF {
			return fmt.Errorf("read the journal: %w", err)
		}
		whole := l.buffer[:bytes.LastIndexByte(l.buffer[:n], '\n')+1]
		if len(whole) == 0 && n == len(l.buffer) {
			whole = l.buffer // no record is this long: hand it over as the damage it is
		}
		for line := range bytes.Lines(whole) {
			if err := each(line[:len(line)-1], l.offset == 0); err != nil {
				return err
			}
			l.offset += int64(len(line))
		}
		if n < len(l.buffer) {
			l.torn = len(whole) < n
			return nil
		}
	}
}

// highestSession recovers the session counter when the head is gone.
func highestSession(dir string) (highest uint64) {
	_ = Events(dir, Filter{Kinds: []event.Kind{event.Session}}, func(e event.Event) {
		id, _ := strconv.ParseUint(e.Session, 10, 64)
		highest = max(highest, id)
	})
	return highest
}
