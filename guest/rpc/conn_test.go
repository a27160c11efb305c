package rpc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/iotest"
	"time"
)

// script is a peer that has said all it will, and keeps what it is told.
type script struct {
	net.Conn
	said  io.Reader
	heard bytes.Buffer
}

func saying(frames ...[]byte) *script {
	return &script{said: bytes.NewReader(slices.Concat(frames...))}
}

func (s *script) Read(p []byte) (int, error)      { return s.said.Read(p) }
func (s *script) Write(p []byte) (int, error)     { return s.heard.Write(p) }
func (s *script) Close() error                    { return nil }
func (s *script) SetReadDeadline(time.Time) error { return nil }

func announce(kind Kind, size int) []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(size))
}

func frame(kind Kind, payload string) []byte { return append(announce(kind, len(payload)), payload...) }

func TestAStreamArrivesWholeHoweverItIsCut(t *testing.T) {
	for _, size := range []int{0, 1, 4091, 4092, ChunkSize, ChunkSize + 1, 3 * ChunkSize} {
		sent := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		peer := saying()
		out := NewConn(peer)
		_, err1 := out.Write(sent)
		_, err2 := out.Pump(Data, bytes.NewReader(sent))
		err3 := out.CloseWrite()
		received, err4 := io.ReadAll(NewConn(&script{said: iotest.HalfReader(&peer.heard)}))
		if err := errors.Join(err1, err2, err3, err4); err != nil || !bytes.Equal(received, slices.Concat(sent, sent)) {
			t.Errorf("%d bytes twice came as %d: %v", size, len(received), err)
		}
	}
}

func TestALostConnectionIsNeverAnEnd(t *testing.T) {
	whole := slices.Concat(frame(Data, "some bytes"), frame(End, ""))
	for cut := range whole {
		if _, err := io.ReadAll(NewConn(saying(whole[:cut]))); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut after %d bytes: %v", cut, err)
		}
	}
}

func TestBadFramesAreViolations(t *testing.T) {
	for name, said := range map[string][]byte{
		"unknown kind":       frame('?', ""),
		"over the limit":     announce(Message, MaxFrame+1),
		"an end with a body": frame(End, "x"),
		"a cut with a body":  frame(Cut, "x"),
		"data for a message": frame(Data, "{}"),
		"not JSON":           frame(Message, "{"),
		"the wrong type":     frame(Message, `{"exits":7}`),
		"nested too deep":    frame(Message, `{"x":`+string(bytes.Repeat([]byte("["), 1<<20))),
	} {
		if err := NewConn(saying(said)).Receive(new(struct{ Exits []int })); !IsViolation(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzFrames checks that frames have one encoding, and that both readers agree on them.
func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(frame(Data, "abc"), frame(Data, ""), frame(End, "")))
	f.Add(slices.Concat(frame(Message, "{}"), frame(Stderr, "x"), announce(Data, MaxFrame)))
	f.Fuzz(func(t *testing.T, said []byte) {
		peer := saying(said)
		var data []byte
		for conn, inStream := NewConn(peer), true; ; {
			kind, payload, err := conn.ReadFrame()
			if err != nil {
				break
			}
			if inStream = inStream && kind == Data; inStream {
				data = append(data, payload...)
			}
			_ = conn.WriteFrame(kind, payload) // shows below
		}
		if !bytes.HasPrefix(said, peer.heard.Bytes()) {
			t.Errorf("written again, the frames are %x", peer.heard.Bytes())
		}
		if streamed, _ := io.ReadAll(NewConn(saying(said))); !bytes.HasPrefix(streamed, data) {
			t.Errorf("the stream is %x, and its whole frames hold %x", streamed, data)
		}
	})
}
