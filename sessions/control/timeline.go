package control

import (
	"time"

	"atelier/sessions/event"
)

// The methods for what an agent was asked, and what it did about that. They read the journal, so
// they need no VM. Their texts are escaped for a terminal; those of events are not.
const (
	// ReadTimeline returns the Timeline of the session with the given id.
	ReadTimeline Bulk[string, Timeline] = "timeline"
	// ReadEffects returns the events that a Tally of a Timeline counts.
	ReadEffects Bulk[EffectsRequest, Effects] = "effects"
	// FileTurns says, for the workspace with the given name, which turn last changed each path.
	// It lacks a file whose last change is tied to no call.
	FileTurns Bulk[string, map[string]FileTurn] = "file-turns"
)

// Timeline is a session as its turns, oldest first.
type Timeline struct {
	Session, Workspace string
	// Ended is zero while the session runs.
	Started, Ended time.Time
	// Turns begins with one whose Seq is 0, for all that came before the first request.
	// A session that never spoke to a model has no other.
	Turns  []Turn
	Tokens event.Tokens
	// Unread counts the model's responses that could not be parsed. Their calls may be missing.
	Unread int
}

// Request is what began a Turn.
type Request struct {
	// Text is its first line. It is empty if texts are turned off, or have been deleted.
	Text string
	// Typed says that the host saw it typed or passed. Otherwise it is the agent's claim.
	Typed bool
}

// Label is what has to stand before the text wherever it is shown.
func (r Request) Label() string {
	if r.Typed {
		return "You asked"
	}
	return "The agent says it was asked"
}

// Turn is one request to the agent, and all that followed from it.
type Turn struct {
	// Seq is that of its event. Number counts a session's turns from 1.
	Seq     uint64
	Number  int
	Time    time.Time
	Request Request
	// Model is the one that has written the most.
	Model  string
	Tokens event.Tokens
	Calls  []ToolCall
	// Untied counts what happened until the next turn began, and is tied to no call.
	Untied Tally
}

// ToolCall is one thing that the model told the agent to do.
type ToolCall struct {
	Seq  uint64
	Time time.Time
	Name string
	// Summary is empty if texts are turned off, or have been deleted.
	Summary string
	// Parent is the Seq of the call that started the subagent which made this one, or 0.
	Parent uint64
	Tally  Tally
}

// Tally counts effects. Routine probes are left out, and so are the records of a request that has not ended.
type Tally struct {
	// Requests are those that went out. Denials are the cage's and the gateway's.
	Commands, Requests, Denials, Files int
	// Guesses says how many of all those are tied by a guess.
	Guesses int
}

// EffectsRequest names a call of a session. With no Call, it asks for what is untied in a Turn.
type EffectsRequest struct {
	Session    string
	Turn, Call uint64
}

// MaxEffects bounds the events of each kind in Effects.
const MaxEffects = 500

// Effects holds events, oldest first, and counts the records past MaxEffects.
type Effects struct {
	Events  []event.Event
	Omitted int
}

// FileTurn says where a file's last change came from.
type FileTurn struct {
	Session string
	// Turn, Call and Change are the seqs of those events. Number is as in a Turn.
	Turn, Call, Change uint64
	Number             int
	Request            Request
	Guess              bool
}
