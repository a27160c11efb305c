package sessions

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/event"
)

const (
	// emptyTime is how long a workstation with no session and no client waits for the next.
	emptyTime = time.Minute
	// partingTime lets clients read their last answers.
	partingTime = 2 * time.Second
	// updateGap merges a burst of changes into one update.
	updateGap = 8 * time.Millisecond
)

// serveClients serves until the listener closes. dismiss then ends the calls that are left.
func (w *workstation) serveClients(listener net.Listener) (dismiss func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.life))
	var calls sync.WaitGroup
	calls.Go(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(50 * time.Millisecond) // out of descriptors
			default:
				calls.Go(func() { w.serveClient(ctx, conn) })
			}
		}
	})
	return func() {
		defer cancel()
		parted := make(chan struct{})
		go func() { calls.Wait(); close(parted) }()
		select {
		case <-parted:
		case <-time.After(partingTime):
		}
	}
}

func (w *workstation) serveClient(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	// Counted before it is greeted, so that a greeted client never meets a stop for being empty.
	w.countClient(1)
	defer w.countClient(-1)
	if w.life.Err() == nil && control.Greet(conn) == nil {
		_ = w.fromClients.ServeConn(ctx, conn) // the client has heard of any failure
	}
}

func (w *workstation) countClient(change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.clients, w.lastUsed = w.clients+change, time.Now()
}

func (w *workstation) stopWhenEmpty() {
	tick := time.NewTicker(emptyTime / 12)
	defer tick.Stop()
	for w.countClient(0); w.life.Err() == nil; <-tick.C {
		w.mu.Lock()
		if w.clients > 0 || w.liveLocked() > 0 {
			w.lastUsed = time.Now()
		} else if time.Since(w.lastUsed) > emptyTime {
			w.end(errStopped)
		}
		w.mu.Unlock()
	}
}

func (w *workstation) handleClientCalls() {
	mux := w.fromClients
	control.Watch.HandleStream(mux, w.watch)
	control.Run.HandleStream(mux, w.runOnPipes)
	control.Describe.Handle(mux, func(context.Context, control.Nothing) (control.State, error) { return w.state(), nil })
	control.Start.Handle(mux, func(ctx context.Context, request control.StartRequest) (control.Session, error) {
		s := w.newSession(request)
		if err := s.start(ctx); err != nil {
			return control.Session{}, err
		}
		if request.Terminal == nil {
			_ = s.guest.CloseWrite() // nobody can give it input; a lost guest shows in its end
		}
		return s.describe(), nil
	})
	control.Signal.Handle(mux, func(ctx context.Context, request control.SignalRequest) (none control.Nothing, err error) {
		s, err := w.session(request.Session)
		if err == nil {
			err = s.signal(ctx, request.Signal)
		}
		return none, err
	})
	control.Kill.Handle(mux, func(_ context.Context, id string) (none control.Nothing, err error) {
		s, err := w.session(id)
		if err == nil {
			w.killByOperator(s)
			w.unlist(s)
		}
		return none, err
	})
	control.Stop.Handle(mux, func(context.Context, control.Nothing) (none control.Nothing, _ error) {
		w.record(event.Event{Kind: event.Operator, Action: "stop", By: Owner()})
		w.end(errStopped)
		<-w.down
		return none, nil
	})
}

func (w *workstation) watch(ctx context.Context, request control.WatchRequest, accept func(control.Nothing) *rpc.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client := accept(control.Nothing{})
	go func() {
		_, _, _ = client.ReadFrame() // a watcher says nothing, so this ends when it leaves
		cancel()
	}()
	for _, hook := range w.onWatch {
		hook(ctx, request)
	}
	events := w.journal.Subscribe()
	for last := false; ; time.Sleep(updateGap) {
		changes := w.nextChange()
		if err := client.Send(control.Update{State: w.state(), Events: events.Take()}); err != nil || last {
			return err
		}
		select {
		case <-changes:
		case <-events.Ready():
		case <-w.down:
			last = true
		case <-ctx.Done():
			return nil
		}
	}
}
