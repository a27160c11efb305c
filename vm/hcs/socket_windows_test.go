package hcs

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Microsoft/go-winio"
	"github.com/Microsoft/go-winio/pkg/guid"
	"golang.org/x/sys/windows"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// loopback takes the place of a Hyper-V socket, which needs a machine. It counts the sockets that
// were prepared before they were connected.
func loopback(port int, early *atomic.Int64) endpoint {
	raw := binary.BigEndian.AppendUint16([]byte{windows.AF_INET, 0}, uint16(port))
	return endpoint{family: windows.AF_INET, raw: append(raw, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0), prepare: func(socket windows.Handle) error {
		if _, err := windows.Getpeername(socket); err != nil {
			early.Add(1)
		}
		return nil
	}}
}

func TestSocketsArePreparedBeforeTheyConnectAndThenCarryBytes(t *testing.T) {
	var early atomic.Int64
	listener := must(loopback(0, &early).listen())
	defer listener.Close()
	port := must(windows.Getsockname(listener.(*socketListener).socket)).(*windows.SockaddrInet4).Port
	near := must(loopback(port, &early).dial(t.Context()))
	far := must(listener.Accept())
	defer far.Close()
	if early.Load() != 3 {
		t.Errorf("%d of the three sockets were prepared in time", early.Load())
	}

	_ = far.SetDeadline(time.Now().Add(10 * time.Millisecond))
	if _, err := far.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline: %v", err)
	}
	_ = far.SetDeadline(time.Now().Add(time.Minute))
	sent := bytes.Repeat([]byte("0123456789"), 400_000)
	go func() {
		_, _ = near.Write(sent) // shows below
		_ = near.Close()
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d bytes came as %d: %v", len(sent), len(got), err)
	}
}

func TestClosingAListenerEndsItsAccept(t *testing.T) {
	var early atomic.Int64
	listener := must(loopback(0, &early).listen())
	port := must(windows.Getsockname(listener.(*socketListener).socket)).(*windows.SockaddrInet4).Port
	failure := make(chan error)
	go func() {
		_, err := listener.Accept()
		failure <- err
	}()
	for early.Load() < 2 {
		time.Sleep(time.Millisecond)
	}
	_ = listener.Close()
	if err := <-failure; !errors.Is(err, net.ErrClosed) {
		t.Errorf("the accept: %v", err)
	}
	if _, err := loopback(port, &early).dial(t.Context()); !errors.Is(err, windows.WSAECONNREFUSED) {
		t.Errorf("a dial afterwards: %v", err)
	}
}

func TestAHyperVAddressIsASockaddrHV(t *testing.T) {
	machine := must(guid.FromString("01020304-0506-0708-090a-0b0c0d0e0f10"))
	got := hex.EncodeToString(hyperVEndpoint(&winio.HvsockAddr{VMID: machine, ServiceID: winio.VsockServiceID(0x400)}).raw)
	if want := "22000000" + "0403020106050807090a0b0c0d0e0f10" + "00040000cbfae611bd5864006a7986d3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
