//go:build linux

// Package sessionstest runs the real workstation inside a test, on a machine of package vmtest.
// Its gateway has no dialer and no resolver: it reaches only the test's own services, in memory.
package sessionstest

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/machine"
	"atelier/sessions/scratch"
	"atelier/sessions/toolbox"
	"atelier/vm/vmtest"
)

// Patience is how long a test waits for what should happen at once. It allows for a busy machine.
const Patience = 30 * time.Second

// Options describe a test's workstation. The zero value is an honest guest on an empty project.
type Options struct {
	// Files are the project's, by path. It is a git repository only if they or Prepare make it one.
	Files map[string]string
	// Settings are the user's, in TOML.
	Settings string
	// Prepare, if set, can do more to the project before the workstation starts.
	Prepare  func(config.Project)
	Services scratch.Services
	// Hypervisor has the guest's programs and faults.
	Hypervisor *vmtest.Hypervisor
	Deadlines  machine.Deadlines
}

// Workstation is a project and its workstation. The test's end stops it.
type Workstation struct {
	Project    config.Project
	Client     control.Client
	Hypervisor *vmtest.Hypervisor
	Network    *scratch.Network
	// Stop ends the workstation unless it has ended, and returns its failure.
	Stop func() error

	t         testing.TB
	deadlines machine.Deadlines
	bin       string
}

// New makes a project, and starts no workstation yet.
func New(t testing.TB, options Options) *Workstation {
	t.Helper()
	w := &Workstation{t: t, Hypervisor: cmp.Or(options.Hypervisor, &vmtest.Hypervisor{}), deadlines: options.Deadlines}
	top, err := filepath.EvalSymlinks(t.TempDir())
	w.check(err)
	dirs := config.Dirs{State: filepath.Join(top, "state"), Cache: filepath.Join(top, "cache"), Config: filepath.Join(top, "config")}
	root := filepath.Join(top, "myapp")
	w.check(os.Mkdir(root, 0o755))
	git, err := exec.LookPath("git")
	w.check(err)
	w.bin = filepath.Join(top, "bin")
	w.check(os.Mkdir(w.bin, 0o755))
	w.check(os.Symlink(git, filepath.Join(w.bin, "git")))
	w.write(dirs.SettingsFile(), options.Settings)
	for name, content := range options.Files {
		w.write(filepath.Join(root, name), content)
	}
	w.Project, err = dirs.Project(root)
	w.check(err)
	if options.Prepare != nil {
		options.Prepare(w.Project)
	}
	w.Network, err = scratch.NewNetwork(options.Services, top)
	w.check(err)
	t.Cleanup(w.Network.Close)
	w.Client = control.Connect(w.Project.State)
	return w
}

// Start is New and Serve.
func Start(t testing.TB, options Options) *Workstation {
	t.Helper()
	w := New(t, options)
	w.Serve()
	return w
}

// Serve starts a workstation, and returns once it listens. After a stop it can be called again.
func (w *Workstation) Serve() {
	w.t.Helper()
	stop, err := sessions.ServeInBackground(context.Background(), sessions.Options{
		Project: w.Project, Backend: new(w.Hypervisor.Backend()), Network: w.Network.Options(), Deadlines: w.deadlines, Scratch: noScratch,
	})
	w.check(err)
	once := sync.OnceValue(stop)
	w.Stop = once
	w.t.Cleanup(func() { _ = once() }) // a test that cares about the failure asks for it
}

func noScratch(config.Project, control.EgressOptions) toolbox.Scratch {
	return func(context.Context, func(toolbox.Run) error) error { return errors.New("a test builds nothing") }
}

// Request returns one for a command, or with none for a shell. It can find and trust the services,
// and is allowed none of them. Its client's environment has an empty HOME, and a PATH with git alone:
// otherwise each refusal would ask this machine's package managers for their registries.
func (w *Workstation) Request(command ...string) control.StartRequest {
	request := control.StartRequest{Command: command}
	request.Egress.Environ = []string{"PATH=" + w.bin, "HOME=" + w.Project.Dirs.Config, "GIT_CONFIG_NOSYSTEM=1"}
	w.Network.AddTo(&request.Egress)
	return request
}

// Script is Request for a script of vmtest.Shell.
func (w *Workstation) Script(script string) control.StartRequest {
	return w.Request("sh", "-c", script)
}

// Run runs a session with no input to its end, and returns all that it printed.
func (w *Workstation) Run(ctx context.Context, request control.StartRequest) (output string, _ control.Session, _ error) {
	_, stream, err := control.Run.Open(ctx, w.Client, request)
	if err != nil {
		return "", control.Session{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	_ = stream.CloseWrite() // a failure shows on reading
	var printed strings.Builder
	ended, err := control.RelayOutput(stream, &printed, &printed)
	return printed.String(), ended, err
}

// Launch starts a session that runs with nobody attached, and returns its id.
func (w *Workstation) Launch(request control.StartRequest) string {
	w.t.Helper()
	session, err := control.Start.Call(w.t.Context(), w.Client, request)
	w.check(err)
	return session.ID
}

// State is the workstation's state now.
func (w *Workstation) State() control.State {
	w.t.Helper()
	state, err := control.Describe.Call(w.t.Context(), w.Client, control.Nothing{})
	w.check(err)
	return state
}

// Session is a session as it is listed now, or the zero value.
func (w *Workstation) Session(id string) control.Session {
	w.t.Helper()
	listed := w.State().Sessions
	if at := slices.IndexFunc(listed, func(s control.Session) bool { return s.ID == id }); at >= 0 {
		return listed[at]
	}
	return control.Session{}
}

// Guest waits for the boot, and returns the guest.
func (w *Workstation) Guest() *vmtest.Guest {
	w.t.Helper()
	w.Until("the boot", func() bool { return w.State().Phase == control.Running })
	return w.Hypervisor.Guest()
}

// Events reads the journal from its files.
func (w *Workstation) Events() (events []event.Event) {
	w.t.Helper()
	w.check(journal.Events(w.Project.JournalDir(), journal.Filter{}, func(e event.Event) { events = append(events, e) }))
	return events
}

// Until waits for a condition, and fails the test if it does not come about.
func (w *Workstation) Until(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

func (w *Workstation) write(path, content string) {
	w.t.Helper()
	w.check(os.MkdirAll(filepath.Dir(path), 0o755))
	w.check(os.WriteFile(path, []byte(content), 0o644))
}

func (w *Workstation) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
