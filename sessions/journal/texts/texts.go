// Package texts keeps the text of turn and tool events beside the journal. The journal's records
// are chained and cannot be removed, and these can: the folder may be deleted at any time.
//
// The folder has files that are each named for the seq of their first line. A line is a seq, a space and a text.
package texts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"

	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// A project keeps at most maxFiles files of fileSize, and drops the oldest.
const (
	fileSize = 1 << 20
	maxFiles = 32
	suffix   = ".txt"
)

func path(dir string, first uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%016d%s", first, suffix))
}

// list returns the first seq of each file, oldest first. A folder that cannot be read has no texts.
func list(dir string) (firsts []uint64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, isText := strings.CutSuffix(entry.Name(), suffix)
		if first, err := strconv.ParseUint(name, 10, 64); isText && err == nil {
			firsts = append(firsts, first)
		}
	}
	return firsts
}

// Writer adds to a folder. Only the process that has the journal open may have one.
type Writer struct {
	Dir string

	mu     sync.Mutex
	newest uint64
}

// Add keeps the text of the event that record writes. Calling record itself keeps the lines in order.
func (w *Writer) Add(text string, record func() event.Event) (event.Event, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := record()
	if text == "" || e.Seq == 0 || e.Flood {
		return e, nil
	}
	line := fmt.Sprintf("%d %s\n", e.Seq, escape.Line(text))
	if err := w.makeRoom(e.Seq, len(line)); err != nil {
		return e, err
	}
	// The file is opened each time, since it may have been deleted.
	file, err := os.OpenFile(path(w.Dir, w.newest), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return e, err
	}
	_, err = file.WriteString(line)
	if err != nil {
		w.newest = 0 // no line may follow a torn one
	}
	return e, errors.Join(err, file.Close())
}

// makeRoom begins a new file if the newest is full or gone. So does a new Writer, as a crash may have torn the last line.
func (w *Writer) makeRoom(seq uint64, size int) error {
	if info, err := os.Stat(path(w.Dir, w.newest)); err == nil && info.Size()+int64(size) <= fileSize {
		return nil
	}
	w.newest = seq
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return err
	}
	firsts := list(w.Dir)
	room := int64((maxFiles - 1) * fileSize)
	for i := len(firsts) - 1; i >= 0; i-- {
		name := path(w.Dir, firsts[i])
		if info, err := os.Stat(name); err == nil {
			room -= max(info.Size(), smallestFile)
		}
		if room >= 0 {
			continue
		}
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// smallestFile is what a file takes on a disk, however short it is.
const smallestFile = 4 << 10

// Delete removes every text.
func Delete(dir string) error { return os.RemoveAll(dir) }

// DropAfter removes the texts past a journal's last record. A crash can leave some, and new events would take their seqs.
func DropAfter(dir string, last uint64) error {
	for _, first := range slices.Backward(list(dir)) {
		name := path(dir, first)
		if first > last {
			if err := os.Remove(name); err != nil {
				return err
			}
			continue
		}
		content, err := os.ReadFile(name)
		var size int64
		for line := range strings.Lines(string(content)) {
			if seq, _ := parseLine(line); seq > last {
				return os.Truncate(name, size)
			}
			size += int64(len(line))
		}
		return err
	}
	return nil
}

// Reader finds texts as they were when it first looked at each file. It suits one goroutine.
type Reader struct {
	dir    string
	firsts []uint64
	files  map[uint64]map[uint64]string
	made   time.Time
}

// NewReader returns a Reader of a folder, which need not exist.
func NewReader(dir string) *Reader {
	return &Reader{dir: dir, firsts: list(dir), files: map[uint64]map[uint64]string{}, made: time.Now()}
}

// Of returns an event's text, escaped for a terminal, or "".
func (r *Reader) Of(seq uint64) string {
	after := sort.Search(len(r.firsts), func(i int) bool { return r.firsts[i] > seq })
	if after == 0 {
		return ""
	}
	first := r.firsts[after-1]
	if r.files[first] == nil {
		r.files[first] = readFile(path(r.dir, first))
	}
	return escape.Line(r.files[first][seq])
}

func readFile(name string) map[uint64]string {
	content, _ := os.ReadFile(name) // it may have been deleted
	found := map[uint64]string{}
	for line := range strings.Lines(string(content)) {
		if seq, text := parseLine(line); seq != 0 {
			found[seq] = text
		}
	}
	return found
}

// parseLine returns the seq 0 for a line that is torn or damaged.
func parseLine(line string) (seq uint64, text string) {
	line, whole := strings.CutSuffix(line, "\n")
	number, text, _ := strings.Cut(line, " ")
	if seq, err := strconv.ParseUint(number, 10, 64); whole && err == nil {
		return seq, text
	}
	return 0, ""
}

// writeTime is how long after its record a text may still be on its way.
const writeTime = 100 * time.Millisecond

// Fill returns e with its texts, if it is a turn or a tool call. It looks again for that of a new record.
func (r *Reader) Fill(e event.Event) event.Event {
	if e.Kind != event.Turn && e.Kind != event.Tool {
		return e
	}
	// A record from the future is from before the clock was set back.
	if written := e.Time.Add(writeTime); r.Of(e.Seq) == "" && r.made.Before(written) && !e.Time.After(time.Now()) {
		time.Sleep(time.Until(written))
		*r = *NewReader(r.dir)
	}
	e.Text, e.Request = r.Of(e.Seq), r.Of(e.Turn)
	return e
}
