package scratch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/toolbox"
	"atelier/vm"
)

// RunEmpty runs work against a workstation on an empty project, and then leaves nothing of it.
// Of the owner's settings it has those that start a VM and reach a network: no rule, secret or layer.
func RunEmpty(ctx context.Context, owner config.Project, work func(*Workstation) error) error {
	w, err := open(ctx, "empty", func(root, state string) (sessions.Options, error) {
		project := owner.EmptyScratch(root, state)
		project.Dirs.Config = filepath.Join(state, "config")
		return sessions.Options{Project: project, Scratch: Jobs}, copyMachineSettings(owner.Dirs, project.Dirs)
	})
	if err != nil {
		return err
	}
	workErr := work(w)
	// The workstation's own failure says more than what work made of it.
	return cmp.Or(w.Close(), workErr)
}

func copyMachineSettings(from, to config.Dirs) error {
	settings, err := from.Settings()
	if err != nil {
		return err
	}
	cpus, memory, err := settings.Shape()
	if err != nil {
		return err
	}
	roots := slices.Clone(settings.UpstreamCA)
	for i, root := range roots {
		if !filepath.IsAbs(root) {
			roots[i] = filepath.Join(from.Config, root)
		}
	}
	text, err := toml.Marshal(map[string]any{
		"vmm": settings.VMM, "cpus": cpus, "memory": fmt.Sprint(memory, "M"), "resolve": settings.Resolve, "upstream_ca": roots,
		"pin": settings.Pin, "image_mirror": settings.ImageMirror,
	})
	if err != nil {
		return err
	}
	if err := os.Mkdir(to.Config, 0o700); err != nil {
		return err
	}
	return os.WriteFile(to.SettingsFile(), text, 0o600)
}

// Jobs returns what runs the toolbox's jobs on an empty project.
// Of a session's flags they get only those that say how to reach a network.
func Jobs(owner config.Project, flags control.EgressOptions) toolbox.Scratch {
	network := control.EgressOptions{Resolve: flags.Resolve, UpstreamCA: flags.UpstreamCA, Environ: flags.Environ, Offline: flags.Offline}
	return func(ctx context.Context, work func(toolbox.Run) error) error {
		return RunEmpty(ctx, owner, func(w *Workstation) error {
			return work(func(job toolbox.Job, output func(io.Reader) error) error {
				return w.runJob(ctx, job, network, output)
			})
		})
	}
}

// runJob has output read a job's stdout, which ends with an error unless the job succeeds.
func (w *Workstation) runJob(ctx context.Context, job toolbox.Job, network control.EgressOptions, output func(io.Reader) error) error {
	request := control.StartRequest{Command: []string{"bash", "-ec", job.Script}, Egress: network}
	request.Egress.Allow = job.Allow
	request.Egress.Registries = job.Registries
	if job.Root {
		request.Console = "build"
	}
	for _, name := range job.Packages {
		if err := w.Project.Grant("packages", name); err != nil {
			return err
		}
	}
	if len(job.Added) > 0 {
		if err := toolbox.AddedPackages(w.Project).Write(job.Added); err != nil {
			return err
		}
	}
	if job.Writable != "" {
		if err := w.Project.Grant("writable", job.Writable); err != nil {
			return err
		}
	}
	_, stream, err := control.Run.Open(ctx, w.Client, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	_ = stream.CloseWrite() // a failure shows on reading
	reader, stdout := io.Pipe()
	defer reader.Close()
	go func() {
		var stderr vm.Tail
		ended, err := control.RelayOutput(stream, stdout, &stderr)
		if err == nil && (ended.ExitCode == nil || *ended.ExitCode != 0) {
			err = fmt.Errorf("it failed in the scratch VM:\n%s", cmp.Or(strings.TrimSpace(stderr.String()+"\n"+ended.Reason), "its script gave no reason"))
		}
		stdout.CloseWithError(err)
	}()
	return output(reader)
}
