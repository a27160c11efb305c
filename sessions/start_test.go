//go:build linux

package sessions_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/sessions/machine"
	"atelier/sessions/workspace/review"
	"atelier/vm"
	"atelier/vm/vmtest"
)

// withSetup is a project whose accepted file has a setup command.
func withSetup(script string) options {
	return options{
		Files: map[string]string{config.FileName: fmt.Sprintf("setup = %q\n", script)},
		Prepare: func(project config.Project) {
			if err := project.Accept(must(project.Load()).Untrusted.Digest); err != nil {
				panic(err)
			}
		},
	}
}

// slowBoot returns a hypervisor whose machine starts only once boot is called.
func slowBoot() (_ *vmtest.Hypervisor, boot func()) {
	booted := make(chan struct{})
	return &vmtest.Hypervisor{OnStart: func(ctx context.Context, _ vm.Config) error {
		select {
		case <-booted:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}}, func() { close(booted) }
}

func withSecret(request control.StartRequest) control.StartRequest {
	request.Egress.Secrets = []rule.Binding{{Name: "TOKEN", Host: "a.test", Header: "Authorization"}}
	request.Egress.Environ = append(request.Egress.Environ, "TOKEN=the-real-value-1234")
	return request
}

func TestACommandRunsOnPipes(t *testing.T) {
	r := start(t, options{Files: map[string]string{"sub/a.txt": "from the host\n"}})
	request := r.Script("cat a.txt; cat; warn $COLOUR; exit 3")
	request.Folder, request.Env = "sub", []string{"COLOUR=red"}
	_, stream, err := control.Run.Open(t.Context(), r.Client, request)
	r.check(err)
	defer stream.Close()
	must(stream.Write([]byte("typed\n")))
	r.check(stream.CloseWrite())
	var stdout, stderr strings.Builder
	ended := must(control.RelayOutput(stream, &stdout, &stderr))
	r.equal(stdout.String(), "from the host\ntyped\n")
	r.equal(stderr.String(), "red\n")
	r.equal(*ended.ExitCode, 3)
	r.equal(len(r.State().Sessions), 0)
}

func TestTheOrderOfAStart(t *testing.T) {
	r := start(t, withSetup("write installed yes; GET https://b.test/setup"))
	r.equal(r.sh("cat installed; GET https://b.test/command", "b.test"), "yes\n200 GET /command\n")
	// The workspace, the check for set-up, the setup command, its mark, keeping its result, and only then the command.
	r.equal(r.calls("mount", "fill-home", "fork-workspace", "open"), "[mount fill-home open 2 fill-home fork-workspace mount open 1]")
	r.equal(r.story(), "1 session start, 2 session start, 2 egress allow, 2 session exit, 1 egress allow, 1 session exit")

	r.sh("echo again")
	r.equal(r.calls("open"), "[open 2 open 1 open 3]")
}

// in makes a request for a workspace. Its setup command may reach b.test.
func (r rig) in(workspace, script string) control.StartRequest {
	request := allowing(r.Script(script), "b.test")
	request.Workspace.Name = workspace
	return request
}

func TestANewWorkspaceGetsTheSetupsResultAndNoAgentsEdit(t *testing.T) {
	o := withSetup("write deps/installed yes; GET https://b.test/setup")
	o.Files[".gitignore"] = "deps/\n"
	r := start(t, o)
	expect := func(request control.StartRequest, output string, installs int) {
		t.Helper()
		result := r.try(t.Context(), request)
		r.check(result.err)
		r.equal(result.output, output)
		r.equal(strings.Count(r.story(), "egress allow"), installs)
	}
	expect(r.in("main", "write deps/installed tampered"), "", 1)
	expect(r.in("second", "cat deps/installed"), "yes\n", 1)
	r.contains(r.story(), "3 session reused-setup")

	r.equal(ask(r, control.Fork.Call, review.ForkRequest{}).Name, "main-1")
	expect(r.in("main-1", "cat deps/installed"), "tampered\n", 1)

	// The command could have stored the variable, so its result is not for a session without it.
	private := r.in("private", "cat deps/installed")
	private.Env = []string{"WORD=private"}
	expect(private, "yes\n", 2)
	expect(r.in("public", "cat deps/installed"), "yes\n", 3)

	bare := r.in("bare", "cat deps/installed")
	bare.NoSetup = true
	r.contains(r.try(t.Context(), bare).output, "no such file")

	// What a session without the command has left is in no other workspace.
	bare = r.in("bare", "write deps/planted yes")
	bare.NoSetup = true
	expect(bare, "", 3)
	expect(r.in("bare", "cat deps/planted"), "yes\n", 4)
	r.contains(r.try(t.Context(), r.in("last", "cat deps/planted")).output, "no such file")
}

func TestASetupsResultGoesWithASecretOfTheSettings(t *testing.T) {
	r := start(t, withSetup("GET https://b.test/setup"))
	for i, settings := range []string{`secrets = ["TOKEN@a.test"]`, ""} {
		r.check(os.WriteFile(r.Project.Dirs.SettingsFile(), []byte(settings), 0o600))
		request := r.in(fmt.Sprint("w", i), "echo")
		request.Egress.Environ = append(request.Egress.Environ, "TOKEN=a-real-secret-value")
		r.check(r.try(t.Context(), request).err)
	}
	r.equal(strings.Count(r.story(), "egress allow"), 2)
}

func TestAFailedSetupStartsNothingAndRunsAgain(t *testing.T) {
	r := start(t, withSetup("cat missing"))
	for range 2 {
		r.contains(r.try(t.Context(), r.Script("echo ran")).err, "setup failed with exit code 1", "missing", "--no-setup")
	}
	r.equal(r.calls("open"), "[open 2 open 4]")
	request := r.Script("echo ran")
	request.NoSetup = true
	r.equal(r.try(t.Context(), request).output, "ran\n")
}

func TestASecretStaysOnTheHost(t *testing.T) {
	r := start(t, options{})
	result := r.try(t.Context(), withSecret(allowing(r.Script("echo $TOKEN; GET https://a.test/ Authorization:$TOKEN"), "a.test")))
	r.contains(result.output, "200 GET / THE-REAL-VALUE-1234")
	for _, call := range r.Guest().Calls() {
		r.lacks(string(call.Body), "the-real-value")
	}
	r.lacks(result.output, "the-real-value")
}

func TestACommandWithASecretIsNeitherShownNorRecorded(t *testing.T) {
	r := start(t, options{})
	seen := inBackground(r, func() (updates string) {
		_ = control.Follow(t.Context(), r.Client, control.WatchRequest{}, func(update control.Update) { updates += fmt.Sprint(update) })
		return updates
	})
	r.contains(r.try(t.Context(), withSecret(r.Request("the-real-value-1234"))).err, "the command holds the real value of secret TOKEN")
	inEnv := withSecret(r.Script("echo"))
	inEnv.Env = []string{"COPY=the-real-value-1234"}
	r.contains(r.try(t.Context(), inEnv).err, "--env would give the cage")
	r.equal(r.story(), "")
	r.check(r.Stop())
	r.lacks(seen(), "the-real-value")
}

func TestAStartThatWaitsForASecretShowsNothingAndCanBeKilled(t *testing.T) {
	r := start(t, options{})
	asked := r.Project.State + "/asked"
	r.check(r.Project.Dirs.StoreSecret(config.StoredSecret{Name: "SLOW", Place: config.InCommand, Command: []string{"/bin/sh", "-c", ": >" + asked + "; exec /bin/sleep 600"}}, ""))
	request := withSecret(r.Request("the-real-value-1234"))
	request.Egress.Secrets = slices.Insert(request.Egress.Secrets, 0, rule.Binding{Name: "SLOW", Host: "b.test", Header: "Authorization"})
	result := r.runInBackground(request)
	r.Until("the secret's command", func() bool { return exists(asked) })
	r.equal(r.Session("1").State, control.Starting)
	r.lacks(r.State(), "the-real-value")
	killed := inBackground(r, func() error { return errorOf(control.Kill.Call(t.Context(), r.Client, "1")) })
	r.check(killed())
	r.equal(result().err, "the session was killed")
}

func TestACommandThatIsKilledAsItsCageOpensIsRecorded(t *testing.T) {
	proceed := make(chan struct{})
	r := start(t, options{Hypervisor: &vmtest.Hypervisor{
		OnCall: func(_ context.Context, call vmtest.Call) error {
			if call.Method == string(wire.Open) {
				<-proceed
			}
			return nil
		},
		Programs: map[string]vmtest.Program{"quick": func(p *vmtest.Process) int {
			_ = p.Observe(wire.Observation{Seen: wire.Executed})
			return 0
		}},
	}})
	result := r.runInBackground(r.Request("quick"))
	r.Guest()
	r.Until("the call", func() bool { return len(r.calls("open")) > 0 })
	killed := inBackground(r, func() error { return errorOf(control.Kill.Call(t.Context(), r.Client, "1")) })
	r.event(func(e event.Event) bool { return e.Action == "kill" })
	time.Sleep(soon) // for a start that would wrongly give up
	close(proceed)
	r.check(killed())
	result()
	r.equal(r.story(), "1 session start, 1 operator kill, 1 session exec, 1 session exit")
}

func TestASessionIsListedAndKilledDuringTheBoot(t *testing.T) {
	hypervisor, boot := slowBoot()
	r := start(t, options{Hypervisor: hypervisor})
	request := onTerminal(r.Script("echo ran"))
	request.Tag = "mine"
	result := r.runInBackground(request)
	r.Until("its command to be shown", func() bool { return r.Session("1").Name == "sh" })
	r.equal(fmt.Sprint(r.Session("1").State, " ", r.Session("1").Tag), "starting mine")
	r.contains(errorOf(control.Signal.Call(t.Context(), r.Client, control.SignalRequest{Session: "1", Signal: 2})), "still starting")
	r.contains(r.try(t.Context(), control.StartRequest{Join: "1"}).err, "still starting")

	ask(r, control.Kill.Call, "1")
	r.equal(result().err, "the session was killed")
	r.equal(len(r.State().Sessions), 0)
	boot()
	r.sh("echo the next one runs")
	r.equal(r.calls("open"), "[open 3]")
}

func TestWhatIsTypedDuringTheBootArrives(t *testing.T) {
	hypervisor, boot := slowBoot()
	r := start(t, options{Hypervisor: hypervisor})
	started := inBackground(r, func() error { return errorOf(control.Start.Call(t.Context(), r.Client, onTerminal(r.Request()))) })
	r.awaitState("1", control.Starting)
	terminal := r.attach(r.Client, "1")
	r.check(terminal.Send(control.Input{Paste: []byte("echo $USER-early\r"), Size: &control.Size{Cols: 50, Rows: 7}}))
	boot()
	r.check(started())
	r.awaitText(terminal, "agent-early")
	r.Until("the new size", func() bool { return *r.process("1").Size() == control.Size{Cols: 50, Rows: 7} })
}

func TestAHangUpDuringSetupCancelsTheStart(t *testing.T) {
	r := start(t, withSetup("sleep"))
	ctx, hangUp := context.WithCancel(t.Context())
	result := inBackground(r, func() outcome { return r.try(ctx, r.Script("echo ran")) })
	setup := r.process("2")
	r.equal(r.Session("1").State, control.Starting)
	r.equal(r.State().Detail, "setup: sleep")

	// A second start waits for its turn at the set-up, and can be killed while it does.
	second := r.runInBackground(r.Script("echo ran"))
	r.awaitState("3", control.Starting)
	ask(r, control.Kill.Call, "3")
	r.equal(second().err, "the session was killed")

	hangUp()
	r.equal(result().err, context.Canceled)
	receive(r, setup.Done())
	r.Until("the start to end", func() bool { return strings.Contains(r.story(), "1 session exit") })
	r.equal(r.calls("open"), "[open 2]")
	r.equal(r.State().Detail, "")
}

func TestStartsDuringTheBootCountTowardsTheLimit(t *testing.T) {
	hypervisor, _ := slowBoot()
	r := start(t, options{Hypervisor: hypervisor})
	const extra = 3
	results := make(chan error)
	for range sessions.MaxSessions + extra {
		go func() { results <- errorOf(control.Start.Call(t.Context(), r.Client, r.Script("sleep"))) }()
	}
	for range extra {
		r.contains(receive(r, results), "which is the limit")
	}
	r.equal(len(r.State().Sessions), sessions.MaxSessions)
	r.check(r.Stop())
	for range sessions.MaxSessions {
		r.contains(receive(r, results), "the workstation was stopped")
	}
}

func TestAGuestThatOpensNoCageFailsTheStart(t *testing.T) {
	r := start(t, options{Hypervisor: stalling(wire.Open), Deadlines: deadlines(func(d *machine.Deadlines) { d.Transfer = soon })})
	r.contains(r.try(t.Context(), r.Script("echo ran")).err, "the guest did not open the cage in time")
	r.equal(r.story(), "1 session start, alert unconfirmed-kill, 1 session exit")
	r.equal(r.Guest().Paused(), true)
}

func TestAStepThatFailsUndoesThoseBefore(t *testing.T) {
	r := start(t, options{})
	request := r.Script("echo ran")
	request.Workspace.Throwaway = true
	request.Egress.UpstreamCA = []string{"/no/such/file"}
	r.contains(r.try(t.Context(), request).err, "upstream CA")
	state := r.State()
	r.equal(len(state.Sessions)+len(state.Workspaces.Workspaces), 0)
	r.equal(r.calls("open"), "[]")
	r.contains(r.story(), "1 session exit")
}

func TestASecondShellJoinsTheCage(t *testing.T) {
	r := start(t, options{})
	request := allowing(r.Script("sleep"), "a.test")
	request.Workspace.Name, request.Env = "other", []string{"FROM=owner"}
	owner := r.Launch(request)
	shell := r.Launch(onTerminal(control.StartRequest{Join: owner}))
	r.equal(r.Session(shell).Name+" "+r.Session(shell).Workspace, "shell@sh other")
	// To join a shell that has joined is to join its owner.
	joined := r.try(t.Context(), control.StartRequest{Join: shell, Command: []string{"sh", "-c", "echo $FROM; GET https://a.test/"}})
	r.equal(joined.output, "owner\n200 GET /\n")
	r.contains(r.story(), "1 operator join", "1 egress allow")

	ask(r, control.Signal.Call, control.SignalRequest{Session: owner, Signal: 15})
	r.equal(*r.awaitState(owner, control.Exited).ExitCode, 143)
	r.contains(r.try(t.Context(), control.StartRequest{Join: owner}).err, "has ended, and its cage with it")
}

func TestTheConsoleIsRecordedAndHasNoCage(t *testing.T) {
	r := start(t, options{})
	console := r.Launch(onTerminal(control.StartRequest{Console: "me"}))
	r.equal(r.story(), "1 session start, 1 operator console")
	r.equal(r.State().Oversight.Console, true)
	r.equal(r.process(console).Getenv("USER")+r.process(console).File(spec.DenialsFile), "root")
	r.contains(r.try(t.Context(), control.StartRequest{Join: console}).err, "the console has no cage")
}

func TestAnAgentGetsItsPreset(t *testing.T) {
	r := start(t, options{Prepare: func(project config.Project) {
		preset := "summary = \"Helper\"\ncommand = [\"sh\", \"-c\", \"echo $MODE; GET https://a.test/\"]\nallow = [\"a.test\"]\nenv = { MODE = \"caged\" }\n"
		dir := project.Dirs.Config + "/agents"
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/helper.toml", []byte(preset), 0o600)); err != nil {
			panic(err)
		}
	}})
	r.equal(r.try(t.Context(), r.Request("helper")), outcome{output: "caged\n200 GET /\n"})
}
