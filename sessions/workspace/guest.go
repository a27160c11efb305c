package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/guard"
)

// guest is the connection to a mounted workspace. Only the workspace's jobs use it.
type guest struct {
	queue   *queue
	records *wire.Records
	close   context.CancelFunc
	// lost is the failure after which the connection is of no use.
	lost error
	// gitFiles holds the small files of git that have been read, so that only changed ones are read again.
	gitFiles map[string]map[string]gitFile
}

func newGuest(q *queue, conn io.ReadWriter, closeConn context.CancelFunc) *guest {
	records := wire.NewRecords(meteredConn{conn, &q.meter})
	return &guest{queue: q, records: records, close: closeConn, gitFiles: map[string]map[string]gitFile{}}
}

// meteredConn counts the time that a read waits, and the bytes that go either way.
type meteredConn struct {
	conn  io.ReadWriter
	meter *lagMeter
}

func (c meteredConn) Read(p []byte) (int, error) {
	defer c.meter.wait()()
	n, err := c.conn.Read(p)
	c.meter.moved(n)
	return n, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	n, err := c.conn.Write(p)
	c.meter.moved(n)
	return n, err
}

// exchange sends requests while it reads their answers, so a batch costs one round trip. send and
// receive run without Project.mu.
func (g *guest) exchange(count int, send, receive func(i int) error) error {
	if count == 0 || g.lost != nil {
		return g.lost
	}
	limits := g.queue.p.limits
	g.lost = g.queue.callGuest(limits.silence, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeoutCause(ctx, limits.transfer, errStalled)
		defer cancel()
		stop := context.AfterFunc(ctx, g.close)
		sent := make(chan error, 1)
		go func() { sent <- g.sendAll(count, send) }()
		received := g.repeat(count, receive)
		// A guest can answer requests that it has not read.
		stopWaiting := g.queue.meter.wait()
		err := errors.Join(<-sent, received)
		stopWaiting()
		if !stop() {
			return context.Cause(ctx)
		}
		return err
	})
	return g.lost
}

// repeat calls do for each request. A failure closes the connection, which ends the other direction too.
func (g *guest) repeat(count int, do func(i int) error) error {
	for i := range count {
		if err := do(i); err != nil {
			g.close()
			return err
		}
	}
	return nil
}

func (g *guest) sendAll(count int, send func(i int) error) error {
	if err := g.repeat(count, send); err != nil {
		return err
	}
	err := g.records.Flush()
	if err != nil {
		g.close()
	}
	return err
}

// ask sends requests that are answered by entries. It returns those, and each request's Done.
func (g *guest) ask(requests ...wire.Record) (entries, dones []wire.Record, err error) {
	size := 0
	err = g.exchange(len(requests), func(i int) error { g.records.Write(requests[i]); return nil }, func(int) error {
		for {
			record, err := g.records.Read()
			size += len(record.Path)
			switch {
			case err != nil:
				return err
			case record.Op == wire.Done:
				record.Data = bytes.Clone(record.Data[:min(len(record.Data), 200)])
				dones = append(dones, record)
				return nil
			case record.Op != wire.Entry || record.Path != "" && !guard.WellFormed(record.Path):
				return rpc.Violation("the path %.100q", record.Path)
			case len(entries) > MaxFiles || size > 256*MaxFiles:
				return errTooMany
			}
			record.Data = nil
			entries = append(entries, record)
		}
	})
	return entries, dones, err
}

var errTooMany = fmt.Errorf("it has more than %d changed files; add generated folders to .gitignore, or delete them in the cage", MaxFiles)

func requests(op wire.Op, names []string) []wire.Record {
	records := make([]wire.Record, len(names))
	for i, name := range names {
		records[i] = wire.Record{Op: op, Path: name}
	}
	return records
}

// list returns all that a cage sees in some folders.
func (g *guest) list(folders ...string) ([]wire.Record, error) {
	lists := requests(wire.List, folders)
	for i := range lists {
		lists[i].Flags = wire.Merged
	}
	entries, dones, err := g.ask(lists...)
	for i, done := range dones {
		if len(done.Data) > 0 && err == nil {
			err = fmt.Errorf("%s cannot be read: %s", folders[i], done.Data)
		}
	}
	return slices.DeleteFunc(entries, func(entry wire.Record) bool { return entry.Type == wire.NoFile }), err
}

// fileVersion is how the guest tells a file from what it was before. Changed is its time of that.
type fileVersion struct {
	ID      uint64 `cbor:"1,keyasint"`
	Changed int64  `cbor:"2,keyasint"`
}

// fetched is the guest's answer about one file.
type fetched struct {
	content.Entry
	version fileVersion
	// below says that the workspace's own layer has no part in it, and unreadable why it cannot be read.
	below      bool
	unreadable string
}

// read passes each file's content to keep, while all of them come to less than budget.
func (g *guest) read(requests []wire.Record, budget int64, keep func(i int, kind content.Kind, body io.Reader) (content.Entry, error)) ([]fetched, error) {
	files := make([]fetched, len(requests))
	send := func(i int) error {
		request := requests[i]
		request.Size = cmp.Or(request.Size, MaxFileSize)
		g.records.Write(request)
		return nil
	}
	return files, g.exchange(len(requests), send, func(i int) (err error) {
		file, body := &files[i], &wire.ChunkReader{Next: g.records.Read}
		head, err := g.records.Read()
		switch {
		case err != nil:
			return err
		case head.Op == wire.Done:
			file.unreadable = fmt.Sprintf("it cannot be read: %.200s", head.Data)
			return nil
		case head.Op != wire.Entry:
			return rpc.Violation("content with no entry")
		case head.Type == wire.NoFile || head.Type == wire.Folder:
		case head.Size > cmp.Or(requests[i].Size, MaxFileSize):
			file.unreadable = "it is over the limit of 2 GiB for a file"
		case head.Size > budget:
			file.unreadable = "the workspace's changes are larger than its disk"
		default:
			budget -= head.Size
			if file.Entry, err = keep(i, content.Kind(head.Type), io.LimitReader(body, head.Size)); err != nil {
				return err
			}
		}
		if extra, err := io.Copy(io.Discard, io.LimitReader(body, head.Size+1)); err != nil || extra > head.Size {
			return cmp.Or(err, rpc.Violation("more content than was announced"))
		}
		file.version = fileVersion{head.Version, head.Time}
		file.below = head.Flags&wire.Below != 0
		if len(body.Last.Data) > 0 {
			file.unreadable = fmt.Sprintf("it cannot be read: %.200s", body.Last.Data)
		}
		return nil
	})
}

// fetch reads files into the content store, where lease keeps them.
func (s *space) fetch(lease *content.Lease, requests []wire.Record) ([]fetched, error) {
	budget := s.p.options.Cap
	if len(requests) > 0 {
		for _, entry := range s.Work {
			budget -= entry.Size
		}
	}
	return s.guest.read(requests, budget, func(_ int, kind content.Kind, body io.Reader) (content.Entry, error) {
		return lease.Put(kind, body)
	})
}

// maxGitFile bounds an index, or a list of refs.
const maxGitFile = 256 << 20

// readSmall reads small files into memory.
func (g *guest) readSmall(names ...string) (data [][]byte, files []fetched, err error) {
	data = make([][]byte, len(names))
	files, err = g.read(requests(wire.Read, names), maxGitFile, func(i int, kind content.Kind, body io.Reader) (_ content.Entry, err error) {
		data[i], err = io.ReadAll(body)
		return content.Of(kind, data[i]), err
	})
	return data, files, err
}

// delivery is a file for the guest, which takes it only in place of the expected one.
type delivery struct {
	request  wire.Record
	expected content.Entry
	write    func(io.Writer) error
	// version is the file's once it is delivered.
	version fileVersion
}

func deliverBytes(name string, expected content.Entry, data []byte) delivery {
	request := wire.Record{Path: name, Type: wire.PlainFile, Time: time.Now().UnixNano()}
	return delivery{request: request, expected: expected, write: func(w io.Writer) error { _, err := w.Write(data); return err }}
}

var errStale = errors.New("the agent wrote it first")

// deliver returns the guest's refusal of each file, if any.
func (g *guest) deliver(files ...delivery) (refusals []error, err error) {
	refusals = make([]error, len(files))
	return refusals, g.exchange(len(files), func(i int) error {
		request, expected := files[i].request, files[i].expected
		request.Op = wire.Put
		if expected.Exists() {
			request.Data = append([]byte{byte(expected.Kind)}, expected.Hash...)
		}
		g.records.Write(request)
		if err := files[i].write(wire.ChunkWriter{Records: g.records}); err != nil {
			return err
		}
		g.records.Write(wire.Record{Op: wire.Done})
		return nil
	}, func(i int) error {
		switch done, err := g.records.Read(); {
		case err != nil || done.Op != wire.Done:
			return cmp.Or(err, rpc.Violation("no answer to a file"))
		case done.Flags&wire.Stale != 0:
			refusals[i] = errStale
		case len(done.Data) > 0:
			refusals[i] = fmt.Errorf("%s: %.200s", files[i].request.Path, done.Data)
		default:
			files[i].version = fileVersion{done.Version, done.Time}
		}
		return nil
	})
}

// flush has the guest start to write its disk out.
func (s *space) flush() {
	if s.online() {
		_, _, _ = s.guest.ask(wire.Record{Op: wire.Sync}) // a lost guest shows at the next look
	}
}

// flushNow reports whether all that the guest has is safely on its disk.
func (g *guest) flushNow() bool {
	_, dones, err := g.ask(wire.Record{Op: wire.Sync, Flags: wire.Force})
	return err == nil && len(dones[0].Data) == 0
}
