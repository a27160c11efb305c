package tui

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

var update = flag.Bool("update", false, "write docs/keys.md anew")

// keyReference returns the manual's page on keys, made from the bindings themselves.
func keyReference() string {
	var page strings.Builder
	page.WriteString("# Keys\n\nWhile a session's terminal has the keyboard, every key but the prefix goes to its program.\n" +
		"[Supervising sessions](supervising.md) says how to change the prefix, and what the mouse does.\n")
	for _, group := range newApp(context.Background(), Options{Prefix: defaultPrefix}).keyGroups() {
		fmt.Fprintf(&page, "\n## %s\n\n| Key | Does |\n|---|---|\n", strings.Replace(group.title, defaultPrefix, "`"+defaultPrefix+"`", 1))
		for _, b := range group.keys {
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(b.shownKeys(), " ", "` `"), b.help)
		}
	}
	return page.String()
}

func TestKeyReference(t *testing.T) {
	const path = "../docs/keys.md"
	if *update {
		if err := os.WriteFile(path, []byte(keyReference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, _ := os.ReadFile(path); strings.ReplaceAll(string(page), "\r\n", "\n") != keyReference() {
		t.Error("docs/keys.md is stale; run `go test ./tui -run KeyReference -update`")
	}
}

func TestNoKeyAfterThePrefixHasTwoMeanings(t *testing.T) {
	meanings := map[string]string{}
	for _, b := range newApp(t.Context(), Options{Prefix: defaultPrefix}).bindings {
		for key := range strings.FieldsSeq(b.keys) {
			if other, taken := meanings[key]; taken {
				t.Errorf("%s means %q and %q", key, other, b.help)
			}
			meanings[key] = b.help
		}
	}
}

// Every view is drawn at every size, with each line exactly as wide as the window.
func TestEveryViewFitsEveryWindow(t *testing.T) {
	state := control.State{Project: "/a/世界", VMM: "qemu", Accelerator: "tcg", Phase: control.Running}
	for _, id := range strings.Split("abcdefghijklmnopqrstuvwxyz", "") {
		state.Sessions = append(state.Sessions, control.Session{
			ID: id, Name: "名前 " + id, State: control.Waiting, Foreground: strings.Repeat("\x1b[2J世", 40), Usage: []control.Usage{{CPU: 2}},
		})
	}
	events := []event.Event{
		{Seq: 1, Session: "z", Kind: event.Egress, Verdict: event.Deny, Target: strings.Repeat("世", 200)},
		{Seq: 2, Session: "y", Kind: event.Denial, Target: strings.Repeat("/世\n", 200)},
	}
	keys := []string{""}
	for _, b := range newApp(t.Context(), Options{}).bindings {
		keys = append(keys, strings.Fields(b.keys)[0])
	}
	for _, key := range keys {
		a := newApp(t.Context(), Options{Prefix: defaultPrefix})
		a.Update(tea.WindowSizeMsg{Width: 100, Height: 30})
		a.Update(control.Update{State: state, Events: events})
		a.prefixed = true
		a.Update(tea.KeyPressMsg{Text: key})
		for _, size := range [][2]int{{1, 1}, {3, 4}, {20, 6}, {79, 17}, {80, 24}, {109, 18}, {120, 40}, {400, 90}} {
			a.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
			lines := strings.Split(a.View().Content, "\n")
			for y, line := range lines {
				if width := ansi.StringWidth(line); size[0] >= 20 && width != size[0] || len(lines) != size[1] {
					t.Fatalf("after %q at %v, line %d of %d is %d wide:\n%s", key, size, y, len(lines), width, ansi.Strip(a.View().Content))
				}
			}
		}
	}
}

func TestNoColor(t *testing.T) {
	r := newRig(t)
	r.environment = []string{"NO_COLOR=1"}
	r.open(120, 40, Options{Start: &control.StartRequest{}}).see("shell$")
	r.emit(event.Event{Kind: event.Egress, Verdict: event.Deny, Target: "no.test:443"})
	r.see("✗ no.test", "○ idle", "┏━ shell", "╭─ Egress")
	if colour := regexp.MustCompile(`\x1b\[([0-9:]*;)*([349][0-8]|10[0-7])([;:][0-9;:]*)?m`).FindString(r.sent()); colour != "" {
		t.Errorf("the terminal was sent %q", colour)
	}
}

func TestASessionOutOfSightCallsItsUser(t *testing.T) {
	r := newRig(t)
	r.environment = []string{"TERM_PROGRAM=iTerm.app"}
	r.addSession(control.StartRequest{Command: []string{"claude"}})
	r.addSession(control.StartRequest{})
	r.open(120, 40, Options{Notify: "desktop"}).see("2 shell")
	r.press(prefix + "2")
	r.see("shell$")
	r.change(func(s *control.State) { s.Sessions[0].State = control.Waiting })
	r.see("claude ◆ waiting for you")
	r.until("a notification", func() bool { return strings.Contains(r.sent(), "claude is waiting for you") })
}

func TestAPanicRestoresTheTerminal(t *testing.T) {
	stderr := os.Stderr
	defer func() { os.Stderr = stderr }()
	os.Stderr, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	r := newRig(t)
	r.filter = func(model tea.Model, msg tea.Msg) tea.Msg {
		if key, pressed := msg.(tea.KeyPressMsg); pressed && key.Code == tea.KeyF9 {
			model.(*app).spawn(func() { panic("in a goroutine") })
		}
		return msg
	}
	r.open(80, 24, Options{Start: &control.StartRequest{}}).see("shell$")
	r.press("\x1b[20~")
	if farewell := strings.Join(<-r.left, ""); !strings.Contains(farewell, "panic") {
		t.Errorf("left with %q", farewell)
	}
	if frame := r.outer.Frame(); frame.Alternate || frame.Mouse || !frame.Cursor.Visible || r.outer.Prompting() {
		t.Errorf("left the terminal as %+v", frame.Display)
	}
}
