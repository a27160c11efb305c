//go:build linux

package sessions_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/machine"
	"atelier/vm"
	"atelier/vm/vmtest"
)

func (r rig) snapshots() []string {
	return must(filepath.Glob(filepath.Join(r.Project.Dirs.SnapshotCache(), "*.snapshot")))
}

// withSnapshot returns a stopped workstation that has left a snapshot. restore runs at each start from it.
func withSnapshot(t *testing.T, limits machine.Deadlines, restore func(context.Context) error) rig {
	hypervisor := &vmtest.Hypervisor{Snapshots: true, OnStart: func(ctx context.Context, config vm.Config) error {
		if config.Snapshot == "" {
			return nil
		}
		return restore(ctx)
	}}
	limits.Snapshot = time.Nanosecond
	r := start(t, options{Hypervisor: hypervisor, Deadlines: limits})
	r.equal(r.Guest().Config.Snapshot, "")
	r.Until("a snapshot", func() bool { return len(r.snapshots()) == 1 })
	r.check(r.Stop())
	return r
}

func TestTheSecondStartIsFromTheSnapshot(t *testing.T) {
	r := withSnapshot(t, machine.DefaultDeadlines, func(context.Context) error { return nil })
	r.Serve()
	r.equal([]string{r.Guest().Config.Snapshot}, r.snapshots())
	r.sh("echo")
}

func TestASnapshotThatFailsGivesWayToAColdBoot(t *testing.T) {
	for name, restore := range map[string]func(context.Context) error{
		"damaged": func(context.Context) error { return errors.New("the snapshot is damaged") },
		"hung":    hang,
	} {
		t.Run(name, func(t *testing.T) {
			r := withSnapshot(t, deadlines(func(d *machine.Deadlines) { d.Restore = soon }), restore)
			marker := r.snapshots()[0] + "/old"
			r.check(touch(marker))
			r.Serve()
			r.sh("echo")
			r.equal(r.Guest().Config.Snapshot, "")
			r.Until("a new snapshot", func() bool { return len(r.snapshots()) == 1 && !exists(marker) })
		})
	}
}

func TestAnEscapeAlertDropsTheSnapshot(t *testing.T) {
	r := withSnapshot(t, machine.DefaultDeadlines, func(context.Context) error { return nil })
	marker := r.snapshots()[0] + "/old"
	r.check(touch(marker))
	r.Serve()
	command := r.process(r.Launch(r.Script("sleep")))
	r.equal(exists(marker), true)
	r.check(command.Observe(wire.Observation{Seen: wire.Denied, Layer: "made-up"}))
	r.Until("the pause", r.Guest().Paused)
	r.check(r.Stop())
	r.equal(exists(marker), false)
}

func TestABootThatHangsFailsWhatWaitsForIt(t *testing.T) {
	waiting := make(chan struct{})
	hypervisor := &vmtest.Hypervisor{OnStart: func(ctx context.Context, _ vm.Config) error {
		<-waiting
		return hang(ctx)
	}}
	r := start(t, options{Hypervisor: hypervisor, Deadlines: deadlines(func(d *machine.Deadlines) { d.Boot = soon })})
	result := r.runInBackground(r.Script("echo"))
	r.awaitState("1", control.Starting)
	close(waiting)
	r.contains(result().err, "the VM did not start: the guest was not ready after 30ms")
	r.contains(r.Stop(), "the VM did not start")
}
