package tui

import (
	"fmt"
	"io"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/screen"
)

// BenchmarkLongDay times what grows with use: a redraw with both panes full, and a search of a full scrollback.
func BenchmarkLongDay(b *testing.B) {
	update := control.Update{State: control.State{Phase: control.Running, Sessions: []control.Session{{ID: "1", Name: "shell"}}}}
	for i := range 4 * maxRows {
		update.Events = append(update.Events, event.Event{
			Session: "1", Kind: []event.Kind{event.Egress, event.Denial}[i%2], Verdict: event.Deny, Layer: event.Mount,
			Call: "openat", Target: fmt.Sprint("/usr/lib/node_modules/", i), Exe: "/usr/bin/node",
		})
	}
	a := newApp(b.Context(), Options{Prefix: defaultPrefix})
	a.Update(tea.WindowSizeMsg{Width: 200, Height: 50})
	a.Update(update)
	report := func(name string, rounds int, do func()) {
		began := time.Now()
		for range rounds {
			do()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(time.Since(began).Seconds()*1000/float64(rounds), name+"-ms")
	}
	report("redraw", 200, func() { a.Update(control.Update{State: update.State}); a.View() })

	s := screen.New(120, 40, io.Discard)
	for i := range screen.MaxHistory {
		fmt.Fprintf(s, "\x1b[32mok\x1b[m %0100d\r\n", i)
	}
	history := &scrollback{lines: s.History(), height: 40, query: "01234"}
	report("search", 10, func() { history.selection = nil; a.search(history, upward) })
	if history.selection == nil {
		b.Error("the search found nothing")
	}
}
