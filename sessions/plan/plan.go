// Package plan holds what a session is going to get. The steps of a start (sessions/start.go) fill
// a Plan in one after another, and the last sends it to the guest.
package plan

import (
	"path"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/workspace/review"
)

// Plan belongs to one goroutine until its session runs, and does not change after that.
type Plan struct {
	ID      string
	Request control.StartRequest
	// Hidden marks a command that Atelier runs for itself, such as the setup command.
	Hidden bool
	// Service marks one of the project's services, which gets no secret.
	Service bool
	// Config holds the settings as they were when the start began.
	Config config.Config
	// Host is the user's machine, with the environment of the client that asked.
	Host config.Host
	// Progress names a slow step, for whoever waits.
	Progress func(step string)

	Name string
	// StartsAgent is set where the command is an agent's.
	StartsAgent bool
	// Dependencies is the digest of the lock files for which the user took the offer.
	Dependencies string
	// Tools are the IDs of the layers that the project asks for, which leaves out the agent's.
	Tools []string
	// Policy is what the gateway will enforce.
	Policy egress.Policy
	// Open is what the guest will be asked for.
	Open wire.OpenRequest
	// Notes are shown to whoever started the session.
	Notes []string

	// lasting holds the variables that came from the settings or an offer.
	lasting []string
	secrets secretValues
}

// New reads the settings, and returns a plan for the default cage.
func New(project config.Project, id string, request control.StartRequest) (*Plan, error) {
	settings, err := project.Load()
	if err != nil {
		return nil, err
	}
	p := &Plan{ID: id, Request: request, Config: settings, Host: project.Host(request.Egress.Environ), Name: "shell"}
	p.Open = wire.OpenRequest{
		Session: id, Workspace: review.Main, Cage: spec.Default(), Command: []string{"bash"},
		Env: spec.Environment(), Terminal: request.Terminal,
	}
	p.Open.Cage.Limits = Limits(settings)
	if len(request.Command) > 0 {
		p.Name = path.Base(request.Command[0])
		p.Open.Command = request.Command
	}
	return p, nil
}

// AddEnv adds NAME=VALUE pairs to the command's environment. A later pair outranks an earlier one.
func (p *Plan) AddEnv(pairs ...string) { p.Open.Env = append(p.Open.Env, pairs...) }

// AddFile puts a read-only file in the cage.
func (p *Plan) AddFile(path string, content []byte) {
	p.Open.Cage.Files = append(p.Open.Cage.Files, spec.File{Path: path, Content: content})
}

// AddNotes adds to what the user is told at the start.
func (p *Plan) AddNotes(notes ...string) { p.Notes = append(p.Notes, notes...) }

// FinishEnv lets the user's --env outrank everything else, and leaves one pair for each name.
func (p *Plan) FinishEnv() {
	p.noteOutranked()
	var kept []string
	seen := map[string]bool{}
	for _, pair := range slices.Backward(slices.Concat(p.Open.Env, p.Request.Env)) {
		name, _, _ := strings.Cut(pair, "=")
		if !seen[name] {
			seen[name] = true
			kept = append(kept, pair)
		}
	}
	slices.Reverse(kept)
	p.Open.Env = kept
}
