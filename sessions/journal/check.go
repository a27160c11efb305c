package journal

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
)

// maxProblems keeps the report of a wrecked journal short.
const maxProblems = 20

// Audit is what Check found.
type Audit struct {
	Records uint64 `json:"records"`
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	// Hash is the last record's. Kept somewhere else, it vouches for all the records before it.
	Hash string `json:"hash"`
	// Torn says that the last line is unfinished, as a crash or a write in progress leaves it.
	Torn     bool     `json:"torn,omitempty"`
	Problems []string `json:"problems,omitempty"`
}

// Check walks the hash chain. The journal is intact if the Audit has no Problems.
func Check(dir string) (Audit, error) {
	// The head is read first: beside a live writer it can then only be behind the records.
	h, headErr := readHead(dir)
	if errors.As(headErr, new(*VersionError)) {
		return Audit{}, headErr
	}
	segments, err := listSegments(dir)
	if err != nil {
		return Audit{}, err
	}
	c := checker{newest: h.Newest}
	if headErr != nil && len(segments) > 0 {
		c.problem("the head is missing or unreadable, so a cut-off end would not show")
	}
	var lines lineReader
	for i, s := range segments {
		path := s.path(dir)
		number := 0
		lines.offset = 0
		err := lines.scan(path, func(line []byte, isHeader bool) error {
			number++
			if isHeader {
				return c.header(path, line)
			}
			c.record(line, path, number)
			return nil
		})
		if err != nil {
			return Audit{}, err
		}
		c.Torn = lines.torn
		if c.Torn && i+1 < len(segments) {
			c.problem("%s ends in the middle of a record", filepath.Base(path))
		}
	}
	if now, err := readHead(dir); err == nil {
		h.Oldest = now.Oldest // retention may have run meanwhile
	}
	if headErr == nil && c.First > h.Oldest {
		c.problem("%s removed from the beginning", span(h.Oldest, c.First-1))
	}
	if c.Last < h.Newest.Seq {
		c.problem("%s cut off the end", span(c.Last+1, h.Newest.Seq))
	}
	c.Hash = c.previous.Hash
	return c.Audit, nil
}

type checker struct {
	Audit
	newest   link // according to the head
	previous link
	started  bool
}

func (c *checker) problem(format string, args ...any) {
	switch {
	case len(c.Problems) < maxProblems:
		c.Problems = append(c.Problems, fmt.Sprintf(format, args...))
	case len(c.Problems) == maxProblems:
		c.Problems = append(c.Problems, "and more")
	}
}

func (c *checker) header(path string, line []byte) error {
	var h header
	err := decodeVersioned(path, line, &h)
	switch {
	case errors.As(err, new(*VersionError)):
		return err
	case err != nil || !bytes.Equal(line, encode(h)) || c.started && h.After.Seq == c.previous.Seq && h.After != c.previous:
		c.problem("the first line of %s was edited or removed", filepath.Base(path))
	case !c.started:
		c.previous = h.After
	}
	c.started = true
	return nil
}

func (c *checker) record(line []byte, path string, number int) {
	text, hash, seq, ok := unseal(line)
	switch {
	case !ok:
		c.problem("line %d of %s is not a record", number, filepath.Base(path))
		return
	case seq <= c.Last:
		c.problem("record %d is out of order: it follows record %d", seq, c.previous.Seq)
		return
	case seq != c.previous.Seq+1:
		c.problem("%s removed or moved", span(c.previous.Seq+1, seq-1))
	case chainHash(c.previous.Hash, text) != string(hash):
		c.problem("record %d was edited", seq)
	case seq == c.newest.Seq && string(hash) != c.newest.Hash:
		c.problem("record %d is not the one that the head names: it or an earlier one was rewritten", seq)
	case bytes.Contains(text, []byte(`,"action":"`+actionDamaged+`"`)):
		c.problem("record %d reports that the journal was found damaged", seq)
	}
	c.Records++
	if c.First == 0 {
		c.First = seq
	}
	c.Last = seq
	c.previous = link{seq, string(hash)}
}

func span(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("record %d was", first)
	}
	return fmt.Sprintf("records %d to %d were", first, last)
}
