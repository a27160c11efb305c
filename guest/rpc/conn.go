// Package rpc carries typed calls. The host and the guest use it (package wire has their methods),
// and so do a workstation and its clients (package control).
//
// Every call has a connection of its own, so nothing queues behind bulk data. A connection
// carries frames: one byte of kind, four of big-endian length, then the payload. The caller sends
// a method name and a request, the callee one reply; a streaming method then goes on using the
// connection. The end of data is a frame, because not every hypervisor carries a half-close.
// So is a close, where the hypervisor would not carry that: see cut.go.
package rpc

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

// Kind tags a frame.
type Kind byte

// The kinds of frame.
const (
	Message Kind = 'M' // one JSON value
	Data    Kind = 'D' // stream bytes
	Stderr  Kind = 'E' // stream bytes of a session's second output
	End     Kind = '.' // this side sends no more stream bytes
	Cut     Kind = '!' // this side has gone; a reader takes it as a lost connection
)

const (
	// MaxFrame bounds a payload. It is checked before the payload is read.
	MaxFrame = 4 << 20
	// ChunkSize is the most that Pump puts in a frame.
	ChunkSize  = 256<<10 - headerSize
	headerSize = 5
	// bulkSize is how much of a fast stream each buffer on its way holds.
	bulkSize = 1 << 20
)

// ProtocolError reports bytes that no honest peer sends.
type ProtocolError struct{ Detail string }

func (e *ProtocolError) Error() string { return "protocol violation: " + e.Detail }

// Violation returns a ProtocolError.
func Violation(format string, args ...any) error {
	return &ProtocolError{fmt.Sprintf(format, args...)}
}

// IsViolation tells a broken protocol from a lost connection.
func IsViolation(err error) bool {
	_, violated := errors.AsType[*ProtocolError](err)
	return violated
}

// Conn is a framed connection. Any number of goroutines may write; one may read.
// As a net.Conn it reads and writes Data frames.
type Conn struct {
	net.Conn
	writing sync.Mutex

	in       *bufio.Reader
	maxFrame int
	payload  []byte
	unread   int // of the Data frame that Read has begun
	ended    bool
}

// NewConn frames c.
func NewConn(c net.Conn) *Conn { return &Conn{Conn: c, in: bufio.NewReader(c), maxFrame: MaxFrame} }

// ExpectBulk lets more be under way on a host's socket, so that its ends take turns less often.
func (c *Conn) ExpectBulk() {
	conn := c.Conn
	if cutting, wrapped := conn.(*cutConn); wrapped {
		conn = cutting.Conn
	}
	if socket, isSocket := conn.(*net.UnixConn); isSocket {
		_ = socket.SetWriteBuffer(bulkSize) // a refusal only costs speed
	}
}

// WriteFrame sends one frame.
func (c *Conn) WriteFrame(kind Kind, payload []byte) error {
	if len(payload) > MaxFrame {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(payload), MaxFrame)
	}
	if len(payload) > ChunkSize {
		return c.writeWithRoom(kind, append(header(kind, len(payload)), payload...))
	}
	buffer := buffers.Get().(*[headerSize + ChunkSize]byte)
	defer buffers.Put(buffer)
	return c.writeWithRoom(kind, append(buffer[:headerSize], payload...))
}

func header(kind Kind, size int) []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(size))
}

var buffers = sync.Pool{New: func() any { return new([headerSize + ChunkSize]byte) }}

// writeWithRoom fills in the header that frame has room for: one write is one vsock packet.
func (c *Conn) writeWithRoom(kind Kind, frame []byte) error {
	copy(frame, header(kind, len(frame)-headerSize))
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.Conn.Write(frame)
	return err
}

// Pump sends all of r as frames of the given kind. An idle stream holds only a small buffer.
func (c *Conn) Pump(kind Kind, r io.Reader) (sent int64, err error) {
	buffer := make([]byte, 4096)
	for {
		n, err := r.Read(buffer[headerSize:])
		if n > 0 {
			if err := c.writeWithRoom(kind, buffer[:headerSize+n]); err != nil {
				return sent, err
			}
			sent += int64(n)
		}
		if err == io.EOF {
			return sent, nil
		}
		if err != nil {
			return sent, err
		}
		if headerSize+n == len(buffer) && n < ChunkSize {
			buffer = make([]byte, 8*len(buffer))
		}
	}
}

func (c *Conn) readHeader() (Kind, int, error) {
	// Peeking keeps a half-read header across a deadline, which net/http relies on.
	head, err := c.in.Peek(headerSize)
	if err != nil {
		return 0, 0, CutShort(err)
	}
	kind, size := Kind(head[0]), binary.BigEndian.Uint32(head[1:])
	switch {
	case kind == Cut && size == 0:
		return 0, 0, io.ErrUnexpectedEOF // it stays unread, so every later read fails too
	case kind != Message && kind != Data && kind != Stderr && kind != End:
		return 0, 0, Violation("unknown frame kind %#x", byte(kind))
	case size > uint32(c.maxFrame), kind == End && size != 0:
		return 0, 0, Violation("frame of %d bytes", size)
	}
	_, err = c.in.Discard(headerSize)
	return kind, int(size), err
}

// CutShort keeps a lost connection from passing for a finished stream.
func CutShort(err error) error {
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

// ReadFrame returns the next frame. The payload is valid until the next read.
func (c *Conn) ReadFrame() (Kind, []byte, error) {
	kind, size, err := c.readHeader()
	if err != nil {
		return 0, nil, err
	}
	if cap(c.payload) < size {
		c.payload = make([]byte, size)
	}
	_, err = io.ReadFull(c.in, c.payload[:size])
	return kind, c.payload[:size], CutShort(err)
}

// Send writes v as a Message.
func (c *Conn) Send(v any) error {
	payload, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return c.WriteFrame(Message, payload)
}

// Receive reads a Message into v. It returns io.EOF if the peer sent End instead.
func (c *Conn) Receive(v any) error {
	kind, payload, err := c.ReadFrame()
	switch {
	case err != nil:
		return err
	case kind == End:
		return io.EOF
	case kind != Message:
		return Violation("frame %q where a message belongs", kind)
	}
	return Decode(payload, v)
}

// Decode parses the payload of a Message.
func Decode(payload []byte, v any) error {
	if err := json.Unmarshal(payload, v); err != nil {
		return Violation("%v", err)
	}
	return nil
}

// Read returns the bytes of Data frames, then io.EOF at End.
func (c *Conn) Read(p []byte) (int, error) {
	for c.unread == 0 {
		if c.ended {
			return 0, io.EOF
		}
		kind, size, err := c.readHeader()
		if err != nil {
			return 0, err
		}
		if kind != Data && kind != End {
			return 0, Violation("frame %q in a byte stream", kind)
		}
		c.unread, c.ended = size, kind == End
	}
	n, err := c.in.Read(p[:min(len(p), c.unread)])
	c.unread -= n
	return n, CutShort(err)
}

// Write sends p as Data frames.
func (c *Conn) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += ChunkSize {
		if err := c.WriteFrame(Data, p[sent:min(len(p), sent+ChunkSize)]); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}

// ReadFrom lets io.Copy fill frames in place.
func (c *Conn) ReadFrom(r io.Reader) (int64, error) { return c.Pump(Data, r) }

// CloseWrite sends End. The other direction stays open.
func (c *Conn) CloseWrite() error { return c.WriteFrame(End, nil) }
