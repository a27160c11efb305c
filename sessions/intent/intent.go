// Package intent records what an agent was asked and what its model told it to do, and ties to
// those tool calls all that then happens in the cage.
//
// The gateway passes it each exchange with a model (exchange.go). The request says which turn that
// belongs to (turns.go), and is held against what the user has typed (typed.go). A call's arguments
// say what it is going to do (arguments.go, summary.go). Commands are matched to that (command.go),
// and their descendants inherit the tie (processes.go). join.go ties the other events.
//
// Nothing here decides what a session may do. A tie rests on the guest's reports, so it explains
// an honest guest and proves nothing against a hostile one.
package intent

import (
	"sync"

	"atelier/sessions/egress"
	"atelier/sessions/event"
	"atelier/sessions/intent/protocol"
)

// Session follows one session. It is safe for concurrent use.
type Session struct {
	id string
	// record writes an event to the journal, and its Text beside that.
	record    func(event.Event) event.Event
	keepTexts bool
	typed     typedLines

	// talking guards threads, and is held while turns and calls are recorded. It is taken before mu.
	talking sync.Mutex
	threads []*thread

	// mu guards the rest, and each call. Nothing is recorded while it is held, since recording calls Tie.
	mu        sync.Mutex
	turn      *turn
	calls     []*call
	processes processes
}

// New returns a Session that has heard nothing yet.
func New(id string, record func(event.Event) event.Event) *Session {
	return &Session{id: id, record: record, processes: newProcesses()}
}

// KeepTexts has requests and summaries recorded too. Call it before the gateway is opened.
func (s *Session) KeepTexts() { s.keepTexts = true }

// Follows implements egress.Listener.
func (s *Session) Follows(path string) bool { return protocol.Of(path) != protocol.None }

// Begin implements egress.Listener.
func (s *Session) Begin(path string, run uint64, mask func(string) string) egress.Exchange {
	x := &exchange{s: s, path: path, run: run, mask: mask, placed: make(chan struct{})}
	x.response = protocol.Response{Protocol: protocol.Of(path), Called: x.called}
	return x
}
