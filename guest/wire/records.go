package wire

import (
	"bufio"
	"encoding/binary"
	"io"

	"atelier/guest/rpc"
)

// Op says what a Record is.
type Op byte

// The host sends any number of requests. The guest answers each in turn, ending with Done.
const (
	// Changed asks for an Entry for each path that has had an event since it was last asked; ""
	// stands for all. It is only a hint. Its Done has the bytes in use on the data disk as Size.
	Changed Op = iota + 1
	// Stat asks for the Entry of a path.
	Stat
	// List asks for an Entry for all that the workspace's own layer has in a folder, where NoFile is
	// a deletion, and for the folder to be watched. Its Done may be Opaque or Merged.
	List
	// Read asks for the Entry of a file and, unless it is larger than Size, its content in Chunks.
	Read
	// Put is followed by Chunks and a Done. It replaces a path, or with NoFile removes it, if the
	// path has this Version, or the type and SHA-256 in Data. Size is how many folders a removal
	// may prune. Its Done has the new Version, and the Time of that change.
	Put
	// Sync starts writing the data disk out, and with Force waits until that is done.
	Sync

	Entry
	Chunk
	// Done ends an answer. Data holds the reason for a failure.
	Done
)

// FileType is what a path is.
type FileType byte

// The types. Sockets and pipes count as NoFile.
const (
	NoFile FileType = iota
	PlainFile
	ExecutableFile
	Symlink
	Folder
)

// Flags qualify a Record.
type Flags byte

// The flags.
const (
	// Opaque marks a folder that hides all that the layers below have there.
	Opaque Flags = 1 << iota
	// Merged on a List asks for all that a cage sees in the folder. A folder that was renamed is
	// always listed so, as it shows files of the layers below in a new place.
	Merged
	// Below marks the Entry of a Read that the workspace's own layer has no part in.
	Below
	// Watch on a Put asks for the file's folders to be watched from now on.
	Watch
	// Force on a Put replaces whatever file is there.
	Force
	// Stale on a Done says that a Put found something else than it expected.
	Stale
)

// Record is one step of an exchange about files. It is not JSON because a burst has tens of
// thousands, which an emulated guest would take seconds to encode.
type Record struct {
	Op    Op
	Type  FileType
	Flags Flags
	// Time is in nanoseconds: the time of the last change in an Entry, of modification in a Put.
	Size, Time int64
	// Version changes whenever a file does. It is zero where a change could go unnoticed.
	Version uint64
	Path    string
	Data    []byte
}

// The limits on a Record.
const (
	MaxRecordPath = 8 << 10
	MaxRecordData = 128 << 10
	recordHeader  = 3 + 8 + 8 + 8 + 2 + 4
)

// Records reads and writes Records. One goroutine may do each.
type Records struct {
	in   *bufio.Reader
	out  *bufio.Writer
	body []byte
}

// NewRecords carries Records over stream.
func NewRecords(stream io.ReadWriter) *Records {
	// Hiding ReadFrom keeps small writes together.
	return &Records{in: bufio.NewReaderSize(stream, 64<<10), out: bufio.NewWriterSize(struct{ io.Writer }{stream}, 64<<10)}
}

// Write buffers a Record. A failure shows in Flush.
func (r *Records) Write(record Record) {
	header := append(r.out.AvailableBuffer(), byte(record.Op), byte(record.Type), byte(record.Flags))
	header = binary.BigEndian.AppendUint64(header, uint64(record.Size))
	header = binary.BigEndian.AppendUint64(header, uint64(record.Time))
	header = binary.BigEndian.AppendUint64(header, record.Version)
	header = binary.BigEndian.AppendUint16(header, uint16(len(record.Path)))
	header = binary.BigEndian.AppendUint32(header, uint32(len(record.Data)))
	_, _ = r.out.Write(append(header, record.Path...))
	_, _ = r.out.Write(record.Data)
}

// Flush sends what has been written.
func (r *Records) Flush() error { return r.out.Flush() }

// Idle reports whether the next Read would wait.
func (r *Records) Idle() bool { return r.in.Buffered() == 0 }

// Read returns the next Record. Its Data is valid until the next Read.
func (r *Records) Read() (Record, error) {
	header, err := r.in.Peek(recordHeader)
	if err != nil {
		return Record{}, rpc.CutShort(err)
	}
	record := Record{
		Op: Op(header[0]), Type: FileType(header[1]), Flags: Flags(header[2]),
		Size: int64(binary.BigEndian.Uint64(header[3:])), Time: int64(binary.BigEndian.Uint64(header[11:])),
		Version: binary.BigEndian.Uint64(header[19:]),
	}
	path := int(binary.BigEndian.Uint16(header[27:]))
	data := binary.BigEndian.Uint32(header[29:])
	if record.Op < Changed || record.Op > Done || record.Type > Folder || record.Size < 0 || path > MaxRecordPath || data > MaxRecordData {
		return Record{}, rpc.Violation("a malformed record about files")
	}
	_, _ = r.in.Discard(recordHeader)
	size := path + int(data)
	if cap(r.body) < size {
		r.body = make([]byte, max(size, 2*cap(r.body)))
	}
	if _, err := io.ReadFull(r.in, r.body[:size]); err != nil {
		return Record{}, rpc.CutShort(err)
	}
	record.Path, record.Data = string(r.body[:path]), r.body[path:size]
	return record, nil
}

// ChunkWriter sends what is written to it as Chunks.
type ChunkWriter struct{ *Records }

func (w ChunkWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; rest = rest[min(len(rest), MaxRecordData):] {
		w.Records.Write(Record{Op: Chunk, Data: rest[:min(len(rest), MaxRecordData)]})
	}
	return len(p), nil
}

// ChunkReader reads the data of Chunks, up to a Done.
type ChunkReader struct {
	Next func() (Record, error)
	// Last is the Done, once it has come.
	Last Record
}

func (r *ChunkReader) Read(p []byte) (n int, err error) {
	for r.Last.Op != Done && len(r.Last.Data) == 0 {
		if r.Last, err = r.Next(); err != nil {
			return 0, err
		}
		if r.Last.Op != Chunk && r.Last.Op != Done {
			return 0, rpc.Violation("a record in the middle of a file")
		}
	}
	if r.Last.Op == Done {
		return 0, io.EOF
	}
	n = copy(p, r.Last.Data)
	r.Last.Data = r.Last.Data[n:]
	return n, nil
}
