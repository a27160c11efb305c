package conformance

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/workspace/disk"
	"atelier/vm"
)

// timeout allows for emulation on a busy machine.
const timeout = 3 * time.Minute

// acceptedGreeting is the first that the rig answers.
const acceptedGreeting = 3

// rig is the least of a host: it has a machine's files, and greets its guest.
type rig struct {
	*testing.T
	backend vm.Backend
	config  vm.Config
	machine vm.Machine
	// link is the connection that the guest reports on, and reports counts what came.
	link    *rpc.Conn
	reports *atomic.Int64
	// greetings counts the guest's attempts to greet.
	greetings *atomic.Int64
	ended     chan error
}

// newRig uses a path that is too long for a socket, and has what a command line would trip on.
func newRig(t *testing.T, backend vm.Backend, parent string) *rig {
	dir := filepath.Join(parent, "Application Support, é="+strings.Repeat("long", 16))
	r, set := &rig{T: t, backend: backend}, images.In(backend.Kernel)
	accelerator, err := backend.Check()
	r.config = vm.Config{
		Dir: filepath.Join(dir, "vm"), Accelerator: accelerator, CPUs: 2, MemoryMiB: 512, GuestPort: wire.GuestPort,
		Kernel: set.PlainKernel, Initramfs: filepath.Join(dir, "initramfs"),
		Disks: vm.Disks{System: set.System, Toolbox: set.Toolbox, Base: filepath.Join(dir, "base.erofs"), Data: vm.DataDisk(dir)},
	}
	r.check(err)
	initramfs, err := os.ReadFile(set.Initramfs)
	r.check(err)
	r.check(os.MkdirAll(r.config.Dir, 0o700))
	r.check(os.WriteFile(r.config.Initramfs, initramfs, 0o600))
	mark := &disk.File{Path: "mark", Mode: 0o644, Data: []byte(dir), Size: int64(len(dir))}
	r.check(disk.Write(r.config.Disks.Base, []*disk.File{mark}, nil))
	r.check(vm.EnsureDataDisk(r.config.Disks.Data, 1<<30))
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil && r.machine != nil {
		r.Fatalf("%v\nThe console:\n%s", err, r.machine.Console())
	} else if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if got != want {
		r.Errorf("got %#v, want %#v", got, want)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.check(errors.New("gave up waiting until " + what))
		}
	}
}

// step runs a part of a test on the same machine. The test ends if it fails.
func (r *rig) step(name string, part func()) {
	whole := r.T
	passed := whole.Run(name, func(t *testing.T) {
		r.T = t
		part()
	})
	r.T = whole
	if !passed {
		whole.FailNow()
	}
}

func (r *rig) newMachine() {
	machine, err := r.backend.New(r.config)
	r.check(err)
	r.machine = machine
	r.ended = make(chan error, 1)
	r.reports = new(atomic.Int64)
	r.greetings = new(atomic.Int64)
	r.Cleanup(machine.Stop)
}

// start returns once the hypervisor runs. It hangs up on the first greetings, as a host that is not yet there.
func (r *rig) start() error {
	r.newMachine()
	calls, err := r.machine.Listen(wire.HostPort)
	r.check(err)
	mux, reports, greetings := rpc.Mux{}, r.reports, r.greetings
	wire.Hello.HandleStream(mux, func(_ context.Context, _ rpc.Nothing, accept func(wire.Welcome) *rpc.Conn) error {
		if greetings.Add(1) < acceptedGreeting {
			return errors.New("not yet")
		}
		link := accept(wire.Welcome{Time: time.Now(), Entropy: []byte(rand.Text() + rand.Text() + rand.Text())})
		r.link = link
		for link.Receive(new(wire.Report)) == nil {
			reports.Add(1)
		}
		return nil
	})
	go mux.Serve(r.Context(), calls, wire.MaxGuestRequest, func(error) {}) //nolint:errcheck // ends with the machine
	if err := r.machine.Start(r.Context()); err != nil {
		return err
	}
	go func(machine vm.Machine, ended chan<- error) { ended <- machine.Wait() }(r.machine, r.ended)
	return nil
}

func (r *rig) boot() {
	r.Helper()
	r.check(r.start())
	r.eventually("the guest reports", func() bool { return r.reports.Load() > 0 || len(r.ended) > 0 })
	if len(r.ended) > 0 {
		r.check(<-r.ended)
	}
}

func (r *rig) awaitEnd() error {
	r.Helper()
	r.eventually("the machine has ended", func() bool { return len(r.ended) > 0 })
	return <-r.ended
}

func (r *rig) dial(ctx context.Context) (net.Conn, error) { return r.machine.Dial(ctx, wire.GuestPort) }

// open starts a script as the guest's root.
func (r *rig) open(script string) *rpc.Conn {
	r.Helper()
	_, conn, err := wire.Open.Open(r.Context(), r.dial, wire.OpenRequest{
		Session: rand.Text(), Console: true, Command: []string{"bash", "-c", "exec 2>&1; " + script}, Env: []string{"PATH=/usr/bin:/usr/sbin"},
	})
	r.check(err)
	r.check(conn.SetDeadline(time.Now().Add(timeout)))
	return conn
}

// exchange gives a script its input, and returns all of its output.
func exchange(script *rpc.Conn, input []byte) ([]byte, error) {
	defer script.Close()
	go func() {
		_, _ = io.Copy(script, bytes.NewReader(input)) // the output tells
		_ = script.CloseWrite()
	}()
	return io.ReadAll(script)
}

func (r *rig) sh(script string) string {
	r.Helper()
	output, err := exchange(r.open(script), nil)
	r.check(err)
	return strings.TrimSpace(string(output))
}

// running reports whether anything still runs from the rig's files.
func (r *rig) running() bool {
	if runtime.GOOS == "windows" {
		data, err := os.OpenFile(r.config.Disks.Data, os.O_RDWR, 0)
		return err != nil || data.Close() != nil
	}
	return len(r.processes()) > 0
}

// processes lists those whose arguments name the rig's temporary folder, which only its own can.
func (r *rig) processes() (pids []int) {
	listing, err := exec.Command("ps", "-A", "-ww", "-o", "pid,args").Output()
	r.check(err)
	for line := range strings.Lines(string(listing)) {
		if strings.Contains(line, filepath.Dir(filepath.Dir(r.config.Dir))) {
			pid, err := strconv.Atoi(strings.Fields(line)[0])
			r.check(err)
			pids = append(pids, pid)
		}
	}
	return pids
}
