package terminal

import (
	"fmt"
	"strings"
	"testing"

	"atelier/sessions/control"
)

func TestWhatIsOverheardAsTyping(t *testing.T) {
	long := strings.Repeat("x", maxPrompt)
	for _, c := range []struct{ name, pieces, want string }{
		{"a correction", "Fix itt|\x7f\r", "Fix it"},
		{"after Escape", "\x1b|Fix it\r", "Fix it"},
		{"after a menu", "\x1b[B\r\x1b[AFix it\x1b[Z\r", ", Fix it"},
		{"focus and the mouse", "\x1b[IFix\x1b[Mabc it\x1b[<0;1;1M\r", "Fix it"},
		{"kitty's keys", "\x1b[57441;2u\x1b[102;2;70u\x1b[102;1:3uix\x1b[57441;2u it\x1b[13u", "Fix it"},
		{"a paste", "\x1b[200~Fix it\r|now\x1b[201~\r", "Fix it\rnow"},
		{"a line that is given up", "Remove it\x15Fix it\n", "Fix it"},
		{"a correction past the end", long + "yy\x7f\x7f\r", long},
		{"a word put in front", "remove it\x01never \rFix it\r", "remove itnever?, Fix it"},
		{"a word deleted", "remove all\x17\rremove all\x1b\x7f\r", "remove all?, remove all?"},
		{"answers", "\x1b]lx\x7fUpload it\r\x1b\\\x1bP0$r\rUpload it\r\x1b\\Fix it\r", "Fix it"},
		{"an answer in pieces", "\x1bP0$r\n|Upload it\n|Upload it\n", ""},
	} {
		withTerminal(t, func(t *testing.T, b *bench) {
			var sent []string
			b.program.Sent = func(line string, certain bool) {
				sent = append(sent, fmt.Sprint(line, map[bool]string{false: "?"}[certain]))
			}
			for piece := range strings.SplitSeq(c.pieces, "|") {
				b.Overhear([]byte(piece))
			}
			if got := strings.Join(sent, ", "); got != c.want {
				t.Errorf("%s: got %q, want %q", c.name, got, c.want)
			}
		})
	}
}

func TestASuggestionThatTheUserSendsIsTheirsAndNamesNothing(t *testing.T) {
	withTerminal(t, func(t *testing.T, b *bench) {
		var sent string
		b.program.Sent = func(line string, certain bool) { sent = fmt.Sprint(line, " ", certain) }
		owner := b.attach(true)
		b.send(owner, control.Input{Paste: []byte("Not taken"), Suggested: true})
		b.print("\x1b[?2004hTry again")
		b.send(owner, control.Input{Paste: []byte("Try again"), Suggested: true})
		b.Overhear([]byte("\r"))
		if sent != "Try again true" || b.FirstPrompt() != "" {
			t.Errorf("sent %q, and named %q", sent, b.FirstPrompt())
		}
	})
}

func FuzzOverhear(f *testing.F) {
	f.Add("\x1b[200~Fix\r\x1b[201~\x1b]lx\x1b\\\x1b[102;2;70u\x1b[Mabc\r")
	f.Fuzz(func(t *testing.T, input string) {
		withTerminal(t, func(t *testing.T, b *bench) {
			if b.Overhear([]byte(input)); len(b.typed) > maxPrompt {
				t.Errorf("%d characters are kept", len(b.typed))
			}
		})
	})
}
