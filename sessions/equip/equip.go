// Package equip gives a new cage its tools: layers of programs (layers.go), git's settings (git.go),
// an agent with the user's set-up (agent.go), and what the setup command installs (setup.go).
// Debian packages can also be added later (packages.go).
package equip

import (
	"context"
	"sync"

	"atelier/guest/rpc"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/network"
	"atelier/sessions/toolbox"
)

// Workstation is what equipping needs of its workstation.
type Workstation struct {
	Config config.Project
	// Guest is for calls that may carry a large file.
	Guest   rpc.Dialer
	Network *network.Network
	Record  func(event.Event)
	// Scratch starts a VM in which to build a layer, with a session's flags for reaching a network.
	Scratch func(control.EgressOptions) toolbox.Scratch
}

// Equipment equips the cages of one VM.
type Equipment struct {
	// Toolbox tells the VM's standard toolbox from any other. It is set before the guest is ready.
	Toolbox string

	w Workstation
	// mounted holds the ids of the layers that the guest has ready.
	mounted                     sync.Map
	mounting, settingUp, adding turns
	git                         gitSettings
}

// New returns the equipment of a VM that has just started.
func New(w Workstation) *Equipment { return &Equipment{w: w} }

// turns lets one start at a time work on a named thing. Unlike with a mutex, a start that waits can be cancelled.
type turns struct{ byName sync.Map }

func (t *turns) take(ctx context.Context, name string) (done func(), _ error) {
	stored, _ := t.byName.LoadOrStore(name, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
