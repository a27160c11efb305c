// Package denials handles what the guest reports of a cage. It turns each claim into an event, and
// keeps the file in the cage from which an agent can learn why it was refused.
package denials

import (
	"math"
	"slices"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/event"
)

var layers = []event.Layer{event.Seccomp, event.Landlock, event.Mount, event.Mode, event.Capability, event.Limit, event.Decoy}

// Event returns the record of a denial, of a command that ran, or of reports that were dropped.
// An observation that no honest guest makes is a protocol violation.
func Event(seen wire.Observation) (event.Event, error) {
	who := seen.Process
	e := event.Event{Session: seen.Session, Kind: event.Denial, Exe: who.Exe, PID: who.PID, Run: who.Run, Command: who.Command, Parents: who.Parents}
	if seen.Count > 1 {
		e.Count = min(seen.Count, math.MaxInt32)
	}
	switch seen.Seen {
	case wire.Executed:
		e.Kind = event.Session
		e.Action = event.Exec
		e.Parents = e.Parents[:min(len(e.Parents), 1)]
	case wire.Lost:
		e.Action = event.Lost
	case wire.Denied:
		// The journal limits the rate of each layer's events, so made-up layers would get round the limit.
		if !slices.Contains(layers, event.Layer(seen.Layer)) {
			return e, rpc.Violation("a denial by the unknown layer %.40q", seen.Layer)
		}
		e.Layer = event.Layer(seen.Layer)
		e.Call, e.Args, e.Target = seen.Call, seen.Args, seen.Target
		e.Errno, e.Reason = seen.Errno, seen.Reason
	default:
		return e, rpc.Violation("an observation of the unknown kind %.40q", seen.Seen)
	}
	return e, nil
}
