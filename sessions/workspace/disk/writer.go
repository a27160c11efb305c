package disk

import (
	"bufio"
	"errors"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
)

const (
	pieceSize = 1 << 20
	syncEvery = 64 // pieces
)

// writeBehind lets the next files be read and hashed while the last are written, and while those
// before them go to the disk. Its failures come from finish.
type writeBehind struct {
	*bufio.Writer
	pieces *pieces
}

type pieces struct {
	file          *os.File
	offset        int64
	count         int
	buffers       [2][]byte
	writes, syncs errgroup.Group
}

func newWriteBehind(file *os.File) writeBehind {
	p := &pieces{file: file}
	p.writes.SetLimit(1) // which keeps them in order, and leaves one buffer free
	p.syncs.SetLimit(1)
	return writeBehind{bufio.NewWriterSize(p, pieceSize), p}
}

func (p *pieces) Write(data []byte) (int, error) {
	piece, at := append(p.buffers[p.count%2][:0], data...), p.offset
	p.buffers[p.count%2] = piece
	p.offset += int64(len(data))
	p.writes.Go(func() error { _, err := p.file.WriteAt(piece, at); return err })
	p.count++
	if p.count%syncEvery == 0 {
		p.syncs.TryGo(p.file.Sync)
	}
	return len(data), nil
}

func (w writeBehind) Seek(offset int64, whence int) (_ int64, err error) {
	if whence != io.SeekStart {
		return 0, errors.ErrUnsupported
	}
	err = w.Flush()
	w.pieces.offset = offset
	return offset, err
}

// finish returns once all is on the disk.
func (w writeBehind) finish() error {
	flushErr := w.Flush()
	if err := errors.Join(flushErr, w.pieces.writes.Wait(), w.pieces.syncs.Wait()); err != nil {
		return err
	}
	return w.pieces.file.Sync()
}
