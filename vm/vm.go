// Package vm is the narrow interface between a workstation and a hypervisor.
package vm

import (
	"context"
	"net"
)

// Config describes a machine. It never has a network card.
type Config struct {
	// Dir is an owner-only folder for the machine's sockets.
	Dir         string
	Accelerator Accelerator
	CPUs        int
	MemoryMiB   int
	Kernel      string
	Initramfs   string
	Disks       Disks
	// Snapshot, if set, is a folder that a Saver wrote for the same images and shape. Start resumes it.
	Snapshot string
	// GuestPort is the one vsock port that Dial must reach: vfkit has to know it at the start.
	GuestPort uint32
}

// Disks are the fixed slots, as paths of raw images. Only Data is writable.
type Disks struct {
	System, Toolbox, Base, Data string
}

// Machine is one virtual machine. It does not outlive the process that started it, and ends if its
// kernel panics. Its connections carry the frames of package rpc, and a close reaches the other side
// even if that only reads.
type Machine interface {
	// Listen accepts the guest's connections to a vsock port. Call it before Start.
	Listen(port uint32) (net.Listener, error)
	// Start returns once the hypervisor runs; the guest may still be booting.
	Start(ctx context.Context) error
	// Dial connects to a vsock port in the guest.
	Dial(ctx context.Context, port uint32) (net.Conn, error)
	// Pause and Resume give up when ctx ends, and the machine's state is then unknown.
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
	// Stop cuts the power and returns when nothing of the machine is left.
	Stop()
	// Wait blocks until a started machine has ended, and says how.
	Wait() error
	// Console returns the last lines from the guest's console and the hypervisor. They are untrusted.
	Console() string
}

// Staller is a Machine that stands still, and loses no write, while the host's disk is full.
type Staller interface {
	// RetryWrites lets a machine that waits for room try again, unless it has been paused. It
	// reports whether the machine still waits.
	RetryWrites(ctx context.Context) (stalled bool)
}

// Saver is a Machine that can be saved at the end of its boot's first phase.
type Saver interface {
	// Identity changes whenever a snapshot might no longer load: with the hypervisor or the processor.
	Identity() string
	// Save is called in place of Start, with no base or data disk. It boots the guest with
	// wire.SnapshotVariable set, awaits wire.BootedMarker, writes the machine to dir and stops it.
	Save(ctx context.Context, dir string) error
}

// KernelArguments harden the guest and leave out what a machine with no hardware can skip.
// Back ends add the console.
const KernelArguments = "quiet panic=-1 oops=panic " +
	archArguments + " lsm=landlock,yama " +
	"audit=0 cryptomgr.notests rcupdate.rcu_expedited=1 swiotlb=noforce loop.max_loop=0 " +
	"GODEBUG=disablethp=1" // for init, whose small heap would fill huge pages
