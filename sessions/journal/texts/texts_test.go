package texts

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"atelier/sessions/event"
)

func add(t *testing.T, w *Writer, seq uint64, text string) {
	t.Helper()
	if _, err := w.Add(text, func() event.Event { return event.Event{Seq: seq} }); err != nil {
		t.Error(err)
	}
}

func TestTheOldestTextsMakeRoom(t *testing.T) {
	w, long := &Writer{Dir: t.TempDir()}, strings.Repeat("x", fileSize/5)
	const last = 6 * maxFiles
	for seq := range uint64(last) {
		add(t, w, seq+1, long)
	}
	var size int64
	for _, first := range list(w.Dir) {
		info, _ := os.Stat(path(w.Dir, first))
		size += info.Size()
	}
	if r := NewReader(w.Dir); size > maxFiles*fileSize || r.Of(1) != "" || r.Of(last) != long || r.Of(last/2) != long {
		t.Errorf("%d bytes are kept, from text %d on", size, list(w.Dir)[0])
	}
}

func TestNoTextPassesForAnother(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(path(dir, 1), []byte("1 whole\n2 to"), 0o600); err != nil {
		t.Fatal(err)
	}
	add(t, &Writer{Dir: dir}, 3, "a\n4 forged")
	r := NewReader(dir)
	if got := strings.Join([]string{r.Of(1), r.Of(2), r.Of(3), r.Of(4)}, "|"); got != `whole||a\n4 forged|` {
		t.Errorf("got %s", got)
	}
}

func TestATextThatFollowsItsRecordIsFound(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		r := NewReader(dir)
		time.AfterFunc(writeTime/2, func() { add(t, &Writer{Dir: dir}, 1, "late") })
		if e := r.Fill(event.Event{Seq: 1, Kind: event.Turn, Time: time.Now()}); e.Text != "late" {
			t.Errorf("got %q", e.Text)
		}
	})
}

func TestTextsPastTheJournalsEndAreDropped(t *testing.T) {
	dir := t.TempDir()
	for _, seqs := range [][]uint64{{1}, {2, 3, 4}, {5}} {
		w := &Writer{Dir: dir}
		for _, seq := range seqs {
			add(t, w, seq, "x")
		}
	}
	err := DropAfter(dir, 3)
	if r := NewReader(dir); err != nil || r.Of(1)+r.Of(2)+r.Of(3) != "xxx" || r.Of(4)+r.Of(5) != "" {
		t.Errorf("%v, and the files %v are left", err, list(dir))
	}
}

func TestAClockThatWasSetBackDelaysNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		NewReader(t.TempDir()).Fill(event.Event{Seq: 1, Kind: event.Tool, Time: began.Add(time.Hour)})
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v", waited)
		}
	})
}
