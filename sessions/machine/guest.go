package machine

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/boot"
	"atelier/sessions/coalesce"
	"atelier/vm"

	"golang.org/x/net/netutil"
)

const (
	// maxGuestCalls is above the gateway's own limit, which gives the clearer refusal.
	maxGuestCalls = 6000
	// maxFullTime is how long a guest may keep that many calls open.
	maxFullTime   = 3 * time.Second
	maxClockError = 2 * time.Second
)

// serveGuest answers the only three calls that a guest can make, for as long as it is linked.
func (m *Machine) serveGuest(machine vm.Machine, calls net.Listener) {
	mux := rpc.Mux{}
	wire.Hello.HandleStream(mux, func(_ context.Context, _ rpc.Nothing, accept func(wire.Welcome) *rpc.Conn) error {
		return m.hello(machine, accept)
	})
	wire.Connect.HandleRaw(mux, func(_ context.Context, request wire.ConnectRequest, conn *rpc.Conn) error {
		m.w.Connect(request, conn)
		return nil
	})
	wire.LookUp.Handle(mux, func(ctx context.Context, request wire.LookUpRequest) (wire.LookUpReply, error) {
		return m.w.LookUp(ctx, request), nil
	})

	// The timer runs from when an accept is wanted until the limit lets it begin.
	full := time.AfterFunc(maxFullTime, func() {
		m.w.Broken(rpc.Violation("%d calls are held open, more than the gateway carries", maxGuestCalls))
	})
	limited := netutil.LimitListener(beforeAccept{calls, func() { full.Stop() }}, maxGuestCalls)
	go func() {
		defer full.Stop()
		_ = mux.Serve(m.Linked, beforeAccept{limited, func() { full.Reset(maxFullTime) }}, wire.MaxGuestRequest, m.w.Broken) // ends with the machine
	}()
}

// beforeAccept is a listener that calls a function before each Accept.
type beforeAccept struct {
	net.Listener
	call func()
}

func (l beforeAccept) Accept() (net.Conn, error) {
	l.call()
	return l.Listener.Accept()
}

// hello gives the guest the time and entropy, and then takes its reports.
func (m *Machine) hello(machine vm.Machine, accept func(wire.Welcome) *rpc.Conn) error {
	if m.greeted.Swap(true) {
		return rpc.Violation("a second greeting")
	}
	welcome := wire.Welcome{Time: time.Now(), Entropy: make([]byte, 64)}
	_, _ = rand.Read(welcome.Entropy) // never fails
	err := m.readReports(accept(welcome))
	if rpc.IsViolation(err) {
		m.w.Broken(err) // before the guest finds the connection closed, and turns itself off
		return nil
	}
	// A guest that cannot report must not run on. But if the VM has gone, that is the better cause to give.
	select {
	case <-m.Linked.Done():
	case <-time.After(time.Second):
		m.w.Lost(boot.WithConsole("the guest's reports ended", err, machine))
	}
	return nil
}

func (m *Machine) readReports(guest *rpc.Conn) error {
	setClock := coalesce.New(func() error {
		_, err := wire.SetClock.Call(m.Linked, rpc.Dialer(m.Dial).WithTimeout(m.deadlines.Call), time.Now())
		if err != nil && m.Linked.Err() == nil {
			slog.Warn("the guest's clock was not set", "error", err) // the next heartbeat tries again
		}
		return err
	})
	for {
		var report wire.Report
		if err := guest.Receive(&report); err != nil {
			return err
		}
		if !m.Ready() {
			close(m.ready)
		}
		m.w.Report(report)
		// The guest's clock stands still while the host sleeps or the VM is paused.
		if !report.Clock.IsZero() && time.Since(report.Clock).Abs() > maxClockError {
			setClock.Request()
		}
	}
}
