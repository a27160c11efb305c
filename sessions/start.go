package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/denials"
	"atelier/sessions/equip"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/intent"
	"atelier/sessions/journal/replay"
	"atelier/sessions/oversight"
	"atelier/sessions/plan"
	"atelier/sessions/terminal"
	"atelier/sessions/usage"
	"atelier/sessions/workspace"
	"atelier/sessions/workspace/review"
)

// start lists a session, prepares its cage and has the guest run its command. Until it returns, the
// end of ctx cancels it. After a success the caller has to run and finish the session.
func (w *workstation) start(ctx context.Context, request control.StartRequest, kind sessionKind) (*session, error) {
	s, err := w.list(request, kind)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { s.kill(context.Cause(ctx)) })()
	progress, clearProgress := w.status.Steps()
	err = w.prepare(s, request, progress)
	if err == nil {
		err = w.open(s)
	}
	clearProgress()
	close(s.opened)
	if err != nil {
		if s.ctx.Err() != nil {
			err = context.Cause(s.ctx) // not what the step that was cancelled made of it
		}
		logFailedStart(s, err)
		w.sessions.remove(s)
		w.finish(s, wire.Exit{Code: control.OwnFailure, Reason: err.Error()})
		return nil, err
	}
	s.oversight.Load().Started()
	if network := s.network.Load(); network != nil {
		network.Started()
	}
	w.status.Changed()
	return s, nil
}

// prepare makes a session's plan. Security rests on the order of these steps, so each says why it is where it is.
func (w *workstation) prepare(s *session, request control.StartRequest, progress func(string)) error {
	s.step = "settings"
	p, err := plan.New(w.Project, s.id, request)
	if err != nil {
		return err
	}
	p.Hidden, p.Service = s.hidden(), s.service != ""
	if s.accepted != nil {
		p.Config = p.Config.Keeping(*s.accepted)
		p.Open.Cage.Limits = plan.Limits(p.Config)
	}
	p.Progress = progress
	s.plan = p
	if request.Name != "" && !s.hidden() && !p.Service {
		if err := w.name(s, request.Name); err != nil {
			return err
		}
	}

	// 1. Find the secrets, an agent's key among them. A command that holds one is refused here,
	// before it is shown or recorded anywhere.
	s.step = "secrets"
	if err := w.findSecrets(s); err != nil {
		return err
	}
	agent, err := w.chooseAgent(s)
	if err != nil {
		return err
	}

	p.Policy.Patient = *cmp.Or(request.Egress.Ask, new(request.FromTUI && agent != nil))

	// 2. Record the session, so that every later step can record events of it, and its end comes last.
	s.atEnd(w.recordSession(s))
	s.atEnd(w.recordTerminal(s))

	// 3. Choose the cage, and put it under oversight before anything can run in it.
	s.step = "cage"
	if err := w.chooseCage(p); err != nil {
		return err
	}
	dismiss, err := w.oversee(s)
	if err != nil {
		return err
	}
	s.atEnd(dismiss)
	s.showCommand()
	w.status.Changed()

	// 4. Mount the host's other folders and the workspace. This is the first step that needs the guest.
	if !w.SelfTest {
		s.step = "folders"
		release, err := w.folders.Enter(s.ctx, p, s.opened)
		if err != nil {
			return err
		}
		s.atEnd(release)
	}
	s.step = "workspace"
	if err := w.machine.AwaitReady(s.ctx); err != nil {
		return err
	}
	if !p.Open.Console {
		leave, err := w.enterWorkspace(s)
		if err != nil {
			return err
		}
		s.atEnd(leave)
	}

	if p.HasOwnCage() {
		// 5. Add the tools, which can add rules and credentials to the policy. One of them is
		// what the setup command installs: that runs now, as a hidden session with a start of its own.
		s.step = "tools"
		s.notes.Store(denials.NewNotes(s.ctx, p, w.guest, s.opened))
		if err := w.equip(s, agent); err != nil {
			return err
		}
		// The services need what that has installed. They end after this session, and before it leaves the workspace.
		if !w.SelfTest {
			s.atEnd(w.services.Enter(s.ctx, p))
		}
		// 6. Open the way out, now that the policy is whole. Its clean-up runs first, so that the
		// last connections are recorded while the tripwires are still armed.
		s.step = "network"
		disconnect, err := w.openNetwork(s)
		if err != nil {
			return err
		}
		s.atEnd(disconnect)
	}

	// 7. Let the user's --env outrank what the steps have set.
	p.FinishEnv()
	s.showCommand() // an image with no bash has changed it
	return nil
}

// open has the guest run the command, unless the session has been paused or killed meanwhile.
func (w *workstation) open(s *session) (err error) {
	s.step = "open"
	if err := s.oversight.Load().AwaitResume(s.ctx, s.plan.Progress); err != nil {
		return err
	}
	if err := s.seal(); err != nil {
		return err
	}
	// From here on the command may be running. So a kill does not abandon the call: the session has to
	// stay known until the guest has answered, and is then ended like any other.
	late := errors.New("the guest did not open the cage in time")
	ctx, cancel := context.WithTimeoutCause(w.machine.Linked, w.Deadlines.Transfer, late)
	defer cancel()
	defer context.AfterFunc(s.ctx, func() { time.AfterFunc(w.Deadlines.Kill, cancel) })()
	s.inGuest.Store(true) // its first reports can come before its answer
	_, s.guest, err = wire.Open.Open(ctx, w.dial, s.plan.Open)
	if err != nil && ctx.Err() != nil {
		w.oversight.LostTrack(s.id)
	}
	return err
}

// logFailedStart leaves out the error of a step whose message can quote the user's files, command or its output.
func logFailedStart(s *session, err error) {
	switch {
	case s.ctx.Err() != nil:
		slog.Info("a start was cancelled", "session", s.id, "step", s.step)
	case s.step == "settings" || s.step == "secrets" || s.step == "folders" || s.step == "tools":
		slog.Warn("a session did not start", "session", s.id, "step", s.step)
	default:
		slog.Warn("a session did not start", "session", s.id, "step", s.step, "error", err)
	}
}

// list makes a session and puts it in the table, where it can be seen and killed.
func (w *workstation) list(request control.StartRequest, kind sessionKind) (*session, error) {
	release, err := w.life.Admit()
	if err != nil {
		return nil, err
	}
	s := &session{
		id: w.project.Journal.NewSessionID(), sessionKind: kind, release: release,
		opened: make(chan struct{}), exited: make(chan struct{}), done: make(chan struct{}),
	}
	s.ctx, s.kill = context.WithCancelCause(w.life)
	s.listing = control.Session{ID: s.id, Program: cmp.Or(kind.service, "session"), Service: kind.service != "", Tag: escape.Clip(request.Tag, 64), Terminal: request.Terminal != nil, Started: time.Now()}
	s.listing.Workspace = w.workspaceFor(request)
	s.listing.OwnerOnly = s.hidden() || request.Console != ""
	s.meter = usage.NewMeter()
	s.intent = intent.New(s.id, w.project.Record)
	if !kind.hidden() && kind.service == "" { // those commands are from the project's files, or Atelier's own
		s.intent.Passed(append([]string{kind.task}, request.Command[min(len(request.Command), 1):]...))
	}
	if request.Terminal != nil {
		resize := func(size control.Size) { w.resize(s, size) }
		s.terminal = terminal.New(request, terminal.Program{Input: s, Resize: resize, Changed: w.status.Changed, Sent: s.intent.Typed, Mirrored: s.awaited})
		s.atEnd(s.terminal.Close)
	}
	if err := w.sessions.add(s); err != nil {
		w.finish(s, wire.Exit{})
		return nil, err
	}
	w.status.Changed()
	return s, nil
}

// workspaceFor names the workspace that a request asks for, if that can be known before it is mounted.
func (w *workstation) workspaceFor(request control.StartRequest) string {
	choice := request.Workspace
	switch {
	case request.Join != "":
		return w.sessions.workspaceOf(request.Join)
	case request.Console != "", choice.Name == "" && (choice.Fresh || choice.Throwaway):
		return ""
	}
	name, _ := workspace.CheckName(cmp.Or(choice.Name, review.Main)) // a bad name fails the start later
	return name
}

func (w *workstation) resize(s *session, size control.Size) {
	<-s.opened
	if s.guest == nil {
		return
	}
	if s.recorder != nil {
		s.recorder.Resize(size.Cols, size.Rows)
	}
	_, _ = wire.Resize.Call(s.ctx, w.guest, wire.ResizeRequest{Session: s.id, Size: size}) // it may have ended
}

func (w *workstation) findSecrets(s *session) error {
	if s.plan.Request.Join == "" {
		return s.plan.BindSecrets(s.ctx)
	}
	owner, err := w.cageOwner(s.plan.Request.Join)
	if err != nil || s.hidden() {
		return err
	}
	return s.plan.ShareSecretsOf(owner)
}

func (w *workstation) chooseAgent(s *session) (*equip.Agent, error) {
	if w.SelfTest {
		return nil, w.equipment.AddAgentRules(s.plan)
	}
	return w.equipment.ChooseAgent(s.ctx, s.plan)
}

func (w *workstation) recordSession(s *session) (recordEnd func()) {
	w.project.Record(event.Event{Kind: event.Session, Session: s.id, Action: event.Start, Command: s.plan.Open.Command})
	return func() {
		w.project.Record(event.Event{Kind: event.Session, Session: s.id, Workspace: s.workspace(), Action: event.Exit, ExitCode: new(s.result.Code), Reason: s.result.Reason})
		// Its records are written by now, and only a power cut could still lose them.
		go w.project.Journal.Flush() //nolint:errcheck // oversight sees a failure
	}
}

func (w *workstation) recordTerminal(s *session) (stop func()) {
	size := s.plan.Request.Terminal
	if size == nil {
		return func() {}
	}
	s.recorder = replay.Record(w.Project.RecordingsDir(), s.id, size.Cols, size.Rows)
	return s.recorder.Close
}

// chooseCage decides where the command runs: in a new cage, in another session's, or in none.
func (w *workstation) chooseCage(p *plan.Plan) error {
	switch {
	case p.Request.Join != "":
		owner, err := w.cageOwner(p.Request.Join)
		if err != nil {
			return err
		}
		p.UseCageOf(owner)
		w.project.Record(event.Event{Kind: event.Operator, Session: owner.ID, Action: "join", By: config.UserName(), Command: p.Open.Command,
			Reason: "session " + p.ID + " runs in this cage"})
		return nil
	case p.Request.Console != "":
		p.UseNoCage()
		w.project.Record(event.Event{Kind: event.Operator, Session: p.ID, Action: "console", By: p.Request.Console, Command: p.Open.Command,
			Reason: "root in the guest, outside any cage"})
		return w.project.Journal.Err() // a console is never opened unrecorded
	}
	return p.UseNewCage()
}

// cageOwner returns the plan of the session that owns the cage in which a session runs.
func (w *workstation) cageOwner(id string) (*plan.Plan, error) {
	s, err := w.sessions.find(id)
	switch {
	case err != nil:
		return nil, err
	case !isClosed(s.opened):
		return nil, fmt.Errorf("session %s is still starting, and has no cage yet", s.id)
	case s.guest != nil && s.plan.Open.Join != "":
		return w.cageOwner(s.plan.Open.Join)
	case s.guest == nil || s.over():
		return nil, fmt.Errorf("session %s has ended, and its cage with it", s.id)
	case s.plan.Open.Console:
		return nil, errors.New("the console has no cage to open a shell in")
	}
	return s.plan, nil
}

func (w *workstation) oversee(s *session) (dismiss func(), _ error) {
	// A session may be waiting for a service, so a tripwire ends that too when nobody could resume it.
	watched, err := w.oversight.Admit(s.plan, oversight.Process{Awaited: s.awaited || s.service != "", Finished: s.exitReported.Load, Exited: s.exited, Kill: s.kill})
	if err != nil {
		return nil, err
	}
	s.oversight.Store(watched)
	return func() {
		if verdict := watched.Close(); verdict != nil {
			s.takeVerdict(verdict)
		}
		s.oversight.Store(nil)
	}, nil
}

func (w *workstation) enterWorkspace(s *session) (leave func(), _ error) {
	p, choice := s.plan, s.plan.Request.Workspace
	if choice == (control.WorkspaceChoice{}) || p.Open.Join != "" {
		choice = control.WorkspaceChoice{Name: p.Open.Workspace}
	}
	parent := s.parent
	if p.Open.Join != "" {
		parent = "" // the cage's owner works on beside it
	}
	w.files.Configure(p.Config.Include)
	before, err := w.files.Enter(s.ctx, workspace.Use{
		Session: s.id, Parent: parent, Name: choice.Name, Fresh: choice.Fresh, Throwaway: choice.Throwaway, Live: p.Config.Sync == "live",
		AwaitsSetUp: !w.SelfTest && equip.AwaitsSetUp(p),
	})
	if err != nil {
		return nil, err
	}
	s.setWorkspace(before.Name)
	w.status.Changed()
	p.Open.Workspace = before.Name
	p.Open.Folder = p.Request.Folder
	if !s.hidden() && !p.Service {
		p.AddNotes(w.files.News()...)
	}
	if before.Paused != "" {
		p.AddNotes("sync is paused: " + before.Paused + "; " + before.Command("workspace carry") + " moves the work there")
	}
	return func() {
		switch after := w.files.Leave(w.machine.Linked, before.Name, s.id); {
		case after.Problem != "":
			s.endNote = "workspace " + after.Name + ": " + after.Problem
		case after.Edits != before.Edits:
			s.endNote = after.UnappliedNotice()
		}
	}, nil
}

// equip runs the setup command after the layers and git, which it needs, and before anything of the
// agent's is in the home, as its result may be shared with other workspaces.
func (w *workstation) equip(s *session, agent *equip.Agent) error {
	if w.SelfTest {
		return nil
	}
	if err := w.equipment.AddLayers(s.ctx, s.plan, agent); err != nil {
		return err
	}
	if err := w.equipment.AddGit(s.plan); err != nil {
		return err
	}
	err := w.equipment.SetUp(s.ctx, s.plan, w.files, func(request control.StartRequest, output func([]byte)) (wire.Exit, error) {
		return w.runHidden(s, request, output)
	})
	if err != nil {
		return err
	}
	return w.equipment.AddAgentSetup(s.ctx, s.plan, agent)
}

// runHidden runs a command for a session that is starting, in a session of its own. Killing the one kills the other.
func (w *workstation) runHidden(parent *session, request control.StartRequest, output func([]byte)) (wire.Exit, error) {
	s, err := w.start(parent.ctx, request, sessionKind{parent: parent.id, awaited: parent.awaited})
	if err != nil {
		return wire.Exit{}, err
	}
	defer w.sessions.remove(s)
	parent.child.Store(s)
	defer parent.child.Store(nil)
	defer context.AfterFunc(parent.ctx, func() { s.kill(context.Cause(parent.ctx)) })()
	_ = s.guest.CloseWrite() // a lost guest shows in its end
	w.finish(s, w.run(s, func(_ rpc.Kind, bytes []byte) { output(bytes) }))
	if s.tripwireNote != "" {
		parent.plan.AddNotes("during the setup command, " + s.tripwireNote)
	}
	if errors.Is(context.Cause(parent.ctx), errKilled) {
		w.oversight.LiftFor(s.id)
	}
	return s.result, nil
}

func (w *workstation) openNetwork(s *session) (disconnect func(), _ error) {
	if s.plan.Config.JournalTexts != "off" {
		s.intent.KeepTexts()
	}
	s.plan.Policy.Listener = s.intent
	s.plan.Policy.Models.Hosts = append(s.plan.Policy.Models.Hosts, w.Models...)
	network, err := w.network.Open(s.ctx, s.plan, s.opened)
	if err != nil {
		return nil, err
	}
	s.network.Store(network)
	s.hostPorts = network.OpenedHostPorts
	return func() {
		network.Close(s.result.Connections)
		s.network.Store(nil)
	}, nil
}
