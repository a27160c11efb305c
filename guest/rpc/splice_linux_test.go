package rpc

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

func connected(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err1 := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	far, err2 := listener.AcceptTCP()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestSocketsCarryAStreamWhole(t *testing.T) {
	writer, source := connected(t)
	out, in := connected(t)
	sink, reader := connected(t)
	sent, sizes := make([]byte, 24<<20), rand.New(rand.NewPCG(1, 1))
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	var counted atomic.Int64
	count := func(n int) { counted.Add(int64(n)) }
	go func() {
		for left := sent; len(left) > 0; {
			n, _ := writer.Write(left[:min(len(left), 1+sizes.IntN(1<<sizes.IntN(21)))])
			left = left[max(n, 1):]
		}
		_ = writer.Close()
	}()
	failures := make(chan error, 2)
	go func() {
		framed := NewConn(out)
		failures <- errors.Join(framed.SpliceFrom(Data, source, count), framed.CloseWrite())
	}()
	go func() { failures <- errors.Join(NewConn(in).SpliceTo(sink, count), sink.Close()) }()
	received, err := io.ReadAll(reader)
	if err := errors.Join(err, <-failures, <-failures); err != nil || !bytes.Equal(received, sent) || counted.Load() != 2*int64(len(sent)) {
		t.Errorf("%d bytes came as %d and were counted twice as %d: %v", len(sent), len(received), counted.Load(), err)
	}
}

func TestACutSocketIsNeverAnEnd(t *testing.T) {
	writer, source := connected(t)
	out, in := connected(t)
	go func() { _, _ = io.Copy(io.Discard, in) }()
	go func() { _, _ = writer.Write(make([]byte, 4<<20)); _, _ = writer.SetLinger(0), writer.Close() }()
	if NewConn(out).SpliceFrom(Data, source, func(int) {}) == nil {
		t.Error("a reset passed for an end")
	}
	for _, size := range []int{10, 10_000, 100_000} {
		out, in := connected(t)
		go func() { _, _ = out.Write(append(announce(Data, 2*size), make([]byte, size)...)); _ = out.Close() }()
		sink, reader := connected(t)
		go func() { _, _ = io.Copy(io.Discard, reader) }()
		if err := NewConn(in).SpliceTo(sink, func(int) {}); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("half a frame of %d: %v", 2*size, err)
		}
	}
}
