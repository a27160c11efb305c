package rpc

import (
	"cmp"
	"errors"
	"io"
	"net"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Copying is most of what a stream costs an emulated guest. splice saves one copy of two, and
// is worth its extra calls from this size up.
const worthSplicing = 32 << 10

// Stream is a socket, a pipe or a terminal.
type Stream interface {
	io.ReadWriter
	syscall.Conn
}

// widen lets a vsock connection have size bytes under way, so that its ends take turns less often.
func (c *Conn) widen(size int) {
	if raw, err := c.Conn.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			for _, option := range []int{unix.SO_VM_SOCKETS_BUFFER_MAX_SIZE, unix.SO_VM_SOCKETS_BUFFER_SIZE} {
				_ = unix.SetsockoptUint64(int(fd), unix.AF_VSOCK, option, uint64(size)) // a refusal only costs speed
			}
		})
	}
}

// bypass is a pipe by which bulk data goes from stream to stream. It is opened on first need.
// A command's own pipe would do, but would be locked against the command during each copy.
type bypass struct {
	ends   [2]int
	opened bool
}

// ready reports whether the pipe can be used. Without it, data is copied.
func (b *bypass) ready(c *Conn) bool {
	if !b.opened && unix.Pipe2(b.ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) == nil {
		b.opened = true
		_, _ = unix.FcntlInt(uintptr(b.ends[0]), unix.F_SETPIPE_SZ, bulkSize) // a smaller one works too
		c.widen(bulkSize)
	}
	return b.opened
}

func (b *bypass) close() {
	if b.opened {
		_, _ = unix.Close(b.ends[0]), unix.Close(b.ends[1])
	}
}

// fill waits for a stream to have bytes, and moves up to size of them into the pipe. At the end it moves none.
func (b *bypass) fill(from syscall.Conn, size int) (int, error) {
	raw, err := from.SyscallConn()
	if err != nil {
		return 0, err
	}
	var moved int64
	waitErr := raw.Read(func(fd uintptr) bool {
		moved, err = unix.Splice(int(fd), nil, b.ends[1], nil, size, unix.SPLICE_F_NONBLOCK)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = cmp.Or(waitErr, err); err != nil {
		return 0, &net.OpError{Op: "read", Err: err}
	}
	return int(moved), nil
}

// empty moves the size bytes that are in the pipe to a stream.
func (b *bypass) empty(to syscall.Conn, size int) error {
	raw, err := to.SyscallConn()
	if err != nil {
		return err
	}
	waitErr := raw.Write(func(fd uintptr) bool {
		for err = nil; err == nil && size > 0; {
			var moved int64
			moved, err = unix.Splice(b.ends[0], nil, int(fd), nil, size, unix.SPLICE_F_NONBLOCK)
			size -= int(max(moved, 0))
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(waitErr, err)
}

// spliceFrame sends the size bytes that are in the pipe.
func (c *Conn) spliceFrame(kind Kind, pipe *bypass, size int) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.Conn.Write(header(kind, size)); err != nil {
		return err
	}
	return pipe.empty(c.Conn.(syscall.Conn), size)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// SpliceFrom is Pump for a connection that is a socket. It tells count of the bytes as they go.
func (c *Conn) SpliceFrom(kind Kind, from Stream, count func(int)) error {
	var pipe bypass
	defer pipe.close()
	bulk := false
	_, err := c.Pump(kind, readerFunc(func(p []byte) (n int, err error) {
		for bulk && pipe.ready(c) {
			if n, err = pipe.fill(from, bulkSize); n > 0 {
				count(n)
				err = c.spliceFrame(kind, &pipe, n)
			}
			if err != nil {
				return 0, err
			}
			bulk = n >= worthSplicing/2
		}
		// Pump would grow its buffer if that were ever filled.
		n, err = from.Read(p[:min(len(p), worthSplicing/2)])
		count(n)
		bulk = n == worthSplicing/2
		return n, err
	}))
	return err
}

// SpliceTo passes Data frames on until End, each in one piece, and tells count of the bytes.
// An idle stream holds only a small buffer.
func (c *Conn) SpliceTo(to Stream, count func(int)) error {
	var pipe bypass
	defer pipe.close()
	for buffer := make([]byte, c.in.Size()); ; {
		n, err := c.Read(buffer[:c.in.Size()])
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if c.unread >= worthSplicing && c.in.Buffered() == 0 && pipe.ready(c) {
			err = c.spliceRest(buffer[:n], &pipe, to, count)
		} else {
			rest := min(c.unread, worthSplicing)
			buffer = slices.Grow(buffer[:n], rest)
			if _, err = io.ReadFull(c, buffer[n:n+rest]); err == nil {
				n, err = to.Write(buffer[:n+rest])
				count(n)
			}
		}
		if err != nil {
			return err
		}
	}
}

// spliceRest passes on a frame of which start has been read.
func (c *Conn) spliceRest(start []byte, pipe *bypass, to Stream, count func(int)) error {
	held, err := unix.Write(pipe.ends[1], start) // an empty pipe takes this much whole
	for ; err == nil && c.unread > 0; held = 0 {
		var more int
		if more, err = pipe.fill(c.Conn.(syscall.Conn), c.unread); more == 0 {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		c.unread -= more
		count(held + more)
		err = pipe.empty(to, held+more)
	}
	return err
}
