package intent

import (
	"cmp"

	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/intent/protocol"
)

// maxName bounds the id of a call, and the name of a tool or a model.
const maxName = 256

// exchange is one request to a model, and its response.
type exchange struct {
	s    *Session
	path string
	run  uint64
	mask func(string) string

	// placed is closed once the request has been read. These are set before.
	placed chan struct{}
	thread *thread
	model  string

	response protocol.Response
	// counted says that a response has been recorded. On a WebSocket, more can follow.
	counted bool
}

// Request implements egress.Exchange.
func (x *exchange) Request(body []byte) {
	defer close(x.placed)
	request := protocol.ReadRequest(x.path, body)
	x.model = escape.Clip(request.Model, 4*maxName)
	x.s.talking.Lock()
	defer x.s.talking.Unlock()
	x.thread = x.place(request)
}

// Message implements egress.Exchange.
func (x *exchange) Message(message []byte) {
	x.response.Read(message)
	if x.response.Over {
		x.End(false) // on a WebSocket, nothing else marks the end
	}
}

// End implements egress.Exchange.
func (x *exchange) End(lost bool) {
	response := x.response
	if x.counted && !response.Known && !response.Unread && !lost {
		return
	}
	x.counted, x.response = true, protocol.Response{Protocol: response.Protocol, Called: x.called}
	<-x.placed
	e := event.Event{Kind: event.Usage, Session: x.s.id, Model: x.mask(cmp.Or(response.Model, x.model)), Tokens: response.Tokens}
	if lost || response.Unread || !response.Known {
		e.Action = event.Unread
	}
	x.s.talking.Lock()
	defer x.s.talking.Unlock()
	e.Turn = cmp.Or(x.thread.turn, x.s.currentTurn(), &turn{}).seq
	x.s.record(e)
}

// called records a call before the agent can have run it.
func (x *exchange) called(made protocol.Call) {
	<-x.placed
	s, t := x.s, x.thread
	arguments := readArguments(made)
	c := &call{
		id: escape.Clip(made.ID, maxName), name: escape.Clip(x.mask(made.Name), maxName), summary: x.text(arguments.summary()),
		agent: x.run, thread: t, signs: arguments.signs(made.Name),
	}
	s.talking.Lock()
	defer s.talking.Unlock()
	if t.turn == nil {
		t.turn = x.beginTurn(t.claimed, false)
	}
	c.turn = t.turn
	t.hasCalled = true
	e := s.record(event.Event{Kind: event.Tool, Session: s.id, Turn: t.turn.seq, Cause: t.parent, Guess: t.guess, Call: c.name, Text: c.summary})
	if !e.Flood && !made.ByVendor {
		c.seq = e.Seq
		s.addCall(c)
	}
}

// text returns what may be kept of a line.
func (x *exchange) text(line string) string {
	if !x.s.keepTexts {
		return ""
	}
	return shorten(maskSecrets(x.mask(escape.Clip(line, maxLooked))))
}
