package machine

import (
	"time"

	"atelier/guest/wire"
)

// Deadlines bound the waits on the guest and the hypervisor. Each says what happens when it passes.
type Deadlines struct {
	// Boot is for the guest to be ready. The workstation fails.
	Boot time.Duration
	// Restore is for a guest that was started from the snapshot to greet the host. It boots cold.
	Restore time.Duration
	// Call is for a call that the guest answers at once. The call fails.
	Call time.Duration
	// Transfer is for each step of a file's way into the VM, which fails. It is also for a cage to
	// open, which then counts as a kill that was not confirmed.
	Transfer time.Duration
	// Freeze is for the guest to confirm that a cage is frozen. The whole VM is paused.
	Freeze time.Duration
	// Pause is for the hypervisor to confirm a pause or a resume. The VM is stopped.
	Pause time.Duration
	// Kill is for the guest to confirm a killed session's end. The host ends the session on its side,
	// and pauses the VM, in which the command may still run.
	Kill time.Duration
	// Shutdown is for an orderly stop. The power is cut.
	Shutdown time.Duration
	// Heartbeat is for each of the guest's reports. After twenty are missed the VM is paused.
	Heartbeat time.Duration
	// Snapshot is how long after the boot a snapshot that is due is built.
	Snapshot time.Duration
}

// DefaultDeadlines allow for software emulation on a busy host.
var DefaultDeadlines = Deadlines{
	Boot:      5 * time.Minute,
	Restore:   time.Minute,
	Call:      20 * time.Second,
	Transfer:  3 * time.Minute,
	Freeze:    10 * time.Second,
	Pause:     20 * time.Second,
	Kill:      20 * time.Second,
	Shutdown:  time.Minute,
	Heartbeat: wire.Heartbeat,
	Snapshot:  5 * time.Second,
}
