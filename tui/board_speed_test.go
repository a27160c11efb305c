//go:build linux

package tui

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/sessionstest"
	"atelier/vm/vmtest"
)

// BenchmarkBoard has 32 sessions in 4 projects, in a window of 200 by 50. Opening is the median time from the key
// until the terminal shows every row and a preview. The workstations run in this process too, so the idle figure is
// what the interface adds to their use of the processor, with their answers to it.
func BenchmarkBoard(b *testing.B) {
	const projects, sessionsEach, rounds, rest = 4, 8, 20, 20 * time.Second
	agent := func(p *vmtest.Process) int {
		for i := range 40 {
			fmt.Fprintf(p.Stdout, "\x1b[32m●\x1b[m step %d %s\r\n", i, strings.Repeat("word ", 12))
		}
		_, _ = io.Copy(io.Discard, p.Stdin)
		return 0
	}
	var all []Project
	for p := range projects {
		w := sessionstest.Start(b, sessionstest.Options{Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"coder": agent}}})
		for s := range sessionsEach {
			request := w.Request("coder")
			request.Name, request.Terminal = fmt.Sprintf("job-%d-%d", p, s), &control.Size{Cols: 80, Rows: 24}
			w.Launch(request)
		}
		all = append(all, Project{Root: w.Project.Root, Client: w.Client, Choose: func(string) {}})
	}
	time.Sleep(time.Minute) // until each session has all its samples of use, which are most of a state
	unattended := percentOfACore(b, rest)

	w := openWindow(b, 200, 50, Options{Client: all[0].Client, Name: "me", Projects: fixed(all[1:])})
	var opening []time.Duration
	for round := range rounds {
		if round > 0 {
			w.press("q")
		}
		w.see("Denials", "step 39")
		began := time.Now()
		w.press(prefix + "w")
		w.until("the board", func() bool {
			text := w.text()
			_, rows, _ := strings.Cut(text, "PROJECT")
			return strings.Count(rows, "○ idle") == projects*sessionsEach && strings.Contains(rows, "step 39")
		})
		opening = append(opening, time.Since(began))
	}
	slices.Sort(opening)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(opening[rounds/2].Seconds()*1000, "open-ms")
	b.ReportMetric(percentOfACore(b, rest)-unattended, "idle-%core")
	b.ReportMetric(unattended, "unattended-%core")
}

// percentOfACore measures this process's use of the processor over the coming time.
func percentOfACore(b *testing.B, over time.Duration) float64 {
	before := processorTime(b)
	time.Sleep(over)
	return 100 * (processorTime(b) - before).Seconds() / over.Seconds()
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
