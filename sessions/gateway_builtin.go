package sessions

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/registry"
)

// builtIns are the registries built into the tools that the host lacks. Each is learnt once, for
// all projects, from the standard toolbox in a throwaway VM. A project's own image or VM could name any host.
type builtIns struct {
	owner  config.Project
	record config.Record[map[registry.Kind]string]
}

func builtInsOf(owner config.Project) builtIns {
	return builtIns{owner, config.Record[map[registry.Kind]string](filepath.Join(owner.Dirs.Cache, "registries.json"))}
}

var errNotLearnt = errors.New("its built-in one is not known yet")

func needsBuiltIn(err error) bool { return errors.Is(err, errNotLearnt) }

func (b builtIns) known(ecosystem registry.Kind) (string, error) {
	all, err := b.record.Read()
	if err == nil && all[ecosystem] == "" {
		err = errNotLearnt
	}
	return all[ecosystem], err
}

// learn does nothing if another session has been quicker. flags say how to reach Debian's archive.
func (b builtIns) learn(ctx context.Context, ecosystem registry.Kind, flags control.EgressOptions) error {
	if _, err := b.known(ecosystem); !needsBuiltIn(err) {
		return err
	}
	address, err := registry.AskBuiltIn(ecosystem, func(debianPackage, script string) (string, error) {
		return b.runInToolbox(ctx, debianPackage, script, flags)
	})
	if err != nil {
		return err
	}
	return b.record.Update(func(all *map[registry.Kind]string) error {
		if *all == nil {
			*all = map[registry.Kind]string{}
		}
		(*all)[ecosystem] = address
		return nil
	})
}

func (b builtIns) runInToolbox(ctx context.Context, debianPackage, script string, flags control.EgressOptions) (string, error) {
	const maxAnswer = 256 << 10
	var answer []byte
	err := Throwaway(ctx, b.owner, func(empty config.Project, client control.Client) error {
		if debianPackage != "" {
			if err := empty.Grant("packages", debianPackage); err != nil {
				return err
			}
		}
		request := control.StartRequest{Command: []string{"bash", "-ec", script}}
		request.Egress = control.EgressOptions{
			Resolve: flags.Resolve, UpstreamCA: flags.UpstreamCA, Environ: flags.Environ, Offline: flags.Offline,
		}
		return runJob(ctx, client, request, func(output io.Reader) (err error) {
			answer, err = io.ReadAll(io.LimitReader(output, maxAnswer))
			return err
		})
	})
	return string(answer), err
}
