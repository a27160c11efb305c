package network

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"atelier/sessions/config"
	"atelier/sessions/egress/registry"
	"atelier/sessions/toolbox"
)

// builtIns are the default registries of the tools that the host lacks. Each is learnt once, for all
// projects, from the standard toolbox in a scratch VM. A project's own image or VM could name any host.
type builtIns struct {
	record config.Record[map[registry.Kind]string]
}

func builtInsOf(dirs config.Dirs) builtIns {
	return builtIns{config.Record[map[registry.Kind]string](filepath.Join(dirs.Cache, "registries.json"))}
}

var errNotLearnt = errors.New("its built-in one is not known yet")

func (b builtIns) known(ecosystem registry.Kind) (string, error) {
	all, err := b.record.Read()
	if err == nil && all[ecosystem] == "" {
		err = errNotLearnt
	}
	return all[ecosystem], err
}

// learn does nothing if another session has been quicker.
func (b builtIns) learn(ctx context.Context, ecosystem registry.Kind, scratch toolbox.Scratch) error {
	if _, err := b.known(ecosystem); !errors.Is(err, errNotLearnt) {
		return err
	}
	address, err := registry.AskBuiltIn(ecosystem, func(debianPackage, script string) (string, error) {
		job := toolbox.Job{Script: script}
		if debianPackage != "" {
			job.Packages = []string{debianPackage}
		}
		if ecosystem == registry.ClassicYarn {
			job.Registries = []string{string(registry.NPM)}
		}
		return outputOf(ctx, scratch, job)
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

func outputOf(ctx context.Context, scratch toolbox.Scratch, job toolbox.Job) (string, error) {
	const maxAnswer = 256 << 10
	var answer []byte
	err := scratch(ctx, func(run toolbox.Run) error {
		return run(job, func(output io.Reader) (err error) {
			answer, err = io.ReadAll(io.LimitReader(output, maxAnswer))
			return err
		})
	})
	return string(answer), err
}
