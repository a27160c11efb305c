//go:build linux

// Package guest is the VM's init. It boots in two phases, then opens cages at the host's call and
// reports what they do. It decides nothing that protects the user: the host assumes that it can be taken over.
package guest

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"time"
	"unsafe"

	"github.com/mdlayher/vsock"
	"golang.org/x/sys/unix"

	"atelier/guest/files"
	"atelier/guest/rpc"
	"atelier/guest/tunnel"
	"atelier/guest/watch"
	"atelier/guest/wire"
)

type supervisor struct {
	spares     *spares
	watcher    *watch.Watcher
	workspaces *files.Workspaces
	localhosts *tunnel.Localhosts
	reports    reports
	tracers    tracers

	mu       sync.Mutex
	sessions map[string]*session
}

// Main runs the guest, and turns it off when that ends.
func Main() {
	log.SetFlags(0)
	log.SetPrefix("atelier: ")
	// Collecting is slow under emulation, and the heap is small.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(32 << 20)
	s := &supervisor{sessions: map[string]*session{}, reports: newReports()}
	log.Print(s.run())
	closeData()
	_ = unix.IoctlSetInt(2, unix.TCSBRK, 1) // lets the console finish
	log.Fatal(endMachine())
}

func (s *supervisor) run() error {
	if err := s.boot(); err != nil {
		return err
	}
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(128 << 20)
	listener, err := vsock.ListenContextID(unix.VMADDR_CID_ANY, wire.GuestPort, nil)
	if err != nil {
		return err
	}
	mux := rpc.Mux{}
	s.workspaces = files.New(mux, files.NewOverlays(s.spares.forget))
	s.handleCalls(mux)
	host, err := s.joinHost()
	if err != nil {
		return err
	}
	go mux.Serve(context.Background(), fromHost{listener}, rpc.MaxFrame, func(err error) { log.Print(err) }) //nolint:errcheck // the listener never closes
	go s.sendHeartbeats()
	go host.CloseAfterPeer()
	return fmt.Errorf("the host has gone: %w", s.reports.send(host))
}

// joinHost is the second phase of the boot: it takes entropy, the time and the project's disks.
func (s *supervisor) joinHost() (host *rpc.Conn, err error) {
	saved := os.Getenv(wire.SnapshotVariable) != ""
	warmUp := func() {}
	if saved {
		warmUp, err = s.prepareSnapshot()
		if err != nil {
			return nil, fmt.Errorf("prepare the snapshot: %w", err)
		}
	} else {
		s.spares.refill(0)
	}
	fmt.Println(wire.BootedMarker)

	seeded := make(chan struct{})
	data := sync.OnceValue(func() error {
		defer func() { go warmUp() }()
		return mountData(seeded)
	})
	if !saved || awaitPlug() {
		go data() //nolint:errcheck // read below
	}
	welcome, host := greetHost()
	if err := reseed(welcome.Entropy); err != nil {
		return nil, err
	}
	if err := setClock(welcome.Time); err != nil {
		return nil, err
	}
	close(seeded)
	baseErr := mountSlot(baseSlot, "/base")
	dataErr := data() // awaited in any case, so that the power is not cut in the middle of a repair
	return host, errors.Join(baseErr, dataErr)
}

func dialHost(context.Context) (net.Conn, error) {
	conn, err := vsock.Dial(vsock.Host, wire.HostPort, nil)
	// The kernel gives up after two seconds, which a host that is swapping can take.
	for errors.Is(err, unix.ETIMEDOUT) {
		conn, err = vsock.Dial(vsock.Host, wire.HostPort, nil)
	}
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// fromHost turns away everyone but the host.
type fromHost struct{ net.Listener }

func (l fromHost) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || conn.RemoteAddr().(*vsock.Addr).ContextID == vsock.Host {
			return conn, err
		}
		_ = conn.Close()
	}
}

// reseed makes this boot's randomness its own: two restores of a snapshot start with the same.
func reseed(entropy []byte) error {
	pool := struct {
		bits, size int32
		bytes      [64]byte
	}{bits: 512, size: 64}
	if copy(pool.bytes[:], entropy) != len(pool.bytes) {
		return errors.New("the host sent too little entropy")
	}
	random, err := os.Open("/dev/random")
	if err != nil {
		return err
	}
	defer random.Close()
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, random.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&pool))); errno != 0 {
		return fmt.Errorf("add entropy: %w", errno)
	}
	return unix.IoctlSetInt(int(random.Fd()), unix.RNDRESEEDCRNG, 0)
}

func setClock(now time.Time) error {
	stamp := unix.NsecToTimespec(now.UnixNano())
	return unix.ClockSettime(unix.CLOCK_REALTIME, &stamp)
}
