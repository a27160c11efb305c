package workspace

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strconv"

	"atelier/guest/wire"
	"atelier/sessions/workspace/stored"
)

// SetUp is a run of the setup command. A workspace must have one at a time.
type SetUp struct {
	Workspace, Command string
	// Given describes all else that its result depends on, apart from the project's files.
	Given string
}

// template is a fork of a workspace in which the setup command had run, and nothing else. No cage
// ever has it. A new workspace starts as a fork of it, and then takes the project's edits as any does.
type template struct {
	ID int `cbor:"id"`
	// Inputs is the digest of what the command had. It is empty until the template is whole.
	Inputs string `cbor:"inputs"`
}

// templateFile holds the template's mirror.
const templateFile = "template"

// diskName cannot be a workspace's, as none starts with an underscore.
func (t template) diskName() string { return "_template-" + strconv.Itoa(t.ID) }

// TakeSetUp gives a new workspace the result that KeepSetUp has kept, if that is of the same inputs,
// and reports whether it did.
func (p *Project) TakeSetUp(ctx context.Context, run SetUp) (bool, error) {
	taken := false
	err := p.ifUntouched(ctx, run, func(s *space) (err error) {
		inputs := s.setUpInputs(run)
		// A run that failed may have left something of other inputs behind.
		s.untouched = inputs == cmp.Or(s.setUpFrom, inputs)
		s.setUpFrom = inputs
		if s.untouched && inputs == p.state.Template.Inputs {
			taken, err = s.takeTemplate()
		}
		return err
	})
	return err == nil && taken, err
}

// KeepSetUp keeps a workspace for later ones to start from, if all that has run in it is the setup
// command, since TakeSetUp. It fails only if the session cannot go on.
func (p *Project) KeepSetUp(ctx context.Context, run SetUp) error {
	return p.ifUntouched(ctx, run, func(s *space) error {
		if err := s.keepAsTemplate(run); err != nil {
			slog.Warn("cannot keep the setup command's result", "workspace", s.Name, "error", err)
		}
		if s.guest == nil {
			return s.mount()
		}
		return nil
	})
}

// PassSetUp says that a session which has awaited the setup command goes on. None may be running.
func (p *Project) PassSetUp(workspace string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.state.Spaces[workspace]; s != nil {
		s.untouched = false
	}
}

// ifUntouched runs a job of a workspace in which nothing but the setup command has run.
func (p *Project) ifUntouched(ctx context.Context, run SetUp, job func(*space) error) error {
	c, err := p.begin(ctx)
	if err != nil {
		return err
	}
	defer c.end()
	s, err := p.space(run.Workspace)
	if err != nil || !s.untouched {
		return err
	}
	return c.runWhole(s, func() error {
		// A workspace that is not in step with the project has other inputs than it seems to.
		s.untouched = s.untouched && s.isSyncing()
		if !s.untouched {
			return nil
		}
		return job(s)
	})
}

func (s *space) keepAsTemplate(run SetUp) error {
	p := s.p
	if err := s.mountAndCompare(); err != nil {
		return err
	}
	// If the user has edited a lock file meanwhile, nobody knows which version was installed.
	if !s.untouched || s.setUpFrom != s.setUpInputs(run) {
		return nil
	}
	defer p.queueDiskWork()
	p.forgetTemplate()
	p.state.LastSpace++
	made := template{ID: p.state.LastSpace}
	p.state.Template = made
	// From here on its name on the disk is known, so a crash leaves nothing there for good.
	err := p.save()
	if err == nil {
		err = s.forkOnDisk(made.diskName(), false)
	}
	// A crash must not leave every later workspace with half-written files.
	if err == nil && !s.guest.flushNow() {
		err = errors.New("the VM did not write its disk out")
	}
	if p.state.Template != made { // another workspace's has taken its place
		p.state.Dropped = append(p.state.Dropped, made.diskName())
		return err
	}
	if err == nil {
		err = stored.Write(p.file(templateFile), s)
	}
	// If this start was cancelled meanwhile, the next may have gone ahead before the fork.
	if err != nil || !s.untouched {
		p.forgetTemplate()
		return err
	}
	p.state.Template.Inputs = s.setUpFrom
	return p.save()
}

// takeTemplate replaces the workspace with a fork of the template, or else leaves it as new.
func (s *space) takeTemplate() (bool, error) {
	p, kept := s.p, s.p.state.Template
	mirror := p.readTemplate()
	if mirror == nil || !mirror.canCatchUp() {
		return false, nil
	}
	s.disconnect()
	s.Made = false
	err := p.save()
	if err == nil {
		err = s.queue.forkOnDisk(wire.ForkRequest{From: kept.diskName(), To: s.Name})
	}
	// The content that a template's mirror names is kept only as long as the template is.
	if err != nil || p.state.Template != kept {
		slog.Warn("cannot take the setup command's result", "workspace", s.Name, "error", err)
		clear(s.Links)
		return false, s.mount()
	}
	if err := s.copyMirror(mirror); err != nil {
		return false, err
	}
	s.Made, s.Rescan = true, true
	err = s.mountAndCompare()
	return true, cmp.Or(err, s.problem)
}

// canCatchUp reports whether a sync would make a template what a new workspace would be after its setup command.
func (s *space) canCatchUp() bool {
	for folder := range s.Links {
		if s.p.host.repos[folder] == nil {
			return false
		}
	}
	// A sync does not take away what has been left out since.
	isWithdrawn := func(name string) bool { return s.work(name).Exists() && s.base(name).Exists() && s.p.leftOut(name) }
	return !s.needsMerge() && !slices.ContainsFunc(s.baseNames(), isWithdrawn)
}

// readTemplate returns nil if there is none to use. It is only a cache, so a damaged one is none.
func (p *Project) readTemplate() *space {
	if p.state.Template.Inputs == "" {
		return nil
	}
	s := &space{}
	if _, err := stored.Read(p.file(templateFile), s); err != nil {
		return nil
	}
	s.adopt(p)
	return s
}

func (p *Project) forgetTemplate() {
	if p.state.Template.ID != 0 {
		p.state.Dropped = append(p.state.Dropped, p.state.Template.diskName())
		p.state.Template = template{}
		_ = os.Remove(p.file(templateFile)) // nothing reads it any more
		p.saveSoon()
	}
}
