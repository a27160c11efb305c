package agents

import (
	"context"
	"fmt"
	"path/filepath"

	"atelier/sessions/config"
	"atelier/sessions/toolbox"
)

// versions records what was installed, so that only the user moves an agent to another version.
func versions(dirs config.Dirs) config.Record[map[string]string] {
	return config.Record[map[string]string](filepath.Join(dirs.State, "agents.json"))
}

// Version is the last of pins for the agent, or else the recorded one, or else the preset's.
func (p *Preset) Version(dirs config.Dirs, pins []string) (version string, settled bool, err error) {
	recorded, err := versions(dirs).Read()
	if err != nil {
		return "", false, err
	}
	version, settled = recorded[p.Name]
	if !settled {
		version = p.Install.Version
	}
	for _, pin := range pins {
		name, pinned, err := toolbox.SplitVersion(pin)
		if err != nil {
			return "", false, fmt.Errorf("pin: %w", err)
		}
		if name == p.Name {
			version = pinned
			settled = true
		}
	}
	return version, settled, nil
}

// Layer returns the agent's layer, and installs it on first use.
func (p *Preset) Layer(ctx context.Context, builder toolbox.Builder, dirs config.Dirs, pins []string, musl bool) (toolbox.Layer, error) {
	version, settled, err := p.Version(dirs, pins)
	if err != nil {
		return toolbox.Layer{}, err
	}
	layer, err := builder.Program(ctx, toolbox.Agent, p.Name, p.Install, version, musl)
	if err == nil && !settled {
		err = p.record(dirs, version)
	}
	return layer, err
}

// Update installs a version, or with "" the newest, for every project that pins none.
func (p *Preset) Update(ctx context.Context, builder toolbox.Builder, dirs config.Dirs, version string) (_ string, err error) {
	if !p.Install.Installs() {
		return "", fmt.Errorf("the preset of %s installs nothing", p.Name)
	}
	if version == "" {
		if version, err = builder.Newest(ctx, p.Install); err != nil {
			return "", fmt.Errorf("update %s: %w", p.Name, err)
		}
	}
	if _, err := builder.Program(ctx, toolbox.Agent, p.Name, p.Install, version, false); err != nil {
		return "", err
	}
	return version, p.record(dirs, version)
}

func (p *Preset) record(dirs config.Dirs, version string) error {
	return versions(dirs).Update(func(all *map[string]string) error {
		if *all == nil {
			*all = map[string]string{}
		}
		(*all)[p.Name] = version
		return nil
	})
}
