package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The actions of the journal's own records.
const (
	actionDamaged   = "journal-damaged"
	actionUnwritten = "journal-unwritten"
	actionRetention = "retention"
)

// openStore finds where the chain ends. It repairs only what a crash leaves, a torn last line.
// Anything else stays as it is for Check to find, and comes back as damage.
func openStore(dir string, keep retention) (s *store, damage string, err error) {
	s = &store{dir: dir, keep: keep, retentionDue: true}
	segments, err := listSegments(dir)
	if err != nil {
		return nil, "", err
	}
	s.head, err = readHead(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, errMalformed):
		s.head = head{Format: formatVersion, Oldest: 1}
		if len(segments) > 0 {
			damage = "the journal's head was missing or unreadable, so records may have been cut off before this one"
			s.head.Oldest = uint64(segments[0])
			s.head.Sessions = highestSession(dir)
		}
	case err != nil:
		return nil, "", err
	}

	resumable := false
	for ; len(segments) > 0 && s.size == 0; segments = segments[:len(segments)-1] {
		s.first = segments[len(segments)-1]
		if resumable, err = s.findEnd(); err != nil {
			return nil, "", err
		}
	}
	if s.last.Seq <= s.head.Newest.Seq && s.last != s.head.Newest {
		damage = fmt.Sprintf("the journal did not end in record %d, as its head says it should", s.head.Newest.Seq)
		s.last = s.head.Newest
		resumable = false
	}
	if resumable {
		s.active, err = os.OpenFile(s.first.path(dir), os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return nil, "", err
		}
	} else {
		s.beginSegment()
	}
	s.headFile, err = os.OpenFile(filepath.Join(dir, headName), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		err = s.writeHead()
	}
	if err != nil {
		_ = s.close()
		return nil, "", err
	}
	return s, damage, nil
}

// findEnd sets last and size from the segment s.first, and says whether it ends in a record.
// A segment that was torn inside its header holds nothing, and is removed.
func (s *store) findEnd() (resumable bool, err error) {
	path := s.first.path(s.dir)
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	top, tail, start, err := readEnds(f)
	_ = f.Close()
	if err != nil {
		return false, err
	}
	if !bytes.Contains(top, []byte("\n")) && len(top) < headSize {
		return false, os.Remove(path)
	}
	var h header
	headerLine, _, _ := bytes.Cut(top, []byte("\n"))
	headerErr := decodeVersioned(path, headerLine, &h)
	if _, newer := errors.AsType[*VersionError](headerErr); newer {
		return false, headerErr
	}
	whole := tail[:bytes.LastIndexByte(tail, '\n')+1]
	s.size = max(1, start+int64(len(whole)))
	if len(whole) > 0 && len(whole) < len(tail) {
		if err := os.Truncate(path, s.size); err != nil {
			return false, err
		}
	}
	s.last = h.After
	resumable = headerErr == nil
	for line := range bytes.Lines(whole) {
		_, hash, seq, ok := unseal(line[:len(line)-1])
		if ok {
			s.last = link{seq, string(hash)}
		}
	}
	return resumable && len(whole) > 0, nil
}

// readEnds returns the first and last bytes of f, and where the latter start.
func readEnds(f *os.File) (top, tail []byte, start int64, err error) {
	info, err := f.Stat()
	if err != nil {
		return nil, nil, 0, err
	}
	start = max(0, info.Size()-maxLine)
	top = make([]byte, min(info.Size(), headSize))
	tail = make([]byte, info.Size()-start)
	_, err = f.ReadAt(top, 0)
	if err == nil {
		_, err = f.ReadAt(tail, start)
	}
	return top, tail, start, err
}
