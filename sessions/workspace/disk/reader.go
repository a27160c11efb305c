package disk

import (
	"crypto/sha256"
	"hash"
	"io"
	"os"
)

// hostReader opens its file only when it is read, as the EROFS writer opens everything first. It
// yields exactly Size bytes whatever becomes of the file, as the layout is fixed by then.
type hostReader struct {
	file   *File
	sniff  func(*File, []byte)
	source *os.File
	sum    hash.Hash
	done   int64
}

func (r *hostReader) Read(p []byte) (int, error) {
	if r.done == r.file.Size {
		return 0, io.EOF
	}
	if r.done == 0 {
		// A failure shows when the nil file is read.
		r.source, _ = os.OpenFile(r.file.Source, OpenFlags, 0)
		r.sum = sha256.New()
	}
	p = p[:min(int64(len(p)), r.file.Size-r.done)]
	if _, err := io.ReadFull(r.source, p); err != nil {
		r.file.Failed = true
	}
	if r.done == 0 && r.sniff != nil {
		r.sniff(r.file, p)
	}
	r.sum.Write(p)
	r.done += int64(len(p))
	if r.done == r.file.Size {
		r.file.Sum = r.sum.Sum(nil)
		_ = r.source.Close()
		r.source, r.sum = nil, nil
	}
	return len(p), nil
}
