package tui

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/screen"
)

func (r *rig) print(id, output string) { _, _ = io.WriteString(r.program(id), output) }

func (r *rig) sent() (raw string) {
	r.locked(func() { raw = r.raw.String() })
	return raw
}

// copied waits for text to be put on the user's clipboard.
func (r *rig) copied(text string) {
	r.t.Helper()
	request := "\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(text)) + "\a"
	r.until(fmt.Sprintf("a copy of %q", text), func() bool { return strings.Contains(r.sent(), request) })
}

func pasted(text string) string { return "\x1b[200~" + text + "\x1b[201~" }

// button is a mouse report for a cell of the window, counted from zero.
func button(code, x, y int, final byte) string {
	return fmt.Sprintf("\x1b[<%d;%d;%d%c", code, x+1, y+1, final)
}

func TestEveryKeyButThePrefixGoesToTheProgram(t *testing.T) {
	r := newRig(t).open(120, 40, Options{Start: &control.StartRequest{}, Prefix: "C-b"})
	r.see("shell$", "ctrl+b then")
	const keys = "q?\t\x1b[Z\x03\x1a\x1c\x1b[A\x1b[1;5D\x1bb\x1bOP\x7fé世\r"
	r.press(keys)
	r.read("1", keys)
	r.press("\x02d")
	<-r.left
}

func TestPrefixAsPeopleWriteIt(t *testing.T) {
	for _, text := range []string{"ctrl+b", "Ctrl+B", "CTRL-b", "C-b", "^B", " control + b "} {
		if key, err := parsePrefix(text); key != "ctrl+b" {
			t.Errorf("%q is %q, %v", text, key, err)
		}
	}
	for _, text := range []string{"b", "ctrl+m", "ctrl+[", "enter", "ctrl+b c"} {
		if _, err := parsePrefix(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestFocusFollowsPanesAndTheWindow(t *testing.T) {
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
	r := shell(t, 120, 12) // the pane is 74 by 8
	for i := range 100 {
		r.print("1", fmt.Sprintf("\r\nLine %d.", i))
	}
	long := strings.Repeat("x", 70) + "needle"
	r.print("1", "\r\n"+long+"\r\n$ ")
	r.see("Line 99.")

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

func TestFindLinks(t *testing.T) {
	for output, want := range map[string]string{
		"see (https://a.test/x_(y)), ok":                     "https://a.test/x_(y)",
		"go to https://a.test/a/long/path?q=1&r=2 now":       "https://a.test/a/long/path?q=1&r=2",
		"  https://a.test/abcdefghijklm\r\n  nop=1\r\n":      "https://a.test/abcdefghijklmnop=1",
		"│https://a.test/│":                                  "https://a.test/",
		"\x1b]8;;https://real.test/\aa.test\x1b]8;;\a words": "https://real.test/",
	} {
		s := screen.New(30, 5, io.Discard)
		_, _ = io.WriteString(s, output)
		if links := findLinks(s.Frame().Lines, 30); len(links) == 0 || links[0].target != want {
			t.Errorf("%q has the links %q, want %q first", output, links, want)
		}
	}
	for target, want := range map[string]string{
		"https://good.test@real.test/": "real.test", "https://\u0430.test/": "xn--80a.test",
		`https://real.test\@good.test/`: "", "file:///etc/passwd": "", "javascript:x": "",
	} {
		if got := site(target); got != want {
			t.Errorf("%q goes to %q, want %q", target, got, want)
		}
	}
}

func TestALinkOpensOnlyAfterItsTargetIsShown(t *testing.T) {
	opened, usual := make(chan string, 1), openURL
	openURL = func(target string) error { opened <- target; return nil }
	defer func() { openURL = usual }()
	r := shell(t, 80, 24)
	r.print("1", "\x1b]8;;https://real.test/x\adocs\x1b]8;;\a")
	r.see("docs")
	r.press(prefix + "u")
	r.see("Goes to  real.test", "Shown as docs")
	if len(opened) > 0 || strings.Contains(r.sent(), "\x1b]8;;h") {
		t.Error("the link got out by itself")
	}
	r.press("o")
	if target := <-opened; target != "https://real.test/x" {
		t.Errorf("opened %q", target)
	}
}

func TestDroppedFiles(t *testing.T) {
	dir := t.TempDir()
	first, second := filepath.Join(dir, "a b.png"), filepath.Join(dir, "c.txt")
	for _, path := range []string{first, second} {
		if err := os.WriteFile(path, []byte("content"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]int{
		first: 1, "'" + first + "' ": 1, `"` + first + `"`: 1, first + "\r\n" + second + "\r\n": 2, "'" + first + "' '" + second + "'": 2,
		dir: 0, "look at " + second: 0, "c.txt": 0, second + "x": 0, " ": 0,
	} {
		if got := len(droppedFiles(text)); got != want {
			t.Errorf("%q names %d files, want %d", text, got, want)
		}
	}

	r, copies := newRig(t), make(chan string, 2)
	control.PutFile.HandleStream(r.mux, func(_ context.Context, request wire.PutFileRequest, accept func(control.Nothing) *control.Stream) error {
		return rpc.AcceptUpload(accept(control.Nothing{}), func(stream io.Reader) (string, error) {
			content, err := io.ReadAll(stream)
			copies <- string(content)
			return "/tmp/" + request.Name, err
		})
	})
	r.open(100, 24, Options{Start: &control.StartRequest{}}).see("shell$")
	r.press(pasted(second))
	r.see("Copy from this machine")
	r.press("t")
	r.read("1", second)
	r.press(pasted(first) + "y")
	r.read("1", "'/tmp/a b.png'")
	if content := <-copies; content != "content" || len(copies) > 0 {
		t.Errorf("copied %q and %d more", content, len(copies))
	}
}

func TestAQuestionIsDrawnWhereNoProgramCan(t *testing.T) {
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
