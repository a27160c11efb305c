//go:build linux

package firecracker

import (
	"io"
	"net"
	"testing"
	"time"

	"atelier/vm/socket"
)

func TestAConnectionOverTheLimitIsClosedUntilThereIsRoom(t *testing.T) {
	dir := t.TempDir()
	plain, err := socket.Listen(dir, "port")
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close()
	accepted := make(chan net.Conn, 3)
	go func() {
		listener := leavingRoom(plain, 1)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte("in")) // the dialler looks for it
			accepted <- conn
		}
	}()
	admitted := func() bool {
		conn, err := socket.Dial(t.Context(), dir, "port")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, err = conn.Read(make([]byte, 2))
		if err != nil && err != io.EOF {
			t.Fatal(err)
		}
		return err == nil
	}
	if !admitted() || admitted() {
		t.Fatal("want the first connection and not the second")
	}
	first := <-accepted
	_ = first.Close()
	_ = first.Close() // frees no second place
	if !admitted() || admitted() {
		t.Error("want room for just one more")
	}
}
