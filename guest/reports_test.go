//go:build linux

package guest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
)

// received passes the pending reports through the host's checks.
func received(t *testing.T, r *reports) (all []wire.Report) {
	t.Helper()
	for _, part := range r.take() {
		encoded, err := json.Marshal(part)
		if err != nil || len(encoded) > rpc.MaxFrame {
			t.Fatalf("a report of %d bytes: %v", len(encoded), err)
		}
		var decoded wire.Report
		if err := rpc.Decode(encoded, &decoded); err != nil {
			t.Fatal(err)
		}
		all = append(all, decoded)
	}
	return all
}

func TestFloodsStayWithinTheHostsLimits(t *testing.T) {
	const sessions = wire.MaxObservations + 100
	for name, command := range map[string][]string{
		"many words":    make([]string, wire.MaxCommandWords),
		"escaped bytes": {strings.Repeat("\x01", 2048)},
	} {
		r := newReports()
		for i := range sessions {
			session := fmt.Sprint(i)
			r.observe(wire.Observation{Session: session, Seen: wire.Denied, Layer: "seccomp", Process: wire.Process{Command: command}})
			r.exit(wire.Exit{Session: session})
		}
		r.exit(wire.Exit{Reason: strings.Repeat("x", rpc.MaxFrame)})
		r.heartbeat(slices.Repeat([]wire.Usage{{Listening: make([]uint16, wire.MaxListeners)}}, sessions), time.Now())
		observed, exits, heartbeats := 0, 0, 0
		for _, report := range received(t, &r) {
			for _, o := range report.Observations {
				observed += o.Count
			}
			if len(report.Exits) > 0 && observed < sessions {
				t.Fatalf("%s: an exit came before its observations", name)
			}
			exits += len(report.Exits)
			if !report.Clock.IsZero() && len(report.Usage) > 0 {
				heartbeats++
			}
		}
		if observed != sessions || exits != sessions+1 || heartbeats != 1 {
			t.Errorf("%s: %d observations, %d exits and %d heartbeats", name, observed, exits, heartbeats)
		}
	}
}

func TestTheUsualReportIsOneMessage(t *testing.T) {
	r := newReports()
	if got := received(t, &r); len(got) != 1 {
		t.Errorf("the first report, which is empty, came as %+v", got)
	}
	r.observe(wire.Observation{Seen: wire.Executed})
	r.exit(wire.Exit{Code: 3})
	if got := received(t, &r); len(got) != 1 || len(got[0].Observations) != 1 || len(got[0].Exits) != 1 {
		t.Errorf("got %+v", got)
	}
}
