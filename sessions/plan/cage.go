package plan

import (
	"slices"

	"atelier/guest/spec"
)

// HasOwnCage is false for a second shell in another session's cage, and for the console.
func (p *Plan) HasOwnCage() bool { return p.Request.Join == "" && p.Request.Console == "" }

// UseNewCage gives the session a cage of its own, with what the user has granted.
func (p *Plan) UseNewCage() error {
	if p.Config.Debug {
		p.Open.Cage.AllowTracing()
	}
	p.AddEnv("ATELIER_DENIALS=" + spec.DenialsFile)
	return p.Open.Cage.AddWritable(p.Config.Writable)
}

// UseCageOf runs the command in the cage of another session, with that session's environment.
func (p *Plan) UseCageOf(owner *Plan) {
	p.Name += "@" + owner.Name
	p.Open.Join = owner.ID
	p.Open.Workspace = owner.Open.Workspace
	p.Open.Env = slices.Clone(owner.Open.Env)
	if len(p.Request.Command) == 0 && slices.Contains(p.Open.Env, "SHELL=/bin/sh") {
		p.Open.Command = []string{"sh"} // the owner's image has no bash
	}
}

// UseNoCage runs the command as the guest's root.
func (p *Plan) UseNoCage() {
	p.Name = "console"
	p.Open.Console = true
	p.AddEnv("HOME=/tmp", "USER=root", "LOGNAME=root", "PATH=/usr/sbin:/usr/bin", `PS1=root \w # `)
}
