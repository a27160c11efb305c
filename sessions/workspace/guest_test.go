//go:build linux

package workspace

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"

	"atelier/guest/wire"
	"atelier/sessions/workspace/guard"
)

// pullFrom has the workspace believe a guest that says only what is in script.
func (r *rig) pullFrom(script []byte) error {
	s, done := r.takeTurn()
	defer done()
	r.options.Dial = func(context.Context) (net.Conn, error) { return nil, net.ErrClosed }
	defer func() { r.options.Dial = nil }()
	s.guest = newGuest(s.queue, struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(script), io.Discard}, func() {})
	defer s.disconnect()
	s.Rescan = false
	_, err := s.pullFiles(false)
	return err
}

func encode(records ...wire.Record) []byte {
	var script bytes.Buffer
	out := wire.NewRecords(&script)
	for _, record := range records {
		out.Write(record)
	}
	_ = out.Flush()
	return script.Bytes()
}

var (
	doneRecord = wire.Record{Op: wire.Done}
	newFile    = []wire.Record{entryOf("x", wire.PlainFile, 0), doneRecord, entryOf("", wire.PlainFile, 2), {Op: wire.Chunk, Data: []byte("x\n")}}
)

func entryOf(name string, kind wire.FileType, size int64) wire.Record {
	return wire.Record{Op: wire.Entry, Path: name, Type: kind, Size: size}
}

func TestAGuestThatLies(t *testing.T) {
	r := quickRig(t, someFiles)
	r.stop()
	for complaint, script := range map[string][]byte{
		`the path "../x"`:   encode(entryOf("../x", wire.PlainFile, 0), doneRecord),
		`the path "/etc/x"`: encode(entryOf("/etc/x", wire.PlainFile, 0), doneRecord),
		"was not asked for": encode(entryOf("d", wire.Folder, 0), doneRecord, entryOf("d", wire.Folder, 0), doneRecord),
		"more content":      append(encode(newFile...), encode(wire.Record{Op: wire.Chunk, Data: []byte("too much")}, doneRecord)...),
		"unexpected EOF":    encode(newFile...),
	} {
		expectError(t, r.pullFrom(script), complaint)
		r.expectChanges("", 0)
	}
	check(t, r.pullFrom(encode(append(newFile, doneRecord)...)))
	r.expectChanges("A x", 0)
}

func FuzzTheGuestsAnswers(f *testing.F) {
	r := rigIn(f, f.TempDir(), someFiles, ".")
	r.stop()
	f.Add(encode(append(newFile, doneRecord)...))
	f.Add(encode(entryOf("", wire.Folder, 0), doneRecord, entryOf("src", wire.Folder, 0), entryOf("b", wire.NoFile, 0), doneRecord, doneRecord))
	f.Fuzz(func(t *testing.T, script []byte) {
		_ = r.pullFrom(script) // most are refused
		r.mu.Lock()
		defer r.mu.Unlock()
		for name := range r.state.Spaces[r.name].Work {
			expect(t, name+" is a path in the project", guard.WellFormed(name), true)
		}
	})
}
