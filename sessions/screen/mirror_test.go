package screen

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// unwelcome asks a terminal for all that a guest may not have.
const unwelcome = "\x1b]52;c;aGk=\a\x1b]0;title\a\x1b]8;;https://no.test\x1b\\\x1b[6n\x1b[c\x1b[21t\x05\x1bP$qm\x1b\\" +
	"\x1b_Gx\x1b\\\x1b]11;red\a\u009b2J\u202e\x1b[9A\x1b[H\x1b[2J\x1b[3J\x1bM\x1bc"

func TestFilter(t *testing.T) {
	for output, want := range map[string]string{
		"plain 世界\r\n\ttext":            "plain 世界\r\n\ttext",
		"\x1b[1;31mred\x1b[0m.":         "\x1b[0;1;31mred\x1b[m.",
		"\x1b[8mhidden":                 "\x1b[0;8mhidden\x1b[m",
		"50%\r\x1b[K\x1b[3G9\b":         "50%\r\x1b[K\x1b[3G9\x1b[D",
		"a" + unwelcome + "b":           "a2Jb",
		"\x1b]0;never ended\nnext\xff!": "\nnext\ufffd!",
	} {
		var got strings.Builder
		if _, _ = io.WriteString(NewFilter(&got), output); got.String() != want {
			t.Errorf("%q: got %q, want %q", output, got.String(), want)
		}
	}
}

var (
	filtered = regexp.MustCompile("\x1b\\[[0-9;:]*[mKGCD]|[\r\n\t]")
	drawn    = regexp.MustCompile("\x1b\\[([0-9;:]*[mKAC]|H|2J|\\?[0-9]+[hl]|=[0-9]*;1u|>4;[0-2]m|[0-6] q)|[\r\n]")
)

// FuzzPassedOn checks that a Filter and a Mirror write only text and the sequences above, and
// that neither touches the line before the one on which it began.
func FuzzPassedOn(f *testing.F) {
	f.Add(unwelcome, "\x1b[?1049h\x1b[>5u\x1b[?1003;2026h\x1b[5 q世\x1b[>4;2m\x1b[?25l")
	f.Add("a\xe4\xb8", "\x96\x1b[41m\x1b[9L\x1b[5Sxxxxxxxxxxxxxxxxxxx\b\b\b\b")
	f.Fuzz(func(t *testing.T, first, second string) {
		var plain, mirrored bytes.Buffer
		filter, mirror := NewFilter(&plain), NewMirror(9, 4, &mirrored)
		for _, part := range []string{first, second} {
			_, _ = io.WriteString(io.MultiWriter(filter, mirror), part)
		}
		_ = mirror.Close()
		for allowed, out := range map[*regexp.Regexp]string{filtered: plain.String(), drawn: mirrored.String()} {
			text := allowed.ReplaceAllString(out, "")
			if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !printable(r) }) {
				t.Fatalf("%q got through", text)
			}
			outer := written(9, 4, "mine\r\n"+out)
			if top := append(outer.History(), outer.Frame().Lines...)[0].String(); top != "mine" && outer.history.count < MaxHistory {
				t.Fatalf("the user's line became %q after %q", top, out)
			}
			if outer.modes.flags != autowrap|cursorVisible || outer.hidden != nil || outer.kittyFlags() != 0 || outer.pen != (pen{}) {
				t.Fatalf("%q left the terminal as %+v", out, outer.modes)
			}
		}
	})
}

func TestAMirrorShowsWhatAScreenHolds(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		direct, outer := New(20, 6, io.Discard), New(20, 6, io.Discard)
		mirror := NewMirror(20, 6, outer)
		for part := range slices.Chunk(randomStream(random, 150, 20, 6), 1+random.IntN(200)) {
			_, _ = io.MultiWriter(direct, mirror).Write(part)
		}
		got, want := outer.Frame(), direct.Frame()
		if difference := compare(got.Lines, want.Lines); difference != "" || got.Cursor != want.Cursor {
			t.Fatalf("seed %d: %s; cursor %v, want %v", seed, difference, got.Cursor, want.Cursor)
		}
	}
}

func TestAMirrorKeepsEveryLineAndItsWrapping(t *testing.T) {
	outer := written(10, 4, "$ run\r\n")
	mirror := NewMirror(10, 4, outer)
	var output strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&output, "%015d\r\n", i)
	}
	_, _ = io.WriteString(mirror, output.String()+"\x1b[?1;2004h\x1b[>1u")
	if outer.EncodePaste("") == "" || outer.kittyFlags() != 1 {
		t.Error("the terminal is not in the program's modes")
	}
	_ = mirror.Close()
	outer.Resize(20, 4)
	want := "$ run|" + strings.ReplaceAll(strings.TrimSpace(output.String()), "\r\n", "|")
	if got := shown(append(outer.History(), outer.Frame().Lines...)); got != want {
		t.Errorf("got %.200q", got)
	}
}

func TestAMirrorLeavesAnUnfinishedLineAlone(t *testing.T) {
	for before, want := range map[string]string{"": "hi", "$\r\n": "$|hi", "Result:": "Result:|hi", "0123456789": "0123456789|hi"} {
		outer := written(10, 4, before)
		_, _ = io.WriteString(NewMirror(10, 4, outer), "hi")
		if got := shown(outer.Frame().Lines); got != want {
			t.Errorf("after %q: got %q, want %q", before, got, want)
		}
	}
}
