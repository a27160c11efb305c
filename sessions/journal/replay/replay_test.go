package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"go.uber.org/goleak"

	"atelier/sessions/screen"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func textAt(t *testing.T, root string, moment time.Time) string {
	t.Helper()
	frame, err := ScreenAt(root, "1", moment)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(Text(frame, false))
}

func TestTheScreenAtAMomentAndTheCast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, start := t.TempDir(), time.Now()
		r := Record(root, "1", 20, 4)
		fmt.Fprint(r, "caf\xc3")
		fmt.Fprint(r, "\xa9\x1b]52;c;eA==\a")
		time.Sleep(1500 * time.Millisecond)
		r.Resize(30, 5)
		fmt.Fprint(r, "\r\x1b[K\x1b[31mlater")
		r.Close()

		if early, last := textAt(t, root, start.Add(time.Second)), textAt(t, root, time.Time{}); early != "café" || last != "later" {
			t.Errorf("screens %q and %q", early, last)
		}
		var cast bytes.Buffer
		if err := Cast(&cast, root, "1"); err != nil {
			t.Fatal(err)
		}
		want := fmt.Sprintf(`{"version":2,"width":20,"height":4,"timestamp":%d,"env":{"TERM":"xterm-256color"}}
[0,"o","caf"]
[0,"o","é"]
[1.5,"r","30x5"]
[1.5,"o","\r\u001b[K\u001b[31mlater"]
`, start.Unix())
		if cast.String() != want {
			t.Errorf("cast:\n%s", &cast)
		}
	})
}

func TestALongRecordingKeepsItsBeginningAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, start := t.TempDir(), time.Now()
		r := record(root, "1", 20, 2, caps{part: 200, total: 1 << 20})
		for i := range 1000 {
			fmt.Fprintf(r, "\r%04d", i)
			time.Sleep(time.Second)
		}
		r.Close()
		if parts, _ := os.ReadDir(filepath.Join(root, "1")); len(parts) != 3 {
			t.Errorf("%d parts", len(parts))
		}
		if early, last := textAt(t, root, start.Add(2*time.Second)), textAt(t, root, time.Time{}); early != "0002" || last != "0999" {
			t.Errorf("screens %q and %q", early, last)
		}
		if _, err := ScreenAt(root, "1", start.Add(500*time.Second)); !errors.Is(err, ErrDropped) {
			t.Errorf("in the gap: %v", err)
		}
	})
}

func TestOldRecordingsMakeRoom(t *testing.T) {
	root := t.TempDir()
	for i := range 10 {
		r := record(root, fmt.Sprint(i), 20, 2, caps{part: 1000, total: 3000})
		fmt.Fprint(r, strings.Repeat("x", 900))
		r.Close()
		_ = os.Chtimes(partPath(r.dir, 0), time.Time{}, time.Unix(int64(1000+i), 0))
	}
	for i := range 10 {
		if err := Cast(io.Discard, root, fmt.Sprint(i)); errors.Is(err, ErrNone) != (i < 7) {
			t.Errorf("session %d: %v", i, err)
		}
	}
}

func TestATornEndPlaysAndANewerFormatDoesNot(t *testing.T) {
	root := t.TempDir()
	r := Record(root, "1", 20, 2)
	fmt.Fprint(r, "whole")
	fmt.Fprint(r, " torn")
	r.Close()
	path := partPath(r.dir, 0)
	data, _ := os.ReadFile(path)
	_ = os.WriteFile(path, data[:len(data)-2], 0o600)
	if got := textAt(t, root, time.Time{}); got != "whole" {
		t.Errorf("screen %q", got)
	}
	_ = os.WriteFile(path, fmt.Appendf(nil, versionLine, formatVersion+1), 0o600)
	if err := Cast(io.Discard, root, "1"); err == nil || !strings.Contains(err.Error(), "update Atelier") {
		t.Errorf("got %v", err)
	}
}

func TestTheFilteredStreamDrawsTheSame(t *testing.T) {
	const stream = "\x1b[?1049;2004h\x1b[2;5r\x1b[;3H\x1b[38:2::1:2:3;1m世界\x1b[6n\x1b7\x1b(0qq\x1b(B\x1b8\x1b[2@\x1b]0;title\a\x1b[4hx\r\n\ty\x1b[?25l"
	frames := [2]screen.Frame{}
	for i, text := range []string{stream, newDrawing().filter([]byte(stream))} {
		s := screen.New(20, 6, io.Discard)
		fmt.Fprint(s, text)
		frames[i] = s.Frame()
		frames[i].Prompting = false // a mode of input, which a replay leaves out
	}
	if !reflect.DeepEqual(frames[0], frames[1]) {
		t.Errorf("%q\n%q", Text(frames[0], true), Text(frames[1], true))
	}
}

var drawingSequence = regexp.MustCompile("\x1b([78DEHM]|[()][0B]|\\[[0-9;:]*[@A-MPSTXZ`abdefgmrsu]|\\[(4|\\?(6|7|25|47|104[789]))[hl])")

func FuzzACastOnlyDraws(f *testing.F) {
	for _, seed := range []string{"\x1b]52;c;eA==\a", "\x1bP+q544e\x1b\\", "\x1b[21t\x1b[c\x05\x1bZ", "\xc2\x9d0;x\a\x9b6n", "\x1b[?1000h\x1b[>1u", "\xe2\x1b[6n", "\x1b[4:5h"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		root := t.TempDir()
		r := Record(root, "1", 20, 2)
		_, _ = r.Write(stream)
		r.Close()
		var cast bytes.Buffer
		if err := Cast(&cast, root, "1"); err != nil {
			t.Fatal(err)
		}
		var entry [3]any
		_, line, _ := bytes.Cut(cast.Bytes(), []byte("\n"))
		_ = json.Unmarshal(line, &entry)
		text, _ := entry[2].(string)
		if strings.ContainsFunc(drawingSequence.ReplaceAllString(text, ""), func(r rune) bool { return unicode.IsControl(r) && (r < 8 || r > 15) }) {
			t.Errorf("%q became %q", stream, text)
		}
	})
}
