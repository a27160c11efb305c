package sessions

import (
	"context"
	"fmt"
	"io"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/pairing"
	"atelier/sessions/terminal"
)

func useTerminals(w *workstation) error {
	w.onOpen = append(w.onOpen, func(_ context.Context, s *session) error {
		if s.request.Terminal != nil {
			s.addTerminal()
		}
		return nil
	})
	control.PutFile.HandleStream(w.fromClients, w.putFile)

	room := pairing.New(pairing.Workstation{Terminal: w.terminalFor, Record: w.record, Changed: w.changed})
	room.Handle(w.fromClients, string(control.Why))
	w.onDescribe = append(w.onDescribe, func(state *control.State) { state.Company = room.Company() })
	return nil
}

func (w *workstation) terminalFor(id string, role control.Role) (*terminal.Terminal, error) {
	s, err := w.session(id)
	switch {
	case err != nil:
		return nil, err
	case role == control.Visitor && (s.open.Console || s.hidden):
		return nil, fmt.Errorf("session %s is for the owner alone", s.id)
	case s.terminal == nil:
		return nil, fmt.Errorf("session %s has no terminal; `atelier run -t` gives one", s.id)
	}
	return s.terminal, nil
}

func (s *session) addTerminal() {
	s.terminal = terminal.New(s.request, terminal.Program{
		Input: s.input(), Changed: s.w.changed, Mirrored: s.awaited,
		Resize: func(size control.Size) {
			<-s.opened
			for _, hook := range s.onResize {
				hook(size)
			}
			_, _ = wire.Resize.Call(s.w.life, s.w.dial, wire.ResizeRequest{Session: s.id, Size: size}) // it may have ended
		},
	})
	s.outputs = append(s.outputs, func(_ rpc.Kind, output []byte) { _, _ = s.terminal.Write(output) })
	s.onDescribe = append(s.onDescribe, func(listed *control.Session) {
		// A quiet build is work too, and a pause outranks all.
		busy := len(listed.Usage) > 0 && listed.Usage[len(listed.Usage)-1].CPU >= buildCores
		if listed.State != control.Paused {
			if listed.State = s.terminal.Activity(); listed.State == control.Idle && busy {
				listed.State = control.Working
			}
		}
	})
	s.onEnd = append(s.onEnd, s.terminal.Close)
}

// buildCores is the processor use at which a session that prints nothing counts as working.
const buildCores = 0.5

// resizeFrom takes the message by which `run -t` says that its window has changed.
func (s *session) resizeFrom(message []byte) {
	var size control.Size
	if rpc.Decode(message, &size) == nil && s.terminal != nil {
		s.terminal.Resize(size)
	}
}

func (w *workstation) putFile(ctx context.Context, request wire.PutFileRequest, accept func(control.Nothing) *rpc.Conn) error {
	_, guest, err := wire.PutFile.Open(ctx, w.dial, request)
	if err != nil {
		return err
	}
	defer guest.Close()
	defer context.AfterFunc(w.linked, func() { _ = guest.Close() })()
	return rpc.AcceptUpload(accept(control.Nothing{}), func(content io.Reader) (string, error) {
		return rpc.Upload[string](ctx, guest, content)
	})
}
