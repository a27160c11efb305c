//go:build linux

package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/agents"
	"atelier/sessions/control"
	"atelier/sessions/sessionstest"
)

func TestAgentsComeBackAfterAStop(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	r.makeCoderAnAgent()
	first, second := r.request("coder", "--fast", "--ask=write the manual"), r.request("coder")
	first.Egress.Offline = true
	first.Egress.Environ = append(first.Egress.Environ, "TOKEN=not-for-the-disk")
	first.Env = []string{"TOKEN=not-for-the-disk"}
	second.Name, second.Workspace.Name = "review", "other"
	r.Launch(*first)
	r.Launch(*second)
	r.Launch(*r.request("vim"))
	_, err := control.Kill.Call(t.Context(), r.Client, r.Launch(*r.request("coder")))
	r.check(err)
	stop := func() {
		_, err = control.Stop.Call(t.Context(), r.Client, control.Nothing{})
		r.check(err)
		r.Serve()
	}
	stop()
	kept, err := os.ReadFile(filepath.Join(r.Project.State, "agents.json"))
	r.check(err)
	r.equal("the user's variables are kept", strings.Contains(string(kept), "not-for-the-disk"), false)

	r.moreEnviron = []string{"TOKEN=of-today"}
	r.open(140, 30, Options{BringBack: true}).see("Bring the agents back?", "write-manual  coder in workspace main", "review  coder in workspace other")
	r.press("y")
	r.see(" write-manual ", " review ", "coder$")
	r.gone("brings back")
	for _, s := range r.State().Sessions {
		opened := r.process(s.ID).Request
		r.equal(s.Name+" has the variable", strings.Contains(fmt.Sprint(opened), "TOKEN=of-today"), s.Name == "write-manual")
		got := strings.Join(opened.Command, " ") + " in " + opened.Workspace
		r.equal(s.Name, got, map[string]string{"write-manual": "coder --again --fast in main", "review": "coder --again in other"}[s.Name])
	}
	r.equal("the number of sessions", len(r.State().Sessions), 2)
	r.Until("both starts", func() bool {
		left, err := control.Interrupted.Call(t.Context(), r.Client, control.Nothing{})
		return err == nil && len(left) == 0
	})

	stop()
	kept, err = os.ReadFile(filepath.Join(r.Project.State, "agents.json"))
	r.check(err)
	r.contains(string(kept), `"offline": true`)
	w := r.open(140, 30, Options{})
	w.see("b brings back 2 agents")
	preset := filepath.Join(agents.Folder(r.Project.Dirs), "coder.toml")
	r.check(os.WriteFile(preset, []byte("command = ["), 0o600))
	w.press(prefix + "by")
	w.see("coder.toml")
	w.see("b brings back 2 agents") // they have failed to start
	w = r.open(140, 30, Options{})
	w.see("b brings back 2 agents")
	w.press(prefix + "bf")
	w.until("an empty list", func() bool {
		left, err := control.Interrupted.Call(t.Context(), r.Client, control.Nothing{})
		return err == nil && len(left) == 0
	})
}

func TestAStopFromElsewhereEndsWithASentence(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	visitor, watcher := r.visit(), r.open(120, 30, Options{Watch: true})
	watcher.see("shell$")
	_, err := control.Stop.Call(t.Context(), r.Client, control.Nothing{})
	r.check(err)
	r.equal("the farewell", r.left(), "The workstation was stopped from elsewhere, and its sessions have ended. "+
		"`atelier attach` offers to bring back any agents that were running.")
	r.checkRestored()
	r.equal("the visitor's", visitor.left(), "the owner has stopped the workstation, or ended your visit")
	r.equal("the watcher's", watcher.left(), "The workstation was stopped from elsewhere, and its sessions have ended.")
}
