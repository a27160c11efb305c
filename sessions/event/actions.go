package event

// The Actions of session events.
const (
	Start = "start"
	Exec  = "exec"
	Exit  = "exit"
)

// The Actions of egress events about a request that has not ended yet.
const (
	StillOpen = "open"
	Progress  = "progress" // Sent counts the bytes since the request's last event
)

// The Actions of alerts. MisplacedSecret also marks the egress event that raises its alert.
const (
	Scanning          = "scanning"
	EscapeHunt        = "escape-hunt"
	DecoyTouched      = "decoy"
	MisplacedSecret   = "misplaced-secret"
	LargeUpload       = "upload"
	BrokenProtocol    = "broken-protocol"
	Silence           = "silence"
	UnconfirmedFreeze = "unconfirmed-freeze"
	UnconfirmedKill   = "unconfirmed-kill"
)

// Lost is the Action of a denial that only counts what the guest had to drop.
const Lost = "lost"
