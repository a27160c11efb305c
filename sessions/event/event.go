// Package event holds the records that the journal stores and every view shows.
// It imports nothing of ours. The JSON names are public: add fields, never rename them.
package event

import "time"

// Kind says what an event is about.
type Kind string

// The kinds of event.
const (
	Session  Kind = "session"
	Egress   Kind = "egress"
	Denial   Kind = "denial"
	Change   Kind = "change"
	Alert    Kind = "alert"
	Operator Kind = "operator"
	// Turn is a request to an agent, Tool a call that its model made, and Usage one response of the model's.
	Turn  Kind = "turn"
	Tool  Kind = "tool"
	Usage Kind = "usage"
)

// Kinds lists them all.
var Kinds = []Kind{Session, Egress, Denial, Change, Alert, Operator, Turn, Tool, Usage}

// Verdict is the gateway's answer to a request or a connection.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "allow"
	Deny  Verdict = "deny"
	Ask   Verdict = "ask"
	// Failed is for what a rule allows, but which ended before its address could be checked. Nothing was dialled.
	Failed Verdict = "failed"
)

// Layer is the part of the cage that refused something.
type Layer string

// The layers.
const (
	Seccomp    Layer = "seccomp"
	Landlock   Layer = "landlock"
	Mount      Layer = "mount"
	Mode       Layer = "mode"
	Capability Layer = "capability"
	Limit      Layer = "limit"
	Decoy      Layer = "decoy"
)

// Event is one record. Its strings may come from the guest: escape them before display.
// journal.Entry.Outline relies on the order of its fields.
type Event struct {
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Session string    `json:"session,omitempty"`
	// Workspace is the one that the session works in, or that a change or a decision concerns.
	Workspace string `json:"workspace,omitempty"`
	Kind      Kind   `json:"kind"`
	// Action names what happened where the kind has several: start, exec, exit, apply, pause.
	Action string `json:"action,omitempty"`
	// Cause is the seq of the tool call that led to the event, and Turn that of its turn.
	Turn  uint64 `json:"turn,omitempty"`
	Cause uint64 `json:"cause,omitempty"`
	// Guess says that Cause is only the likeliest call.
	Guess   bool    `json:"guess,omitempty"`
	Verdict Verdict `json:"verdict,omitempty"`
	Layer   Layer   `json:"layer,omitempty"`
	// Call is the name of a system call, or of a tool.
	Call string `json:"call,omitempty"`
	// Args holds a call's decoded arguments, such as CLONE_NEWUSER or O_WRONLY|O_CREAT.
	Args string `json:"args,omitempty"`
	// Target is a full path, or HOST:PORT.
	Target string `json:"target,omitempty"`
	Errno  string `json:"errno,omitempty"`

	Exe     string   `json:"exe,omitempty"`
	PID     int      `json:"pid,omitempty"`
	Command []string `json:"command,omitempty"`
	// Parents holds the command lines of the process's ancestors, nearest first.
	Parents []string `json:"parents,omitempty"`
	// Run is the process's wire.Process.Run. It serves to find the Cause, and is not stored.
	Run uint64 `json:"-"`

	Model  string `json:"model,omitempty"`
	Tokens Tokens `json:"tokens,omitzero"`
	// Text is a turn's request or the summary of a tool call's arguments, and Request that of a call's turn.
	// Package texts keeps them. They are never in the journal.
	Text    string `json:"text,omitempty"`
	Request string `json:"request,omitempty"`

	// Rule is the deciding egress rule, or the Code of what decided in its place.
	Rule string `json:"rule,omitempty"`
	// DenyRule says that Rule is one of the user's deny rules, which no allow can outrank.
	DenyRule bool `json:"deny_rule,omitempty"`
	// Protocol is dns, tcp, udp, icmp, tls, http or https.
	Protocol string `json:"protocol,omitempty"`
	Method   string `json:"method,omitempty"`
	Path     string `json:"path,omitempty"`
	Status   int    `json:"status,omitempty"`
	Sent     int64  `json:"sent,omitempty"`
	Received int64  `json:"received,omitempty"`
	Millis   int64  `json:"ms,omitempty"`

	// Remedy is set on a request that no rule allows.
	Remedy *Remedy `json:"remedy,omitempty"`

	// Reason says why, in words for people.
	Reason string `json:"reason,omitempty"`
	// By names who made an operator's decision.
	By       string `json:"by,omitempty"`
	ExitCode *int   `json:"exit,omitempty"`
	// Evidence lists the events that an alert or a decision rests on.
	Evidence []uint64 `json:"evidence,omitempty"`
	// Count is how many occurrences this record counts; absent means one.
	Count   int  `json:"count,omitempty"`
	Routine bool `json:"routine,omitempty"`
	// Flood marks a record that only counts events, which came too fast to be kept one by one.
	Flood bool `json:"flood,omitempty"`
}

// Times is how many occurrences the record stands for.
func (e Event) Times() int { return max(e.Count, 1) }
