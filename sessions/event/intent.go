package event

// The Actions of turn events.
const (
	// Typed says that the host saw the request typed, or passed on the command line.
	Typed = "typed"
	// Claimed says that only the agent says so.
	Claimed = "claimed"
)

// Unread is the Action of a usage event whose response could not be parsed, in whole or in part.
const Unread = "unread"

// Tokens is what a model's vendor says that requests have used.
type Tokens struct {
	// Input is all that the model read, and Cached the part of it that came from the vendor's cache.
	Input  int64 `json:"input"`
	Cached int64 `json:"cached,omitempty"`
	// Output includes the model's reasoning.
	Output int64 `json:"output"`
}

// Plus returns the sum.
func (t Tokens) Plus(more Tokens) Tokens {
	return Tokens{t.Input + more.Input, t.Cached + more.Cached, t.Output + more.Output}
}

// IsEffect reports whether e is something that a tool call can cause: a command, a connection, a
// denial, or a file that changed in a workspace.
func (e Event) IsEffect() bool {
	switch e.Kind {
	case Session:
		return e.Action == Exec
	case Change:
		return e.By == "" && e.Action != "repaired"
	}
	return e.Kind == Egress || e.Kind == Denial
}
