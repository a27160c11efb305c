package agents

import (
	"slices"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

// Choice is the agent that a request for a session names, by its command or its flag.
type Choice struct {
	// Preset is nil where it names none.
	Preset  *Preset
	Options control.EgressOptions
	// Starts says that the command is the agent's, and Flagged that --agent was given.
	Starts, Flagged bool
	// SigningIn is set for `atelier login`.
	SigningIn bool

	onlyAsks bool
}

// Choose reads a request. A hidden one is Atelier's own, and its command starts no agent.
func Choose(dirs config.Dirs, request control.StartRequest, hidden bool) (Choice, error) {
	if request.Join != "" || request.Console != "" {
		return Choice{}, nil
	}
	name := request.Agent
	command := request.Command
	choice := Choice{Options: request.Egress, Flagged: name != "", SigningIn: request.SignIn}
	if !request.SignIn && !hidden && len(command) > 0 && Exists(dirs, command[0]) {
		name = command[0]
		choice.Starts = true
		choice.onlyAsks = len(command) == 2 && slices.Contains([]string{"--version", "--help", "-h"}, command[1])
	}
	if name == "" {
		return choice, nil
	}
	var err error
	choice.Preset, err = Load(dirs, name)
	return choice, err
}

// NeedsModel is false for a sign-in, and for a command that only asks for the agent's version or help.
func (c Choice) NeedsModel() bool { return c.Preset != nil && !c.SigningIn && !c.onlyAsks }
