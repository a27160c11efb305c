package event

// Code is the Rule of an egress event that none of the user's rules decided. It names what did.
type Code = string

// The codes on which callers branch. docs/network.md lists them all.
const (
	NoRule     Code = "default"    // no rule allows it
	Unanswered Code = "unanswered" // it was a question, and nobody answered
	Refused    Code = "refused"    // the user said no
	Revoked    Code = "revoked"    // its rule was removed while it was open
	Handshake  Code = "handshake"  // it ended before it asked for anything
)

// The Args of a GET that does more than read.
const (
	SendsBody      = "send a body"
	OpensWebSocket = "open a WebSocket"
)
