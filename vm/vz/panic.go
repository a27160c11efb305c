//go:build unix

package vz

import (
	"errors"
	"regexp"

	"atelier/vm"
)

// haltOnPanic overrides the usual kernel argument, by which a panic resets the machine. Other
// hypervisors end on a reset. vfkit cannot be told to, and the guest would boot again in place.
const haltOnPanic = "panic=0"

// panicEnd is the last line of a kernel that has halted so. It is matched from the line's start,
// where no program in a cage can put text.
var panicEnd = regexp.MustCompile(`(?m)^\[ *[0-9.]+\] ---\[ end Kernel panic .*\]---`)

var errPanicked = errors.New("the guest's kernel panicked")

// panicWatch is a console that calls panicked at the end of a panic. A guest that hides its panic
// stays halted, and is found by its missing heartbeats.
type panicWatch struct {
	console  *vm.Tail
	panicked func()
}

func (w *panicWatch) Write(p []byte) (int, error) {
	n, err := w.console.Write(p)
	if panicEnd.MatchString(w.console.String()) {
		w.panicked()
	}
	return n, err
}
