//go:build linux

package sessions_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"atelier/guest/spec"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/vm/vmtest"
)

// withService has one service, whose program is told of each run. A session's is the usual shell.
func withService(t *testing.T, settings string, serve vmtest.Program) rig {
	sh := func(p *vmtest.Process) int {
		if strings.HasSuffix(p.Request.Command[len(p.Request.Command)-1], "\nserve") {
			return serve(p)
		}
		return vmtest.Shell(p)
	}
	return start(t, options{Settings: settings + "\nservices.db = 'serve'", Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"sh": sh}}})
}

func listening(p *vmtest.Process) int {
	_ = p.Listen(5432) // a failure shows as a session that waits
	<-p.Done()
	return 0
}

func (r rig) services() (listed []control.Session) {
	return slices.DeleteFunc(r.State().Sessions, func(s control.Session) bool { return !s.Service })
}

func TestAServiceLastsFromAWorkspacesFirstSessionToItsLast(t *testing.T) {
	r := withService(t, "", listening)
	first, second := r.Launch(r.Script("sleep")), r.Launch(r.Script("sleep"))
	elsewhere := r.Script("sleep")
	elsewhere.Workspace.Fresh = true
	r.Launch(elsewhere)
	listed := r.services()
	r.equal(len(listed), 2)
	r.equal(fmt.Sprint(listed[0].Name, listed[0].Command), "db[serve]")
	r.equal(r.process(listed[0].ID).Request.Network.Localhost, "main")

	ask(r, control.Kill.Call, first)
	r.equal(len(r.services()), 2)
	ask(r, control.Kill.Call, second)
	r.equal(len(r.services()), 1)
	r.equal(*r.event(func(e event.Event) bool { return e.Session == listed[0].ID && e.Action == event.Exit }).ExitCode, 128+15)
}

func TestAServiceGetsNoSecretAndNoFlag(t *testing.T) {
	r := withService(t, `secrets = ["TOKEN@a.test"]`, listening)
	request := allowing(r.Script("sleep"), "b.test")
	request.Env, request.Egress.HostPorts = []string{"MINE=1"}, []uint16{8080}
	request.Egress.Environ = append(request.Egress.Environ, "TOKEN=a-real-secret-value")
	session, service := r.process(r.Launch(request)), r.process(r.services()[0].ID)
	r.contains(session.Getenv("TOKEN"), "placeholder")
	r.equal(service.Getenv("TOKEN")+service.Getenv("MINE")+fmt.Sprint(service.Request.Network.LocalPorts), "[]")
	response := must(service.HTTP().Get("https://b.test/"))
	defer response.Body.Close()
	r.equal(response.StatusCode, 403)
}

func TestAServiceMayDoNoMoreThanAnySessionOfItsWorkspace(t *testing.T) {
	r := withService(t, `allow = ["a.test"]`, listening)
	status := func() int {
		response := must(r.process(r.services()[0].ID).HTTP().Get("https://a.test/"))
		defer response.Body.Close()
		return response.StatusCode
	}
	r.Launch(r.Script("sleep"))
	r.equal(status(), 200)
	strict := r.Script("sleep")
	strict.Egress.Deny = []rule.Rule{must(rule.Parse("a.test"))}
	r.Launch(strict)
	r.equal(status(), 403)
}

func TestAnEditThatIsNotAcceptedEndsNoService(t *testing.T) {
	r := start(t, options{Files: map[string]string{"atelier.toml": "services.db = 'listen 5432; sleep'"},
		Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"sh": listening}}})
	ask(r, control.Trust.Call, control.TrustRequest{Digest: ask(r, control.Untrusted.Call, control.Nothing{}).Digest})
	r.Launch(r.Request("sleep"))
	before := r.services()[0].ID
	r.check(os.WriteFile(r.Project.File(), []byte("services.db = 'other'"), 0o644))
	r.Launch(r.Request("sleep"))
	r.equal(r.services()[0].ID+fmt.Sprint(r.calls("signal")), before+"[]")
}

func TestAServiceRestartsWithWhatWasAcceptedWhileAnEditIsNot(t *testing.T) {
	r := start(t, options{Settings: "services.db = 'mine'", Files: map[string]string{"atelier.toml": "env.MODE = 'old'\nservices.db = 'serve'"},
		Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"sh": listening}}})
	ask(r, control.Trust.Call, control.TrustRequest{Digest: ask(r, control.Untrusted.Call, control.Nothing{}).Digest})
	r.Launch(r.Request("sleep"))
	before := r.services()[0].ID
	r.check(os.WriteFile(r.Project.File(), []byte("env.MODE = 'new'\nservices.db = 'other'\nservices.more = 'x'"), 0o644))
	r.equal(r.process(r.Launch(r.Request("sleep"))).Getenv("MODE"), "")
	r.equal(r.services()[0].ID, before)

	strict := r.Request("sleep")
	strict.Egress.Deny = []rule.Rule{must(rule.Parse("a.test"))}
	r.Launch(strict)
	after := r.services()
	r.equal(fmt.Sprint(len(after), after[0].ID != before, after[0].Command, r.process(after[0].ID).Getenv("MODE")), "1 true [serve]old")
}

func TestAServiceThatEndsBeforeAnotherIsReadyIsNoted(t *testing.T) {
	slow := make(chan struct{})
	sh := func(p *vmtest.Process) int {
		if strings.HasSuffix(p.Request.Command[2], "daemon") {
			return 0
		}
		<-slow
		return listening(p)
	}
	r := start(t, options{Settings: "services = { a = 'slow', z = 'daemon' }", Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"sh": sh}}})
	launched := inBackground(r, func() string { return r.Launch(r.Request("sleep")) })
	r.Until("the reason", func() bool {
		return slices.ContainsFunc(r.services(), func(s control.Session) bool {
			return strings.HasPrefix(s.Reason, "a service has to stay in the foreground; it is started again after ")
		})
	})
	close(slow)
	r.contains(r.Session(launched()).Notes, "the service z ended with exit code 0; a service has to stay in the foreground; it printed nothing")
}

func TestAServiceThatFailsIsNotedAndStartedAgain(t *testing.T) {
	var runs atomic.Int32
	r := withService(t, "", func(p *vmtest.Process) int {
		if runs.Add(1) == 1 {
			fmt.Fprintln(p.Stdout, "no such cluster")
			return 3
		}
		return listening(p)
	})
	r.contains(r.Session(r.Launch(r.Script("sleep"))).Notes, "the service db ended with exit code 3: no such cluster")
	r.Until("the second run", func() bool {
		listed := r.services()
		return len(listed) == 1 && listed[0].ExitCode == nil && runs.Load() == 2
	})

	// The user's kill holds until the next session.
	ask(r, control.Kill.Call, r.services()[0].ID)
	r.Until("a session to start it", func() bool { r.sh("echo"); return runs.Load() == 3 })
}

func TestOfflineAndSetUpCagesShareNoLocalhost(t *testing.T) {
	r := withService(t, "setup = 'echo'", listening)
	request := r.Script("sleep")
	request.Egress.Offline = true
	r.contains(r.Session(r.Launch(request)).Notes, "starts no service")
	opened := 0
	for _, call := range r.Guest().Calls() {
		if call.Method == "open" {
			opened++
			r.lacks(string(call.Body), `"localhost"`)
		}
	}
	r.equal(opened, 2)
}

// standIn sends a command as a cage's sudo does, and returns what waits for the whole answer.
func standIn(r rig, id string, command ...string) func() string {
	conn := must(r.process(id).Dial(r.Context(), "tcp", spec.StandInHost+":1"))
	r.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "%d\x00%s\x00", len(command), strings.Join(command, "\x00"))
	return inBackground(r, func() string { return string(must(io.ReadAll(conn))) })
}

func TestSudoInstallsNothingWithoutAYes(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(r.Script("sleep"))
	r.contains(standIn(r, id, "sudo", "apt", "install", "sl")(), "nobody is attached", "exit 1")
	r.equal(standIn(r, id, "sudo", "apt", "install", "git")(), "say atelier: installed: git\nexit 0\n")

	r.attend()
	r.Until("the owner", func() bool { return len(r.State().Company.Present) > 0 })
	for _, name := range []string{"./a.deb", "a.deb", "sl=1", "s*", "sl-", "sl\n\x1b[2J"} {
		answer := standIn(r, id, "sudo", "apt", "install", name)()
		r.contains(answer, "is not the name of a Debian package", "exit 1")
		r.lacks(answer, "\x1b")
	}
	answer := standIn(r, id, "sudo", "apt", "install", "git", "SL")
	r.Until("the question", func() bool { return len(r.State().Egress.Questions) == 1 })
	q := r.State().Egress.Questions[0]
	r.equal(q.Packages, []string{"sl"})
	r.contains(errorOf(control.Answer.Call(r.Context(), r.Client, control.AnswerRequest{ID: q.ID, Decision: control.Once})), "always or no")
	ask(r, control.Answer.Call, control.AnswerRequest{ID: q.ID, Decision: control.No})
	r.contains(answer(), "the user said no", "exit 1")
	r.equal(len(r.State().Egress.Questions)+len(r.calls("extend")), 0)
}

func TestStandInsSayWhatACageLacks(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(r.Script("sleep"))
	r.contains(standIn(r, id, "apt-cache", "policy", "jq")(), "no lists", "dpkg -l", "exit 1")
	r.contains(standIn(r, id, "sudo", "apt-get", "update")(), "nothing to update", "exit 0")
	r.contains(standIn(r, id, "docker-compose", "up")(), "no container engine", "exit 1")
}

func TestAHostPortThatWasOpenedLaterIsListedAsAnAnswer(t *testing.T) {
	r := start(t, options{})
	request := r.Script("sleep")
	request.Egress.HostPorts = []uint16{8080}
	r.Launch(request)
	ask(r, control.OpenHostPort.Call, control.HostPortRequest{Port: 8081})
	r.contains(fmt.Sprint(ask(r, control.Rules.Call, control.Nothing{})), "8080 session start", "8081 answer")
}

func TestAProjectWithAnImageTakesNoPackage(t *testing.T) {
	r := start(t, options{Settings: "image = 'python:3'"})
	r.contains(errorOf(control.AddPackages.Call(r.Context(), r.Client, control.PackagesRequest{Names: []string{"sl"}})), "put them in the image")
}

func TestARestartKeepsTheFlagsAndResumesTheAgent(t *testing.T) {
	r := newRig(t, options{})
	preset := r.Project.Dirs.Config + "/agents/coder.toml"
	r.check(os.MkdirAll(filepath.Dir(preset), 0o700))
	r.check(os.WriteFile(preset, []byte("command = ['sleep']\nresume = ['--continue']\nresumed_by = ['--continue']"), 0o600))
	r.Serve()
	request := onTerminal(r.Request("coder", "fix", "--model", "small", "--verbose", "fix it"))
	request.Workspace.Fresh, request.Env = true, []string{"MINE=1"}
	id := r.Launch(request)
	workspace := r.Session(id).Workspace
	ask(r, control.OpenHostPort.Call, control.HostPortRequest{Port: 8080})
	for range 2 {
		id = r.Launch(onTerminal(control.StartRequest{Restart: id}))
		again := r.process(id)
		r.equal(again.Request.Network.LocalPorts, "[8080]")
		r.equal(fmt.Sprint(again.Request.Command, again.Getenv("MINE"), again.Request.Workspace), "[sleep --continue --model small]1"+workspace)
		r.equal(len(r.State().Sessions), 1)
	}
}
