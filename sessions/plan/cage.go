package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/config"
)

// HasOwnCage is false for a second shell in another session's cage, and for the console.
func (p *Plan) HasOwnCage() bool { return p.Request.Join == "" && p.Request.Console == "" }

// UseNewCage gives the session a cage of its own, with what the user has granted.
func (p *Plan) UseNewCage() error {
	if p.Config.Debug {
		p.Open.Cage.AllowTracing()
	}
	p.AddEnv("ATELIER_DENIALS=" + spec.DenialsFile)
	p.announceLimits()
	p.AddFile(spec.Home+"/.local/lib/.keep", nil) // npx fails if npm's prefix has no lib
	return p.Open.Cage.AddWritable(p.Config.Writable)
}

// announceLimits tells the user's limits to the runtimes that would look for a real cgroupfs.
func (p *Plan) announceLimits() {
	var java []string
	if memory := p.Open.Cage.Limits.MemoryBytes; memory > 0 {
		java = append(java, fmt.Sprint("-XX:MaxRAM=", memory))
	}
	if cpus := int(math.Ceil(p.Open.Cage.Limits.CPUs)); cpus > 0 {
		java = append(java, fmt.Sprint("-XX:ActiveProcessorCount=", cpus))
		for _, name := range []string{"GOMAXPROCS", "PYTHON_CPU_COUNT", "OMP_NUM_THREADS"} { // nproc obeys the last
			p.AddEnv(fmt.Sprint(name, "=", cpus))
		}
	}
	if java != nil {
		p.AddEnv("JAVA_TOOL_OPTIONS=" + strings.Join(java, " "))
	}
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

// Limits returns what the settings allow a cage.
func Limits(settings config.Config) spec.Limits {
	return spec.Limits{MemoryBytes: int64(settings.Limits.Memory), Processes: settings.Limits.Processes, CPUs: settings.Limits.CPUs}
}

// CanTake reports whether an extension is for this session. Packages need the standard toolbox.
func (p *Plan) CanTake(more spec.Extension) bool {
	return p.HasOwnCage() && (len(more.Layers) == 0 || !p.Open.Cage.OwnToolbox)
}
