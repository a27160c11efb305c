package control

import "atelier/guest/rpc"

// The methods that stop and restart work. Each takes the name of who decides.
const (
	// PauseAll freezes every cage, and cuts egress and live apply.
	PauseAll rpc.Method[string, Nothing] = "pause"
	// Resume lifts every pause.
	Resume rpc.Method[string, Nothing] = "resume"
)

// Oversight is what an operator must not overlook.
type Oversight struct {
	// Pauses are in force, oldest first.
	Pauses []Pause `json:"pauses,omitempty"`
	// Unrecorded says why the journal cannot be written, if it cannot.
	Unrecorded string `json:"unrecorded,omitempty"`
	// Console is set once a root console has been opened in this VM.
	Console bool `json:"console,omitempty"`
	// Tracing lists the sessions whose processes may trace their own children.
	Tracing []string `json:"tracing,omitempty"`
}

// Pause is one reason for work to stand still.
type Pause struct {
	// Seq is the alert or the decision that began it.
	Seq    uint64 `json:"seq"`
	Reason string `json:"reason"`
	// Session is the one whose cage is frozen; empty means all.
	Session string `json:"session,omitempty"`
	// Machine is set where the VM itself is paused.
	Machine bool `json:"machine,omitempty"`
}
