package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"atelier/sessions/event"
)

// ErrDamaged comes after all the records that could be read, if some could not.
var ErrDamaged = errors.New("parts of the journal are unreadable and were left out: run `atelier log --check`")

// Entry is a stored record. It is valid only during the call that receives it.
type Entry struct {
	Seq  uint64
	line []byte
}

// Clone returns an Entry that stays valid.
func (e Entry) Clone() Entry { return Entry{e.Seq, bytes.Clone(e.line)} }

// Origin says where a journal is. It is the same for all its records, so it is not stored in them.
type Origin struct {
	// Project is empty for the journal of what concerns all projects.
	Project string `json:"project,omitempty"`
	User    string `json:"user"`
	Machine string `json:"machine"`
}

// JSONFields returns the origin in the form that AppendJSON takes.
func (o Origin) JSONFields() []byte {
	object := encode(o)
	return append([]byte(","), object[1:len(object)-1]...)
}

// TextFields returns an event's texts in the form that AppendJSON takes.
func TextFields(e event.Event) (fields []byte) {
	if e.Text != "" {
		fields = append([]byte(`,"text":`), encode(e.Text)...)
	}
	if e.Request != "" {
		fields = append(append(fields, `,"request":`...), encode(e.Request)...)
	}
	return fields
}

// AppendJSON appends the event, with more fields at its end, as one line of JSON that is safe to print.
func (e Entry) AppendJSON(to, fields []byte) []byte {
	to = append(to, e.line[:len(e.line)-sealLength]...)
	return append(append(to, fields...), "}\n"...)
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
	r := NewReader(dir, filter)
	if err := r.CatchUp(each); err != nil || !r.damaged {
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

// NewReader returns a Reader that begins with the oldest record.
func NewReader(dir string, filter Filter) *Reader {
	return &Reader{dir: dir, matcher: filter.matcher()}
}

// Reader follows a journal as it grows.
type Reader struct {
	dir     string
	matcher matcher
	lines   lineReader
	at      segment
	damaged bool
}

// CatchUp calls each for the picked records that it has not seen yet.
func (r *Reader) CatchUp(each func(Entry) error) error {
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
	offset int64
	torn   bool // the last scan stopped at an unfinished line
}

// lineBuffers lets one buffer serve the readers of many journals.
var lineBuffers = sync.Pool{New: func() any { return new([maxLine]byte) }}

func (l *lineReader) scan(path string, each func(line []byte, first bool) error) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // retention has removed it since it was listed
	}
	if err != nil {
		return err
	}
	defer f.Close()
	pooled := lineBuffers.Get().(*[maxLine]byte)
	defer lineBuffers.Put(pooled)
	buffer := pooled[:]
	for {
		n, err := f.ReadAt(buffer, l.offset)
		if err != nil && err != io.EOF {
			return fmt.Errorf("read the journal: %w", err)
		}
		whole := buffer[:bytes.LastIndexByte(buffer[:n], '\n')+1]
		if len(whole) == 0 && n == len(buffer) {
			whole = buffer // no record is this long: hand it over as the damage it is
		}
		for line := range bytes.Lines(whole) {
			if err := each(line[:len(line)-1], l.offset == 0); err != nil {
				return err
			}
			l.offset += int64(len(line))
		}
		if n < len(buffer) {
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
