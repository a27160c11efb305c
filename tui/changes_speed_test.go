//go:build linux

package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/sessionstest"
	"atelier/sessions/workspace/review"
	"atelier/vm/vmtest"
)

// BenchmarkReviewOpens times the changes view from its key to the first patch on the screen, with its colours.
func BenchmarkReviewOpens(b *testing.B) {
	source := func(lines int, word string) string {
		var text strings.Builder
		for i := range lines {
			if i%10 == 0 {
				fmt.Fprintf(&text, "var v%d = call(%q, %d)\n", i, word, i)
			} else {
				fmt.Fprintf(&text, "const c%d = %d // a comment\n", i, i)
			}
		}
		return text.String()
	}
	for _, size := range []struct{ files, lines int }{{2000, 20}, {1, 20_000}} {
		b.Run(fmt.Sprintf("%d files of %d lines", size.files, size.lines), func(b *testing.B) {
			files := map[string]string{}
			for i := range size.files {
				files[fmt.Sprintf("p%d/f%d.go", i/50, i)] = fmt.Sprintln("//", i) + source(size.lines, "old")
			}
			edit := func(p *vmtest.Process) int {
				for name, text := range files {
					if err := os.WriteFile(filepath.Join(p.Dir, name), []byte(strings.ReplaceAll(text, "old", "new")), 0o644); err != nil {
						b.Error(err)
					}
				}
				return 0
			}
			w := sessionstest.Start(b, sessionstest.Options{Files: files, Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"edit": edit}}})
			if _, _, err := w.Run(b.Context(), w.Request("edit")); err != nil {
				b.Fatal(err)
			}
			a := newApp(b.Context(), Options{Prefix: defaultPrefix, Client: w.Client})
			coloured := make(chan tea.Msg, 1)
			a.send = func(msg tea.Msg) { coloured <- msg }
			a.Update(tea.WindowSizeMsg{Width: 200, Height: 50})
			a.Update(control.Update{State: w.State()})
			for b.Loop() {
				a.closeAll()
				for steps := []tea.Cmd{a.workspaces.showChanges(review.Summary{Name: review.Main})}; len(steps) > 0; steps = slices.DeleteFunc(steps[1:], isNoStep) {
					switch msg := steps[0]().(type) {
					case tea.BatchMsg:
						steps = append(steps, msg...)
					case task:
						a.Update(task(do(func() { steps = append(steps, msg()) })))
						a.View()
					}
				}
				if v := a.workspaces.changes; len(v.rows) != size.files || !v.colouring {
					b.Fatalf("it shows %d files and %d lines", len(v.rows), len(v.patch.lines))
				}
				a.Update(<-coloured)
				a.View()
			}
		})
	}
}

func isNoStep(step tea.Cmd) bool { return step == nil }
