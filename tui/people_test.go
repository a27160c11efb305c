//go:build linux

package tui

import (
	"os"
	"path/filepath"
	"testing"

	"atelier/sessions/control"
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
	r.contains(visitor.left(), "closed this connection")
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
