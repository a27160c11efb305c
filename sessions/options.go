// Package sessions is the workstation: the background process that owns one project's VM, runs
// sessions in it and serves the control socket.
//
// Three files tell its story, each from top to bottom:
//
//	serve.go   a workstation's life: open, boot, serve, stop, close
//	start.go   a session's start, step by step
//	api.go     every method of the control socket, and who may call it
//
// No two files use each other, directly or by way of others. docs/architecture.md has the order.
package sessions

import (
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
	"atelier/sessions/machine"
	"atelier/sessions/toolbox"
	"atelier/vm"
)

// Options describe a workstation.
type Options struct {
	Project config.Project
	// Cold boots the VM with no snapshot.
	Cold bool
	// VMM names the back end, in place of the settings. Backend, if set, outranks both.
	VMM     string
	Backend *vm.Backend
	// Network, if set, has the Dial, Resolve and Records that the gateway uses in place of the host's own.
	Network *egress.Options
	// Scratch starts the VMs in which layers are built. It is scratch.Jobs, which imports this package.
	Scratch func(owner config.Project, flags control.EgressOptions) toolbox.Scratch
	// SelfTest says that only Atelier's own scripts run. Their cages get no layers and no agent's
	// credentials, so no Scratch is needed, and their escape alerts cost no snapshot.
	SelfTest bool
	// Models are hosts whose requests are read as a vendor's are, in every session. The demo's model is at one.
	Models []rule.Pattern
	// Deadlines are machine.DefaultDeadlines unless set.
	Deadlines machine.Deadlines

	// Listening, if set, is called once clients can connect.
	Listening func()
	// Failed, if set, hears what Serve will return, before another workstation can start.
	Failed func(error)
}
