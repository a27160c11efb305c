package sessions

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/toolbox"
	"atelier/vm/image"
)

// tools equips cages: with layers (this file), an agent (tools_agent.go), git's settings
// (tools_git.go) and the result of the setup command (tools_setup.go).
type tools struct {
	w *workstation
	// mounted holds the ids of the layers that the guest has ready.
	mounted sync.Map
	git     gitSettings
	// settingUp holds a channel with room for one, for each workspace.
	settingUp sync.Map
}

func useTools(w *workstation) error {
	if w.Staged {
		// A stage downloads nothing, and has none of an agent's credentials.
		w.onOpen = slices.Insert(w.onOpen, 0, takeAgentsRules)
		return nil
	}
	t := &tools{w: w}
	// Like any secret, an agent's key is looked for in the command before that is recorded.
	w.onOpen = slices.Concat([]func(context.Context, *session) error{chooseAgent}, w.onOpen, []func(context.Context, *session) error{t.equip})
	t.handleAddressCalls()
	control.PendingOffer.Handle(w.fromClients, func(context.Context, control.Nothing) (*control.Offer, error) {
		return toolbox.PendingOffer(w.Project)
	})
	control.AnswerOffer.Handle(w.fromClients, func(_ context.Context, answer control.OfferAnswer) (none control.Nothing, _ error) {
		return none, toolbox.Answer(w.Project, answer)
	})
	// An update does not reach a machine that is running, so the age is that of the kernel at the start.
	built := time.Now().Add(-image.KernelAge(ImageCache(w.Project.Dirs)))
	w.onDescribe = append(w.onDescribe, func(state *control.State) {
		if age := time.Since(built); age > image.MaxKernelAge {
			state.OldKernelDays = int(age.Hours() / 24)
		}
	})
	return nil
}

// NewBuilder returns what builds a project's layers. options are the flags that reach the network.
func NewBuilder(project config.Project, settings config.Settings, options control.EgressOptions, progress image.Progress) toolbox.Builder {
	return toolbox.Builder{
		Cache: ImageCache(project.Dirs), Host: project.Host(options.Environ), Progress: progress,
		Scratch: workshop(project, options), Mirror: settings.ImageMirror, Offline: options.Offline,
	}
}

func (t *tools) equip(ctx context.Context, s *session) error {
	if !s.hasOwnCage() {
		if len(s.request.Command) == 0 && slices.Contains(s.open.Env, "SHELL=/bin/sh") {
			s.open.Command = []string{"sh"}
		}
		return nil
	}
	options, err := s.request.Egress, error(nil)
	ownToolchains := len(s.config.Toolchains)
	if err := cmp.Or(err, toolbox.AddTaken(t.w.Project, &s.config)); err != nil {
		return err
	}
	var slow atomic.Bool
	progress := func(step string) { slow.Store(true); t.w.progress(step) }
	defer func() {
		if slow.Load() {
			t.w.progress("")
		}
	}()

	builder := NewBuilder(t.w.Project, s.config.Settings, options, progress)
	stack, err := builder.Stack(ctx, t.w.Project, s.config)
	if err != nil && len(s.config.Toolchains) > ownToolchains {
		return fmt.Errorf("%w\n`atelier toolchains --no` goes without the toolchains that were offered", err)
	} else if err != nil {
		return err
	}
	if s.agent != nil && s.agent.Install.Installs() {
		layer, err := s.agent.Layer(ctx, builder, t.w.Project.Dirs, s.config.Pin, stack.Musl())
		if err != nil {
			return err
		}
		stack = append(stack, layer)
	}
	for _, layer := range stack {
		if err := t.mount(ctx, layer, progress); err != nil {
			return fmt.Errorf("bring %s into the VM: %w", layer.Name, err)
		}
	}
	s.open.Env = append(s.open.Env, stack.Equip(&s.open.Cage)...)
	if len(stack) > 0 && stack[0].NoBash && len(s.request.Command) == 0 {
		s.open.Command = []string{"sh"}
	}
	if err := t.equipGit(s); err != nil {
		return err
	}
	if err := t.equipAgent(ctx, s); err != nil {
		return err
	}
	return t.setUp(ctx, s, progress)
}

func (t *tools) mount(ctx context.Context, layer toolbox.Layer, progress image.Progress) error {
	if _, ready := t.mounted.Load(layer.ID); ready {
		return nil
	}
	lacks, guest, err := wire.MountTools.Open(ctx, t.w.dial, layer.ID)
	if err != nil {
		return err
	}
	defer guest.Close()
	if lacks {
		disk, err := os.Open(layer.Disk())
		if err != nil {
			return err
		}
		defer disk.Close()
		if err := deliver(ctx, guest, progress.Reading("copying "+layer.Name+" into the VM", disk)); err != nil {
			return err
		}
	}
	t.mounted.Store(layer.ID, true)
	return nil
}

// deliver streams content to the guest, and returns the failure that it answers with.
func deliver(ctx context.Context, guest *rpc.Conn, content io.Reader) error {
	_, err := rpc.Upload[rpc.Nothing](ctx, guest, content)
	return err
}
