package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/toolbox"
	"atelier/vm"
)

// serve is Serve, which cannot be named here: the list of features would then refer to itself.
var serve func(context.Context, Options) error

func init() { serve = Serve }

// ServeHere returns once a workstation in this process listens. stop ends it, and returns its failure.
func ServeHere(ctx context.Context, options Options) (stop func() error, err error) {
	ctx, cancel := context.WithCancel(ctx)
	listening, served := make(chan struct{}), make(chan error, 1)
	options.Listening = func() { close(listening) }
	go func() { served <- serve(ctx, options) }()
	select {
	case <-listening:
		return func() error { cancel(); return <-served }, nil
	case err := <-served:
		cancel()
		return nil, err
	}
}

// Throwaway runs work against a workstation on an empty project, and then leaves nothing of it.
// Of the user's settings it has those that start a VM and reach a network: no rule, secret or layer.
func Throwaway(ctx context.Context, owner config.Project, work func(config.Project, control.Client) error) error {
	settings, err := owner.Dirs.Settings()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "atelier-workshop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	dir, err = filepath.EvalSymlinks(dir)
	project := owner.Bare(filepath.Join(dir, "empty"), filepath.Join(dir, "state"))
	project.Dirs.Config = filepath.Join(dir, "config")
	for _, folder := range []string{project.Root, project.State, project.Dirs.Config} {
		err = errors.Join(err, os.Mkdir(folder, 0o700))
	}
	if err := errors.Join(err, writeBareSettings(project.Dirs.SettingsFile(), owner.Dirs, settings)); err != nil {
		return err
	}
	stop, err := ServeHere(ctx, Options{Project: project})
	if err != nil {
		return err
	}
	err = work(project, control.Connect(project.State))
	return cmp.Or(stop(), err)
}

func writeBareSettings(file string, dirs config.Dirs, settings config.Settings) error {
	cpus, memory, err := Shape(settings)
	if err != nil {
		return err
	}
	roots := slices.Clone(settings.UpstreamCA)
	for i, root := range roots {
		if !filepath.IsAbs(root) {
			roots[i] = filepath.Join(dirs.Config, root)
		}
	}
	text, err := toml.Marshal(map[string]any{
		"vmm": settings.VMM, "cpus": cpus, "memory": fmt.Sprint(memory, "M"), "resolve": settings.Resolve, "upstream_ca": roots,
		"pin": settings.Pin, "image_mirror": settings.ImageMirror,
	})
	return errors.Join(err, os.WriteFile(file, text, 0o600))
}

// workshop runs a layer's jobs in a Throwaway. Of a session's flags they get those that say how to reach a network.
func workshop(owner config.Project, flags control.EgressOptions) toolbox.Scratch {
	return func(ctx context.Context, work func(toolbox.Run) error) error {
		return Throwaway(ctx, owner, func(empty config.Project, client control.Client) error {
			return work(func(job toolbox.Job, output func(io.Reader) error) error {
				request := control.StartRequest{Command: []string{"bash", "-ec", job.Script}}
				request.Egress = control.EgressOptions{
					Allow: job.Allow, Registries: job.Registries, Resolve: flags.Resolve, UpstreamCA: flags.UpstreamCA, Environ: flags.Environ,
				}
				if job.Root {
					request.Console = "workshop"
				}
				if job.Writable != "" {
					if err := empty.Grant("writable", job.Writable); err != nil {
						return err
					}
				}
				return runJob(ctx, client, request, output)
			})
		})
	}
}

// runJob has output read a command's stdout, which ends with an error unless the command succeeds.
func runJob(ctx context.Context, client control.Client, request control.StartRequest, output func(io.Reader) error) error {
	_, stream, err := control.Run.Open(ctx, client, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	_ = stream.CloseWrite() // a failure shows on reading
	reader, stdout := io.Pipe()
	defer reader.Close()
	go func() {
		var complaints vm.Tail
		ended, err := control.RelayOutput(stream, stdout, &complaints)
		if err == nil && (ended.ExitCode == nil || *ended.ExitCode != 0) {
			err = fmt.Errorf("it failed in the throwaway VM:\n%s", cmp.Or(strings.TrimSpace(complaints.String()+"\n"+ended.Reason), "its script gave no reason"))
		}
		stdout.CloseWithError(err)
	}()
	return output(reader)
}
