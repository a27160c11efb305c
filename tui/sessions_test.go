//go:build linux

package tui

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/sessionstest"
	"atelier/vm"
	"atelier/vm/vmtest"
)

func (r *rig) sized(id string, cols, rows int) {
	r.t.Helper()
	p := r.process(id)
	r.until("the size", func() bool { return *p.Size() == control.Size{Cols: cols, Rows: rows} })
}

func TestASessionHasItsPanesSizeFromTheStart(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 40)
	r.equal("the first size", *r.process("1").Request.Terminal, control.Size{Cols: 74, Rows: 36})
	r.see("Egress", "Denials", "will appear here")
	r.press(prefix + "z")
	r.sized("1", 118, 36)
	r.press(prefix + "z")
	r.sized("1", 74, 36)
	r.see("Egress")
}

func TestSessionsOpenSwitchAndClose(t *testing.T) {
	t.Parallel()
	r := shell(t, 160, 24)
	r.press(prefix + "Cvim 'a b'\rearly")
	r.see("vim$", "2 vim")
	r.read("2", "early")
	r.equal("the argument", r.process("2").Request.Command[1], "a b")
	r.press(prefix + "1one" + prefix + "ntwo" + prefix + prefix)
	r.read("1", "one")
	r.read("2", "two\x1c")
	r.press(prefix + "%" + prefix + "x")
	r.see("End the session?", "vim$", "shell$")
	first := r.process("1")
	r.press("y")
	r.gone("shell$")
	r.until("the shell's end", func() bool { return first.Err() != nil })
	_, err := control.Signal.Call(t.Context(), r.Client, wire.SignalRequest{Session: "2", Signal: 3})
	r.check(err)
	r.see("exited 131", "vim$")
	r.press("\r")
	r.equal("the farewell", r.left(), "")
}

func TestDetachWorksInEveryEncodingAndRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	r.Launch(*r.request())
	for _, keys := range []string{prefix + "d", "\x1b[92;5ud", "\x1b[92;133u\x1b[100u", "\x1b[27;5;92~d"} {
		w := r.open(80, 24, Options{})
		w.see("shell$")
		w.press(keys)
		r.contains(w.left(), "Still running: shell")
		w.checkRestored()
	}
	r.check(r.process("1").Err())
}

func TestAFailedBootIsReported(t *testing.T) {
	t.Parallel()
	fail := make(chan struct{})
	r := newRig(t, sessionstest.Options{Hypervisor: &vmtest.Hypervisor{OnStart: func(ctx context.Context, _ vm.Config) error {
		select {
		case <-fail:
		case <-ctx.Done():
		}
		return errors.New("no kernel\n\x1b[2Jpanic")
	}}})
	r.open(80, 24, Options{Start: r.request()}).see("Starting the workstation", "1 shell")
	close(fail)
	r.contains(r.left(), "no kernel\n"+`\x1b[2Jpanic`)
}

func TestNoColor(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Settings: `deny = ["a.test"]`})
	r.open(120, 40, Options{Start: r.request()}, withEnvironment("NO_COLOR=1")).see("shell$")
	r.fetch("GET", "https://a.test/").gets(403)
	r.see("✗ a.test", "○ idle", "┏━ shell", "╭─ Egress")
	colour := regexp.MustCompile(`\x1b\[([0-9:]*;)*([349][0-8]|10[0-7])([;:][0-9;:]*)?m`)
	r.equal("the first colour", colour.FindString(r.sent()), "")
}

func TestASessionOutOfSightCallsItsUser(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	r.Launch(*r.request("coder"))
	r.Launch(*r.request())
	r.open(120, 40, Options{Notify: "desktop"}, withEnvironment("TERM_PROGRAM=iTerm.app")).see("2 shell", "shell$")
	r.print("1", "\a")
	r.see("coder ◆ waiting for you")
	r.until("a notification", func() bool { return strings.Contains(r.sent(), "coder is waiting for you") })
}

// It does not run in parallel, since it silences os.Stderr.
func TestAPanicRestoresTheTerminal(t *testing.T) {
	r := newRig(t, sessionstest.Options{})
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	r.check(err)
	defer null.Close()
	defer func(usual *os.File) { os.Stderr = usual }(os.Stderr)
	os.Stderr = null
	panicAtF9 := tea.WithFilter(func(model tea.Model, msg tea.Msg) tea.Msg {
		if key, pressed := msg.(tea.KeyPressMsg); pressed && key.Code == tea.KeyF9 {
			model.(*app).spawn(func() { panic("in a goroutine") })
		}
		return msg
	})
	r.open(80, 24, Options{Start: r.request()}, panicAtF9).see("shell$")
	r.press("\x1b[20~")
	r.contains(r.left(), "panic")
	r.checkRestored()
}
