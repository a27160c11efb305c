package scratch

import (
	"context"
	"os"
	"path/filepath"

	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
)

// SelfTest is a scratch workstation that runs only Atelier's own scripts, and reaches only mocks.
type SelfTest struct {
	*Workstation
	Network *Network
}

// SelfTestOptions say what a SelfTest is set up with.
type SelfTestOptions struct {
	// Name is that of the project's folder.
	Name string
	// Fill returns the project for two new folders, and fills the first, which is a git repository.
	Fill func(root, state string) (config.Project, error)
	// Services are the only servers that the gateway can reach.
	Services Services
	// Models are those of the Services that stand for a model.
	Models []rule.Pattern
	Machine
}

// Machine holds the flags that choose how the VM starts, as in sessions.Options.
type Machine struct {
	VMM  string
	Cold bool
}

// OpenSelfTest returns once the workstation listens. The caller must Close it.
func OpenSelfTest(ctx context.Context, options SelfTestOptions) (_ *SelfTest, err error) {
	t := &SelfTest{}
	t.Workstation, err = open(context.WithoutCancel(ctx), options.Name, func(root, state string) (none sessions.Options, _ error) {
		if err := initRepository(root); err != nil {
			return none, err
		}
		project, err := options.Fill(root, state)
		if err != nil {
			return none, err
		}
		t.Network, err = NewNetwork(options.Services, state)
		if err != nil {
			return none, err
		}
		return sessions.Options{Project: project, VMM: options.VMM, Cold: options.Cold, SelfTest: true, Network: t.Network.Options(), Models: options.Models}, nil
	})
	if err != nil {
		if t.Network != nil {
			t.Network.Close()
		}
		return nil, err
	}
	return t, nil
}

// initRepository makes the least that git takes for a repository.
func initRepository(root string) error {
	for _, folder := range []string{"objects", "refs/heads"} {
		if err := os.MkdirAll(filepath.Join(root, ".git", folder), 0o755); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(root, ".git", "HEAD"), []byte("ref: refs/heads/main\n"), 0o644)
}

// Close stops the workstation and the mocks.
func (t *SelfTest) Close() error {
	defer t.Network.Close()
	return t.Workstation.Close()
}
