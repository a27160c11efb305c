package sessions

import (
	"context"
	"encoding/json"
	"errors"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/workspace"
)

// api lists every method of the control socket, as one person may use it.
func (w *workstation) api(who control.Person) rpc.Mux {
	r := router{w, who, rpc.Mux{}}

	// The workstation and its sessions.
	call(r, control.Describe, owner, needsVM, w.describe)
	stream(r, control.Watch, anyone, needsVM, w.watch(who))
	call(r, control.Start, owner, needsVM, w.startDetached)
	stream(r, control.Run, owner, needsVM, w.runOnPipes)
	call(r, control.Signal, owner, needsVM, w.signal)
	call(r, control.Kill, owner, needsVM, w.kill)
	call(r, control.Rename, owner, needsVM, w.rename)
	call(r, control.Interrupted, owner, noVM, w.interrupted)
	call(r, control.ForgetInterrupted, owner, noVM, w.forgetInterrupted)
	call(r, control.Copy, owner, needsVM, w.copyFiles)
	stream(r, control.Stop, owner, needsVM, w.stop)

	// Terminals and pairing.
	stream(r, control.Attach, anyone, needsVM, w.room.Attach(who))
	stream(r, control.PutFile, owner, needsVM, drained(w, w.putFile))
	stream(r, control.Visit, owner, needsVM, w.visit)
	stream(r, control.Invite, owner, needsVM, drained(w, w.room.Invite))
	call(r, control.Revoke, owner, needsVM, w.room.Revoke)
	call(r, control.HandOver, owner, needsVM, w.room.HandOver)
	call(r, control.Mark, anyone, needsVM, w.room.Mark(who))

	// Pauses and denials.
	call(r, control.PauseAll, owner, needsVM, w.oversight.PauseAll)
	call(r, control.Resume, owner, needsVM, w.oversight.Resume)
	call(r, control.Why, anyone, noVM, w.project.Why(who))
	call(r, control.ScreenAt, owner, noVM, w.project.ScreenAt)
	call(r, control.Accept, owner, noVM, w.accept)

	// What an agent was asked, and what it did.
	call(r, control.ReadTimeline, anyone, noVM, w.project.Timeline)
	call(r, control.ReadEffects, anyone, noVM, w.project.Effects)
	call(r, control.FileTurns, owner, noVM, w.project.FileTurns)

	// The network.
	call(r, control.Answer, owner, needsVM, w.answer)
	call(r, control.Publish, owner, needsVM, w.network.Publish)
	call(r, control.Rules, owner, noVM, w.network.Rules)
	call(r, control.AddRule, owner, noVM, w.network.AddRule)
	call(r, control.RemoveRule, owner, noVM, w.network.RemoveRule)
	call(r, control.Untrusted, owner, noVM, w.project.Untrusted)
	call(r, control.Trust, owner, noVM, w.trust)

	// More for the running cages.
	call(r, control.AddPackages, owner, noVM, w.addPackages)
	call(r, control.RemovePackages, owner, noVM, w.equipment.RemovePackages)
	call(r, control.OpenHostPort, owner, needsVM, w.network.OpenHostPort)

	// What is asked before a start.
	call(r, control.PendingOffer, owner, noVM, w.project.PendingOffer)
	call(r, control.AnswerOffer, owner, noVM, w.project.AnswerOffer)
	call(r, control.WithdrawOffer, owner, noVM, w.project.WithdrawOffer)
	call(r, control.PendingAddresses, owner, noVM, w.project.PendingAddresses)
	call(r, control.ConfirmAddress, owner, noVM, w.project.ConfirmAddress)

	// Other folders of the host's.
	call(r, control.Folders, owner, noVM, w.folders.List)
	call(r, control.AddFolder, owner, noVM, w.folders.Add)
	call(r, control.RemoveFolder, owner, noVM, w.folders.Remove)

	// Workspaces.
	call(r, control.Workspaces, owner, noVM, onFiles(w, (*workspace.Project).Survey))
	call(r, control.Review, owner, noVM, onFiles(w, (*workspace.Project).Review))
	call(r, control.ShowCommit, owner, noVM, onFiles(w, (*workspace.Project).ShowCommit))
	call(r, control.Patch, owner, noVM, onFiles(w, (*workspace.Project).Patch))
	call(r, control.MarkSeen, owner, noVM, onFiles(w, (*workspace.Project).MarkSeen))
	call(r, control.CopyOut, owner, noVM, onFiles(w, (*workspace.Project).CopyOut))
	call(r, control.GiveConflict, owner, needsVM, onFiles(w, (*workspace.Project).GiveConflict))
	call(r, control.Apply, owner, noVM, onFiles(w, (*workspace.Project).Apply))
	call(r, control.Discard, owner, noVM, onFiles(w, (*workspace.Project).Discard))
	call(r, control.Undo, owner, noVM, onFiles(w, (*workspace.Project).Undo))
	call(r, control.Rollback, owner, noVM, onFiles(w, (*workspace.Project).Rollback))
	call(r, control.Past, owner, noVM, onFiles(w, (*workspace.Project).Past))
	call(r, control.Carry, owner, noVM, onFiles(w, (*workspace.Project).Carry))
	call(r, control.Omissions, owner, noVM, onFiles(w, (*workspace.Project).Omissions))
	call(r, control.Include, owner, noVM, onFiles(w, (*workspace.Project).Include))
	call(r, control.SetLive, owner, needsVM, onFiles(w, (*workspace.Project).SetLive))
	call(r, control.Fork, owner, needsVM, w.fork)
	return r.mux
}

// visit serves one further call on the same connection, with the rights of a watcher or a visitor.
func (w *workstation) visit(ctx context.Context, claimed control.Person, accept func(control.Nothing) *rpc.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	who, leave, err := w.room.Admit(claimed, cancel)
	if err != nil {
		return err
	}
	defer leave()
	return w.api(who).ServeConn(ctx, accept(control.Nothing{}))
}

// callers says who may call a method.
type callers bool

const (
	owner  callers = false
	anyone callers = true // watchers and visitors too
)

// vmNeed says whether a method also works through Connect, when no workstation runs.
type vmNeed bool

const (
	noVM    vmNeed = false
	needsVM vmNeed = true
)

var errOwnerOnly = errors.New("you are watching: only the owner can do that")

type router struct {
	w   *workstation
	who control.Person
	mux rpc.Mux
}

// permits reports whether a method is to be served. If not, it has the method refused.
func (r router) permits(method string, allowed callers, need vmNeed) bool {
	var refusal error
	switch {
	case allowed == owner && r.who.Role != control.Owner:
		refusal = errOwnerOnly
	case need == needsVM && r.w.hypervisor == nil:
		refusal = control.ErrNotRunning
	default:
		return true
	}
	rpc.Method[json.RawMessage, control.Nothing](method).Handle(r.mux, func(context.Context, json.RawMessage) (control.Nothing, error) {
		return control.Nothing{}, refusal
	})
	return false
}

type (
	callHandler[Request, Reply any]   = func(context.Context, Request) (Reply, error)
	streamHandler[Request, Reply any] = func(context.Context, Request, func(Reply) *rpc.Conn) error

	// callMethod is an rpc.Method or a control.Bulk.
	callMethod[Request, Reply any] interface {
		~string
		Handle(rpc.Mux, callHandler[Request, Reply])
	}
)

// call serves a plain method. A stop cancels its context, and closes nothing until it has returned.
func call[Request, Reply any, M callMethod[Request, Reply]](r router, method M, allowed callers, need vmNeed, handler callHandler[Request, Reply]) {
	if !r.permits(string(method), allowed, need) {
		return
	}
	method.Handle(r.mux, func(ctx context.Context, request Request) (reply Reply, err error) {
		err = r.w.life.Run(ctx, func(ctx context.Context) error {
			reply, err = handler(ctx, request)
			return err
		})
		return reply, err
	})
}

// stream serves a streaming method. It may outlast the stop, to tell its client of the end, unless it is drained.
func stream[Request, Reply any](r router, method rpc.Method[Request, Reply], allowed callers, need vmNeed, handler streamHandler[Request, Reply]) {
	if r.permits(string(method), allowed, need) {
		method.HandleStream(r.mux, handler)
	}
}

// drained has a stop treat a stream as it does a plain call.
func drained[Request, Reply any](w *workstation, handler streamHandler[Request, Reply]) streamHandler[Request, Reply] {
	return func(ctx context.Context, request Request, accept func(Reply) *rpc.Conn) error {
		return w.life.Run(ctx, func(ctx context.Context) error { return handler(ctx, request, accept) })
	}
}

// onFiles makes a handler of a method of the workspaces.
func onFiles[Request, Reply any](w *workstation, method func(*workspace.Project, context.Context, Request) (Reply, error)) callHandler[Request, Reply] {
	return func(ctx context.Context, request Request) (none Reply, _ error) {
		files, err := w.project.Files(ctx)
		if err != nil {
			return none, err
		}
		return method(files, ctx, request)
	}
}
