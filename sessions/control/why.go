package control

import "atelier/guest/rpc"

// The methods for understanding a denial and acting on it.
const (
	// Why explains the event with the given seq.
	Why rpc.Method[uint64, Explanation] = "why"
	// Accept takes up the Grant that Why offers for an event, and says what happens next.
	Accept rpc.Method[AcceptRequest, string] = "accept"
	// ScreenAt returns a session's screen as it was at the event with the given seq, as styled text.
	ScreenAt rpc.Method[uint64, string] = "screen-at"
)

// AcceptRequest names the event whose Grant is accepted, and who accepts it.
type AcceptRequest struct {
	Seq uint64 `json:"seq"`
	By  string `json:"by"`
}

// Explanation is an event in plain words. Its text is already escaped for a terminal.
type Explanation struct {
	Seq   uint64 `json:"seq"`
	Title string `json:"title"`
	// Session is the one that the event belongs to, if any.
	Session string `json:"session,omitempty"`
	// Rule is the id of the explanation that applied.
	Rule       string      `json:"rule,omitempty"`
	Paragraphs []Paragraph `json:"paragraphs"`
	Grant      *Grant      `json:"grant,omitempty"`
}

// Paragraph is one labelled part of an Explanation. Its text may have several lines.
type Paragraph struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Grant is a setting that would have allowed what was refused, and leaves containment as it is.
type Grant struct {
	// Key is writable, limits.memory, limits.processes or registries.
	Key   string `json:"key"`
	Value string `json:"value"`
	// Line is the setting as atelier.toml spells it.
	Line string `json:"line"`
}
