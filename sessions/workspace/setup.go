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
	// GitSettings are as the command found them, which tells its changes from the user's later ones.
	GitSettings gitSettings `cbor:"git-settings"`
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
		if s.setUpFrom == "" {
			if s.firstGitSettings, err = s.readGitSettings(); err != nil {
				return err
			}
		}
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
		return s.ensureMounted()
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
	// A full disk would give the template up at once, and leave its files harder to delete.
	if !s.untouched || s.setUpFrom != s.setUpInputs(run) || p.diskIsNearlyFull() {
		return nil
	}
	defer p.queueDiskWork()
	p.forgetTemplate()
	p.state.LastSpace++
	made := template{ID: p.state.LastSpace, GitSettings: s.firstGitSettings}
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
	if p.state.Template.ID != made.ID { // another workspace's has taken its place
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
	mirror, asNew := s.p.readTemplate(), &space{}
	if mirror == nil || !mirror.canCatchUp() {
		return false, nil
	}
	if err := stored.Copy(asNew, s); err != nil {
		return false, err
	}
	err := s.becomeForkOf(s.p.state.Template, mirror)
	if err == nil {
		return true, nil
	}
	slog.Warn("cannot take the setup command's result", "workspace", s.Name, "error", err)
	s.disconnect()
	s.Made = false
	if err := s.copyMirror(asNew); err != nil {
		return false, err
	}
	clear(s.Links)
	return false, s.mount()
}

// becomeForkOf fails unless the workspace ends up with all of the project as it is now.
func (s *space) becomeForkOf(kept template, mirror *space) error {
	s.disconnect()
	s.Made = false
	if err := s.p.save(); err != nil {
		return err
	}
	if err := s.queue.forkOnDisk(wire.ForkRequest{From: kept.diskName(), To: s.Name}); err != nil {
		return err
	}
	// The content that a template's mirror names is kept only as long as the template is.
	if s.p.state.Template.ID != kept.ID {
		return errors.New("it has just been given up")
	}
	if err := s.copyMirror(mirror); err != nil {
		return err
	}
	s.Made, s.Rescan = true, true
	due := mirror.behind()
	if err := s.mountAndCompare(); err != nil || s.problem != nil {
		return cmp.Or(err, s.problem)
	}
	// The mirror does not know the ignored files, so only a sync shows that one is in the way.
	if slices.ContainsFunc(due, func(name string) bool { return s.base(name) == mirror.base(name) }) {
		return errors.New("it has a file in the place of one of the project's")
	}
	return s.renewGit(kept.GitSettings)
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
