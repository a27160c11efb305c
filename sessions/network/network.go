// Package network sets the gateway (package egress) up from what the user has said: the rules in
// their files (rules.go), their answers (answer.go), and for each session its flags, secrets,
// registries and published ports (session.go).
package network

import (
	"context"
	"fmt"
	"slices"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/registry"
	"atelier/sessions/project"
	"atelier/sessions/toolbox"
)

// maxShownFlows bounds the open connections that each update lists.
const maxShownFlows = 16

// Workstation is what the network needs of its workstation.
type Workstation struct {
	Config  config.Project
	Project *project.Project
	// Guest is for calls that the guest answers at once, and GuestStream for those that stay open.
	Guest, GuestStream rpc.Dialer
	CallTime           time.Duration
	// Sessions lists the sessions that have been opened and not closed.
	Sessions func() []*Session
	Changed  func()
	// Paused and Waiting are as in egress.Options.
	Paused  func(session string) error
	Waiting func() <-chan struct{}
	// Scratch, if set, starts a VM in which to ask a tool that the host lacks.
	Scratch func(control.EgressOptions) toolbox.Scratch
	// Outside, if set, has the dialer and resolver that stand in for the host's own.
	Outside *egress.Options
}

// Network is the way out of one workstation's VM.
type Network struct {
	life        context.Context
	w           Workstation
	gateway     *egress.Gateway
	trustFiles  []spec.File
	store       *registry.Store
	files       ruleFiles
	discoveries discoveries
}

// New returns a network that allows nothing yet. It calls the guest until life ends.
func New(life context.Context, w Workstation) (*Network, error) {
	options := egress.Options{}.OnHostNetwork()
	if w.Outside != nil {
		options = *w.Outside
	}
	options.Emit = w.Project.Emit
	options.Changed = w.Changed
	options.Paused = w.Paused
	options.Waiting = w.Waiting
	gateway, err := egress.New(options)
	if err != nil {
		return nil, err
	}
	trust, err := trustFiles(gateway.Certificate())
	if err != nil {
		gateway.Close()
		return nil, fmt.Errorf("make the cages' trust stores: %w", err)
	}
	return &Network{life: life, w: w, gateway: gateway, trustFiles: trust, store: registry.StoreIn(w.Config.State)}, nil
}

// Close releases the gateway. Close its sessions first.
func (n *Network) Close() { n.gateway.Close() }

// Cut ends the open connections and questions of one session, or with none named of all.
func (n *Network) Cut(session, reason string) {
	if session == "" {
		n.gateway.CutAll(reason)
	} else if s, err := n.session(session); err == nil {
		s.gateway.Cut(reason)
	}
}

// SetAttended says whether anybody is there to answer. With nobody, no question waits.
func (n *Network) SetAttended(attended bool) { n.gateway.SetAttended(attended) }

// NewQuestionID numbers a question that is not the gateway's.
func (n *Network) NewQuestionID() uint64 { return n.gateway.NewQuestionID() }

// State is what clients show.
func (n *Network) State() control.EgressState {
	open := n.gateway.Flows()
	state := control.EgressState{Questions: n.gateway.Questions(), Open: open[:min(len(open), maxShownFlows)], OpenCount: len(open)}
	state.Untrusted, state.Problem = n.files.status()
	for _, s := range n.w.Sessions() {
		state.Ports = append(state.Ports, s.listPorts()...)
		if s.gateway.ReadsWholeWeb() {
			state.WholeWeb = append(state.WholeWeb, s.id)
		}
	}
	return state
}

// Follow keeps up with what changes without a call, until the workstation ends: the user's rule
// files, and the byte counts of open connections.
func (n *Network) Follow(attended func() bool) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		_ = n.reload() // a failure is in the State
		if attended() && len(n.gateway.Flows()) > 0 {
			n.w.Changed()
		}
		select {
		case <-tick.C:
		case <-n.life.Done():
			return
		}
	}
}

func (n *Network) session(id string) (*Session, error) {
	sessions := n.w.Sessions()
	at := slices.IndexFunc(sessions, func(s *Session) bool { return s.id == id })
	if at < 0 {
		return nil, fmt.Errorf("session %.40q is not running; `atelier ls` lists them", id)
	}
	return sessions[at], nil
}
