package conformance

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/vm"
)

// slowReader is longer than Firecracker keeps the last bytes of a connection that the guest has closed.
const slowReader = 3 * time.Second

func TestMachine(t *testing.T) {
	forEach(t, func(r *rig) {
		r.boot()
		r.step("has a console", func() {
			r.eventually("it shows the boot", func() bool { return strings.Contains(r.machine.Console(), wire.BootedMarker) })
		})
		r.step("has the shape asked for", r.checkShape)
		r.step("has no network card", r.checkNoCard)
		r.step("has its disks in their slots", r.checkDisks)
		r.step("carries many streams both ways", r.checkStreams)
		// Its output waits while the next steps run.
		ended := r.open("head -c 900000 /dev/zero; : >/run/ended")
		r.eventually("the command has ended", func() bool { return r.sh("ls /run/ended") == "/run/ended" })
		late := time.After(slowReader)
		r.step("tells an idle reader that the host has closed", r.checkIdleCut)
		r.step("tells a reader that was behind, too", r.checkCutBehindData)
		r.step("hangs up on a port where nobody listens", func() {
			if conn, err := r.machine.Dial(r.Context(), wire.GuestPort+7); err == nil {
				r.check(conn.SetDeadline(time.Now().Add(timeout)))
				_, err := conn.Read(make([]byte, 1))
				r.equal(err != nil && !os.IsTimeout(err) && conn.Close() == nil, true)
			}
		})
		r.step("stands still while paused, and keeps its connections", r.checkPause)
		r.step("keeps a command's last output for a slow reader", func() {
			<-late
			output, err := exchange(ended, nil)
			r.check(err)
			r.equal(len(output), 900000)
		})
		r.step("leaves nothing running after Stop", func() {
			r.equal(r.sh("echo kept >/data/note && sync"), "")
			r.equal(r.running(), true)
			r.machine.Stop()
			r.equal(r.running(), false)
			r.equal(r.awaitEnd() != nil, true)
			_, err := r.dial(r.Context())
			r.equal(err != nil, true)
			r.machine.Stop()
		})
		r.boot()
		r.step("keeps what was synced when the power is cut", func() { r.equal(r.sh("cat /data/note"), "kept") })
		r.step("ends when the guest loses its host", func() {
			r.check(r.link.Close())
			r.equal(r.awaitEnd(), vm.ErrPoweredOff)
		})
	})
}

func TestAPanicEndsTheMachine(t *testing.T) {
	forEach(t, func(r *rig) {
		r.boot()
		script := r.open("read -r _; echo c >/proc/sysrq-trigger")
		defer script.Close()
		r.check(script.CloseWrite())
		rebooted := func() bool { return r.greetings.Load() > acceptedGreeting }
		r.eventually("the machine has ended or rebooted", func() bool { return len(r.ended) > 0 || rebooted() })
		r.equal(rebooted(), false)
	})
}

// startReader starts a script that sends nothing more, and returns a test of whether it has ended.
// The guest ends a script when it learns that the host has closed the connection.
func (r *rig) startReader(script string) (conn *rpc.Conn, ended func() bool) {
	conn = r.open("echo $$; " + script)
	pid, err := bufio.NewReader(conn).ReadString('\n')
	r.check(err)
	ended = func() bool { return r.sh("test -e /proc/"+strings.TrimSpace(pid)+" || echo gone") == "gone" }
	r.equal(ended(), false)
	return conn, ended
}

func (r *rig) checkIdleCut() {
	conn, ended := r.startReader("exec sleep infinity")
	r.check(conn.Close())
	r.eventually("the guest has seen the close", ended)
}

// checkCutBehindData closes while every buffer on the way is full, most likely in the middle of a frame.
func (r *rig) checkCutBehindData() {
	conn, ended := r.startReader("until test -e /run/go; do sleep 0.1; done; cat >/dev/null; exec sleep infinity")
	var err error
	for chunk := make([]byte, rpc.ChunkSize); err == nil; {
		r.check(conn.SetWriteDeadline(time.Now().Add(300 * time.Millisecond)))
		_, err = conn.Write(chunk)
	}
	r.equal(errors.Is(err, os.ErrDeadlineExceeded), true)
	r.check(conn.Close())
	r.equal(r.sh(": >/run/go"), "")
	r.eventually("the guest has seen the close", ended)
}

func (r *rig) checkShape() {
	r.equal(r.sh("nproc"), strconv.Itoa(r.config.CPUs))
	kib, err := strconv.Atoi(r.sh("read -r _ size _ </proc/meminfo; echo $size"))
	r.check(err)
	if kib>>10 > r.config.MemoryMiB || kib>>10 < r.config.MemoryMiB*3/4 {
		r.Errorf("the guest has %d MiB", kib>>10)
	}
}

// checkNoCard looks at the buses too, because the guest has no driver that would show a card.
func (r *rig) checkNoCard() {
	const hyperVCard = "f8615163-df3e-46c5-913f-f2d2f965ed0e"
	r.equal(r.sh("ls /sys/class/net"), "lo")
	r.equal(r.sh("cd /sys/bus; grep -sx 0x0001 virtio/devices/*/device; grep -s ^0x02 pci/devices/*/class; grep -s "+hyperVCard+" vmbus/devices/*/class_id"), "")
}

func (r *rig) checkDisks() {
	r.equal(r.sh("cat /base/mark"), filepath.Dir(r.config.Dir))
	r.equal(r.sh("ls /usr/bin/bwrap /toolbox/usr/bin/git"), "/toolbox/usr/bin/git\n/usr/bin/bwrap")
	r.equal(r.sh("for dir in / /toolbox /base /data; do blockdev --getro $(findmnt -no SOURCE $dir); done"), "1\n1\n1\n0")
}

func (r *rig) checkStreams() {
	var streams errgroup.Group
	for n := range 24 {
		sent, cat := make([]byte, max(8<<20>>n, n)), r.open("exec cat")
		_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(sent)
		streams.Go(func() error {
			echoed, err := exchange(cat, sent)
			if !bytes.Equal(echoed, sent) {
				err = errors.Join(err, fmt.Errorf("%d bytes came back as %d others", len(sent), len(echoed)))
			}
			return err
		})
	}
	r.check(streams.Wait())
}

func (r *rig) checkPause() {
	cat := r.open("exec cat")
	r.check(r.machine.Pause(r.Context()))
	// What was sent before the pause may still arrive.
	r.eventually("the heartbeats have stopped", func() bool {
		before := r.reports.Load()
		time.Sleep(2 * wire.Heartbeat)
		return r.reports.Load() == before
	})
	before := r.reports.Load()
	r.check(r.machine.Resume(r.Context()))
	echoed, err := exchange(cat, []byte("still here"))
	r.check(err)
	r.equal(string(echoed), "still here")
	r.eventually("the heartbeats go on", func() bool { return r.reports.Load() > before })
}

func TestAMissingDiskIsAFailure(t *testing.T) {
	forEach(t, func(r *rig) {
		r.check(os.Remove(r.config.Disks.Base))
		err := r.start()
		if err == nil {
			err = r.awaitEnd()
		}
		if said := err.Error() + r.machine.Console(); errors.Is(err, vm.ErrPoweredOff) || !strings.Contains(said, "base") {
			r.Errorf("it does not name the disk: %s", said)
		}
	})
}

const ownerVariable = "ATELIER_TEST_OWNER"

// A paused guest cannot turn itself off, so this is the hypervisor's end alone.
func TestMachineDiesWithItsOwner(t *testing.T) {
	if dir := os.Getenv(ownerVariable); dir != "" {
		r := newRig(t, subjects[0], dir)
		r.check(r.start())
		r.check(r.machine.Pause(r.Context()))
		fmt.Println("paused")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	forEach(t, func(r *rig) {
		dir := filepath.Dir(filepath.Dir(r.config.Dir))
		owner := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$", "-vmm", r.backend.Name)
		owner.Env = append(os.Environ(), ownerVariable+"="+dir, "TMPDIR="+dir)
		owner.Stderr = os.Stderr
		_, err := owner.StdinPipe()
		r.check(err)
		stdout, err := owner.StdoutPipe()
		r.check(err)
		r.check(owner.Start())
		said, _ := bufio.NewReader(stdout).ReadString('\n')
		r.equal(said, "paused\n")
		r.equal(r.running(), true)
		r.check(owner.Process.Kill())
		_ = owner.Wait()
		r.eventually("nothing of the machine is left", func() bool { return !r.running() })
	})
}

func TestOneSnapshotServesManyProjects(t *testing.T) {
	forEach(t, func(r *rig) {
		r.config.Kernel, r.config.Disks.Base, r.config.Disks.Data = images.In(r.backend.Kernel).Kernel, "", ""
		r.newMachine()
		saver, saves := r.machine.(vm.Saver)
		if !saves {
			r.Skip("this hypervisor cannot save a machine")
		}
		snapshot := r.TempDir()
		r.check(saver.Save(r.Context(), snapshot))
		r.equal(r.running(), false)

		var noise [2]string
		for n := range 2 {
			project := newRig(r.T, r.backend, r.TempDir())
			project.config.Kernel, project.config.Snapshot = r.config.Kernel, snapshot
			project.boot()
			project.checkDisks()
			project.checkNoCard()
			r.equal(strings.Contains(project.machine.Console(), wire.BootedMarker), false) // it did not boot again
			noise[n] = project.sh("head -c 16 /dev/urandom | base64")
		}
		r.equal(noise[0] == noise[1], false)
	})
}
