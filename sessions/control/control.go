// Package control is the owner-only local socket between a workstation and its clients.
// It declares the methods and their plain data types. sessions/api.go says who may call each.
package control

import (
	"context"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/event"
	"atelier/sessions/screen"
	"atelier/sessions/workspace/review"
)

// Client reaches one workstation: control.Kill.Call(ctx, client, request).
type Client = rpc.Dialer

// Stream is the connection of a streaming call.
type Stream = rpc.Conn

// Nothing is an empty request or reply.
type Nothing = rpc.Nothing

// OwnFailure is the exit code of a session that Atelier could not start or see to its end.
const OwnFailure = 125

// The methods for the workstation and its sessions.
const (
	// Describe returns the present State.
	Describe rpc.Method[Nothing, State] = "describe"
	// Watch streams an Update at once, and another whenever something changes.
	// The workstation stays up while a watcher is connected.
	Watch rpc.Method[WatchRequest, Nothing] = "watch"
	// Start opens a session that runs whether or not anyone is attached.
	// It returns once the command runs. Until then, hanging up cancels it.
	Start rpc.Method[StartRequest, Session] = "start"
	// Run opens a session on pipes that lives as long as the connection. Stdin, stdout and stderr
	// travel as frames, and the last frame is a message with the ended Session.
	Run rpc.Method[StartRequest, Session] = "run"
	// Signal passes a signal to a session's command.
	Signal rpc.Method[SignalRequest, Nothing] = "signal"
	// Kill ends the session with the given id and takes it off the list.
	Kill rpc.Method[string, Nothing] = "kill"
	// Rename gives a session a name of the user's.
	Rename rpc.Method[RenameRequest, Nothing] = "rename"
	// Interrupted lists the agents that were running when an earlier workstation stopped or crashed.
	// StartRequest.Restart brings one back, and ForgetInterrupted gives them all up.
	Interrupted       rpc.Method[Nothing, []Session] = "interrupted"
	ForgetInterrupted rpc.Method[Nothing, Nothing]   = "forget-interrupted"
	// Stop ends every session, the VM and the workstation.
	Stop rpc.Method[Nothing, Nothing] = "stop"
)

// Phase is where a workstation is in its life.
type Phase string

// The phases.
const (
	Booting Phase = "booting"
	Running Phase = "running"
	Failed  Phase = "failed"
	// Stopped is in the last update after an orderly end.
	Stopped Phase = "stopped"
)

// State is all that a client shows of a workstation, events and screens apart.
type State struct {
	Project     string `json:"project"`
	PID         int    `json:"pid"`
	VMM         string `json:"vmm"`
	Accelerator string `json:"accelerator"`
	Phase       Phase  `json:"phase"`
	// Detail is the slow step in progress while booting, if any, or the cause of a failure.
	Detail   string    `json:"detail,omitempty"`
	Sessions []Session `json:"sessions"`

	Egress     EgressState   `json:"egress,omitzero"`
	Oversight  Oversight     `json:"oversight,omitzero"`
	Workspaces review.Status `json:"workspaces,omitzero"`
	Company    Company       `json:"company,omitzero"`
	// OldKernelDays is set once the guest's kernel is old enough to need updating.
	OldKernelDays int `json:"old_kernel_days,omitempty"`
}

// Activity is what a session is doing.
type Activity string

// The activities.
const (
	// Starting lasts until the command runs: through the boot, downloads and the setup command.
	Starting Activity = "starting"
	Working  Activity = "working"
	Idle     Activity = "idle"
	Waiting  Activity = "waiting"
	Asking   Activity = "asking" // it has a Question
	Paused   Activity = "paused"
	Exited   Activity = "exited"
)

// Session describes one command in one cage.
type Session struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Command   []string  `json:"command"`
	Workspace string    `json:"workspace"`
	Terminal  bool      `json:"terminal"`
	Started   time.Time `json:"started"`
	State     Activity  `json:"state"`
	ExitCode  *int      `json:"exit,omitempty"`
	// Program is its name unless it was given one, or has taken one from its Task, which is an agent's first prompt.
	Program string `json:"program,omitempty"`
	Task    string `json:"task,omitempty"`
	// Agent is set where the program is an agent's.
	Agent bool `json:"agent,omitempty"`
	// Since is when it came into its State.
	Since time.Time `json:"since,omitzero"`
	// Denials counts what its cage and the gateway have refused it, routine probes apart.
	Denials int `json:"denials,omitempty"`
	// Tokens is what its requests to models have used.
	Tokens event.Tokens `json:"tokens,omitzero"`
	// Service marks one of the project's services, which Atelier starts and ends.
	Service bool `json:"service,omitempty"`
	// OwnerOnly keeps visitors from its terminal.
	OwnerOnly bool `json:"owner_only,omitempty"`
	// Tag is that of the StartRequest.
	Tag string `json:"tag,omitempty"`
	// Reason says why a session ended, where the command did not end by itself.
	Reason string `json:"reason,omitempty"`
	// Notes are for whoever started the session, and EndNote for whoever sees it end.
	Notes   []string `json:"notes,omitempty"`
	EndNote string   `json:"end_note,omitempty"`
	// Foreground is the command that has the terminal.
	Foreground string `json:"foreground,omitempty"`
	// Usage holds the latest samples, oldest first.
	Usage []Usage `json:"usage,omitempty"`
}

// Usage is one second of a session's resource use.
type Usage struct {
	CPU     float64 `json:"cpu"` // in cores
	Memory  int64   `json:"memory"`
	Traffic int64   `json:"traffic"`
}

// Size is a terminal's size in cells.
type Size = wire.Size

// StartRequest describes a session to open.
type StartRequest struct {
	// Command is empty for a shell.
	Command wire.Strings `json:"command,omitempty"`
	// Name is the user's for the session, if any.
	Name string `json:"name,omitempty"`
	// Like names an agent's session. One more of it is started, with its flags, in a new workspace. Task is its first prompt.
	Like string `json:"like,omitempty"`
	Task string `json:"task,omitempty"`
	// Terminal is nil for pipes.
	Terminal *Size `json:"terminal,omitempty"`
	// Env holds NAME=VALUE pairs that the command can read.
	Env wire.Strings `json:"env,omitempty"`
	// Theme gives a terminal the user's colours from its first byte: agents ask for them at once.
	Theme *screen.Theme `json:"theme,omitempty"`
	// FromTUI is set where a person opens the session in order to supervise it.
	FromTUI bool `json:"from_tui,omitempty"`
	// Tag is repeated in the Session. A client finds its own by it, on the list before Start returns.
	Tag string `json:"tag,omitempty"`

	Workspace WorkspaceChoice `json:"workspace,omitzero"`
	// Folder is where in the workspace the command starts.
	Folder string        `json:"folder,omitempty"`
	Egress EgressOptions `json:"egress,omitzero"`
	// Folders are the full paths of further folders of the host's, which this session may read.
	Folders []string `json:"folders,omitempty"`
	// Tripwire is "pause" or "alert"; empty takes the user's setting.
	Tripwire string `json:"tripwire,omitempty"`

	// Agent names the preset whose programs, rules and credentials the command is to have.
	Agent string `json:"agent,omitempty"`
	// SignIn marks the session of `atelier login`, whose result serves every project.
	SignIn bool `json:"sign_in,omitempty"`
	// NoSetup leaves out the setup command.
	NoSetup bool `json:"no_setup,omitempty"`

	// Restart names a session with a terminal. It is ended, and started again as it was, but with
	// this request's Terminal, Theme and Tag. An agent resumes its conversation. One that was
	// Interrupted needs this request's Egress.Environ too.
	Restart string `json:"restart,omitempty"`
	// Join names the session whose cage the command runs in.
	Join string `json:"join,omitempty"`
	// Console names the operator for whom the command runs as root, outside any cage.
	Console string `json:"console,omitempty"`
}

// RenameRequest names a session by its id.
type RenameRequest struct {
	Session string `json:"session"`
	Name    string `json:"name"`
}

// SignalRequest names a session and a Linux signal number.
type SignalRequest = wire.SignalRequest

// WatchRequest describes a watcher.
type WatchRequest struct {
	// Name is how others see this client, and how the journal names its decisions.
	Name string `json:"name"`
	// Decides is set where a person is there to answer questions.
	Decides bool `json:"decides"`
}

// Update is one message of Watch. The first carries the recent events, later ones what is new.
type Update struct {
	State  State         `json:"state"`
	Events []event.Event `json:"events,omitempty"`
	// Meanwhile, in the first, tells an owner who comes back what has happened since the last one left.
	Meanwhile string `json:"meanwhile,omitempty"`
}

// Follow calls each for every Update until ctx ends or the workstation goes.
func Follow(ctx context.Context, client Client, request WatchRequest, each func(Update)) error {
	_, stream, err := Watch.Open(ctx, client, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	for {
		var update Update
		if err := stream.Receive(&update); err != nil {
			return err
		}
		each(update)
	}
}
