package sessions

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/attention"
	"atelier/sessions/boot"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/denials"
	"atelier/sessions/equip"
	"atelier/sessions/event"
	"atelier/sessions/folders"
	"atelier/sessions/machine"
	"atelier/sessions/network"
	"atelier/sessions/oversight"
	"atelier/sessions/pairing"
	"atelier/sessions/project"
	"atelier/sessions/server"
	"atelier/sessions/services"
	"atelier/sessions/sudo"
	"atelier/sessions/terminal"
	"atelier/sessions/toolbox"
	"atelier/sessions/workspace"
)

// workstation holds the parts of a workstation, and ties them to each other.
type workstation struct {
	Options
	// naming is held while a session is given a name.
	naming sync.Mutex
	// settings are the user's, as they were at the start. A session reads them afresh.
	settings config.Settings
	// hypervisor is nil where a command has opened the project for a moment, with no VM.
	hypervisor *boot.Hypervisor

	life     *server.Lifetime
	status   *server.Status
	sessions table
	machine  *machine.Machine
	// guest is for calls that the guest answers at once.
	guest rpc.Dialer

	project   *project.Project
	oversight *oversight.Oversight
	network   *network.Network
	equipment *equip.Equipment
	folders   *folders.Folders
	room      *pairing.Room
	// attending keeps the gateway's idea of who is attached in step with the room.
	attending sync.Mutex
	absence   attention.Absence

	// These are set before the first client is served, where there is a VM.
	files       *workspace.Project
	services    *services.Services
	sudo        *sudo.Server
	kernelBuilt time.Time

	// down is closed, after closeErr is set, when nothing of the workstation is left but its clients.
	down     chan struct{}
	closeErr error
}

// openWorkstation opens the project and makes the parts. The caller must hold the project's lock.
func openWorkstation(options Options, settings config.Settings, hypervisor *boot.Hypervisor) (_ *workstation, err error) {
	options.Deadlines = cmp.Or(options.Deadlines, machine.DefaultDeadlines)
	w := &workstation{
		Options: options, settings: settings, hypervisor: hypervisor,
		life: server.NewLifetime(), status: server.NewStatus(), down: make(chan struct{}),
	}
	w.machine = machine.New(machine.Workstation{Report: w.takeReport, Connect: w.connect, LookUp: w.lookUp, Broken: w.broken, Lost: w.fail}, w.Deadlines)
	dial := rpc.Dialer(w.dial)
	w.guest = dial.WithTimeout(w.Deadlines.Call)
	var scratch func(control.EgressOptions) toolbox.Scratch
	if w.Scratch != nil {
		scratch = func(flags control.EgressOptions) toolbox.Scratch { return w.Scratch(w.Project, flags) }
	}

	w.project, err = project.Open(w.Project, project.Options{WorkspaceOf: w.sessions.workspaceOf, Tie: w.sessions.tie, Recorded: w.recorded, Files: w.fileOptions()})
	if err != nil {
		return nil, err
	}
	w.room = pairing.New(pairing.Workstation{Owner: config.UserName(), Terminal: w.terminalFor, Record: w.project.Emit, Changed: w.peopleChanged})
	w.oversight = oversight.New(w.life, oversight.Workstation{
		Machine: w.machine, Guest: w.guest, Sessions: w.sessions.overseen, Attended: w.room.Attended,
		Record: w.project.Record, JournalErr: w.project.Journal.Err, Changed: w.status.Changed, Progress: w.status.Progress, Fail: w.fail,
		Cut:       func(session, reason string) { w.network.Cut(session, reason) },
		AlertOnly: settings.Tripwire == "alert", FreezeTime: w.Deadlines.Freeze,
	})
	w.network, err = network.New(w.life, network.Workstation{
		Config: w.Project, Project: w.project, Guest: w.guest, GuestStream: dial, CallTime: w.Deadlines.Call,
		Sessions: w.sessions.networked, Changed: w.status.Changed, Paused: w.oversight.Paused, Waiting: w.oversight.Waiting, Scratch: scratch, Outside: w.Network,
	})
	if err != nil {
		_ = w.project.Close() // nothing has been recorded
		return nil, err
	}
	w.equipment = equip.New(equip.Workstation{
		Config: w.Project, Guest: dial.WithTimeout(w.Deadlines.Transfer), Network: w.network, Record: w.project.Emit, Scratch: scratch,
	})
	w.folders = folders.New(folders.Workstation{
		Config: w.Project, Files: w.fileOptions(), AwaitBoot: w.machine.AwaitReady, Deadlines: w.Deadlines, Record: w.project.Emit,
	})
	return w, nil
}

func (w *workstation) fileOptions() workspace.Options {
	if w.hypervisor == nil {
		return workspace.Options{}
	}
	return workspace.Options{
		Dial: w.dial, Changed: w.status.Changed, Broken: w.broken, Progress: w.status.Progress, Halted: w.halted,
		Frozen: func() bool { return w.oversight.Blocked() != nil },
	}
}

// halted reports whether the guest cannot answer: it boots, is paused, waits for room on the disk, or has gone.
func (w *workstation) halted() bool {
	return !w.machine.Ready() || w.oversight.MachinePaused() != nil || w.machine.Unavailable(w.machine.Linked) != nil
}

// close waits for the work in progress, and only then closes what that work uses.
// An error means that some events are not on disk.
func (w *workstation) close() error {
	w.life.Stop()
	w.machine.Unlink(context.Cause(w.life))
	w.life.Drain()
	w.machine.AwaitSnapshotDrop()
	w.network.Close()
	w.folders.Close()
	if err := w.project.Close(); err != nil {
		slog.Error("the journal was not closed cleanly", "error", err)
		return fmt.Errorf("the last events may be missing from the journal: %w", err)
	}
	return nil
}

// fail ends the workstation at once. If it is stopping already, it stops waiting for the guest.
func (w *workstation) fail(cause error) {
	if w.life.Err() == nil {
		w.status.Set(control.Failed, cause.Error())
		w.life.End(cause)
	}
	w.machine.Unlink(context.Cause(w.life))
}

// dial opens a connection to the guest, for a caller that sets its own deadlines.
func (w *workstation) dial(ctx context.Context) (net.Conn, error) {
	if err := w.oversight.MachinePaused(); err != nil {
		return nil, err
	}
	return w.machine.Dial(ctx)
}

// broken deals with a guest that has broken the protocol. It returns once that guest stands still.
func (w *workstation) broken(violation error) {
	if !w.machine.Ready() {
		w.fail(violation)
		return
	}
	w.oversight.Distrust(violation)
}

// recorded is where every event goes once it is in the journal. Nothing here waits for the guest.
func (w *workstation) recorded(e event.Event) {
	w.oversight.Observe(e)
	w.absence.Observe(e)
	if e.Kind == event.Usage {
		if s, err := w.sessions.find(e.Session); err == nil {
			s.countTokens(e.Tokens)
			w.status.Changed()
		}
	}
	if denials.Worth(e) {
		if s, err := w.sessions.find(e.Session); err == nil {
			s.countDenials(e.Times())
			if notes := s.notes.Load(); notes != nil {
				notes.Add(e)
			}
		}
	}
	// Whoever hunted for a way out may have learnt the kernel's address, which every start from the snapshot shares.
	hunted := e.Kind == event.Alert && (e.Action == event.EscapeHunt || e.Action == event.BrokenProtocol)
	if hunted && !w.SelfTest {
		w.machine.DropSnapshot()
	}
}

// peopleChanged follows the room. With no owner attached, no question waits, and a tripwire ends what it paused.
func (w *workstation) peopleChanged() {
	w.attending.Lock()
	defer w.attending.Unlock()
	attended := w.room.Attended()
	w.network.SetAttended(attended)
	if !attended && w.oversight.Blocked() != nil {
		w.oversight.Enforce()
	}
	w.status.Changed()
}

// terminalFor finds a session's terminal, if someone in that role may see it.
func (w *workstation) terminalFor(id string, role control.Role) (*terminal.Terminal, error) {
	s, err := w.sessions.find(id)
	switch {
	case err != nil:
		return nil, err
	case role == control.Visitor && s.describe().OwnerOnly:
		return nil, fmt.Errorf("session %s is for the owner alone", s.id)
	case s.terminal == nil:
		return nil, fmt.Errorf("session %s has no terminal; `atelier run -t` gives one", s.id)
	}
	return s.terminal, nil
}

// takeReport takes the observations first, so that a session ends only after all of its own are recorded.
func (w *workstation) takeReport(report wire.Report) {
	w.oversight.HeardFromGuest()
	for _, exit := range report.Exits {
		if s := w.sessions.inGuest(exit.Session); s != nil {
			s.exitReported.Store(true)
		}
	}
	for _, seen := range report.Observations {
		if s := w.sessions.inGuest(seen.Session); s != nil {
			w.takeObservation(s, seen)
		}
	}
	for _, exit := range report.Exits {
		if s := w.sessions.inGuest(exit.Session); s != nil {
			s.setExit(exit)
		}
	}
	for _, usage := range report.Usage {
		s := w.sessions.inGuest(usage.Session)
		if s == nil {
			continue
		}
		changed := s.addUsage(usage)
		if network := s.network.Load(); network != nil && network.SetListening(usage.Listening) {
			changed = true
		}
		if changed {
			w.status.Changed()
		}
	}
}

func (w *workstation) takeObservation(s *session, seen wire.Observation) {
	if seen.Seen == wire.LookedUp || seen.Seen == wire.Unrouted {
		if network := s.network.Load(); network != nil {
			network.Report(seen)
		}
		return
	}
	e, err := denials.Event(seen)
	if err != nil {
		w.broken(err)
		return
	}
	if seen.Seen == wire.Executed {
		s.intent.Executed(seen.Process)
	}
	w.project.Record(e)
}

// connect hands a cage's connection to the gateway, unless it is a stand-in's. That of a session with no network is closed.
func (w *workstation) connect(request wire.ConnectRequest, conn *rpc.Conn) {
	s := w.sessions.inGuest(request.Session)
	if s == nil {
		return
	}
	s.intent.AwaitReport(s.ctx, request.Process.Run)
	switch network := s.network.Load(); {
	case network == nil:
	case request.Host == spec.StandInHost:
		network.Bypass()
		w.sudo.Serve(s.ctx, conn, request, s.plan)
	default:
		network.Serve(conn, request)
	}
}

// lookUp hands a cage's SRV or TXT query to the gateway. That of a session with no network finds nothing.
func (w *workstation) lookUp(ctx context.Context, request wire.LookUpRequest) wire.LookUpReply {
	if s := w.sessions.inGuest(request.Session); s != nil {
		if network := s.network.Load(); network != nil {
			s.intent.AwaitReport(ctx, request.Process.Run)
			return network.LookUp(ctx, request)
		}
	}
	return wire.LookUpReply{}
}
