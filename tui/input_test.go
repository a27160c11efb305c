//go:build linux

package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/sessionstest"
)

func TestEveryKeyButThePrefixGoesToTheProgram(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	r.open(120, 40, Options{Start: r.request(), Prefix: "C-b"})
	r.see("shell$", "ctrl+b then")
	const keys = "q?\t\x1b[Z\x03\x1a\x1c\x1b[A\x1b[1;5D\x1bb\x1bOP\x7fé世\r"
	r.press(keys)
	r.read("1", keys)
	r.press("\x02d")
	r.left()
}

func TestFocusFollowsPanesAndTheWindow(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 40)
	r.print("1", "\x1b[?1004hon")
	r.see("shell$ on")
	r.press(button(0, 100, 5, 'M') + button(0, 100, 5, 'm'))
	r.read("1", "\x1b[O")
	r.press(button(0, 5, 5, 'M') + button(0, 5, 5, 'm'))
	r.read("1", "\x1b[I")
	r.press("\x1b[O")
	r.read("1", "\x1b[O")
}

func TestWheelSelectionAndSearch(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 12) // the pane is 74 by 8
	for i := range 100 {
		r.print("1", fmt.Sprintf("\r\nLine %d.", i))
	}
	long := strings.Repeat("x", 70) + "needle"
	r.print("1", "\r\n"+long+"\r\n$ ")
	r.see("Line 99.", "┃$ ")

	r.press(button(0, 6, 6, 'M') + button(32, 2, 8, 'M') + button(0, 2, 8, 'm'))
	r.copied("99.\n" + long)
	r.press(strings.Repeat(button(0, 1, 8, 'M')+button(0, 1, 8, 'm'), 3))
	r.copied(long)

	r.press(button(64, 5, 5, 'M'))
	r.see("↑ 3/96", "Line 92.")
	r.press("a") // typing goes back to the bottom
	r.read("1", "a")
	r.gone("Line 92.")

	r.press(prefix + "/line 1\r")
	r.see("Line 19.")
	r.press(strings.Repeat("n", 10) + "y")
	r.copied("Line 1")
	r.press(prefix + "/needle\ry")
	r.copied("needle")
	r.press(prefix + "/NEEDLE\r")
	r.see("Not found")
}

// It does not run in parallel, since it replaces openURL.
func TestALinkOpensOnlyAfterItsTargetIsShown(t *testing.T) {
	opened := make(chan string, 1)
	defer func(usual func(string) error) { openURL = usual }(openURL)
	openURL = func(target string) error {
		opened <- target
		return nil
	}
	r := shell(t, 80, 24)
	r.print("1", "\x1b]8;;https://real.test/x\adocs\x1b]8;;\a")
	r.see("docs")
	r.press(prefix + "u")
	r.see("Goes to  real.test", "Shown as docs")
	if len(opened) > 0 || strings.Contains(r.sent(), "\x1b]8;;h") {
		t.Error("the link got out by itself")
	}
	r.press("o")
	r.equal("what was opened", <-opened, "https://real.test/x")
}

func TestADroppedFileIsCopiedOnlyAfterAYes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, second := filepath.Join(dir, "a b.png"), filepath.Join(dir, "c.txt")
	r := shell(t, 100, 24)
	r.check(os.WriteFile(first, []byte("content"), 0o600))
	r.check(os.WriteFile(second, []byte("content"), 0o600))
	r.press(pasted(second))
	r.see("Copy from this machine")
	r.press("t")
	r.read("1", second)
	r.press(pasted(first) + "y")
	r.read("1", "'/tmp/a b.png'")
	copies, err := os.ReadDir(r.Guest().Tmp())
	r.check(err)
	r.equal("the number of copies", len(copies), 1)
	content, err := os.ReadFile(filepath.Join(r.Guest().Tmp(), "a b.png"))
	r.check(err)
	r.equal("the copy", string(content), "content")
}

func TestAQuestionIsDrawnWhereNoProgramCan(t *testing.T) {
	t.Parallel()
	r := shell(t, 80, 24)
	r.print("1", "\x1b[99;1H\x1b[9D╔"+strings.Repeat("═", 200)+"\x1b[99B\rAtelier")
	r.see("Atelier")
	asking := func() bool {
		return slices.ContainsFunc(strings.Split(r.text(), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "╔") || strings.HasPrefix(line, " Atelier")
		})
	}
	if asking() {
		t.Errorf("a program reached the window's edge:\n%s", r.text())
	}
	r.press(prefix + "x")
	r.until("the question", asking)
}
