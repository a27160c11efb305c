package protocol

import (
	"errors"
	"maps"
	"slices"

	"atelier/sessions/event"
)

// The limits on one response. What is past them counts as unread.
const (
	maxCalls     = 1024
	maxArguments = 8 << 20 // of the calls that are not yet whole
	maxTokens    = 1 << 32
)

var errUnknown = errors.New("not a message of the protocol")

// Call is one tool call.
type Call struct {
	// ID may be empty in Gemini's.
	ID, Name string
	// Arguments is a JSON object, or free text for a tool that takes that.
	Arguments string
	// ByVendor marks one that the vendor runs, and not the agent.
	ByVendor bool
}

// Response reads the messages of one response. One that is not streamed is a single message.
type Response struct {
	Protocol Protocol
	// Called hears of each call, during the Read of the message that completes it.
	Called func(Call)

	Model  string
	Tokens event.Tokens
	// Known says that some message was one of the protocol's, and Unread that some could not be parsed.
	Known, Unread bool
	// Over says that the last message of a Responses stream has come.
	Over bool

	partial map[int]*partialCall
	pending int // bytes in partial
	called  map[string]bool
	calls   int
	usage   messagesUsage
}

// partialCall is one whose arguments come in pieces.
type partialCall struct {
	Call
	pieces []byte
}

// Read takes the JSON of one message.
func (r *Response) Read(message []byte) {
	var err error
	switch r.Protocol {
	case Messages:
		err = r.readMessages(message)
	case Responses:
		err = r.readResponses(message)
	case Chat:
		err = r.readChat(message)
	default:
		err = r.readGemini(message)
	}
	r.Known = r.Known || err == nil
	// A stream may have events of a new kind among those that are known.
	r.Unread = r.Unread || err != nil && !errors.Is(err, errUnknown)
}

func (r *Response) setTokens(input, cached, output int64) {
	sane := func(n int64) int64 { return min(max(n, 0), maxTokens) }
	r.Tokens = event.Tokens{Input: sane(input), Cached: sane(cached), Output: sane(output)}
}

func (r *Response) call(c Call) {
	r.calls++
	if r.calls > maxCalls {
		r.Unread = true
		return
	}
	r.Called(c)
}

func (r *Response) begin(index int, c Call) {
	r.finish(index)
	size := len(c.ID) + len(c.Name) + len(c.Arguments)
	if len(r.partial) >= maxCalls || r.pending+size > maxArguments {
		r.Unread = true
		return
	}
	if r.partial == nil {
		r.partial = map[int]*partialCall{}
	}
	r.partial[index] = &partialCall{Call: c}
	r.pending += size
}

func (r *Response) extend(index int, piece string) {
	switch c := r.partial[index]; {
	case c == nil:
	case r.pending+len(piece) > maxArguments:
		r.Unread = true
	default:
		c.pieces = append(c.pieces, piece...)
		r.pending += len(piece)
	}
}

func (r *Response) finish(index int) {
	c := r.partial[index]
	if c == nil {
		return
	}
	delete(r.partial, index)
	r.pending -= len(c.ID) + len(c.Name) + len(c.Arguments) + len(c.pieces)
	if len(c.pieces) > 0 {
		c.Arguments = string(c.pieces)
	}
	r.call(c.Call)
}

func (r *Response) finishAll() {
	for _, index := range slices.Sorted(maps.Keys(r.partial)) {
		r.finish(index)
	}
}
