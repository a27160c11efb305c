//go:build linux

package vsock

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"atelier/vm/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestTheGuestsBytesReachASlowHostWholeEvenAfterItHasGone(t *testing.T) {
	g := newTestGuest(t)
	ends, host := g.connect(7, window)
	g.check(unix.SetsockoptInt(g.byPorts[ends].fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4096))
	sent := noise(window)
	for rest := sent; len(rest) > 0; rest = rest[min(3000, len(rest)):] {
		g.check(g.transmit(header{ports: ends, op: opData}, rest[:min(3000, len(rest))]))
	}
	if g.backlog == 0 {
		t.Fatal("the host was not slow")
	}
	g.check(g.transmit(header{ports: ends, op: opShutdown, flags: shutdownReceive | shutdownSend}, nil))
	received := make(chan []byte)
	go func() { all, _ := io.ReadAll(host); received <- all }()
	for len(g.byFD) > 0 {
		g.packets()
	}
	if !bytes.Equal(<-received, sent) || g.backlog != 0 {
		t.Errorf("the bytes differ, or %d are left", g.backlog)
	}
}

func TestTheHostsBytesKeepWithinTheGuestsCredit(t *testing.T) {
	const credit = 10_000
	g := newTestGuest(t)
	ends, host := g.connect(7, credit)
	sent := noise(100_000)
	go func() { _, _ = host.Write(sent); _ = host.Close() }()
	var received []byte
	for ended, forwarded := false, 0; !ended; forwarded = len(received) {
		for _, p := range g.packets() {
			received = append(received, p.payload...)
			ended = ended || p.op == opShutdown // a reset may follow, in answer to a late credit update
		}
		if len(received)-forwarded > credit {
			t.Fatalf("%d bytes on a credit of %d", len(received)-forwarded, credit)
		}
		g.check(g.transmit(header{ports: ends, op: opCreditUpdate, window: credit, forwarded: uint32(len(received))}, nil))
	}
	if !bytes.Equal(received, sent) {
		t.Error("the bytes differ")
	}
}

func TestTheHostDialsTheGuest(t *testing.T) {
	for _, answer := range []uint16{opResponse, opReset} {
		g := newTestGuest(t)
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		g.check(err)
		g.adopt(pair[0], greeting)
		host, err := adoptSocket(pair[1])
		g.check(err)
		greeted := make(chan error)
		go func() { greeted <- greet(host, 1024) }()
		var got []packet
		for len(got) == 0 {
			got = g.packets()
		}
		g.check(g.transmit(header{ports: got[0].ports, op: answer}, nil))
		if err := <-greeted; got[0].op != opRequest || got[0].guest != 1024 || (err == nil) != (answer == opResponse) {
			t.Errorf("asked with %+v and answered with op %d: %v", got[0], answer, err)
		}
	}
	if _, err := Dial(context.Background(), t.TempDir(), 1024); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with no machine: %v", err)
	}
}

func TestDialGivesUpOnASilentBackEnd(t *testing.T) {
	dir := t.TempDir()
	silent, err := socket.Listen(dir, Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := Dial(ctx, dir, 1024); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAPortThatTheHostOpenedAnswers(t *testing.T) {
	g := newTestGuest(t)
	for _, h := range []header{{ports: ports{host: 22, guest: 7}, op: opRequest}, {ports: ports{host: testPort, guest: 7}, op: opData}} {
		g.check(g.transmit(h, nil))
		g.expect(opReset)
	}
	if len(g.byFD) != 0 {
		t.Error("a connection was made")
	}
}

func TestAGuestThatOverrunsItsCreditIsReset(t *testing.T) {
	g := newTestGuest(t)
	ends, _ := g.connect(7, window)
	for sent := 0; g.byPorts[ends] != nil; sent += 4000 {
		g.check(g.transmit(header{ports: ends, op: opData}, make([]byte, 4000)))
		g.packets()
		if g.backlog > window || sent > 64*window {
			t.Fatalf("%d bytes are buffered after %d", g.backlog, sent)
		}
	}
}

func TestABurstOfConnectionsWaitsForTheHostUpToALimit(t *testing.T) {
	g := newTestGuest(t)
	accepted := 0
	for from := uint32(0); ; from++ {
		ends := ports{host: testPort, guest: from}
		g.check(g.transmit(header{ports: ends, op: opRequest}, nil))
		if g.packets()[0].op == opReset {
			break
		}
		g.check(g.transmit(header{ports: ends, op: opReset}, nil))
		accepted++
		if accepted > 100*maxWaiting {
			t.Fatal("there is no limit")
		}
	}
	if accepted < maxWaiting {
		t.Fatalf("only %d connections waited", accepted)
	}
	for range accepted {
		conn, err := g.port.Accept()
		g.check(err)
		g.check(conn.Close())
		g.check(g.run())
	}
}

func TestAPortClosesWithItsBackEnd(t *testing.T) {
	port, inherited, err := NewPort()
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	_ = inherited.Close()
	if _, err := port.Accept(); err != net.ErrClosed {
		t.Errorf("got %v", err)
	}
}

func TestAMalformedGuestStopsTheDeviceWithItsReason(t *testing.T) {
	described := func(edit func(descriptor []byte)) func(*testGuest) error {
		return func(g *testGuest) error {
			_, descriptor := g.offer(txRing, headerSize, flagReadable)
			edit(descriptor)
			return g.run()
		}
	}
	for reason, misbehave := range map[string]func(*testGuest) error{
		"outside guest memory":   described(func(d []byte) { le.PutUint64(d, 1<<64-8) }),
		"leaves the ring":        described(func(d []byte) { d[12], d[14] = flagNext, testRing }),
		"loops":                  described(func(d []byte) { d[12] = flagNext }),
		"flags 0x4":              described(func(d []byte) { d[12] = 4 }),
		"smaller than a header":  described(func(d []byte) { d[8] = 1 }),
		"longer than its buffer": func(g *testGuest) error { return g.transmit(header{length: 1}, nil) },
		"without receiving": func(g *testGuest) (err error) {
			for range 2 * maxReplies {
				if err = g.transmit(header{op: opData}, nil); err != nil {
					break
				}
			}
			return err
		},
	} {
		if err := misbehave(newTestGuest(t)); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("want %q, got %v", reason, err)
		}
	}
}

func TestAnInterruptSurvivesAChangeOfDescriptor(t *testing.T) {
	g := newTestGuest(t)
	setCall := func() int {
		call, err := unix.Eventfd(0, unix.EFD_NONBLOCK)
		g.check(err)
		g.request(setRingCall, []int{call}, rxRing)
		return call
	}
	setCall()
	g.connect(7, window) // the answer's interrupt goes to a descriptor that QEMU has given up
	if _, err := unix.Read(setCall(), make([]byte, 8)); err != nil {
		t.Errorf("the new descriptor has no interrupt: %v", err)
	}
}
