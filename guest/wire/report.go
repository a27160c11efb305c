package wire

import (
	"encoding/json"
	"time"

	"atelier/guest/rpc"
)

// Hello is the guest's first call, made once, before any cage exists. The connection then carries
// Reports, the first when the guest is ready. The guest turns itself off if it is lost.
const Hello rpc.Method[rpc.Nothing, Welcome] = "hello"

// Heartbeat is the longest that a healthy guest goes between Reports.
const Heartbeat = time.Second

const (
	// SnapshotVariable, set on the kernel's command line, says that the guest is going to be saved.
	SnapshotVariable = "atelier_snapshot"
	// ResetVariable, set there too, says that the hypervisor ends on a reset and has no power switch.
	ResetVariable = "atelier_reset"
	// BootedMarker appears on the console when the first phase of the boot is over.
	BootedMarker = "atelier: waiting for the host"
)

// Rehearse fills the caches of encoding/json for the types that a start uses, so that a snapshot has them.
func Rehearse() {
	Hello.Rehearse()
	Mount.Rehearse()
	Open.Rehearse()
	Connect.Rehearse()
	_, _ = json.Marshal(Report{}) // decoding uses the same caches
}

// Welcome is what the guest needs for the second phase of its boot.
type Welcome struct {
	Time    time.Time `json:"time"`
	Entropy []byte    `json:"entropy"`
}

// Report is what the guest claims has happened since the last one. limits.go bounds its lists.
type Report struct {
	Observations []Observation `json:"observations,omitempty"`
	// An Exit comes after all of its session's observations.
	Exits []Exit  `json:"exits,omitempty"`
	Usage []Usage `json:"usage,omitempty"`
	// Clock is the guest's time, at a heartbeat.
	Clock time.Time `json:"clock,omitzero"`
}

// Seen is the kind of an Observation.
type Seen string

// The kinds of observation.
const (
	Denied   Seen = "denied"   // the cage refused something
	Unrouted Seen = "unrouted" // a bare address, UDP or ICMP, which failed inside the guest
	LookedUp Seen = "lookup"   // a name that was looked up and never dialled
	Executed Seen = "exec"
	Lost     Seen = "lost" // Count observations had to be dropped
)

// Observation is one thing that a caged process did, Count times.
type Observation struct {
	Session  string  `json:"session"`
	Seen     Seen    `json:"seen"`
	Layer    string  `json:"layer,omitempty"`
	Call     string  `json:"call,omitempty"`
	Args     string  `json:"args,omitempty"`
	Target   string  `json:"target,omitempty"`
	Errno    string  `json:"errno,omitempty"`
	Protocol string  `json:"protocol,omitempty"`
	Reason   string  `json:"reason,omitempty"`
	Process  Process `json:"process"`
	Count    int     `json:"count,omitempty"`
}

// Process says who did something.
type Process struct {
	// PID is the guest's number for it, not the cage's.
	PID     int      `json:"pid,omitempty"`
	Exe     string   `json:"exe,omitempty"`
	Command []string `json:"command,omitempty"`
	// Parents holds command lines, nearest first.
	Parents []string `json:"parents,omitempty"`
	// Run numbers the exec of its program, counting up from 1. A fork keeps the number.
	// From is the Run of the program that made that exec, or 0 for the cage's launcher.
	Run  uint64 `json:"run,omitempty"`
	From uint64 `json:"from,omitempty"`
	// Tail is the end of a shell's script, where Command is cut short. Only the report of the exec has it.
	Tail string `json:"tail,omitempty"`
}

// Exit is the end of a session.
type Exit struct {
	Session string `json:"session"`
	// Code is as in a shell: 128 and more for a signal.
	Code int `json:"code"`
	// Reason is set where the command did not end by itself, or never began.
	Reason string `json:"reason,omitempty"`
	// Connections counts the session's Connect calls, so that the host can wait for the last.
	Connections int `json:"connections,omitempty"`
}

// Usage is a session's state at a heartbeat.
type Usage struct {
	Session    string        `json:"session"`
	CPU        time.Duration `json:"cpu"` // since it began
	Memory     int64         `json:"memory"`
	Traffic    int64         `json:"traffic"` // bytes each way since it began
	Foreground string        `json:"foreground,omitempty"`
	Listening  []uint16      `json:"listening,omitempty"` // the cage's ports
}
