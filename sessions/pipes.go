package sessions

import (
	"context"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/control"
)

const clientGone = "the command that ran the session has gone"

// runOnPipes serves a session that lives as long as its client's connection.
func (w *workstation) runOnPipes(ctx context.Context, request control.StartRequest, accept func(control.Session) *rpc.Conn) error {
	var client *rpc.Conn
	s := w.newSession(request)
	s.awaited = true
	s.onStart = append(s.onStart, func() { client = accept(s.describe()) })
	s.outputs = append(s.outputs, func(kind rpc.Kind, output []byte) {
		_ = client.WriteFrame(kind, output) // a client that has gone is noticed below
	})
	if err := s.start(ctx); err != nil {
		return err
	}
	defer w.unlist(s)
	client.ExpectBulk()
	s.guest.ExpectBulk()
	go s.relayInput(client)
	go func() {
		// A client that has stopped reading must not hold up the end of a session that was killed.
		select {
		case <-s.killed:
			_ = client.SetWriteDeadline(time.Now().Add(partingTime))
		case <-w.linked.Done():
			_ = client.SetWriteDeadline(time.Now().Add(partingTime))
		case <-s.done:
		}
	}()
	for probe := time.Tick(time.Second); ; {
		select {
		case <-s.done:
			_ = client.SetWriteDeadline(time.Time{})
			return client.Send(s.describe())
		case <-probe:
			// While the command reads no input, only a write shows that the client has gone.
			if err := client.WriteFrame(rpc.Data, nil); err != nil {
				s.kill(clientGone)
				return err
			}
		}
	}
}

func (s *session) relayInput(client *rpc.Conn) {
	for {
		kind, input, err := client.ReadFrame()
		if err != nil {
			s.kill(clientGone)
			return
		}
		if kind == rpc.Message {
			s.resizeFrom(input)
		} else {
			_ = s.guest.WriteFrame(kind, input) // the command may have ended
		}
	}
}
