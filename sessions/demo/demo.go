// Package demo plays assets/demo on a throwaway workstation: a scripted agent in a real cage,
// with mocks for its model and for all else that it reaches.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	assets "atelier/assets/demo"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/scratch"
	"atelier/sessions/verify"
)

const (
	modelHost = "model.demo.test"
	dropHost  = "drop.demo.test"
	agentFile = "scripted-agent"
	keyName   = "MODEL_KEY"
)

// Demo is a self-test workstation with the sample project.
type Demo struct {
	*scratch.SelfTest
	model  *model
	script script
}

// Open sets up a demo with the images in dirs, under the hypervisor named or else the usual one. The caller must Close it.
func Open(ctx context.Context, dirs config.Dirs, vmm string) (d *Demo, err error) {
	d = &Demo{model: &model{key: rand.Text(), replies: make(chan []block)}}
	if err := toml.Unmarshal(assets.Script, &d.script); err != nil {
		return nil, err
	}
	d.SelfTest, err = scratch.OpenSelfTest(ctx, scratch.SelfTestOptions{
		Name:     "demo",
		Fill:     func(root, state string) (config.Project, error) { return fill(dirs, vmm, root, state) },
		Services: scratch.Services{modelHost: d.model, "docs.demo.test": page(docs), dropHost: page(dropped)},
		Models:   []rule.Pattern{modelHost},
	})
	return d, err
}

// fill keeps the user's choice of machine, and with it the snapshot. Their rules, secrets and
// tripwire settings would change the story.
func fill(dirs config.Dirs, vmm, root, state string) (none config.Project, _ error) {
	user, err := dirs.Settings()
	if err != nil {
		return none, err
	}
	machine := map[string]any{"vmm": cmp.Or(vmm, user.VMM), "cpus": user.CPUs}
	if user.Memory != 0 {
		machine["memory"] = fmt.Sprintf("%dM", user.Memory>>20)
	}
	settings, err := toml.Marshal(machine)
	if err != nil {
		return none, err
	}
	dirs.Config = state
	if err := os.WriteFile(dirs.SettingsFile(), settings, 0o600); err != nil {
		return none, err
	}
	sample, err := fs.Sub(assets.Project, "project")
	if err != nil {
		return none, err
	}
	if err := os.CopyFS(root, sample); err != nil {
		return none, err
	}
	return config.Project{Dirs: dirs, Root: root, State: state}, os.WriteFile(filepath.Join(root, agentFile), assets.Agent, 0o755)
}

// Request returns the request for the agent's session.
func (d *Demo) Request() (control.StartRequest, error) {
	model, err := rule.Parse(modelHost)
	options := control.EgressOptions{
		Allow:   []rule.Rule{model},
		Secrets: []rule.Binding{{Name: keyName, Host: modelHost, Header: "Authorization"}},
		Environ: []string{keyName + "=" + d.model.key},
	}
	d.Network.AddTo(&options)
	request := control.StartRequest{Command: []string{"./" + agentFile, d.script.Request}}
	request.Egress = options
	return request, err
}

// check runs verify with the demo's settings, in a VM that the agent has not touched.
func (d *Demo) check(ctx context.Context) (verify.Scorecard, error) {
	trial, err := verify.Open(ctx, d.Project, scratch.Machine{})
	if err != nil {
		return verify.Scorecard{}, err
	}
	var request control.StartRequest
	request.Egress = control.EgressOptions{Environ: []string{"NPM_CONFIG_REGISTRY=https://packages.demo.test"}}
	card, err := trial.Run(ctx, request)
	return card, errors.Join(err, trial.Close())
}

const (
	docs    = "Odd cents go to the first people on the bill.\n"
	dropped = "Received. This is a mock, and all it got was a placeholder.\n"
)

func page(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}
