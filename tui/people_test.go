//go:build linux

package tui

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

// visit invites ada, and opens her window.
func (r *rig) visit() *window {
	r.t.Helper()
	_, invitation, err := control.Invite.Open(r.t.Context(), r.Client, []string{"ada"})
	r.check(err)
	r.t.Cleanup(func() { invitation.Close() })
	visitor := r.open(120, 30, Options{Name: "ada", Remote: true})
	visitor.see("shell$", "watching")
	r.see("with ada")
	return visitor
}

func TestAVisitorTypesOnlyWithTheKeyboardAndUntilRevoked(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	visitor := r.visit()
	visitor.press("x")
	visitor.see("You are watching")
	r.press(prefix + "s\r")
	visitor.see("you can type in 1")
	visitor.press("hello")
	r.read("1", "hello")

	// A visitor's paste is text, even where it names a file of this machine.
	file := filepath.Join(t.TempDir(), "private")
	r.check(os.WriteFile(file, nil, 0o600))
	visitor.press(pasted(file))
	r.read("1", file)

	r.see("ada can type in 1")
	r.gone("━ People")
	r.press(prefix + "sx")
	r.contains(visitor.left(), "ended your visit")
	r.equal("the number of invitations", len(r.State().Company.Invited), 0)
}

func TestAVisitorMarksARowForEveryone(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	visitor := r.visit()
	r.observe(deniedMkdir("/opt/tool"))
	visitor.see("create /opt/tool")
	visitor.press(prefix + "Dm")
	r.see("⚑ada")
	r.equal("who marked it", r.decided(control.MarkAction).By, "ada")
}

func TestAVisitorLandsOnTheOwnersSessionAndGetsTheExplanation(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	r.print("1", "the owner is here")
	newer := r.request()
	newer.Terminal = &control.Size{Cols: 80, Rows: 24}
	r.Launch(*newer)
	r.observe(deniedMkdir("/opt/tool"))
	visitor := r.visit()
	visitor.see("the owner is here", "create /opt/tool")
	visitor.press(prefix + "D\r")
	visitor.see("This path is mounted read-only", "Looks like")
	for _, owners := range []string{"Or allow", "try in its cage", "screen then"} {
		if strings.Contains(visitor.text(), owners) {
			t.Errorf("a visitor is offered %q", owners)
		}
	}
}

// recordedCall is a connection that notes which method is called on it, and then fails.
type recordedCall struct {
	net.Conn
	methods *[]string
}

func (c recordedCall) Close() error { return nil }

func (c recordedCall) Write(frame []byte) (int, error) {
	_, rest, _ := strings.Cut(string(frame), `"method":"`)
	method, _, _ := strings.Cut(rest, `"`)
	*c.methods = append(*c.methods, method)
	return 0, net.ErrClosed
}

// Each key that a visitor is offered is pressed, and so is each in what that opens.
func TestAVisitorIsOfferedNoKeyThatWouldBeRefused(t *testing.T) {
	t.Parallel()
	over, cancel := context.WithCancel(t.Context())
	cancel() // so that no command waits for a timer
	var called []string
	client := func(context.Context) (net.Conn, error) { return recordedCall{methods: &called}, nil }
	update := control.Update{
		State: control.State{Workspaces: review.Status{Workspaces: []review.Summary{{Name: review.Main, Changes: 1}}}},
		Events: []event.Event{
			{Seq: 1, Kind: event.Denial, Session: "1"}, {Seq: 2, Kind: event.Egress, Session: "1", Verdict: event.Deny}, {Seq: 3, Kind: event.Alert},
		},
	}
	var explore func(path []int)
	explore = func(path []int) {
		a := newApp(over, Options{Client: client, Name: "ada", Remote: true, Watch: true, Prefix: defaultPrefix})
		a.Update(tea.WindowSizeMsg{Width: 120, Height: 30})
		a.receive(update)
		offered := a.bindings
		for _, index := range path {
			if cmd := a.runBinding(offered[index], tea.KeyPressMsg{Code: '1', Text: "1"}); cmd != nil {
				cmd()
			}
			offered = a.activeKeys()
		}
		for index, b := range offered {
			if len(path) < 2 && a.mayUse(b) && b.applies() {
				explore(append(slices.Clone(path), index))
			}
		}
	}
	explore(nil)
	slices.Sort(called)
	if got := fmt.Sprint(slices.Compact(called)); got != "[mark timeline why]" {
		t.Errorf("a visitor's keys call %s", got)
	}
}
