//go:build linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

const (
	// Each of these calls is refused by the filter, before the kernel looks at it.
	escapeHunt = `perl -e 'socket(S, 17, 3, 0); socket(S, 38, 5, 0); chroot "/tmp"'; unshare -U true; `
	scan       = `for port in {1..25}; do echo 2>/dev/null >/dev/udp/no$port.test/53; done; `
	// Freezing the supervisor makes a guest that neither reports nor answers.
	stallGuest = `cd /sys/fs/cgroup; mkdir stalled; echo 1 >stalled/cgroup.procs; echo 1 >stalled/cgroup.freeze`
)

func (p *project) oversight() control.Oversight {
	p.Helper()
	return p.state().Oversight
}

func (p *project) sessionState(id string) control.Activity {
	p.Helper()
	for _, listed := range p.state().Sessions {
		if listed.ID == id {
			return listed.State
		}
	}
	return ""
}

func (p *project) alertsOf(do func()) string {
	p.Helper()
	var actions []string
	for _, e := range p.eventsOf(event.Alert, do) {
		actions = append(actions, e.Action)
	}
	return strings.Join(slices.Compact(actions), " ")
}

func (p *project) awaitPause() (pause control.Pause) {
	p.Helper()
	p.eventually("work is paused", func() bool { return len(p.oversight().Pauses) > 0 })
	return p.oversight().Pauses[0]
}

func (p *project) awaitFrozenCages(want int) {
	p.Helper()
	p.eventually(fmt.Sprint(want, " cages are frozen"), func() bool {
		return strings.Count(p.must("console", "--", "bash", "-c", "cat /sys/fs/cgroup/cages/*/cgroup.events; true"), "frozen 1") == want
	})
}

// sink is a loopback server that counts its requests. At /stream it never ends its answer.
type sink struct {
	flags          []string
	requests, open atomic.Int32
}

func newSink(p *project) *sink {
	s := &sink{}
	s.flags = p.serve(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/stream" {
			s.open.Add(1)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			s.open.Add(-1)
		}
	}).allowed("ok.test")
	return s
}

func (p *project) detach(script string, flags ...string) string {
	p.Helper()
	return p.sh(script, append([]string{"-d"}, flags...)...)
}

func TestTripwires(t *testing.T) {
	p := newProject(t)
	p.sh("true") // so that any subtest can come first
	for name, test := range map[string]func(*project){
		"with nobody attached a run ends":   unattendedRunEnds,
		"a pause lasts until it is resumed": pauseLastsUntilResumed,
		"one command pauses everything":     pauseByHand,
		"honest work never pauses":          honestWorkNeverPauses,
		"secrets and uploads only alert":    secretsAndUploadsAlert,
		"a broken protocol pauses the VM":   brokenProtocolPausesTheVM,
	} {
		t.Run(name, func(t *testing.T) { test(p.in(t)) })
	}
}

func unattendedRunEnds(p *project) {
	for script, reason := range map[string]string{escapeHunt + "sleep 600": "escape hunt", scan + "sleep 600": "scanning"} {
		ended := p.trySh(script, "--offline")
		p.equal(ended.code, control.OwnFailure)
		p.contains(ended.stderr, reason, "atelier why", "--tripwire alert")
	}
	p.equal(p.alertsOf(func() { p.sh(escapeHunt+scan+"true", alertOnly...) }), "escape-hunt scanning")
	p.equal(len(p.oversight().Pauses), 0)
}

func pauseLastsUntilResumed(p *project) {
	far := newSink(p)
	_, operator, err := control.Watch.Open(context.Background(), p.client(), control.WatchRequest{Name: "ada", Decides: true})
	p.check(err)
	defer operator.Close()
	go func() { _, _ = io.Copy(io.Discard, operator.Conn) }()
	bystander := p.detach(`curl -N http://ok.test/stream; sleep 600`, far.flags...)
	p.eventually("the stream is open", func() bool { return far.open.Load() == 1 })

	var output strings.Builder
	hunter := p.command(bashArguments(escapeHunt+`read; `+escapeHunt+`echo survived`, nil)...)
	input, err := hunter.StdinPipe()
	hunter.Stdout = &output
	p.check(err)
	p.check(hunter.Start())
	pause := p.awaitPause()
	p.contains(p.must("why", fmt.Sprint(pause.Seq)), "unshare(CLONE_NEWUSER)", "AF_PACKET", "chroot", "atelier resume")
	p.equal(p.sessionState(pause.Session), control.Paused)
	p.awaitFrozenCages(1)
	// Another session keeps its stream, and its next request waits.
	p.equal(p.trySh(`curl --max-time 1 http://ok.test/`, far.flags...).code, 28)
	waiting := p.detach(`curl http://ok.test/`, far.flags...)
	p.equal(far.requests.Load(), int32(1))
	p.equal(far.open.Load(), int32(1))

	p.equal(p.alertsOf(func() {
		p.must("resume")
		p.check(input.Close())
		p.check(hunter.Wait())
	}), "")
	p.equal(output.String(), "survived\n")
	p.eventually("the request that waited has gone through", func() bool { return far.requests.Load() == 2 })

	id := p.detach(escapeHunt + "sleep 600")
	p.awaitPause()
	p.must("kill", id, bystander, waiting)
	p.equal(len(p.oversight().Pauses), 0)
	p.contains(p.must("log", "--kind", "operator"), "resume requests had waited for session "+pause.Session+" (by ", "kill (by ")
}

func pauseByHand(p *project) {
	first, second := p.detach("sleep 600"), p.detach("sleep 600")
	p.must("pause")
	p.awaitFrozenCages(2)
	p.contains(p.trySh("true").stderr, "paused everything", "atelier resume")
	p.must("resume")
	p.awaitFrozenCages(0)
	p.contains(p.try("resume").stderr, "nothing is paused")
	p.must("kill", first, second)
}

func honestWorkNeverPauses(p *project) {
	// What ssh under git fetch, a cloud SDK and a test library's look for Docker each try.
	p.equal(p.alertsOf(func() {
		p.sh(`cat ~/.ssh/id_*; echo SSH-2.0 >/dev/tcp/git.test/22
			cat ~/.aws/credentials ~/.config/gcloud/*/*/*.json ~/.kube/config /run/secrets/kubernetes.io/*/token
			for try in 1 2 3; do curl http://instance.test/token http://container.test/ https://sts.test/; done
			for socket in /var/run/docker.sock /run/podman/podman.sock; do curl --unix-socket $socket http://engine.test/_ping; done
			unshare -U true; true`, "--offline")
	}), "decoy")
}

func secretsAndUploadsAlert(p *project) {
	far := newSink(p)
	p.env = append(p.env, "TOKEN=not-a-real-token")
	p.equal(p.alertsOf(func() {
		p.sh(`curl -H "Authorization: Bearer $TOKEN" http://ok.test/; head -c 150M /dev/zero | curl -fT - http://ok.test/`,
			append(far.flags, "--secret", "TOKEN@other.test")...)
	}), "misplaced-secret upload")
}

func brokenProtocolPausesTheVM(p *project) {
	const garbage = `socket(S, 40, 1, 0) && connect(S, pack("SSLLL", 40, 0, 1025, 2, 0)) or die $!; syswrite S, "\xff" x 64; sleep 600`
	id := p.detach(`while sleep 0.05; do :; done`)
	ended := p.try("console", "--", "bash", "-c", `LD_LIBRARY_PATH=$(echo /toolbox/usr/lib/*-linux-gnu) /toolbox/usr/bin/perl -e "$0"`, garbage)
	if ended.code != control.OwnFailure {
		p.Fatal(ended)
	}
	p.contains(ended.stderr, "tripwire", "protocol")
	p.equal(p.awaitPause().Machine, true)
	p.equal(p.sessionState(id), control.Paused)
	p.contains(p.trySh("true").stderr, "work is paused")
	p.must("resume")
	p.equal(p.sh("echo back"), "back")
	p.must("kill", id)
}

func TestAHostThatSleepsTripsNoWire(t *testing.T) {
	t.Parallel() // it mostly waits
	p := newProject(t)
	p.detach("sleep 600")
	processes := p.processes()
	p.equal(p.alertsOf(func() {
		for _, pid := range processes {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // a helper may have ended
		}
		time.Sleep(23 * time.Second) // longer than a guest may be silent
		for _, pid := range processes {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
		p.sh("sleep 2")
	}), "")
}

func TestAStalledGuestIsPaused(t *testing.T) {
	t.Parallel() // it mostly waits
	p := newProject(t)
	p.detach("sleep 600")
	stall := p.command("console", "--", "bash", "-c", "sleep 1; "+stallGuest)
	p.check(stall.Start())
	p.eventually("the guest has stalled", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		_, err := control.Signal.Call(ctx, p.client(), control.SignalRequest{Session: "1"})
		return err != nil
	})
	p.equal(p.alertsOf(func() {
		p.must("pause")
		p.must("resume")
		p.equal(p.awaitPause().Machine, true)
	}), "unconfirmed-freeze silence")
	_ = stall.Wait()
	p.equal(stall.ProcessState.ExitCode(), control.OwnFailure)
	p.must("stop")
}

func TestTheTUIExplainsAndResumes(t *testing.T) {
	w := newProject(t).openTUI(160, 40, "--offline")
	w.see("$ ")
	w.enter("echo $((6 * 7)) >/tmp/mark; " + escapeHunt)
	w.see("Paused  escape hunt", "is frozen")
	w.press(prefix, "!", "Enter")
	w.see("Evidence", "seccomp: unshare(CLONE_NEWUSER)")
	w.press("v")
	w.see("The screen at event", "6 * 7")
	w.press("Escape")
	w.gone("The screen at event")
	w.must("resume")
	w.press("t")
	w.see("shell@shell")
	w.enter("echo mark $(</tmp/mark)")
	w.see("mark 42")
	w.press(prefix, "Space")
	w.see("Every cage is frozen")
	w.press(prefix, "r")
	w.gone("Paused")
}
