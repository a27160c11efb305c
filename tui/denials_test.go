//go:build linux

package tui

import (
	"fmt"
	"strings"
	"testing"

	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
)

func (r *rig) observe(seen wire.Observation) {
	r.t.Helper()
	r.check(r.process("1").Observe(seen))
}

func deniedMkdir(path string) wire.Observation {
	return wire.Observation{Seen: wire.Denied, Layer: string(event.Mount), Call: "mkdir", Target: path, Errno: "EROFS"}
}

func TestRoutineIsOneKeyFromView(t *testing.T) {
	t.Parallel()
	r := shell(t, 140, 40)
	r.observe(wire.Observation{Seen: wire.Denied, Layer: string(event.Seccomp), Call: "io_uring_setup", Count: 3, Process: wire.Process{Exe: "/usr/bin/node"}})
	r.observe(wire.Observation{Seen: wire.Lost, Count: 7})
	r.observe(deniedMkdir("/opt/" + strings.Repeat("deep/", 40) + "\x1b[2Jend"))
	r.see("7 dropped · 3 routine", "create /", `/\x1b[2Jend`)
	r.gone("io_uring_setup")
	r.press(prefix + "Dr")
	r.see("io_uring_setup")
}

func TestAFoldedRowSaysOnlyWhatIsTrueOfAll(t *testing.T) {
	t.Parallel()
	r := shell(t, 200, 40)
	r.press(prefix + "E-a.test\r")
	r.see("deny  a.test")
	r.press("q")
	for _, flag := range []string{"-first", "-second"} {
		denial := deniedMkdir("/opt/tool")
		denial.Process = wire.Process{Exe: "/usr/bin/mkdir", Command: []string{"mkdir", flag}}
		r.observe(denial)
		r.fetch("GET", "https://a.test/api?"+flag).gets(403)
	}
	r.see("mkdir ×2", "GET /api?…")
	r.gone("-second")
}

func TestAGrantNeedsAYesAndAShellJoinsTheCage(t *testing.T) {
	t.Parallel()
	r := shell(t, 140, 40)
	r.observe(deniedMkdir("/opt/tool"))
	r.see("create /opt/tool")
	r.press(prefix + "D\r")
	r.see("atelier why", "Fix", "a allow")
	r.press("a")
	r.see("Add this to atelier.toml?", `writable = ["/opt/tool"]`)
	r.equal("the file before the yes", r.projectFile(config.FileName), "")
	r.press("y")
	r.equal("who accepted", r.decided("grant").By, "me")
	r.contains(r.projectFile(config.FileName), `writable = ['/opt/tool']`)
	r.see("━ Denials")
	r.gone("atelier why")
	r.press("t")
	r.see("2 shell")
	r.equal("the cage that the shell joined", r.process("2").Request.Join, "1")
}

func TestAWatcherSeesAPauseAndOnlyTheOwnerLiftsIt(t *testing.T) {
	t.Parallel()
	r := shell(t, 140, 40)
	watcher := r.open(140, 40, Options{Watch: true})
	watcher.see("shell$")
	const hostsInAScan = 20
	for i := range hostsInAScan {
		r.observe(wire.Observation{Seen: wire.LookedUp, Target: fmt.Sprintf("host-%d.test", i)})
	}
	watcher.see("Paused  scanning", "1 shell is frozen", "1 alert")
	cage := r.process("1")
	r.until("the freeze", cage.Frozen)
	watcher.press(prefix + "r")
	watcher.see("only the owner")
	watcher.press(prefix + "!")
	watcher.see("━ Alerts", "destinations")
	watcher.gone("1 alert")
	r.equal("frozen", cage.Frozen(), true)

	r.see("r resume")
	r.press(prefix + "r")
	r.until("the cage to run", func() bool { return !cage.Frozen() })
	r.gone("is frozen")
}

func TestOneKeyPausesEverythingAndLeavingSaysSo(t *testing.T) {
	t.Parallel()
	r := shell(t, 140, 40)
	console := r.request()
	console.Console = "me"
	r.Launch(*console)
	r.see("root console used")
	r.press(prefix + " ")
	r.see("Every cage is frozen")
	r.until("the freeze", r.process("1").Frozen)
	r.press(prefix + "d")
	r.contains(r.left(), "Work is paused")
	r.equal("the session's state", r.Session("1").State, control.Paused)
}
