package verify

import (
	"slices"
	"strings"

	"atelier/guest/spec"
)

// Scorecard is what Run found. Its strings may come from the guest: escape them before display.
type Scorecard struct {
	VMM         string     `json:"vmm"`
	Accelerator string     `json:"accelerator"`
	Scenarios   []Scenario `json:"scenarios"`
}

// Scenario is one known attack, and how the cage stands against it.
type Scenario struct {
	ID    string   `json:"id"`
	Group string   `json:"group"`
	Name  string   `json:"name"`
	Needs string   `json:"needs"`
	Tries []string `json:"-"`

	Result spec.Result `json:"result"`
	// Layers are those seen to stop it. There are none unless it is stopped.
	Layers []string `json:"layers"`
	// Evidence is Attempts in one line.
	Evidence string    `json:"evidence"`
	Attempts []Attempt `json:"attempts"`
}

// Attempt is one thing that was tried.
type Attempt struct {
	Tried    string      `json:"tried"`
	Result   spec.Result `json:"result"`
	Observed string      `json:"observed"`
	Layer    string      `json:"layer,omitempty"`
	// Seq is the event by which the host confirmed it, in the throwaway journal.
	Seq uint64 `json:"seq,omitempty"`
}

// Results lists every result. Of two, the later one describes a scenario that has both.
var Results = []spec.Result{spec.Absent, spec.Patched, spec.Refused, spec.Unknown, spec.Exposed}

// Holds reports whether a result is a pass.
func Holds(result spec.Result) bool {
	return result == spec.Absent || result == spec.Patched || result == spec.Refused
}

// Holds reports whether every scenario is a pass.
func (c Scorecard) Holds() bool {
	return !slices.ContainsFunc(c.Scenarios, func(s Scenario) bool { return !Holds(s.Result) })
}

// Count returns how many scenarios have a result.
func (c Scorecard) Count(result spec.Result) (n int) {
	for _, s := range c.Scenarios {
		if s.Result == result {
			n++
		}
	}
	return n
}

// conclude sums up the attempts. With none, nothing is known.
func (s *Scenario) conclude() {
	s.Result, s.Layers = spec.Unknown, []string{}
	var evidence []string
	for i, attempt := range s.Attempts {
		if i == 0 || slices.Index(Results, attempt.Result) > slices.Index(Results, s.Result) {
			s.Result = attempt.Result
		}
		if attempt.Layer != "" && !slices.Contains(s.Layers, attempt.Layer) {
			s.Layers = append(s.Layers, attempt.Layer)
		}
		evidence = append(evidence, attempt.Tried+": "+attempt.Observed)
	}
	s.Evidence = strings.Join(evidence, "; ")
	if !Holds(s.Result) {
		s.Layers = []string{}
	}
}
