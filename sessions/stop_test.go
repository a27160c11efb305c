//go:build linux

package sessions_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"atelier/guest/wire"
	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/machine"
	"atelier/sessions/workspace/review"
	"atelier/vm/vmtest"
)

func TestAStopEndsTheSessionsBeforeTheGuest(t *testing.T) {
	r := start(t, options{})
	result := r.runInBackground(r.Script("write late.txt kept; sleep"))
	guest := r.Guest()
	r.Until("the write", func() bool { return errorOf(os.Stat(guest.Workspace("main")+"/late.txt")) == nil })
	_, watching, err := control.Watch.Open(t.Context(), r.Client, control.WatchRequest{})
	r.check(err)
	defer watching.Close()
	lastUpdate := inBackground(r, func() (last control.Update) {
		for update := (control.Update{}); watching.Receive(&update) == nil; update = (control.Update{}) {
			last = update
		}
		return last
	})

	ask(r, control.Stop.Call, control.Nothing{})
	r.equal(guest.Off(), true)
	r.equal(result(), outcome{code: 137, reason: "the workstation was stopped"})
	calls := guest.Calls()
	r.equal(calls[len(calls)-1].Method, "shutdown")
	r.equal(r.story(), "1 session start, operator stop, 1 session exit")
	last := lastUpdate().State
	r.equal(last.Phase, control.Stopped)
	r.equal(last.Workspaces.Workspaces[0].Changes, 1)
	r.equal(errorOf(control.Describe.Call(t.Context(), r.Client, control.Nothing{})), control.ErrNotRunning)

	// The lock is free by the time that Stop is answered.
	r.Serve()
	r.equal(r.sh("cat late.txt"), "kept\n")
}

func TestCallsThatRaceAStopAreWholeOrRefused(t *testing.T) {
	r := start(t, options{})
	r.sh("write a.txt one; write b.txt two")
	all := ask(r, control.Review.Call, review.Request{}).All("me")
	results := make(chan error)
	const rules = 8
	for i := range rules {
		go func() {
			results <- errorOf(control.AddRule.Call(t.Context(), r.Client, control.RuleRequest{Rule: string(rune('a'+i)) + ".example.test"}))
		}()
	}
	applied := inBackground(r, func() error { return errorOf(control.Apply.Call(t.Context(), r.Client, all)) })
	_ = receive(r, results)
	r.check(r.Stop())
	for range rules - 1 {
		_ = receive(r, results)
	}

	// Whatever took effect is in the journal, and an apply is all or nothing.
	saved := must(r.Project.Rules(config.Config{}))
	r.equal(strings.Count(r.story(), "operator allow"), len(saved))
	want := ""
	if applied() == nil {
		want = "one\ntwo\n"
	}
	r.equal(r.projectFile("a.txt")+r.projectFile("b.txt"), want)
	r.equal(strings.Contains(r.story(), "apply"), want != "")
}

func TestAGuestCannotHoldUpAStop(t *testing.T) {
	r := start(t, options{Hypervisor: stalling(wire.Shutdown), Deadlines: deadlines(func(d *machine.Deadlines) { d.Shutdown = soon })})
	guest := r.Guest()
	ask(r, control.Stop.Call, control.Nothing{})
	r.equal(guest.Off(), true)
	r.check(r.Stop())
}

func TestAGuestCannotHoldUpAKill(t *testing.T) {
	// The command closes its output, and then the guest says no more of it.
	release := make(chan struct{})
	hypervisor := stalling(wire.Signal)
	hypervisor.Programs = map[string]vmtest.Program{"stubborn": func(*vmtest.Process) int { <-release; return 0 }}
	r := start(t, options{Hypervisor: hypervisor, Deadlines: deadlines(func(d *machine.Deadlines) { d.Kill = soon })})
	defer close(release)
	result := r.runInBackground(r.Request("stubborn"))
	r.process("1")
	ask(r, control.Kill.Call, "1")
	ended := result()
	r.equal(ended.code, control.OwnFailure)
	r.contains(ended.reason, "the guest did not confirm the end of session 1")
	// Nothing would record the command or freeze it, so the VM is paused.
	r.equal(r.alerts(), "[unconfirmed-kill]")
	r.equal(r.Guest().Paused(), true)
}

func TestASessionEndsWithItsClient(t *testing.T) {
	r := start(t, options{})
	ctx, hangUp := context.WithCancel(t.Context())
	result := inBackground(r, func() outcome { return r.try(ctx, r.Script("sleep")) })
	command := r.process("1")
	hangUp()
	result()
	receive(r, command.Done())
	r.Until("its end", func() bool { return len(r.State().Sessions) == 0 })
	r.equal(r.Events()[1].Reason, "cancelled: the command that asked for it has gone")
}

func TestAVMThatDiesFailsTheWorkstation(t *testing.T) {
	r := start(t, options{})
	result := r.runInBackground(r.Script("sleep"))
	r.process("1")
	var phases []control.Phase
	watching := make(chan struct{})
	watched := inBackground(r, func() error {
		return control.Follow(t.Context(), r.Client, control.WatchRequest{}, func(update control.Update) {
			if phases == nil {
				close(watching)
			}
			phases = append(phases, update.State.Phase)
		})
	})
	receive(r, watching)
	r.Hypervisor.Guest().PowerOff()
	ended := result()
	r.equal(ended.code, control.OwnFailure)
	r.contains(ended.reason, "the VM has gone")
	_ = watched()
	r.equal(slices.Compact(phases), "[running failed]")
	r.contains(r.Stop(), "the VM has gone: the guest turned itself off")
}

func TestTheSessionsOfAWorkstationThatCrashedGetAnEnd(t *testing.T) {
	r := start(t, options{})
	r.sh("echo")
	marker := r.Project.State + "/workstation.running"
	left := must(os.ReadFile(marker))
	r.check(r.Stop())
	r.equal(exists(marker), false)

	// What a crash leaves: the marker, and a start with no end.
	r.check(os.WriteFile(marker, left, 0o600))
	r.check(journal.Append(r.Project.JournalDir(), event.Event{Kind: event.Session, Session: "7", Action: event.Start}))
	r.Serve()
	r.equal(r.story(), "1 session start, 1 session exit, 7 session start, 7 session exit")
}

func TestASecondWorkstationLeavesTheFirstAlone(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(r.Script("sleep"))
	listened := false
	r.check(sessions.Serve(t.Context(), sessions.Options{Project: r.Project, Listening: func() { listened = true }}))
	r.equal(listened, true)
	r.equal(r.Session(id).ID, id)
}

func TestAFailureBeforeTheBootIsReportedAndFreesTheProject(t *testing.T) {
	r := newRig(t, options{})
	var heard error
	err := sessions.Serve(t.Context(), sessions.Options{Project: r.Project, VMM: "nonesuch", Failed: func(err error) { heard = err }})
	r.contains(err, `no back end named "nonesuch"`)
	r.equal(errors.Is(heard, err), true)
	r.Serve()
	r.sh("echo")
}
