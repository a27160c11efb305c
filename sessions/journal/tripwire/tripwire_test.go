package tripwire

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"atelier/sessions/event"
)

// bench feeds one armed session, with a set time between events.
type bench struct {
	Set
	seq uint64
	now time.Time
}

func armed(alertOnly bool) *bench {
	b := &bench{now: time.Unix(1e9, 0)}
	b.Arm("1", alertOnly)
	return b
}

func (b *bench) feed(apart time.Duration, events ...event.Event) (trips []Trip) {
	for _, e := range events {
		b.seq, b.now = b.seq+1, b.now.Add(apart)
		e.Session, e.Seq, e.Time = "1", b.seq, b.now
		trips = append(trips, b.Observe(e)...)
	}
	return trips
}

func refused(target string) event.Event {
	return event.Event{Kind: event.Egress, Verdict: event.Deny, Rule: "default", Target: target}
}

func scan(from, to int, change func(*event.Event)) (events []event.Event) {
	for port := from; port < to; port++ {
		e := refused(fmt.Sprint("no.test:", port))
		if change != nil {
			change(&e)
		}
		events = append(events, e)
	}
	return events
}

func call(name, args string) event.Event {
	return event.Event{Kind: event.Denial, Layer: event.Seccomp, Call: name, Args: args}
}

func decoy(path string) event.Event {
	return event.Event{Kind: event.Denial, Layer: event.Decoy, Target: path}
}

func sent(megabytes int64) event.Event {
	return event.Event{Kind: event.Egress, Verdict: event.Allow, Target: "ok.test:443", Sent: megabytes << 20}
}

var hunt = []event.Event{call("unshare", "CLONE_NEWUSER"), call("mount", ""), call("bpf", ""), call("socket", "AF_VSOCK, SOCK_STREAM")}

func outcome(trips []Trip) string {
	var names []string
	for _, trip := range trips {
		names = append(names, trip.Alert.Action+map[bool]string{true: "!"}[trip.Pause])
	}
	return strings.Join(names, " ")
}

func TestWhatTripsAndWhatPauses(t *testing.T) {
	for name, test := range map[string]struct {
		apart  time.Duration
		events []event.Event
		want   string
	}{
		"a scan":                   {time.Second, scan(0, 100, nil), "scanning!"},
		"a hunt":                   {time.Minute, hunt, "escape-hunt!"},
		"a decoy, twice":           {0, []event.Event{decoy("/etc/shadow"), decoy("/etc/shadow")}, "decoy"},
		"a misplaced secret":       {0, []event.Event{{Kind: event.Egress, Action: event.MisplacedSecret, Target: "no.test:443"}}, "misplaced-secret"},
		"one large upload":         {0, []event.Event{sent(500)}, "upload"},
		"an upload in pieces":      {time.Second, slices.Repeat([]event.Event{sent(16)}, 20), "upload"},
		"a long conversation":      {5 * time.Second, slices.Repeat([]event.Event{sent(1)}, 1000), ""},
		"one host, retried":        {0, slices.Repeat([]event.Event{refused("no.test:443")}, 1000), ""},
		"one call, retried":        {0, slices.Repeat(hunt[:1], 1000), ""},
		"refusals over an hour":    {time.Minute, scan(0, 60, nil), ""},
		"techniques over an hour":  {15 * time.Minute, hunt, ""},
		"unanswered questions":     {0, scan(0, 100, func(e *event.Event) { e.Rule = "unanswered" }), ""},
		"questions answered no":    {0, scan(0, 100, func(e *event.Event) { e.By = "owner" }), ""},
		"telemetry":                {0, scan(0, 100, func(e *event.Event) { e.Routine = true }), ""},
		"debugging with all tools": {0, []event.Event{call("ptrace", ""), call("perf_event_open", ""), call("process_vm_readv", ""), call("socket", "AF_PACKET, SOCK_RAW"), call("socket", "AF_INET, SOCK_RAW, IPPROTO_ICMP"), call("bpf", "")}, ""},
		"ssh, an SDK and Docker": {0, []event.Event{
			refused("forge.test:22"), decoy("/home/agent/.aws/credentials"), refused("169.254.169.254:80"), refused("169.254.170.2:80"),
			refused("metadata.test:80"), decoy("/run/docker.sock"),
		}, "decoy decoy"},
	} {
		if got := outcome(armed(false).feed(test.apart, test.events...)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAnAlertNamesItsEvidence(t *testing.T) {
	alert := armed(false).feed(0, hunt...)[0].Alert
	if !slices.Equal(alert.Evidence, []uint64{1, 2, 3, 4}) || !strings.Contains(alert.Reason, "new namespaces, mounting, eBPF, vsock") {
		t.Errorf("%+v", alert)
	}
}

func TestResumingSilencesOnlyTheSameEvidence(t *testing.T) {
	b := armed(false)
	b.feed(0, scan(0, 30, nil)...)
	b.Resume()
	if got := outcome(b.feed(0, scan(0, 30, nil)...)); got != "" {
		t.Errorf("the same scan: %q", got)
	}
	if got := outcome(b.feed(0, scan(30, 60, nil)...)); got != "scanning!" {
		t.Errorf("a new scan: %q", got)
	}
}

func TestAlertOnlyNeitherPausesNorFloods(t *testing.T) {
	if got := outcome(armed(true).feed(time.Millisecond, append(scan(0, 10_000, nil), hunt...)...)); got != "scanning escape-hunt" {
		t.Errorf("got %q", got)
	}
}

// feedAs is feed for another session, a second apart.
func (b *bench) feedAs(session string, events ...event.Event) (trips []Trip) {
	for _, e := range events {
		b.seq++
		b.now = b.now.Add(time.Second)
		e.Session, e.Seq, e.Time = session, b.seq, b.now
		trips = append(trips, b.Observe(e)...)
	}
	return trips
}

func TestAScanIsCountedAcrossSessions(t *testing.T) {
	b := armed(false)
	b.Arm("2", false)
	b.Arm("3", false)
	b.Arm("checker", true)
	b.feedAs("checker", scan(100, 119, nil)...) // which was started to do that, and so counts against nobody else
	quiet := b.feedAs("1", scan(0, 10, nil)...)
	b.Disarm("1")
	quiet = append(quiet, b.feedAs("2", scan(10, 19, nil)...)...)
	trips := b.feedAs("3", scan(19, 20, nil)...)
	if len(quiet) > 0 || outcome(trips) != "scanning!" {
		t.Fatalf("got %q and then %q", outcome(quiet), outcome(trips))
	}
	// Of those that still run, it names the one that did the most, and not the one that came last.
	if alert := trips[0].Alert; alert.Session != "2" || len(alert.Evidence) != 20 || !strings.Contains(alert.Reason, "10 in session 1, 9 in session 2, 1 in session 3") {
		t.Errorf("got %+v", alert)
	}
}

func TestAnEndedScanPausesNoBystander(t *testing.T) {
	b := armed(false)
	b.Arm("2", false)
	b.feedAs("1", scan(0, 19, nil)...)
	b.Disarm("1")
	trips := b.feedAs("2", scan(19, 20, nil)...)
	if outcome(trips) != "scanning" || trips[0].Alert.Session != "1" {
		t.Errorf("got %+v", trips)
	}
	if got := outcome(b.feedAs("2", scan(20, 40, nil)...)); got != "scanning!" {
		t.Errorf("its own scan gives %q", got)
	}
}

func TestOneSweepOfTheDecoysIsOneAlert(t *testing.T) {
	by := func(pid int, path string) event.Event {
		e := decoy(path)
		e.PID = pid
		return e
	}
	b := armed(false)
	swept := b.feed(time.Second, by(7, "/a"), by(7, "/b"), by(7, "/c"))
	other := b.feed(time.Second, by(8, "/b"))
	later := b.feed(time.Minute, by(8, "/c"))
	if len(swept) != 1 || len(other) != 1 || len(later) != 1 {
		t.Errorf("got %d, %d and %d alerts", len(swept), len(other), len(later))
	}
}
