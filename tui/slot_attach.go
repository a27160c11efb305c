package tui

import (
	"context"
	"time"

	"atelier/sessions/control"
)

// hangUpWait is how long the workstation has to read the last inputs of an attachment.
const hangUpWait = 10 * time.Second

// attach connects the slot to its session's terminal. It first waits for the last attachment to
// that session to end, so that keys arrive in the order in which they were typed.
func (s *slot) attach(a *app) {
	s.attached = true
	request := control.AttachRequest{Session: s.session}
	inputs := s.inputs
	previous := a.detached[s.session]
	detached := make(chan struct{})
	a.detached[s.session] = detached
	a.spawn(func() {
		defer close(detached)
		if previous != nil {
			<-previous
		}
		ctx, cancel := context.WithCancel(a.ctx)
		defer cancel()
		_, stream, err := control.Attach.Open(ctx, a.Client, request)
		if err != nil {
			a.send(task(with(a.refuse, err.Error())))
			return
		}
		context.AfterFunc(ctx, func() { _ = stream.Close() })
		a.spawn(func() {
			defer cancel()
			for {
				picture, err := control.ReceivePicture(stream)
				if err != nil {
					return
				}
				a.send(pictureMsg{s, inputs, picture})
			}
		})
		forwardInputs(ctx, inputs, stream)
	})
}

// forwardInputs sends inputs until their channel is closed or the attachment is lost.
func forwardInputs(ctx context.Context, inputs <-chan control.Input, stream *control.Stream) {
	for {
		select {
		case input, open := <-inputs:
			if !open {
				awaitHangUp(ctx, stream)
				return
			}
			if err := stream.Send(input); err != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// awaitHangUp ends the inputs, and waits for the workstation to close the stream. If this side
// closed first, the workstation could fail to send a picture and drop the inputs that it has not read.
func awaitHangUp(ctx context.Context, stream *control.Stream) {
	if err := stream.CloseWrite(); err != nil {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(hangUpWait):
	}
}
