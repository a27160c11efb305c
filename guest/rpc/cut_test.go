package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
)

// unheardClose is a connection whose close the peer never learns of.
type unheardClose struct {
	net.Conn
	closed bool
}

func (c *unheardClose) Close() error {
	c.closed = true
	return nil
}

// cutPair has no buffer. In a synctest bubble, a side that would wait for ever fails the test.
func cutPair() (host, guest *Conn, socket *unheardClose) {
	near, far := net.Pipe()
	socket = &unheardClose{Conn: near}
	return NewConn(WithCut(socket)), NewConn(far), socket
}

func wantCut(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("want a cut, got %v", err)
	}
}

func TestACutIsALostConnectionForGood(t *testing.T) {
	conn := NewConn(saying(frame(Data, "some"), frame(Cut, ""), frame(Data, "more"), frame(End, "")))
	got, err := io.ReadAll(conn)
	wantCut(t, err)
	if string(got) != "some" {
		t.Errorf("read %q", got)
	}
	_, _, err = conn.ReadFrame()
	wantCut(t, err)
}

func TestACutFollowsAFrameThatWasBrokenOff(t *testing.T) {
	for _, size := range []int{100, ChunkSize + 1} {
		synctest.Test(t, func(t *testing.T) {
			host, guest, socket := cutPair()
			sent := bytes.Repeat([]byte("x"), size)
			failures := make(chan error, 2)
			go func() { failures <- host.WriteFrame(Data, sent) }()
			go func() { failures <- host.Receive(nil) }()
			start := make([]byte, headerSize)
			_, _ = io.ReadFull(guest.Conn, start) // compared below
			synctest.Wait()
			_ = host.Close()
			for range 2 {
				if err := <-failures; !errors.Is(err, net.ErrClosed) {
					t.Errorf("a call that Close broke off: %v", err)
				}
			}
			// The guest reads on only after a write of its own.
			if _, err := guest.Write(sent); err != nil {
				t.Error(err)
			}
			want := slices.Concat(frame(Data, string(sent)), frame(Cut, ""))
			rest := make([]byte, len(want)-len(start))
			if _, err := io.ReadFull(guest.Conn, rest); err != nil || !bytes.Equal(slices.Concat(start, rest), want) {
				t.Errorf("want the whole frame and then Cut: %v", err)
			}
			_ = guest.Close()
			synctest.Wait()
			if !socket.closed || len(closing) != 0 {
				t.Error("the connection is still held")
			}
		})
	}
}

func TestACutEndsACallThatHasNoReplyYet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slow Method[Nothing, Nothing] = "slow"
		mux := Mux{}
		slow.Handle(mux, func(ctx context.Context, _ Nothing) (Nothing, error) {
			<-ctx.Done()
			return Nothing{}, context.Cause(ctx)
		})
		host, guest, _ := cutPair()
		go func() {
			_ = host.Send(request[Nothing]{Method: string(slow)}) // shows below
			_ = host.Close()
		}()
		if err := mux.ServeConn(t.Context(), guest.Conn); !errors.Is(err, ErrHungUp) {
			t.Errorf("got %v", err)
		}
	})
}

func TestOnlySoManyClosedConnectionsWait(t *testing.T) {
	for range maxClosing {
		closing <- struct{}{}
		defer func() { <-closing }()
	}
	host, _, socket := cutPair()
	if err := host.Close(); err != nil || !socket.closed {
		t.Errorf("one more waits: %v", err)
	}
}
