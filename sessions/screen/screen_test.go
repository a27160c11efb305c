package screen

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func written(cols, rows int, output string) *Screen {
	s := New(cols, rows, io.Discard)
	_, _ = io.WriteString(s, output)
	return s
}

// shown joins the text of lines with bars, without the empty ones at the end.
func shown(lines []Line) string {
	var texts []string
	for _, line := range lines {
		texts = append(texts, line.String())
	}
	return strings.TrimRight(strings.Join(texts, "|"), "|")
}

func TestDrawing(t *testing.T) {
	for name, c := range map[string]struct{ output, want string }{
		"wrap":                          {"abcdefghijkl", "abcdefghij|kl"},
		"wide character on the edge":    {"abcdefghi世界", "abcdefghi|世界"},
		"half of a wide character":      {"世界\x1b[2Gx", " x界"},
		"region taller than the screen": {"a\x1b[1;9r\x1bM", "|a"},
		"title with 0x9c in it":         {"\x1b]0;✳ Claude Code\aok", "ok"},
		"huge repeat":                   {"é\x1b[1000000b", "éééééééééé"},
		"insert mode":                   {"abc\r\x1b[4hxy", "xyabc"},
		"erase above":                   {"abc\r\ndef\x1b[2G\x1b[1J", "|  f"},
		"erase history only":            {"abc\x1b[3J", "abc"},
		"line drawing":                  {"\x1b(0lqk\x1b(Bq\x1b)0\x0ex\x0fx", "┌─┐q│x"},
		"alternate screen":              {"main\x1b[?1049h\x1b[Hother\x1b[?1049l!", "main!"},
		"accents and emoji":             {"e\u0301👩‍💻⚠️🇫🇷👍🏽x", "e\u0301👩‍💻⚠️🇫🇷👍🏽x"},
		"controls and bidi":             {"a\u009b1mb\u202ec\u2066\U000e0041", "a1mbc"},
		"invalid UTF-8":                 {"a\xe2\x1b[Cb\x9b", "a\ufffd b\ufffd"},
		"strings are swallowed":         {"a\x1bPtmux;x\x1b\\\x1b_Gx\x1b\\\x1b]1337;File=\ab", "ab"},
	} {
		if got := shown(written(10, 4, c.output).Frame().Lines); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		s := New(10, 4, io.Discard)
		for _, b := range []byte(c.output) {
			_, _ = s.Write([]byte{b})
		}
		if got := shown(s.Frame().Lines); got != c.want {
			t.Errorf("%s, a byte at a time: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRender(t *testing.T) {
	for _, c := range []struct {
		output, want string
		method       ansi.Method
	}{
		{"\x1b[38;2;1;2;3mX", "\x1b[0;38;2;1;2;3mX\x1b[m   ", ansi.WcWidth},
		{"\x1b[1;4:3;58:5:9;91;48:2::4:5:6mX", "\x1b[0;1;4:3;91;48;2;4;5;6;58;5;9mX\x1b[m   ", ansi.WcWidth},
		{"\x1b]8;;https://no.test\x1b\\ab", "ab  ", ansi.WcWidth},
		{"abc世", "abc ", ansi.WcWidth},
		{"👩‍💻⚠️", "👩‍💻⚠️", ansi.GraphemeWidth},
		{"👩‍💻⚠️", "👩⚠ ", ansi.WcWidth},
	} {
		if got := Render(written(10, 1, c.output).Frame().Lines[0].Cells(), 4, c.method); got != c.want {
			t.Errorf("%q: got %q, want %q", c.output, got, c.want)
		}
	}
}

func TestReplies(t *testing.T) {
	for query, want := range map[string]string{
		"\x1b[5n":                    "\x1b[0n",
		"ab\x1b[6n":                  "\x1b[1;3R",
		"\x1b[>5u\x1b[?u":            "\x1b[?5u",
		"\x1b[>5u\x1b[<u\x1b[?u":     "\x1b[?0u",
		"\x1b[18t":                   "\x1b[8;4;10t",
		"\x1b[?2026$p":               "\x1b[?2026;2$y",
		"\x1b[?69$p":                 "\x1b[?69;0$y",
		"\x1b]11;?\a":                "\x1b]11;rgb:ffff/fefe/fdfd\x1b\\",
		"\x1b[?996n":                 "\x1b[?997;2n",
		"\x1b[1m\x1bP$qm\x1b\\":      "\x1bP1$r0;1m\x1b\\",
		"\x1bP$qrm -rf\x1b\\":        "\x1bP0$r\x1b\\",
		"\x1bP+q726d\x1b\\":          "\x1bP0+r\x1b\\",
		"\x1b]2;rm -rf\a\x1b[21t":    "",
		"\x1b]52;c;?\a\x05\x1b[20t ": "",
	} {
		var replies strings.Builder
		s := New(10, 4, &replies)
		s.SetTheme(Theme{Background: RGB(0xff, 0xfe, 0xfd)})
		if _, _ = io.WriteString(s, query); replies.String() != want {
			t.Errorf("%q: got %q, want %q", query, replies.String(), want)
		}
	}
}

func TestNotices(t *testing.T) {
	s := written(10, 4, "\a\x1b]9;done\a\x1b]9;4;1;50\a\x1b]52;c;aGk=\a")
	if got := s.TakeNotices(); got != (Notices{Bells: 2, Copy: "hi"}) {
		t.Errorf("got %+v", got)
	}
}

func TestSynchronizedOutputHoldsTheLastWholeFrame(t *testing.T) {
	s := written(10, 4, "\x1b[?2026hone\x1b[?2026l\x1b[?2026h\rtw")
	if got := shown(s.Frame().Lines); got != "one" {
		t.Errorf("during the update: %q", got)
	}
	s.Release()
	if got := shown(s.Frame().Lines); got != "twe" {
		t.Errorf("after it: %q", got)
	}
}

func TestResizeReflows(t *testing.T) {
	s := written(10, 3, "one\r\n0123456世界9\r\n$ ")
	for _, step := range []struct {
		cols, rows    int
		history, want string
	}{
		{4, 3, "one|0123|456", "世界|9|$"},
		{20, 3, "", "one|0123456世界9|$"},
		{20, 1, "one|0123456世界9", "$"},
		{10, 5, "", "one|0123456世|界9|$"},
	} {
		s.Resize(step.cols, step.rows)
		frame := s.Frame()
		if shown(s.History()) != step.history || shown(frame.Lines) != step.want {
			t.Fatalf("%+v: got %q and %q", step, shown(s.History()), shown(frame.Lines))
		}
		if frame.Cursor.X != 2 || frame.Lines[frame.Cursor.Y].String() != "$" {
			t.Fatalf("%+v: the cursor left the prompt: %+v", step, frame.Cursor)
		}
	}
}

func TestOnlyTheTopOfTheMainScreenMakesHistory(t *testing.T) {
	for output, want := range map[string]string{
		"a\r\nb\r\nc\r\nd":                "a",
		"\x1b[1;2ra\r\nb\r\nc":            "a",
		"\x1b[2;3r\na\r\nb\r\nc":          "",
		"\x1b[?1049ha\r\nb\r\nc\r\nd\r\n": "",
	} {
		if got := shown(written(10, 3, output).History()); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("fills the history eight times")
	}
	for name, line := range map[string]func(int) string{
		"text":     func(i int) string { return fmt.Sprintf("\x1b[3%dm%0110d\x1b[m", i%8, i) },
		"colours":  func(int) string { return strings.Repeat("\x1b[31;42;1mx\x1b[mx", 60) },
		"links":    func(i int) string { return fmt.Sprintf("\x1b]8;;%0900d\ax", i) },
		"clusters": func(i int) string { return strings.Repeat(string([]rune{0x4e00 + rune(i), 0x301, 0x302, 0x303}), 4) },
	} {
		before, s := heapInUse(), New(120, 40, io.Discard)
		for i := range 2 * MaxHistory {
			_, _ = io.WriteString(s, line(i)+"\r\n")
		}
		if used := heapInUse() - before; used > 10<<20 {
			t.Errorf("%s: %d bytes in use", name, used)
		}
		if kept := len(s.History()); name == "text" && kept != MaxHistory {
			t.Errorf("%d lines kept", kept)
		}
		if got, want := s.Frame().Lines[38], written(120, 1, line(2*MaxHistory-1)).Frame().Lines[0]; string(got) != string(want) {
			t.Errorf("%s: the last line is %q, want %q", name, got, want)
		}
	}
}
