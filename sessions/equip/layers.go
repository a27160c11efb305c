package equip

import (
	"context"
	"fmt"
	"os"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
	"atelier/sessions/plan"
	"atelier/sessions/toolbox"
	"atelier/vm/image"
)

// NewBuilder returns what builds a project's layers. flags say how to reach a network.
func NewBuilder(project config.Project, settings config.Settings, flags control.EgressOptions, scratch toolbox.Scratch, progress image.Progress) toolbox.Builder {
	return toolbox.Builder{
		Cache: project.Dirs.ImageCache(), Host: project.Host(flags.Environ), Progress: progress,
		Scratch: scratch, Mirror: settings.ImageMirror, Offline: flags.Offline,
	}
}

// AddLayers builds the session's image, toolchains, packages and agent, and has the guest mount them.
func (e *Equipment) AddLayers(ctx context.Context, p *plan.Plan, agent *Agent) error {
	offer, err := e.addOffer(p)
	if err != nil {
		return err
	}
	builder := NewBuilder(e.w.Config, p.Config.Settings, p.Request.Egress, e.w.Scratch(p.Request.Egress), p.Progress)
	stack, err := builder.Stack(ctx, e.w.Config, p.Config)
	if err != nil && offer.Image != "" {
		return fmt.Errorf("%w\n`atelier toolchains --no-devcontainer` goes without the image that was offered", err)
	} else if err != nil && len(offer.Toolchains)+len(offer.Packages) > 0 {
		return fmt.Errorf("%w\n`atelier toolchains --no` goes without the toolchains that were offered", err)
	} else if err != nil {
		return err
	}
	for _, layer := range stack {
		p.Tools = append(p.Tools, layer.ID)
	}
	if agent != nil {
		agent.musl = stack.Musl()
	}
	if agent != nil && agent.preset.Install.Installs() {
		layer, err := agent.preset.Layer(ctx, builder, e.w.Config.Dirs, p.Config.Pin, stack.Musl())
		if err != nil {
			return err
		}
		stack = append(stack, layer)
	}
	if err := e.mountAll(ctx, stack, p.Progress); err != nil {
		return err
	}
	p.AddEnv(stack.Equip(&p.Open.Cage)...)
	p.Open.Cage, _ = p.Open.Cage.With(spec.Extension{Files: []spec.File{{Path: spec.DpkgFolder, Link: spec.PackageDatabase}}}) // only a writable folder can be refused
	if err := p.AddLastingEnv(offer.Env, func(name string) bool { return agent != nil && agent.preset.Reserves(name) }); err != nil {
		return err
	}
	e.addRegion(p, stack)
	if len(stack) > 0 && stack[0].NoBash && len(p.Request.Command) == 0 {
		p.Open.Command = []string{"sh"}
	}
	return nil
}

// addOffer adds what the user has accepted to a plan.
func (e *Equipment) addOffer(p *plan.Plan) (control.Offer, error) {
	offer, err := toolbox.AddAccepted(e.w.Config, &p.Config)
	if err != nil {
		return offer, err
	}
	p.Dependencies = offer.Dependencies
	for _, download := range offer.Downloads {
		p.AddEnv(download.Env...)
		for _, text := range download.Rules {
			allowed, err := rule.Parse(text)
			if err != nil {
				return offer, fmt.Errorf("the offer that you took is damaged: %w; `atelier toolchains` offers it again", err)
			}
			p.Policy.Rules = append(p.Policy.Rules, egress.Entry{Rule: allowed, Source: "offer"})
		}
	}
	return offer, nil
}

func (e *Equipment) mountAll(ctx context.Context, stack toolbox.Stack, progress image.Progress) error {
	for _, layer := range stack {
		if err := e.mount(ctx, layer, progress); err != nil {
			return fmt.Errorf("copy %s into the VM: %w", layer.Name, err)
		}
	}
	return nil
}

func (e *Equipment) mount(ctx context.Context, layer toolbox.Layer, progress image.Progress) error {
	done, err := e.mounting.take(ctx, layer.ID)
	if err != nil {
		return err
	}
	defer done()
	if _, ready := e.mounted.Load(layer.ID); ready {
		return nil
	}
	missing, guest, err := wire.MountTools.Open(ctx, e.w.Guest, layer.ID)
	if err != nil {
		return err
	}
	defer guest.Close()
	if missing {
		disk, err := os.Open(layer.Disk())
		if err != nil {
			return err
		}
		defer disk.Close()
		if _, err := rpc.Upload[rpc.Nothing](ctx, guest, progress.Reading("copying "+layer.Name+" into the VM", disk)); err != nil {
			return err
		}
	}
	e.mounted.Store(layer.ID, true)
	return nil
}
