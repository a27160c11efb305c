package sessions

import (
	"context"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/control"
)

// lastOutputTime is how long the client of a killed session has to read its last output.
const lastOutputTime = 2 * time.Second

// runOnPipes serves a session that lives as long as its client's connection.
func (w *workstation) runOnPipes(ctx context.Context, request control.StartRequest, accept func(control.Session) *rpc.Conn) error {
	s, err := w.start(ctx, request, sessionKind{awaited: true})
	if err != nil {
		return err
	}
	client := accept(s.describe())
	client.ExpectBulk()
	s.guest.ExpectBulk()
	go relayInput(s, client)
	go probeClient(s, client)

	// A client that has stopped reading must not hold up the end of a session that was killed.
	stop := context.AfterFunc(s.ctx, func() { _ = client.SetWriteDeadline(time.Now().Add(lastOutputTime)) })
	exit := w.run(s, func(kind rpc.Kind, output []byte) {
		_ = client.WriteFrame(kind, output) // the two goroutines notice a client that has gone
	})
	stop()
	w.finish(s, exit)
	w.sessions.remove(s)
	w.status.Changed()

	_ = client.SetWriteDeadline(time.Time{})
	return client.Send(s.describe())
}

func relayInput(s *session, client *rpc.Conn) {
	for {
		kind, input, err := client.ReadFrame()
		if err != nil {
			s.kill(rpc.ErrHungUp)
			return
		}
		switch {
		case kind == rpc.Data && s.terminal != nil:
			s.terminal.Overhear(input)
		case kind == rpc.Data:
			s.intent.Input(input)
		case kind == rpc.End:
			s.intent.EndInput()
		}
		if kind != rpc.Message {
			_ = s.guest.WriteFrame(kind, input) // the command may have ended
			continue
		}
		// By a message, `run -t` says that its window has changed.
		var size control.Size
		if rpc.Decode(input, &size) == nil && s.terminal != nil {
			s.terminal.Resize(size)
		}
	}
}

// probeClient notices a client that has gone while relayInput waits for a command that reads no input.
func probeClient(s *session, client *rpc.Conn) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-tick.C:
			if err := client.WriteFrame(rpc.Data, nil); err != nil {
				s.kill(rpc.ErrHungUp)
			}
		}
	}
}
