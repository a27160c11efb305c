package egress

import (
	"slices"
	"sync/atomic"

	"atelier/sessions/egress/model"
	"atelier/sessions/egress/rule"
)

// Models says where a session's models are, beyond the vendors that the gateway knows.
type Models struct {
	// Hosts have their requests to models read.
	Hosts []rule.Pattern
	// Own are the addresses that the user has put in a vendor's place, and confirmed. They are read
	// too. They may be private, or on the host's loopback.
	Own []rule.Request
	// Replaced are the vendors that Own replaces. A rule denies each, and Routine requests to one stay routine.
	Replaced []rule.Pattern
}

// ByOwnAddress is the source of the rules that close a replaced vendor.
const ByOwnAddress = "your model's address"

// vendorState is what a session remembers of its requests to models.
type vendorState struct {
	// refusedAny is set once the user has refused a tool that may fetch any address.
	refusedAny atomic.Pointer[refusal]
}

func matchesAny(patterns []rule.Pattern, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern rule.Pattern) bool { return pattern.Matches(host) })
}

func (m Models) isOwn(host string, port uint16) bool {
	return slices.ContainsFunc(m.Own, func(own rule.Request) bool { return own.Host == host && own.Port == port })
}

// reads reports whether q goes to a model's host, and so has to be read.
func (m Models) reads(q rule.Request) bool {
	return matchesAny(model.Vendors, q.Host) || matchesAny(m.Hosts, q.Host) || m.isOwn(q.Host, q.Port)
}

// isRoutineToReplacedVendor reports whether q is an agent's usual side traffic to a vendor that was replaced.
func (s *Session) isRoutineToReplacedVendor(q rule.Request) bool {
	return matchesAny(s.policy.Models.Replaced, q.Host) && s.isRoutine(q)
}

// local returns the name of the model at a port of the host's loopback, or "".
func (m Models) local(port uint16) string {
	for _, own := range m.Own {
		if own.Port == port && own.OnLoopback() {
			return own.Host
		}
	}
	return ""
}

// localPorts lists the ports of the host's loopback that have a model.
func (m Models) localPorts() (ports []uint16) {
	for _, own := range m.Own {
		if own.OnLoopback() {
			ports = append(ports, own.Port)
		}
	}
	return ports
}
