// Package sessions is the workstation: the background process that owns one project's VM, runs
// sessions in it and serves the control socket.
//
// Its core boots the machine (machine.go), hears the guest (reports.go), runs sessions
// (session.go) and serves clients (clients.go). Each feature is a file that ties a package of its
// own to the core through the hooks in features.go.
package sessions

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/journal"
	"atelier/vm"
	"atelier/vm/backends"
)

// Options describe a workstation.
type Options struct {
	Project config.Project
	// Cold boots the VM with no snapshot.
	Cold bool
	// Network, if set, has the Dial and Resolve that the gateway uses in place of the host's own.
	Network *egress.Options
	// VMM names the back end, in place of the settings.
	VMM string
	// Staged says that only Atelier's own scripts run, so an escape alert costs no snapshot.
	Staged bool
	// Listening is called once clients can connect.
	Listening func()
	// Failed, if set, hears what Serve will return, before another workstation can start.
	Failed func(error)
}

type workstation struct {
	Options
	hooks
	// settings are the user's, as they were at the start. A session reads them afresh.
	settings    config.Settings
	backend     vm.Backend
	accelerator vm.Accelerator
	journal     *journal.Journal
	oversight   oversight
	notes       notes
	gateway     *gateway
	// fromClients and fromGuest route calls. Features add theirs before the machine starts.
	fromClients, fromGuest rpc.Mux

	// life ends when the workstation begins to stop; its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// linked lasts for as long as the guest can be reached, which is beyond life.
	linked context.Context
	unlink context.CancelCauseFunc

	template template
	greeted  atomic.Bool
	stalled  atomic.Bool   // the VM waits for room on the host's disk
	machine  vm.Machine    // set before ready is closed
	ready    chan struct{} // closed by the guest's first report
	down     chan struct{} // closed when nothing of the workstation is left but its clients
	running  sync.WaitGroup

	mu       sync.Mutex
	phase    control.Phase
	detail   string
	sessions []*session
	clients  int
	lastUsed time.Time
	changes  chan struct{} // closed and replaced whenever the state may differ
}

// errStopped is the cause of an orderly end.
var errStopped = errors.New("the workstation was stopped")

// Serve runs a project's workstation until it is stopped, left empty or broken, or ctx ends.
// If another process serves the project, it calls Listening and returns at once.
func Serve(ctx context.Context, options Options) error {
	lock, err := lockProject(ctx, options.Project)
	if errors.Is(err, errServed) {
		options.Listening()
		return nil
	} else if err != nil {
		return options.failed(err)
	}
	w := &workstation{
		Options: options, fromClients: rpc.Mux{}, fromGuest: rpc.Mux{}, phase: control.Booting,
		ready: make(chan struct{}), down: make(chan struct{}), changes: make(chan struct{}),
	}
	w.life, w.end = context.WithCancelCause(context.WithoutCancel(ctx))
	w.linked, w.unlink = context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { w.end(errStopped) })()

	listener, err := w.setUp()
	if err == nil {
		defer w.serveClients(listener)()
		options.Listening()
		err = w.runMachine()
		_ = listener.Close()
	}
	w.end(err)
	for _, hook := range slices.Backward(w.onClose) {
		hook()
	}
	defer close(w.down)
	defer lock.Close() // before Stop is answered, so that a start may follow at once
	return options.failed(err)
}

func (o Options) failed(err error) error {
	if err != nil && o.Failed != nil {
		o.Failed(err)
	}
	return err
}

func (w *workstation) setUp() (listener net.Listener, err error) {
	if w.settings, err = w.Project.Dirs.Settings(); err != nil {
		return nil, err
	}
	if w.backend, err = backends.Choose(cmp.Or(w.VMM, w.settings.VMM)); err != nil {
		return nil, err
	}
	if w.accelerator, err = w.backend.Check(); err != nil {
		return nil, err
	}
	w.handleClientCalls()
	for _, use := range features {
		if err := use(w); err != nil {
			return nil, err
		}
	}
	return control.Listen(w.Project.State)
}

// update changes what w.mu guards, and tells every watcher.
func (w *workstation) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	close(w.changes)
	w.changes = make(chan struct{})
}

// changed tells every watcher that a feature's part of the state may differ.
func (w *workstation) changed() { w.update(func() {}) }

// nextChange is closed by the next update.
func (w *workstation) nextChange() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.changes
}

// progress names a slow step of the start, for people who wait. "" says that it is over.
func (w *workstation) progress(step string) {
	w.update(func() {
		if w.phase != control.Failed {
			w.detail = step
		}
	})
}

func (w *workstation) state() control.State {
	w.mu.Lock()
	state := control.State{
		Project: w.Project.Root, PID: os.Getpid(), VMM: w.backend.Name, Accelerator: string(w.accelerator),
		Phase: w.phase, Detail: w.detail, Sessions: []control.Session{},
	}
	listed := slices.Clone(w.sessions)
	w.mu.Unlock()
	for _, s := range listed {
		if !s.hidden {
			state.Sessions = append(state.Sessions, s.describe())
		}
	}
	for _, hook := range w.onDescribe {
		hook(&state)
	}
	return state
}
