package wire

import (
	"encoding/json"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"atelier/guest/rpc"
)

// repeated writes an item n times, with commas between.
func repeated(item string, n int) string { return strings.Repeat(item+",", n-1) + item }

// withList puts a list of n items in place of the # in template.
func withList(template, item string, n int) []byte {
	return []byte(strings.Replace(template, "#", repeated(item, n), 1))
}

var lists = []struct {
	template, item string
	limit          int
	into           func() any
}{
	{`{"observations":[#]}`, `{}`, MaxObservations, newOf[Report]},
	{`{"\u004fbservations":[#]}`, `null`, MaxObservations, newOf[Report]},
	{`{"exits":[#]}`, `{"reason":"\\"}`, MaxObservations, newOf[Report]},
	{`{"usage":[#]}`, `{"foreground":"\",[{,"}`, MaxObservations, newOf[Report]},
	{`{"usage":[{"listening":[#]}]}`, `1`, MaxListeners, newOf[Report]},
	{`{"observations":[{"process":{"command":[#]}}]}`, `""`, MaxCommandWords, newOf[Report]},
	{`{"observations":[{"process":{"parents":[#]}}]}`, `""`, MaxCommandWords, newOf[Report]},
	{`{#}`, `"exits":[{}]`, maxFields, newOf[Report]},
	{`{"process":{"command":[#]}}`, `""`, MaxCommandWords, newOf[ConnectRequest]},
	{`{"process":{"parents":[#]}}`, `""`, MaxCommandWords, newOf[ConnectRequest]},
	{`[#]`, `0`, MaxValues, newOf[Indexes]},
}

func newOf[T any]() any { return new(T) }

func TestEachListIsRefusedOnePastItsLimit(t *testing.T) {
	for _, c := range lists {
		if err := rpc.Decode(withList(c.template, c.item, c.limit), c.into()); err != nil {
			t.Errorf("%s at its limit: %v", c.template, err)
		}
		if err := rpc.Decode(withList(c.template, c.item, c.limit+1), c.into()); !rpc.IsViolation(err) {
			t.Errorf("%s past its limit: %v", c.template, err)
		}
	}
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestARefusalCostsNoMemory(t *testing.T) {
	size := rpc.MaxFrame
	if testing.Short() {
		size /= 8
	}
	check := func(template, item string, into any) {
		t.Helper()
		payload := withList(template, item, size/(len(item)+1))
		var err error
		if used := allocatedBy(func() { err = rpc.Decode(payload, into) }); !rpc.IsViolation(err) || used > 64<<10 {
			t.Errorf("%s: %d bytes took %d: %v", template, len(payload), used, err)
		}
	}
	for _, c := range lists {
		check(c.template, c.item, c.into())
	}
	// Each of these lists is within its own limit.
	check(`{"observations":[#]}`, `{"process":{"command":[`+repeated(`""`, MaxCommandWords)+`]}}`, new(Report))
}

func TestTheCostliestReportsTakeAFewFrames(t *testing.T) {
	command := func(word string) string { return `{"process":{"command":[` + repeated(word, MaxCommandWords) + `]}}` }
	for name, payload := range map[string][]byte{
		"empty words":         withList(`{"observations":[#]}`, command(`""`), MaxValues/MaxCommandWords),
		"words of wrong type": withList(`{"observations":[#]}`, command(`0`), MaxValues/MaxCommandWords),
		"a repeated list":     withList(`{#}`, `"observations":null,"observations":[`+repeated(`{}`, MaxObservations)+`]`, maxFields/2),
	} {
		used := allocatedBy(func() { _ = rpc.Decode(payload, new(Report)) })
		if used < uint64(len(payload)) || used > 6*rpc.MaxFrame {
			t.Errorf("%s: %d bytes took %d", name, len(payload), used)
		}
	}
}

func TestEveryTypeHasRoomForItsFields(t *testing.T) {
	for _, value := range []any{Report{}, Observation{}, Process{}, Exit{}, Usage{}, ConnectRequest{}} {
		if kind := reflect.TypeOf(value); kind.NumField() > maxFields {
			t.Errorf("%v has more than maxFields", kind)
		}
	}
	if smallest, _ := json.Marshal(HomeFile{}); rpc.MaxFrame/(len(smallest)+1) > MaxValues {
		t.Error("an honest guest could find more files out of date than Indexes may hold")
	}
}

// FuzzGuestMessages checks that a message is either refused as a violation or within every limit.
func FuzzGuestMessages(f *testing.F) {
	for _, c := range lists {
		if c.limit <= MaxCommandWords {
			f.Add(withList(c.template, c.item, c.limit))
			f.Add(withList(c.template, c.item, c.limit+1))
		}
	}
	f.Add([]byte(`{"session":"s","host":"a.test","port":443,"process":{"pid":7,"command":["a"]},"clock":"2026-01-02T03:04:05Z"}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var report Report
		var request ConnectRequest
		for _, err := range []error{rpc.Decode(payload, &report), rpc.Decode(payload, &request)} {
			if err != nil && !rpc.IsViolation(err) {
				t.Fatal(err)
			}
		}
		within := func(what string, length, limit int) {
			if length > limit {
				t.Fatalf("decoded %d %s", length, what)
			}
		}
		within("entries", max(len(report.Observations), len(report.Exits), len(report.Usage)), MaxObservations)
		within("words", max(len(request.Process.Command), len(request.Process.Parents)), MaxCommandWords)
		for _, o := range report.Observations {
			within("words", max(len(o.Process.Command), len(o.Process.Parents)), MaxCommandWords)
		}
		for _, usage := range report.Usage {
			within("ports", len(usage.Listening), MaxListeners)
		}
	})
}
