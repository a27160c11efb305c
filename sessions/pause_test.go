//go:build linux

package sessions_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/machine"
	"atelier/sessions/scratch"
	"atelier/vm/vmtest"
)

func TestPauseAndResume(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(allowing(r.Script("sleep"), "a.test"))
	console := r.Launch(onTerminal(control.StartRequest{Console: "me"}))
	command := r.process(id)
	r.contains(errorOf(control.Resume.Call(t.Context(), r.Client, "me")), "nothing is paused")

	ask(r, control.PauseAll.Call, "me")
	r.equal(command.Frozen(), true)
	r.equal(r.Session(id).State, control.Paused)
	r.equal(r.Session(console).State == control.Paused || r.process(console).Frozen(), false)
	r.contains(r.try(t.Context(), r.Script("echo")).err, "work is paused: me paused everything")

	// The host refuses egress by itself, should the guest only pretend to freeze.
	conn := must(wire.Connect.Begin(t.Context(), r.Guest().DialHost, wire.ConnectRequest{Session: id, Host: "a.test", Port: 80}))
	defer conn.Close()
	must(conn.Write([]byte("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n")))
	r.contains(readAll(conn), "work is paused")

	ask(r, control.Resume.Call, "me")
	r.equal(command.Frozen(), false)
	response := must(command.HTTP().Get("https://a.test/"))
	defer response.Body.Close()
	r.equal(response.StatusCode, 200)
	r.contains(r.story(), "operator pause", "operator resume")
}

func TestACommandDoesNotStartUnderAPauseThatBeganDuringItsStart(t *testing.T) {
	hypervisor, boot := slowBoot()
	r := start(t, options{Hypervisor: hypervisor})
	result := r.runInBackground(r.Script("echo ran"))
	r.Until("its admission", func() bool { return r.Session("1").Name == "sh" })
	ask(r, control.PauseAll.Call, "me")
	r.equal(r.Session("1").State, control.Paused)
	boot()
	r.Until("its workspace", func() bool { return len(r.State().Workspaces.Workspaces) == 1 })
	r.Until("it to say what it waits for", func() bool { return strings.Contains(r.State().Detail, "work is paused") })
	r.equal(r.calls("open"), "[]")
	ask(r, control.Resume.Call, "me")
	r.equal(result().output, "ran\n")
}

func TestATripwireFreezesOnlyItsSession(t *testing.T) {
	r := start(t, options{})
	scanner, other := r.Launch(r.Script("sleep")), r.Launch(r.Script("sleep"))
	r.check(scan(r, scanner))
	r.Until("the freeze", r.process(scanner).Frozen)
	r.equal(r.process(other).Frozen(), false)
	r.contains(r.State().Oversight.Pauses, "scanning")

	ask(r, control.Kill.Call, scanner)
	r.equal(len(r.State().Oversight.Pauses), 0)
}

func TestOtherSessionsWaitOutAPauseAndLoseNothing(t *testing.T) {
	arrived, release := make(chan string, 8), make(chan struct{})
	r := start(t, options{Services: scratch.Services{"model.test": http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		arrived <- request.URL.Path
		body, _ := io.ReadAll(request.Body)
		if request.URL.Path == "/stream" {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-release:
			case <-request.Context().Done():
			}
		}
		fmt.Fprint(w, "whole ", string(body))
	})}})
	scanner := r.process(r.Launch(allowing(r.Script("sleep"), "model.test")))
	agent := r.process(r.Launch(allowing(r.Script("sleep"), "model.test")))
	post := func(from *vmtest.Process, path string, body io.Reader) func() string {
		return inBackground(r, func() string {
			response, err := from.HTTP().Post("https://model.test"+path, "", body)
			if err != nil {
				return "cut"
			}
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			if err != nil || response.StatusCode != http.StatusOK {
				return "cut"
			}
			return string(answer)
		})
	}
	body, upload := io.Pipe()
	own, stream, uploading := post(scanner, "/stream", nil), post(agent, "/stream", nil), post(agent, "/upload", body)
	must(upload.Write([]byte("before, ")))
	for range 3 {
		receive(r, arrived)
	}

	r.check(scan(r, "1"))
	r.equal(own(), "cut")
	close(release)
	r.equal(stream(), "whole ") // an answer that was under way still comes in
	var resumed atomic.Bool
	next := post(agent, "/next", nil)
	must(upload.Write([]byte("during")))
	r.check(upload.Close())
	uploaded := inBackground(r, func() string { return fmt.Sprint(uploading(), " ", resumed.Load()) })
	late := r.Launch(r.Script("sleep"))
	r.contains(r.Session(late).Notes, "requests will wait, because work is paused")
	time.Sleep(soon) // for a request that would wrongly leave
	r.equal(len(arrived), 0)

	resumed.Store(true)
	ask(r, control.Resume.Call, "me")
	r.equal(next(), "whole ")
	r.equal(uploaded(), "whole before, during true")
}

func TestACommandThatHasFinishedKeepsItsExitCode(t *testing.T) {
	// The evidence and the end come in one report, as they do from a quick command. Its output is still on the way.
	printed, drained := make(chan struct{}), make(chan struct{})
	r := start(t, options{Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"quick": func(p *vmtest.Process) int {
		_, _ = fmt.Fprint(p.Stdout, "the last line")
		close(printed)
		<-drained
		return 0
	}}}})
	var output string
	ended := inBackground(r, func() (session control.Session) {
		output, session, _ = r.Workstation.Run(t.Context(), r.Request("quick"))
		return session
	})
	command := r.process("1")
	<-printed
	report := scanReport("1")
	report.Exits = []wire.Exit{{Session: "1", Code: 3}}
	r.check(r.Guest().Report(report))
	r.Until("the freeze", command.Frozen)
	command.Thaw() // it stands for the real guest's relay of output, which is outside the cage
	close(drained)
	session := ended()
	r.equal(output, "the last line")
	r.equal(fmt.Sprint(*session.ExitCode, session.Reason), 3)
	r.contains(session.EndNote, "a tripwire raised an alert: scanning", "--tripwire alert")
	r.equal(len(r.State().Oversight.Pauses), 0)
}

func TestATripwireEndsARunOnceNobodyCanResumeIt(t *testing.T) {
	r := start(t, options{})
	leave := r.attend()
	result := r.runInBackground(r.Script("sleep"))
	command := r.process("1")
	r.check(scan(r, "1"))
	r.Until("the freeze", command.Frozen)
	r.equal(r.Session("1").State, control.Paused)

	leave()
	ended := result()
	r.equal(ended.code, control.OwnFailure)
	r.contains(ended.reason, "ended by a tripwire, with nobody attached to decide: scanning")
	r.sh("echo the pause has gone with it")
}

func TestAPauseThatOutlivesItsSessionLastsUntilResume(t *testing.T) {
	r := start(t, options{})
	defer r.attend()()
	id := r.Launch(r.Script("sleep"))
	r.process(id)
	report := scanReport(id)
	report.Exits = []wire.Exit{{Session: id}}
	r.check(r.Guest().Report(report))
	r.Until("the pause", func() bool { return len(r.State().Oversight.Pauses) == 1 })

	other := r.Launch(allowing(r.Script("sleep"), "a.test"))
	r.contains(r.Session(other).Notes, "requests will wait")
	ask(r, control.Resume.Call, "me")
	response := must(r.process(other).HTTP().Get("https://a.test/"))
	defer response.Body.Close()
	r.equal(response.StatusCode, http.StatusOK)
}

func TestKillingAStartLiftsThePauseOfItsSetup(t *testing.T) {
	r := start(t, withSetup("sleep"))
	r.attend()
	result := r.runInBackground(r.Script("echo ran"))
	r.process("2")
	r.check(scan(r, "2"))
	r.awaitState("1", control.Paused)
	ask(r, control.Kill.Call, "1")
	r.equal(result().err, "the session was killed")
	r.equal(len(r.State().Oversight.Pauses), 0)
}

func TestAKillDuringAPauseOfTheVMIsDeliveredAtResume(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(r.Script("sleep"))
	r.check(r.process(id).Observe(wire.Observation{Seen: "made-up"}))
	r.Until("the pause", r.Guest().Paused)
	ask(r, control.Kill.Call, id)
	r.equal(r.calls("signal"), "[]")
	ask(r, control.Resume.Call, "me")
	r.Until("the signal", func() bool { return len(r.calls("signal")) > 0 })
}

func TestAlertOnlyPausesNothing(t *testing.T) {
	r := start(t, options{Settings: `tripwire = "alert"`})
	id := r.Launch(r.Script("sleep"))
	r.check(scan(r, id))
	r.check(r.process(id).Observe(wire.Observation{Seen: wire.Denied, Layer: "made-up"}))
	r.Until("both alerts", func() bool { return len(r.alerts()) == 2 })
	r.equal(len(r.State().Oversight.Pauses), 0)
}

func TestAFreezeThatIsNotConfirmedPausesTheVM(t *testing.T) {
	r := start(t, options{Hypervisor: stalling(wire.Freeze), Deadlines: deadlines(func(d *machine.Deadlines) { d.Freeze = soon })})
	id := r.Launch(r.Script("sleep"))
	ask(r, control.PauseAll.Call, "me")
	r.equal(r.Guest().Paused(), true)
	r.equal(r.alerts(), "[unconfirmed-freeze]")

	// Neither a kill nor a stop needs an answer from a VM that is paused.
	ask(r, control.Kill.Call, id)
	ask(r, control.Stop.Call, control.Nothing{})
	r.equal(r.calls("shutdown"), "[]")
}

func TestAPauseThatIsNotConfirmedStopsTheVM(t *testing.T) {
	r := start(t, options{Hypervisor: &vmtest.Hypervisor{OnPause: hang}, Deadlines: deadlines(func(d *machine.Deadlines) { d.Pause = soon })})
	guest := r.Guest()
	r.check(guest.Report("no report"))
	r.Until("the power to be cut", guest.Off)
	r.contains(r.Stop(), "it could not be paused or resumed: the hypervisor did not answer within 30ms")
}

func TestAHypervisorThatHangsIsStopped(t *testing.T) {
	hypervisor := &vmtest.Hypervisor{OnPause: hang, OnRetryWrites: hang}
	r := start(t, options{Hypervisor: hypervisor, Deadlines: deadlines(func(d *machine.Deadlines) {
		d.Heartbeat = time.Millisecond
		d.Pause = 2 * time.Second // twenty waits of that length would be more than the test's patience
	})})
	r.Until("the power to be cut", func() bool { return hypervisor.Guest() != nil && hypervisor.Guest().Off() })
	r.equal(r.alerts(), "[silence]")
}

func TestASilentGuestIsPausedUnlessTheDiskIsFull(t *testing.T) {
	hypervisor := &vmtest.Hypervisor{}
	hypervisor.SetDiskFull(true)
	r := start(t, options{Hypervisor: hypervisor, Deadlines: deadlines(func(d *machine.Deadlines) { d.Heartbeat = time.Millisecond })})
	guest := r.Guest()
	guest.Silence()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r.Until("the host to notice", func() bool { return r.try(ctx, control.StartRequest{Console: "me"}).err != nil })
	r.contains(r.try(ctx, control.StartRequest{Console: "me"}).err, "is full; the VM waits")
	time.Sleep(2 * soon) // many more heartbeats than a guest may miss
	r.equal(guest.Paused(), false)

	hypervisor.SetDiskFull(false)
	r.Until("the pause", guest.Paused)
	r.equal(r.alerts(), "[silence]")
	r.equal(r.State().Detail, "the VM is not answering")
	ask(r, control.Resume.Call, "me")
	r.equal(guest.Paused(), false)
}
