//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"atelier/guest/wire"
)

// restored starts the VM, and reports whether that was from a snapshot.
func (p *project) restored(flags ...string) bool {
	p.Helper()
	return strings.Contains(p.sh("cat /proc/cmdline", flags...), wire.SnapshotVariable)
}

func (p *project) snapshotSlots() []string {
	slots, _ := filepath.Glob(filepath.Join(p.dirs().SnapshotCache(), "*.snapshot"))
	return slots
}

func TestTwoRestoresDiffer(t *testing.T) {
	p := newProject(t)
	const randomness = `head -c16 /dev/urandom | od -An -tx8 -w8; cat /proc/sys/kernel/random/{uuid,boot_id}; echo $SRANDOM$SRANDOM
		grep -m1 libc.so /proc/self/maps | cut -d- -f1`
	seen := map[string]bool{}
	for range 2 {
		for word := range strings.FieldsSeq(p.sh(randomness)) {
			if seen[word] {
				t.Errorf("both restores have %s", word)
			}
			seen[word] = true
		}
		p.equal(p.restored(), true)
		p.must("stop")
	}
	p.equal(len(seen), 12)

	before := time.Now().Truncate(time.Second)
	first, err := time.Parse(time.RFC3339, p.must("run", "--", "date", "-Iseconds"))
	p.check(err)
	p.equal(first.Before(before) || first.After(time.Now()), false)

	idle := p.guestMemory()
	hog := p.background("dd if=/dev/zero of=/dev/shm/held bs=1M count=400 status=none; echo held; sleep 600")
	p.equal(p.guestMemory() > idle+300<<20, true)
	p.check(hog.Process.Kill())
	_ = hog.Wait()
	p.eventually("the memory is back with the host", func() bool { return p.guestMemory() < idle+100<<20 })

	p.must("stop")
	p.equal(p.restored("--cold"), false)
}

func TestABadSnapshotGivesWayToAColdBoot(t *testing.T) {
	p := newProject(t)
	for _, slot := range p.snapshotSlots() {
		p.check(os.Chtimes(slot, time.Time{}, time.Now().Add(-25*time.Hour)))
	}
	p.equal(p.restored(), false)
	p.must("stop")

	for _, slot := range p.snapshotSlots() {
		// The files are links to the shared ones, so the damage goes into a copy.
		damage := exec.Command("sh", "-ec", "cp memory copy; printf damage | dd of=copy bs=1 seek=5000000 conv=notrunc status=none; mv copy memory")
		damage.Dir = slot
		p.check(damage.Run())
	}
	damaged := time.Now()
	p.equal(p.restored(), false)
	p.must("run", "-d", "--", "sleep", "600")
	renewed := func() string {
		for _, slot := range p.snapshotSlots() {
			if info, err := os.Stat(filepath.Join(slot, "index")); err == nil && info.ModTime().After(damaged) {
				return slot
			}
		}
		return ""
	}
	p.eventually("the snapshot is built again", func() bool { return renewed() != "" })
	p.must("stop")
	p.equal(p.restored(), true)

	hunt := p.trySh("unshare -U true; mount -t tmpfs x /tmp; chroot / true; nsenter -t 1 -m true; dmesg; perl -e 'socket(A, 40, 1, 0); socket(A, 17, 3, 0)'; sleep 600")
	p.equal(hunt.code, 125)
	p.must("stop")
	p.equal(renewed(), "")
}
