package tui

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"atelier/sessions/screen"
)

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
}
