package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"atelier/sessions/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func denial(target string) event.Event {
	return event.Event{Session: "1", Kind: event.Denial, Layer: event.Mount, Call: "openat", Target: target, Errno: "EROFS"}
}

func stored(t *testing.T, dir string, filter Filter) (events []event.Event) {
	t.Helper()
	ok(t, Events(dir, filter, func(e event.Event) { events = append(events, e) }))
	return events
}

func occurrences(events []event.Event) (total int) {
	for _, e := range events {
		total += e.Times()
	}
	return total
}

func intact(t *testing.T, dir string) Audit {
	t.Helper()
	audit := must(Check(dir))
	if len(audit.Problems) > 0 {
		t.Fatalf("problems: %q", audit.Problems)
	}
	return audit
}

func TestSeqAndSessionIDsGoOnAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	for i := range uint64(3) {
		ok(t, Append(dir))
		j := must(Open(dir))
		if id := j.NewSessionID(); id != fmt.Sprint(i+1) {
			t.Errorf("session id %s in run %d", id, i+1)
		}
		if e := j.Record(denial("/a")); e.Seq != i+1 {
			t.Errorf("seq %d in run %d", e.Seq, i+1)
		}
		ok(t, j.Close())
	}
	if audit := intact(t, dir); audit.Records != 3 {
		t.Errorf("%+v", audit)
	}
}

func TestASecondWriterIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		defer must(Open(dir)).Close()
		if err := Append(dir, denial("/a")); !errors.Is(err, ErrBusy) {
			t.Errorf("got %v", err)
		}
	})
}

func TestRepeatsShowAtOnceAndAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		j := must(Open(dir))
		defer j.Close()
		for pid := range 1000 {
			j.Record(event.Event{Kind: event.Egress, Verdict: event.Allow, Target: "ok.test:443", PID: pid, Sent: 3})
		}
		if got := stored(t, dir, Filter{}); len(got) != 1 || got[0].Count != 0 {
			t.Fatalf("before the window ends: %+v", got)
		}
		time.Sleep(time.Second)
		if got := stored(t, dir, Filter{}); len(got) != 2 || got[1].Count != 999 || got[1].Sent != 2997 {
			t.Fatalf("after it: %+v", got)
		}
		time.Sleep(time.Minute)
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.timer != nil {
			t.Error("an idle journal keeps a timer")
		}
	})
}

func TestAFloodIsCountedAndLeavesRoomForTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		j := must(Open(dir))
		const flood = 60_000
		for i := range flood {
			if j.Record(denial(fmt.Sprintf("/usr/%0900d", i/2))); i%1000 == 0 {
				time.Sleep(time.Second)
			}
		}
		j.Record(event.Event{Session: "1", Kind: event.Denial, Layer: event.Decoy, Target: "/etc/shadow"})
		time.Sleep(2 * time.Minute)
		j.Record(denial("/after"))
		ok(t, j.Close())

		got := stored(t, dir, Filter{})
		if occurrences(got) != flood+2 {
			t.Errorf("counted %d", occurrences(got))
		}
		for _, target := range []string{"/etc/shadow", "/after"} {
			if !slices.ContainsFunc(got, func(e event.Event) bool { return e.Target == target }) {
				t.Errorf("%s was lost in the flood", target)
			}
		}
		if size := must(os.Stat(segment(1).path(dir))).Size(); size > 5<<20 {
			t.Errorf("the flood took %d bytes", size)
		}
	})
}

func TestAStuckSubscriberHoldsNothingUpAndKeepsRareEvents(t *testing.T) {
	j := must(Open(t.TempDir()))
	defer j.Close()
	sub := j.Subscribe()
	ready := sub.Ready()
	j.Record(denial("/rare"))
	<-ready
	for i := range 3 * recentEvents {
		j.Record(event.Event{Kind: event.Egress, Verdict: event.Allow, Path: fmt.Sprint(i)})
	}
	got := sub.Take()
	if len(got) != recentEvents+1 || got[0].Target != "/rare" || got[recentEvents].Seq != 3*recentEvents+1 {
		t.Errorf("got %d events, the first %+v", len(got), got[0])
	}
	select {
	case <-sub.Ready():
		t.Error("ready with nothing to take")
	default:
	}
}

// fullDisk takes room bytes and then fails as a full disk does.
type fullDisk struct {
	file
	room int
}

func (d *fullDisk) Write(p []byte) (int, error) {
	n, err := d.file.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		err = syscall.ENOSPC
	}
	return n, err
}

func TestAFullDiskIsReportedAndOutlived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		j := must(Open(dir))
		defer j.Close()
		j.Record(denial("/before"))
		disk := &fullDisk{j.store.active, 40}
		j.store.active = disk
		const during = 2500
		for range during {
			j.Record(event.Event{Kind: event.Operator, Reason: strings.Repeat("x", 4000)})
		}
		if !errors.Is(j.Err(), syscall.ENOSPC) || j.Flush() == nil {
			t.Fatalf("Err is %v", j.Err())
		}
		if audit := intact(t, dir); !audit.Torn || audit.Records != 1 {
			t.Errorf("while full: %+v", audit)
		}
		j.mu.Lock()
		disk.room = 1 << 30
		j.mu.Unlock()
		time.Sleep(5 * time.Second)
		ok(t, j.Err())
		intact(t, dir)
		got := stored(t, dir, Filter{From: 2})
		if occurrences(got) != during || got[len(got)-1].Action != actionUnwritten {
			t.Errorf("counted %d, the last %.80v", occurrences(got), got[len(got)-1])
		}
	})
}

// fillDisk makes the disk take no more, and records until events are lost.
func fillDisk(j *Journal) *fullDisk {
	j.Record(denial("/before"))
	j.mu.Lock()
	disk := &fullDisk{j.store.active, 0}
	j.store.active = disk
	j.store.queue(make([]byte, maxUnwritten+1))
	j.mu.Unlock()
	j.Record(event.Event{Kind: event.Operator})
	return disk
}

func TestCloseReturnsTheLastFlushError(t *testing.T) {
	j := must(Open(t.TempDir()))
	fillDisk(j)
	for i, err := range []error{j.Close(), j.Close(), j.Flush()} {
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("call %d returned %v", i, err)
		}
	}
}

func TestCloseRecordsWhatAFullDiskLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		j := must(Open(dir))
		disk := fillDisk(j)
		disk.room = 1 << 30
		j.store.unwritten[maxUnwritten] = '\n'
		ok(t, j.Close())
		if last := must(Latest(dir, Filter{})); last.Action != actionUnwritten || last.Count != 1 {
			t.Errorf("the last record is %+v", last)
		}
	})
}

func TestTypedMarksAreStored(t *testing.T) {
	dir := t.TempDir()
	ok(t, Append(dir,
		event.Event{Kind: event.Egress, Verdict: event.Deny, Rule: "ads.test", DenyRule: true},
		event.Event{Kind: event.Egress, Verdict: event.Deny, Rule: "ads.test"},
		event.Event{Kind: event.Denial, Reason: "too many to list one by one"}, // a flood, as older journals have it
	))
	got := stored(t, dir, Filter{})
	if len(got) != 3 || !got[0].DenyRule || got[1].DenyRule || got[1].Flood || !got[2].Flood {
		t.Errorf("got %+v", got)
	}
}

// slowDisk's Sync waits until it is let go.
type slowDisk struct {
	file
	letGo chan struct{}
}

func (d slowDisk) Sync() error {
	<-d.letGo
	return d.file.Sync()
}

func TestASlowDiskHoldsUpNoRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		j := must(Open(dir))
		defer j.Close()
		j.Record(denial("/before"))
		disk := slowDisk{j.store.active, make(chan struct{})}
		j.store.active = disk
		flushed := make(chan error)
		go func() { flushed <- j.Flush() }()
		synctest.Wait()
		j.Record(denial("/during"))
		close(disk.letGo)
		ok(t, <-flushed)
		if h := must(readHead(dir)); h.Newest.Seq != 1 || intact(t, dir).Records != 2 {
			t.Errorf("the head vouches for record %d, and only the first is known to be on disk", h.Newest.Seq)
		}
	})
}

func TestACrashAtAnyByteLosesOnlyTheTornRecord(t *testing.T) {
	source := t.TempDir()
	ok(t, Append(source))
	emptyHead := must(os.ReadFile(filepath.Join(source, headName)))
	ok(t, Append(source, denial("/a"), denial("/b")))
	whole := must(os.ReadFile(segment(1).path(source)))
	for cut := 0; cut <= len(whole); cut += 7 {
		dir := t.TempDir()
		ok(t, os.WriteFile(filepath.Join(dir, headName), emptyHead, 0o600))
		ok(t, os.WriteFile(segment(1).path(dir), whole[:cut], 0o600))
		survivors := intact(t, dir).Records
		ok(t, Append(dir, denial("/c")))
		if want := max(0, strings.Count(string(whole[:cut]), "\n")-1); survivors != uint64(want) || intact(t, dir).Records != survivors+1 {
			t.Fatalf("cut at %d: %d records survive, want %d", cut, survivors, want)
		}
	}
}

func TestRetentionDropsWholeSegmentsAndSaysSo(t *testing.T) {
	dir := t.TempDir()
	j := must(open(dir, retention{segment: 2000, total: 10_000}))
	for i := range 200 {
		j.Record(denial(fmt.Sprint("/", i)))
	}
	ok(t, j.Close())
	audit := intact(t, dir)
	notes := stored(t, dir, Filter{Kinds: []event.Kind{event.Operator}})
	if audit.Records > 50 || len(notes) != 1 || !strings.Contains(notes[0].Reason, fmt.Sprintf("1 to %d ", audit.First-1)) {
		t.Errorf("%+v, %+v", audit, notes)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, name := range []string{headName, segment(1).path("")} {
		dir := t.TempDir()
		ok(t, Append(dir, denial("/a")))
		ok(t, os.WriteFile(filepath.Join(dir, name), []byte(`{"format":2,"newest":[]}`+"\n"), 0o600))
		_, checkErr := Check(dir)
		for _, err := range []error{Append(dir), Events(dir, Filter{}, func(event.Event) {}), checkErr} {
			if err == nil || !strings.Contains(err.Error(), "update Atelier") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestFilters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, start := t.TempDir(), time.Now()
		for _, e := range []event.Event{
			{Session: "1", Kind: event.Egress, Verdict: event.Allow},
			{Session: "11", Kind: event.Egress, Verdict: event.Deny},
			{Session: "2", Kind: event.Denial, Target: `,"session":"1","verdict":"deny","routine":true`},
			{Session: "2", Kind: event.Denial, Routine: true},
		} {
			ok(t, Append(dir, e))
			time.Sleep(time.Hour)
		}
		for want, filter := range map[string]Filter{
			"1":   {Sessions: []string{"1"}},
			"2":   {Verdicts: []event.Verdict{event.Deny, event.Ask}},
			"3":   {Kinds: []event.Kind{event.Denial}, SkipRoutine: true},
			"23":  {Since: start.Add(time.Hour), Until: start.Add(3 * time.Hour)},
			"234": {From: 2},
			"":    {Sessions: []string{"2"}, Kinds: []event.Kind{event.Egress}},
		} {
			got := ""
			for _, e := range stored(t, dir, filter) {
				got += fmt.Sprint(e.Seq)
			}
			if got != want {
				t.Errorf("%+v picks %q, want %q", filter, got, want)
			}
		}
	})
}

func TestAReaderSeesEachRecordOnceAcrossSegments(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not yet")
	reader := NewReader(dir, Filter{})
	var written, seen uint64
	catchUp := func() {
		ok(t, reader.CatchUp(func(entry Entry) error {
			seen++
			if entry.Seq != seen {
				t.Errorf("record %d came in place %d", entry.Seq, seen)
			}
			return nil
		}))
	}
	catchUp()
	j := must(open(dir, retention{segment: 1000, total: 1 << 20}))
	for range 10 {
		for range 3 {
			written++
			j.Record(event.Event{Kind: event.Operator, Action: "mark"})
		}
		catchUp()
	}
	ok(t, j.Close())
	if segments := must(listSegments(dir)); seen != written || len(segments) < 3 {
		t.Errorf("%d of %d records were seen, in %d segments", seen, written, len(segments))
	}
}

func TestHostileTextIsBoundedAndPrintable(t *testing.T) {
	dir := t.TempDir()
	const hostile = "\x1b]0;x\a\u009b\x7f\u202e\U000e0001é\n"
	huge := strings.Repeat("\x01", 1<<20)
	ok(t, Append(dir, denial(hostile), event.Event{Kind: event.Denial, Args: huge, Target: huge, Exe: huge, Rule: huge, Path: huge,
		Reason: huge, Command: make([]string, 1<<16), Parents: slices.Repeat([]string{huge}, 100)}))
	ok(t, Read(dir, Filter{}, func(entry Entry) error {
		if line := string(entry.AppendJSON(nil, Origin{Project: "/a\x1b\u202e"}.JSONFields())); strings.ContainsAny(line[:len(line)-1], "\x1b\a\u009b\x7f\u202e\U000e0001\n") || len(line) > maxLine/2 {
			t.Errorf("%d bytes: %.200q", len(line), line)
		}
		return nil
	}))
	if got := stored(t, dir, Filter{}); len(got) != 2 || got[0].Target != hostile {
		t.Errorf("read back %q", got[0].Target)
	}
}
