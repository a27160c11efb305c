package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"

	"atelier/sessions/egress/model"
)

// modelSocket is the server's end of a WebSocket to a model. Each message to it is a request.
type modelSocket struct {
	io.Reader
	fromCage *io.PipeWriter
	server   io.Closer
}

func (s modelSocket) Write(p []byte) (int, error) { return s.fromCage.Write(p) }

func (s modelSocket) Close() error {
	_ = s.fromCage.Close()
	return s.server.Close()
}

// checkSocket judges what the cage sends. A refusal ends the socket, with an error that says why.
func (f *flow) checkSocket(server io.ReadWriteCloser) io.ReadWriteCloser {
	frames, fromCage := io.Pipe()
	go func() {
		err := f.session.gateway.modelRequests.Reserve().Relay(server, frames, f.judgeMessage)
		if errors.Is(err, model.ErrFrame) || errors.Is(err, model.ErrTooLarge) || errors.Is(err, model.ErrBusy) {
			err = unreadable(err)
		}
		if refused, ok := errors.AsType[*refusal](err); ok {
			f.refusedMidway.Store(refused)
		}
		_ = server.Close()
		// A write that failed would end the connection before the cage has read the refusal.
		_, _ = io.Copy(io.Discard, frames)
	}()
	return modelSocket{&model.Answers{Server: bufio.NewReader(server), Closing: f.refusalFrames, Heard: f.listening.hearFrame}, fromCage, server}
}

func (f *flow) judgeMessage(message []byte) ([]byte, error) {
	if !model.Serves(f.request.Path) && !model.MayBeJSON(nil, bufio.NewReader(bytes.NewReader(message))) {
		return message, nil
	}
	judged, err := f.judgeModelRequest(message)
	if err == nil {
		f.listen(message)
	}
	return judged, err
}

func (f *flow) refusalFrames() []byte {
	refused := f.refusedMidway.Load()
	if refused == nil {
		return nil
	}
	text := refused.explain(f.snapshot(), false)
	return model.Refusal(cmp.Or(refused.status, http.StatusForbidden), f.session.masks().text(text))
}
