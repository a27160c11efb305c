//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
)

// patience is how long a test waits for anything. It allows for emulation on a busy machine.
const patience = 3 * time.Minute

var (
	// binary is this run's own copy of the program.
	binary string
	// imageCache is the user's own, so that tests and `make run` build the images once between them.
	imageCache string
	// snapshots holds the snapshot that every project starts with.
	snapshots string
)

var (
	raceBuild = flag.Bool("race-build", false, "build the program with the race detector, and fail if it finds anything")
	built     = flag.String("program", "", "test the program at this absolute path, instead of building one")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		return // every test here boots a VM
	}
	os.Exit(runTests(m))
}

func runTests(m *testing.M) int {
	dir, err := os.MkdirTemp("", "atelier-e2e-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	// The workstation runs in the background, so its races have to be looked for in files.
	raceLog := filepath.Join(dir, "race")
	if err := errors.Join(os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+raceLog), prepare(dir)); err != nil {
		panic(err)
	}
	code := m.Run()
	races, _ := filepath.Glob(raceLog + ".*")
	for _, name := range races {
		report, _ := os.ReadFile(name)
		fmt.Printf("%s\n", report)
		code = 1
	}
	return code
}

func buildProgram(dir string) error {
	if *built != "" {
		binary = *built
		return nil
	}
	binary = filepath.Join(dir, "atelier")
	target := "build"
	if *raceBuild {
		target = "build-race"
	}
	if output, err := exec.Command("make", "-C", "..", target, "BIN="+binary).CombinedOutput(); err != nil {
		return fmt.Errorf("make build: %w\n%s", err, output)
	}
	return nil
}

func prepare(dir string) error {
	if err := buildProgram(dir); err != nil {
		return err
	}
	dirs, err := config.Locate()
	imageCache = dirs.ImageCache()
	if err := errors.Join(err, os.Chmod(dir, 0o755), os.Setenv("ATELIER_ACCEL", cmp.Or(os.Getenv("ATELIER_ACCEL"), "tcg"))); err != nil {
		return err
	}
	// A home of its own keeps the user's settings out.
	shared := config.Dirs{Cache: filepath.Join(dir, "cache")}
	snapshots = shared.SnapshotCache()
	if err := errors.Join(os.MkdirAll(imageCache, 0o700), os.MkdirAll(dirs.SnapshotCache(), 0o700), os.Mkdir(shared.Cache, 0o700),
		os.Symlink(imageCache, shared.ImageCache()), os.Symlink(dirs.SnapshotCache(), snapshots)); err != nil {
		return err
	}
	cmd := exec.Command(binary, "prepare")
	cmd.Env, cmd.Stderr = append(os.Environ(), "ATELIER_HOME="+dir), os.Stderr
	return cmd.Run()
}

// linkSnapshots gives a project names of its own for them, so that what it drops the others keep.
func (p *project) linkSnapshots() {
	slots, _ := filepath.Glob(filepath.Join(snapshots, "*.snapshot"))
	for _, slot := range slots {
		own := filepath.Join(p.dirs().SnapshotCache(), filepath.Base(slot))
		p.check(os.MkdirAll(filepath.Dir(own), 0o700))
		// Where links cannot be made, the project boots cold.
		if exec.Command("cp", "-al", slot, own).Run() != nil {
			p.check(os.RemoveAll(own))
		}
	}
}

// project is a project folder with an ATELIER_HOME of its own. Its workstation starts with the
// first command that needs one, and is stopped when the test ends.
type project struct {
	testing.TB
	home, dir string
	// env is added to each command's environment.
	env []string
}

func newProject(t testing.TB) *project {
	t.Helper()
	base, err := os.MkdirTemp("", "atelier-")
	p := &project{TB: t, home: filepath.Join(base, "home"), dir: filepath.Join(base, "myapp")}
	p.check(err)
	t.Cleanup(func() {
		if t.Failed() {
			journal := p.try("log").stdout
			// A later command starts a new VM, so the cause of a crash can lie far back.
			if at := strings.Index(journal, fmt.Sprint(" exit ", control.OwnFailure)); at >= 0 {
				t.Logf("the first session that Atelier lost:%.3000s", journal[at:])
			}
			// If the VM died, this has its last words.
			if failure, _ := os.ReadFile(filepath.Join(p.stateDir(), "workstation.stderr")); len(failure) > 0 {
				t.Logf("the workstation failed:\n%.6000s", failure)
			}
			t.Logf("the end of the journal:\n%s", journal[max(0, len(journal)-4000):])
		}
		if stopped := p.try("stop", "--all"); stopped.code != 0 {
			t.Errorf("stop: %v", stopped)
		}
		p.check(os.RemoveAll(base))
	})
	p.check(errors.Join(os.Mkdir(p.dir, 0o755), os.MkdirAll(p.dirs().Cache, 0o700), os.Symlink(imageCache, p.dirs().ImageCache())))
	p.linkSnapshots()
	return p
}

// in returns the same project for a subtest, so that many share one VM.
func (p *project) in(t testing.TB) *project {
	same := *p
	same.TB = t
	return &same
}

func (p *project) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) dirs() config.Dirs {
	return config.Dirs{State: filepath.Join(p.home, "state"), Cache: filepath.Join(p.home, "cache"), Config: filepath.Join(p.home, "config")}
}

// stateDir is where the host keeps this project's journal, disk and sockets.
func (p *project) stateDir() string {
	p.Helper()
	found, err := p.dirs().Project(p.dir)
	p.check(err)
	return found.State
}

// write makes a file in the project folder.
func (p *project) write(name, content string) {
	p.Helper()
	path := filepath.Join(p.dir, name)
	p.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
}

// settings replaces the user's settings.
func (p *project) settings(content string) {
	p.Helper()
	p.check(errors.Join(os.MkdirAll(p.dirs().Config, 0o700), os.WriteFile(p.dirs().SettingsFile(), []byte(content), 0o600)))
}

// environ leaves out the host's proxy, so that nothing a test sends can leave loopback.
// It also fixes the locale and the time zone, which a cage would follow.
func (p *project) environ() (environ []string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(strings.ToUpper(variable), "="); !strings.HasSuffix(name, "_PROXY") {
			environ = append(environ, variable)
		}
	}
	return append(append(environ, "ATELIER_HOME="+p.home, "LC_ALL=C.UTF-8", "TZ=UTC"), p.env...)
}

// command prepares `atelier args...` in the project folder.
func (p *project) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	cmd := exec.CommandContext(ctx, binary, args...)
	runtime.AddCleanup(cmd, func(cancel context.CancelFunc) { cancel() }, cancel)
	cmd.Dir, cmd.Env = p.dir, p.environ()
	return cmd
}

type result struct {
	stdout, stderr string
	code           int
}

func (r result) String() string {
	return fmt.Sprintf("exit %d\nstdout: %.4000s\nstderr: %.4000s", r.code, r.stdout, r.stderr)
}

// feed runs `atelier args...` with an input.
func (p *project) feed(input io.Reader, args ...string) result {
	p.Helper()
	var stdout, stderr bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		p.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// try runs `atelier args...`, which may fail.
func (p *project) try(args ...string) result {
	p.Helper()
	return p.feed(nil, args...)
}

// must runs `atelier args...`, which has to succeed, and returns its trimmed output.
func (p *project) must(args ...string) string {
	p.Helper()
	outcome := p.try(args...)
	if outcome.code != 0 {
		p.Fatalf("atelier %q: %v", args, outcome)
	}
	return strings.TrimSpace(outcome.stdout)
}

func bashArguments(script string, flags []string) []string {
	return append(append([]string{"run"}, flags...), "--", "bash", "-c", script)
}

// sh runs a bash script in a cage, with session flags. It has to succeed.
func (p *project) sh(script string, flags ...string) string {
	p.Helper()
	return p.must(bashArguments(script, flags)...)
}

// trySh is sh for a script that may fail.
func (p *project) trySh(script string, flags ...string) result {
	p.Helper()
	return p.try(bashArguments(script, flags)...)
}

// events returns the whole journal.
func (p *project) events() (events []event.Event) {
	p.Helper()
	for line := range strings.Lines(p.must("log", "--json")) {
		var e event.Event
		p.check(json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

// eventsOf returns the events of a kind that are recorded while do runs.
func (p *project) eventsOf(kind event.Kind, do func()) (events []event.Event) {
	p.Helper()
	before := len(p.events())
	do()
	for _, e := range p.events()[before:] {
		if e.Kind == kind {
			events = append(events, e)
		}
	}
	return events
}

// client reaches the running workstation, whatever this test binary's own version.
func (p *project) client() control.Client { return control.ConnectToAnyVersion(p.stateDir()) }

func (p *project) state() control.State {
	p.Helper()
	state, err := control.Describe.Call(context.Background(), p.client(), control.Nothing{})
	p.check(err)
	return state
}

func (p *project) eventually(what string, holds func() bool) {
	p.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (p *project) equal(got, want any) {
	p.Helper()
	if got != want {
		p.Errorf("got %q, want %q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (p *project) contains(text string, wanted ...string) {
	p.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			p.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}
