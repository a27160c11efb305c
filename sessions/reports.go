package sessions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"atelier/guest/rpc"
	"atelier/guest/wire"
)

const (
	// maxGuestCalls leaves the gateway's own limit to give the clearer refusal.
	maxGuestCalls = 6000
	maxFullTime   = 3 * time.Second
	maxClockError = 2 * time.Second
)

func (w *workstation) handleHello() {
	wire.Hello.HandleStream(w.fromGuest, func(_ context.Context, _ rpc.Nothing, accept func(wire.Welcome) *rpc.Conn) error {
		if w.greeted.Swap(true) {
			return &rpc.ProtocolError{Detail: "a second greeting"}
		}
		welcome := wire.Welcome{Time: time.Now(), Entropy: make([]byte, 64)}
		_, _ = rand.Read(welcome.Entropy) // never fails
		err := w.hearReports(accept(welcome))
		if isViolation(err) {
			w.broken(err) // before the guest finds the connection closed, and turns itself off
			return nil
		}
		// A guest that cannot report must not run on. If the VM has gone, that is the better cause.
		time.AfterFunc(time.Second, func() { w.fail(withConsole("the guest's reports ended", err, w.machine)) })
		return err
	})
}

// serveGuest answers the guest's calls for as long as it is linked.
func (w *workstation) serveGuest(calls net.Listener) {
	// It runs while the limit keeps the next call waiting.
	full := time.AfterFunc(maxFullTime, func() {
		w.broken(&rpc.ProtocolError{Detail: fmt.Sprintf("%d calls are held open, more than the gateway carries", maxGuestCalls)})
	})
	calls = netutil.LimitListener(announcing{calls, func() { full.Stop() }}, maxGuestCalls)
	go w.fromGuest.Serve(w.linked, announcing{calls, func() { full.Reset(maxFullTime) }}, wire.MaxGuestRequest, w.broken) //nolint:errcheck // ends with the machine
}

// announcing is a listener that says when it is about to accept.
type announcing struct {
	net.Listener
	announce func()
}

func (l announcing) Accept() (net.Conn, error) {
	l.announce()
	return l.Listener.Accept()
}

// broken reports a guest that has broken the protocol.
func (w *workstation) broken(err error) {
	for _, hook := range w.onBroken {
		hook(err)
	}
}

func (w *workstation) hearReports(guest *rpc.Conn) error {
	var correcting atomic.Bool
	for first := true; ; first = false {
		var report wire.Report
		if err := guest.Receive(&report); err != nil {
			return err
		}
		if max(len(report.Observations), len(report.Exits), len(report.Usage)) > wire.MaxObservations {
			return &rpc.ProtocolError{Detail: "a report over its limit"}
		}
		if first {
			close(w.ready)
		}
		w.hear(report)
		// The guest's clock stands still while the host sleeps or the VM is paused.
		if !report.Clock.IsZero() && time.Since(report.Clock).Abs() > maxClockError && !correcting.Swap(true) {
			go func() {
				defer correcting.Store(false)
				_, _ = wire.SetClock.Call(w.life, w.dial, time.Now()) // the next heartbeat tries again
			}()
		}
	}
}

// hear passes on what concerns a session that the host knows. Reports can outlast a killed one.
func (w *workstation) hear(report wire.Report) {
	for _, hook := range w.onReport {
		hook(report)
	}
	for _, seen := range report.Observations {
		if s, err := w.session(seen.Session); err == nil {
			for _, hook := range w.onObserve {
				hook(s, seen)
			}
		}
	}
	for _, exit := range report.Exits {
		if s, err := w.session(exit.Session); err == nil {
			s.exited(exit)
		}
	}
	news := false
	for _, usage := range report.Usage {
		if s, err := w.session(usage.Session); err == nil {
			news = s.sample(usage) || news
		}
	}
	if news {
		w.changed()
	}
}

// isViolation tells a broken protocol from a lost connection.
func isViolation(err error) bool {
	_, violated := errors.AsType[*rpc.ProtocolError](err)
	return violated
}
