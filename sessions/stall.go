package sessions

import (
	"fmt"

	"atelier/vm"
)

// retryWrites lets a VM go on that waits for room on the host's disk. It reports whether it still waits.
func (w *workstation) retryWrites() bool {
	machine, can := w.machine.(vm.Staller)
	stalled := can && machine.RetryWrites(w.life)
	w.stalled.Store(stalled)
	return stalled
}

// checkRoom fails while the VM waits for room.
func (w *workstation) checkRoom() error {
	if w.stalled.Load() && w.retryWrites() {
		return fmt.Errorf("the disk that has %s is full; the VM waits, and goes on once you free some room", w.Project.State)
	}
	return nil
}
