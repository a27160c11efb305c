//go:build linux

package sessions_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"atelier/sessions/control"
)

func TestAQuestionUnderAskWaitsAndIsAnnounced(t *testing.T) {
	told := filepath.Join(t.TempDir(), "told")
	r := start(t, options{Settings: fmt.Sprintf(`notify_command = ["/bin/sh", "-c", 'echo "$ATELIER_PROJECT $ATELIER_SESSION $ATELIER_EVENT $PWD $#" >>%s']`, told)})
	request := r.Script("GET https://a.test/")
	request.Egress.Ask = new(true)
	result := r.runInBackground(request)
	q := r.question()
	r.awaitState(q.Attempt.Session, control.Asking)
	r.Until("the command", func() bool {
		text, _ := os.ReadFile(told)
		return string(text) == r.Project.Root+" "+q.Attempt.Session+" question / 0\n"
	})
	ask(r, control.Answer.Call, must(q.Answer(control.ForSession)))
	r.contains(result().output, "200")
	r.contains(r.sh("GET https://a.test/"), "403")
}

func TestOnlyAnAgentsQuestionsWaitInTheTUI(t *testing.T) {
	r := newRig(t, options{})
	preset := r.Project.Dirs.Config + "/agents/coder.toml"
	r.check(os.MkdirAll(filepath.Dir(preset), 0o700))
	r.check(os.WriteFile(preset, []byte("command = ['GET', 'https://a.test/']"), 0o600))
	r.Serve()
	agent, shell := r.Request("coder"), r.Script("GET https://a.test/")
	agent.FromTUI, shell.FromTUI = true, true
	r.awaitState(r.Launch(agent), control.Asking)
	r.awaitState(r.Launch(shell), control.Exited)
	agent.Egress.Ask = new(false)
	r.awaitState(r.Launch(agent), control.Exited)
}

func TestWhoeverComesBackHearsWhatHappened(t *testing.T) {
	r := start(t, options{})
	visit := func() string {
		_, stream, err := control.Watch.Open(r.Context(), r.Client, control.WatchRequest{Decides: true})
		r.check(err)
		var first control.Update
		r.check(stream.Receive(&first))
		r.check(stream.Close())
		r.Until("the owner to be gone", func() bool { return len(r.State().Company.Present) == 0 })
		return first.Meanwhile
	}
	r.sh("write before x")
	r.equal(visit(), "")
	r.sh("write a x; write b x; deny /usr/x; GET https://a.test/")
	r.equal(visit(), "While you were away: 2 refusals, 2 files changed, 1 session ended")
}
