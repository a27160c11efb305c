package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/zalando/go-keyring"

	"atelier/sessions/config"
	"atelier/sessions/event"
	"atelier/sessions/journal"
)

// patience is how long a script waits for what should happen at once. It allows for a busy machine.
const patience = time.Minute

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"atelier": mainUnderTest})
}

// mainUnderTest is the `atelier` of the scripts. It never reaches this machine's keyring.
func mainUnderTest() {
	useMemoryMachine()
	keyring.MockInit()
	if os.Getenv("TEST_KEYRING") == "locked" {
		keyring.MockInitWithError(errors.New("it is locked"))
	}
	main()
}

// TestScripts runs testdata/*.txtar. Each script starts in $WORK/project, with a home folder and an
// ATELIER_HOME of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Setup: setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await":       await,
			"exits":       exits,
			"interrupt":   interrupt,
			"interrupted": interrupted,
			"mode":        mode,
			"record":      record,
		},
	})
}

func setUpScript(env *testscript.Env) error {
	home := filepath.Join(env.WorkDir, "home")
	env.Cd = filepath.Join(env.WorkDir, "project")
	env.Setenv("HOME", home)
	env.Setenv("USERPROFILE", home)
	env.Setenv("USER", "tester")
	env.Setenv("ATELIER_HOME", env.WorkDir)
	env.Setenv("ATELIER_ACCEL", "tcg")
	env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	env.Setenv("ESC", "\x1b")
	env.Setenv("GORACE", "atexit_sleep_ms=0") // or each command would take a second under -race
	env.Values[lastInterrupted{}] = new(*exec.Cmd)
	env.Defer(func() {
		if err := stopWorkstation(env.WorkDir); err != nil {
			env.T().Fatal(err)
		}
	})
	return errors.Join(os.MkdirAll(home, 0o700), os.MkdirAll(env.Cd, 0o700))
}

// scriptProject returns the project in $WORK/project.
func scriptProject(work string) (config.Project, error) {
	dirs := config.Dirs{State: filepath.Join(work, "state"), Cache: filepath.Join(work, "cache"), Config: filepath.Join(work, "config")}
	return dirs.Project(filepath.Join(work, "project"))
}

// exits CODE PROGRAM ARGUMENT... runs a program, and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, want %s", code, args[0])
	}
}

// await PATTERN PROGRAM ARGUMENT... runs a program until its stdout matches, or with ! until it does not.
func await(ts *testscript.TestScript, negated bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	deadline := time.Now().Add(patience)
	for {
		ts.Check(ts.Exec(args[1], args[2:]...))
		if pattern.MatchString(ts.ReadFile("stdout")) != negated {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("still waiting after %v", patience)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// lastInterrupted is the key under which a script keeps the command that it last interrupted.
type lastInterrupted struct{}

// interrupt presses Ctrl+C for the one command that runs in the background.
func interrupt(ts *testscript.TestScript, _ bool, _ []string) {
	command := ts.BackgroundCmds()[0]
	*ts.Value(lastInterrupted{}).(**exec.Cmd) = command
	ts.Check(command.Process.Signal(os.Interrupt))
}

// interrupted checks, after `wait`, that this command exited with 130 by itself, and was not killed.
func interrupted(ts *testscript.TestScript, _ bool, _ []string) {
	command := *ts.Value(lastInterrupted{}).(**exec.Cmd)
	if command.ProcessState.ExitCode() != 130 {
		ts.Fatalf("it ended with %v", command.ProcessState)
	}
}

// mode OCTAL FILE checks a file's permissions.
func mode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[1]))
	ts.Check(err)
	if got := fmt.Sprintf("%o", info.Mode().Perm()); got != args[0] {
		ts.Fatalf("%s has mode %s, want %s", args[1], got, args[0])
	}
}

// record FILE appends events to the project's journal, one for each line of JSON. It sets $STATE to
// the project's state folder.
func record(ts *testscript.TestScript, _ bool, args []string) {
	project, err := scriptProject(ts.Getenv("WORK"))
	ts.Check(err)
	var events []event.Event
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		var e event.Event
		ts.Check(json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	ts.Check(journal.Append(project.JournalDir(), events...))
	ts.Setenv("STATE", project.State)
}
