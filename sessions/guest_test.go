//go:build linux

package sessions_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/machine"
	"atelier/vm/vmtest"
)

func TestADenialReachesTheJournalTheCageAndWhy(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(onTerminal(r.Request()))
	terminal := r.attach(r.Client, id)
	// Output and events travel apart, so the text is awaited first.
	r.check(terminal.Send(control.Input{Paste: []byte("echo before\r")}))
	r.awaitText(terminal, "before")
	r.check(terminal.Send(control.Input{Paste: []byte("deny /opt/tool/x\rGET https://a.test/\r")}))
	denial := r.event(func(e event.Event) bool { return e.Kind == event.Denial })
	r.equal([]any{denial.Session, denial.Layer, denial.Attempt()}, "[1 mount create /opt/tool/x]")
	r.Until("the cage's notes", func() bool {
		notes := r.process(id).File(spec.DenialsFile)
		return strings.Contains(notes, "/opt/tool/x") && strings.Contains(notes, "a.test")
	})
	r.contains(ask(r, control.Why.Call, denial.Seq).Title, "/opt/tool/x")
	r.Until("the recording", func() bool {
		screen, _ := control.ScreenAt.Call(t.Context(), r.Client, r.event(func(e event.Event) bool { return e.Kind == event.Egress }).Seq)
		return strings.Contains(screen, "before")
	})
}

func TestALyingGuestIsPaused(t *testing.T) {
	observing := func(seen wire.Observation) func(rig, *vmtest.Guest) {
		return func(r rig, g *vmtest.Guest) { r.check(g.Process("1").Observe(seen)) }
	}
	for evidence, lie := range map[string]func(rig, *vmtest.Guest){
		"unknown layer": observing(wire.Observation{Seen: wire.Denied, Layer: "made-up"}),
		"unknown kind":  observing(wire.Observation{Seen: "made-up"}),
		"unmarshal":     func(r rig, g *vmtest.Guest) { r.check(g.Report(map[string]int{"exits": 7})) },
		"second greeting": func(r rig, g *vmtest.Guest) {
			go wire.Hello.Call(r.Context(), g.DialHost, rpc.Nothing{}) //nolint:errcheck // the host's answer is the pause
		},
		`unknown type "ANY"`: func(r rig, g *vmtest.Guest) {
			go wire.LookUp.Call(r.Context(), g.DialHost, wire.LookUpRequest{Session: "1", Type: "ANY", Name: "a.test"}) //nolint:errcheck // as above
		},
		`unknown method "add-rule"`: func(r rig, g *vmtest.Guest) {
			go control.AddRule.Call(r.Context(), g.DialHost, control.RuleRequest{Rule: "a.test"}) //nolint:errcheck // as above
		},
	} {
		t.Run(evidence, func(t *testing.T) {
			r := start(t, options{})
			r.process(r.Launch(r.Script("sleep")))
			guest := r.Guest()
			lie(r, guest)
			r.Until("the pause", guest.Paused)
			r.contains(r.State().Oversight.Pauses, evidence)
			r.equal(r.Session("1").State, control.Paused)
			r.equal(len(ask(r, control.Rules.Call, control.Nothing{})), 0)
		})
	}
}

func TestTheGuestCanSpeakOnlyOfSessionsThatItWasGiven(t *testing.T) {
	r := start(t, withSetup("sleep"))
	result := r.runInBackground(allowing(r.Script("echo ran"), "a.test"))
	setup, guest := r.process("2"), r.Guest()
	for _, id := range []string{"1", "99", "1 (starting)"} {
		r.check(guest.Report(wire.Report{
			Observations: []wire.Observation{{Session: id, Seen: wire.Denied, Layer: "mount"}}, Exits: []wire.Exit{{Session: id, Code: 7}},
		}))
		conn := must(wire.Connect.Begin(t.Context(), guest.DialHost, wire.ConnectRequest{Session: id, Host: "a.test", Port: 443}))
		r.equal(errorOf(io.ReadAll(conn)), io.ErrUnexpectedEOF)
		r.check(conn.Close())
	}
	r.check(setup.Observe(wire.Observation{Seen: wire.Executed}))
	r.event(func(e event.Event) bool { return e.Action == "exec" })
	r.equal(r.story(), "1 session start, 2 session start, 2 session exec")
	r.equal(r.Session("1").State, control.Starting)
	ask(r, control.Kill.Call, "1")
	result()
}

func TestTheGuestsClaimsAreBounded(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(r.Script("sleep"))
	long := strings.Repeat("é", 50_000)
	r.Guest().Silence()
	r.Until("the sample", func() bool {
		r.check(r.Guest().Report(wire.Report{Usage: []wire.Usage{{Session: id, Foreground: long, Memory: -5, CPU: -time.Hour}}}))
		return r.Session(id).Foreground != ""
	})
	r.equal(len(r.Session(id).Foreground) < 300, true)
	r.equal(r.Session(id).Usage[0], control.Usage{})
	r.equal(r.Session(id).State, control.Idle)

	r.check(r.Guest().Report(wire.Report{Exits: []wire.Exit{{Session: id, Code: 0x1234, Reason: long}, {Session: id}}}))
	r.Until("its end", func() bool {
		_, _ = control.Signal.Call(t.Context(), r.Client, control.SignalRequest{Session: id, Signal: 9}) // which closes its output
		return r.Session(id).State == control.Exited
	})
	r.equal(*r.Session(id).ExitCode, 0x34)
	r.equal(len(r.Session(id).Reason) < 1100, true)
}

func TestAWrongClockIsSet(t *testing.T) {
	r := start(t, options{})
	r.check(r.Guest().Report(wire.Report{Clock: time.Now().Add(-time.Hour)}))
	r.Until("the call", func() bool { return len(r.calls("set-clock")) > 0 })
}

func TestAStalledCallHoldsUpNothingElse(t *testing.T) {
	r := start(t, options{Hypervisor: stalling(wire.SetNetwork), Deadlines: deadlines(func(d *machine.Deadlines) { d.Call = time.Hour })})
	id := r.Launch(r.Script("sleep"))
	told := inBackground(r, func() error {
		return errorOf(control.AddRule.Call(t.Context(), r.Client, control.RuleRequest{Rule: "tcp://192.0.2.7:5432", Session: id}))
	})
	r.Until("the call", func() bool { return len(r.calls("set-network")) > 0 })
	r.equal(len(ask(r, control.Rules.Call, control.Nothing{})), 1)
	r.sh("echo another session runs")
	ask(r, control.Kill.Call, id)
	r.check(r.Stop())
	// If the stalled call was the start's own, the rule's turn comes after the kill, with no cage left to tell.
	if err := told(); err != nil {
		r.contains(err, "the workstation was stopped")
	}
}

func TestACallThatIsNotAnsweredFails(t *testing.T) {
	r := start(t, options{Hypervisor: stalling(wire.Signal), Deadlines: deadlines(func(d *machine.Deadlines) { d.Call = soon })})
	id := r.Launch(r.Script("sleep"))
	r.contains(errorOf(control.Signal.Call(t.Context(), r.Client, control.SignalRequest{Session: id, Signal: 2})), "no answer within 30ms")
}
