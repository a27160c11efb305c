//go:build linux

package sessions_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/machine"
	"atelier/sessions/sessionstest"
	"atelier/vm/vmtest"
)

func TestACageCannotKeepACopyWaiting(t *testing.T) {
	deadlines := machine.DefaultDeadlines
	deadlines.Transfer = 2 * time.Second
	for want, tar := range map[string]vmtest.Program{
		"stopped answering": func(p *vmtest.Process) int { <-p.Done(); return 0 },
		"more than was asked for": func(p *vmtest.Process) int {
			for p.Err() == nil {
				_, _ = p.Stdout.Write(make([]byte, 32<<10)) // an empty archive that never ends
			}
			return 0
		},
	} {
		w := sessionstest.Start(t, sessionstest.Options{
			Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"sh": tar}}, Deadlines: deadlines,
		})
		request := control.CopyRequest{Session: w.Launch(w.Request("sleep")), Cage: "file", Host: t.TempDir(), Out: true}
		if _, err := control.Copy.Call(t.Context(), w.Client, request); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if left := must(os.ReadDir(request.Host)); len(left) > 0 || w.Session(request.Session).State == control.Exited {
			t.Errorf("it left %v, and the session is %s", left, w.Session(request.Session).State)
		}
		w.Until("its record", func() bool {
			return slices.ContainsFunc(w.Events(), func(e event.Event) bool { return e.Action == "copy-out" && strings.Contains(e.Reason, want) })
		})
	}
}
