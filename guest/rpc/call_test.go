package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
)

const (
	echo    Method[string, string]          = "echo"
	connect Method[map[string]any, Nothing] = "connect"
	hello   Method[Nothing, Nothing]        = "hello"
	hang    Method[Nothing, Nothing]        = "hang"
	store   Method[int, Nothing]            = "store"

	maxRequest = 64 << 10
)

func testMux() Mux {
	mux := Mux{}
	echo.Handle(mux, func(_ context.Context, text string) (string, error) {
		if text == "" {
			return "", errors.New("nothing to say")
		}
		return text, nil
	})
	connect.HandleRaw(mux, func(_ context.Context, _ map[string]any, conn *Conn) error {
		_, err := io.Copy(io.Discard, conn)
		return err
	})
	hello.HandleStream(mux, func(_ context.Context, _ Nothing, accept func(Nothing) *Conn) (err error) {
		for conn := accept(Nothing{}); err == nil; {
			err = conn.Receive(new(map[string]any))
		}
		return err
	})
	return mux
}

// serving returns a dialer of testMux as the host serves it, and the violations that it sees.
func serving(t *testing.T) (Dialer, <-chan error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	violations := make(chan error, 1)
	go func() {
		_ = testMux().Serve(t.Context(), listener, maxRequest, func(err error) { violations <- err })
	}()
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	}, violations
}

func TestCalls(t *testing.T) {
	dial, violations := serving(t)
	if answer, err := echo.Call(t.Context(), dial, "hello"); answer != "hello" || err != nil {
		t.Errorf("got %q: %v", answer, err)
	}
	if _, err := echo.Call(t.Context(), dial, ""); err != RemoteError("nothing to say") {
		t.Errorf("the handler's error came as %v", err)
	}
	for want, call := range map[string]func() (string, error){
		"unknown method": func() (string, error) { return Method[string, string]("add-rule").Call(t.Context(), dial, "x") },
		"unmarshal":      func() (string, error) { return Method[int, string](echo).Call(t.Context(), dial, 7) },
		"frame of":       func() (string, error) { return echo.Call(t.Context(), dial, strings.Repeat("x", maxRequest)) },
	} {
		if _, err := call(); err == nil {
			t.Fatalf("no error where %q belongs", want)
		}
		if seen := <-violations; !strings.Contains(seen.Error(), want) {
			t.Errorf("want %q, got %v", want, seen)
		}
	}
}

func TestACallToAStalledPeerEndsWithItsContext(t *testing.T) {
	near, far := net.Pipe()
	ctx, cancel := context.WithCancelCause(t.Context())
	impatient := errors.New("impatient")
	go func() {
		_, _, _ = NewConn(far).ReadFrame()
		cancel(impatient)
	}()
	if _, err := echo.Call(ctx, func(context.Context) (net.Conn, error) { return near, nil }, "hello"); err != impatient {
		t.Errorf("got %v", err)
	}
}

// piped returns a dialer that has mux serve each call in memory.
func piped(t *testing.T, mux Mux) Dialer {
	return func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go func() { _ = mux.ServeConn(t.Context(), far) }()
		return near, nil
	}
}

func TestAHangUpCancelsTheCall(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	mux, cause := Mux{}, make(chan error)
	hang.Handle(mux, func(ctx context.Context, _ Nothing) (Nothing, error) {
		hangUp()
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return Nothing{}, nil
	})
	_, _ = hang.Call(ctx, piped(t, mux), Nothing{})
	if err := <-cause; err != ErrHungUp {
		t.Errorf("the handler's context ended with %v", err)
	}
}

func TestUploads(t *testing.T) {
	mux := Mux{}
	store.HandleStream(mux, func(ctx context.Context, room int, accept func(Nothing) *Conn) error {
		return AcceptUpload(accept(Nothing{}), func(content io.Reader) (int, error) {
			kept, err := io.ReadAll(io.LimitReader(content, int64(room)))
			if len(kept) == room {
				return 0, errors.New("no room")
			}
			return len(kept), errors.Join(err, ctx.Err())
		})
	})
	upload := func(room int) (int, error) {
		_, conn, err := store.Open(t.Context(), piped(t, mux), room)
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		return Upload[int](t.Context(), conn, strings.NewReader(strings.Repeat("x", 1<<20)))
	}
	if size, err := upload(2 << 20); size != 1<<20 || err != nil {
		t.Errorf("%d bytes arrived: %v", size, err)
	}
	if _, err := upload(10); err != RemoteError("no room") {
		t.Errorf("a failure part of the way came as %v", err)
	}
}

func TestAnAnnouncedRequestCostsNoMoreThanTheLimit(t *testing.T) {
	const calls = 100
	mux := testMux()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range calls {
		_ = mux.serveConn(t.Context(), saying(announce(Message, MaxFrame)), maxRequest)
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > calls*maxRequest {
		t.Errorf("%d calls took %d bytes", calls, after.TotalAlloc-before.TotalAlloc)
	}
}

// FuzzCalls checks that whatever a guest sends is served, cut short or named as a violation.
func FuzzCalls(f *testing.F) {
	f.Add(frame(Message, `{"method":"echo","body":"x"}`))
	f.Add(append(frame(Message, `{"method":"connect","body":{"session":"1","host":"a.test","port":443,"process":{"command":["x"]}}}`), frame(Data, "GET")...))
	f.Add(append(frame(Message, `{"method":"hello","body":{}}`),
		frame(Message, `{"observations":[{"seen":"denied","count":2}],"exits":[{"code":1}],"usage":[{"cpu":5}],"clock":"2030-01-01T00:00:00Z"}`)...))
	mux := testMux()
	f.Fuzz(func(t *testing.T, said []byte) {
		err := mux.serveConn(t.Context(), saying(said), maxRequest)
		if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF && !IsViolation(err) && err.Error() != "nothing to say" {
			t.Errorf("neither a violation nor a lost connection: %v", err)
		}
	})
}
