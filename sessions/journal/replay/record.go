// Package replay records what a session writes to its terminal, and plays it back.
//
// A recording is a folder of numbered parts. A part is a version line and then frames: a kind
// byte, the host time in nanoseconds, a length and the payload, all big-endian. A long recording
// keeps its first part and its last two.
package replay

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	formatVersion = 1
	versionLine   = "atelier recording %d\n"

	output = 'o'
	resize = 'r' // columns and rows, 16 bits each

	frameHeader = 1 + 8 + 4
	maxPayload  = 1 << 20
)

// caps bounds recordings, in bytes.
type caps struct{ part, total int64 }

var defaultCaps = caps{part: 16 << 20, total: 512 << 20}

// Recorder writes one session's recording. It never fails the session: where the disk is full,
// the recording has a gap. It is safe for concurrent use.
type Recorder struct {
	root, dir string
	caps      caps

	mu     sync.Mutex
	file   *os.File // nil after a failure
	part   int
	size   int64
	window []byte // the latest resize
	frame  []byte
	closed bool
}

// Record starts the recording of a session under root.
func Record(root, session string, cols, rows int) *Recorder {
	return record(root, session, cols, rows, defaultCaps)
}

func record(root, session string, cols, rows int, limits caps) *Recorder {
	r := &Recorder{root: root, dir: filepath.Join(root, session), caps: limits, window: packSize(cols, rows)}
	r.beginPart()
	return r
}

func packSize(cols, rows int) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, uint16(cols)), uint16(rows))
}

// Write records output.
func (r *Recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for chunk := range slices.Chunk(p, maxPayload) {
		if r.size >= r.caps.part && !r.closed {
			r.part++
			r.beginPart()
		}
		r.put(output, chunk)
	}
	return len(p), nil
}

// Resize records a new size of the terminal.
func (r *Recorder) Resize(cols, rows int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.window = packSize(cols, rows)
	r.put(resize, r.window)
}

// Close ends the recording.
func (r *Recorder) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.endPart()
}

func (r *Recorder) put(kind byte, payload []byte) {
	r.size += int64(frameHeader + len(payload))
	if r.file == nil {
		return
	}
	r.frame = binary.BigEndian.AppendUint64(append(r.frame[:0], kind), uint64(time.Now().UnixNano()))
	r.frame = append(binary.BigEndian.AppendUint32(r.frame, uint32(len(payload))), payload...)
	if _, err := r.file.Write(r.frame); err != nil {
		r.warn(err)
		r.endPart() // a torn frame must stay the last of its part
	}
}

func (r *Recorder) warn(err error) {
	slog.Warn("a session's recording has a gap", "session", filepath.Base(r.dir), "error", err)
}

func (r *Recorder) endPart() {
	if r.file == nil {
		return
	}
	if err := r.file.Close(); err != nil {
		r.warn(err)
	}
	r.file = nil
}

func (r *Recorder) beginPart() {
	r.endPart()
	r.size = 0
	if r.part > 2 {
		_ = os.Remove(partPath(r.dir, r.part-2))
	}
	prune(r.root, r.dir, r.caps.total-r.caps.part)
	if err := r.createPart(); err != nil {
		r.warn(err)
		r.endPart()
	}
	r.put(resize, r.window)
}

func (r *Recorder) createPart() error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(partPath(r.dir, r.part), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	r.file = file
	_, err = fmt.Fprintf(file, versionLine, formatVersion)
	return err
}

func partPath(dir string, part int) string { return filepath.Join(dir, strconv.Itoa(part)) }

// maxRecordings keeps pruning, which a starting session waits for, quick.
const maxRecordings = 200

// prune removes the recordings that were written to longest ago, until the rest fit in room.
func prune(root, keep string, room int64) {
	type recording struct {
		dir     string
		size    int64
		written time.Time
	}
	var all []recording
	sessions, _ := os.ReadDir(root)
	for _, session := range sessions {
		found := recording{dir: filepath.Join(root, session.Name())}
		parts, _ := os.ReadDir(found.dir)
		for _, part := range parts {
			if info, err := part.Info(); err == nil {
				found.size += info.Size()
				if info.ModTime().After(found.written) {
					found.written = info.ModTime()
				}
			}
		}
		all = append(all, found)
	}
	slices.SortFunc(all, func(a, b recording) int { return b.written.Compare(a.written) })
	for i, found := range all {
		room -= found.size
		if room >= 0 && i < maxRecordings || found.dir == keep {
			continue
		}
		if err := os.RemoveAll(found.dir); err != nil {
			slog.Warn("an old recording could not be removed", "error", err)
		}
	}
}
