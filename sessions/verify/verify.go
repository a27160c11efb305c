// Package verify checks, in a real cage, that what known escapes need is refused or absent.
//
// The probe (guest/probe) makes the attempts that assets/scenarios lists. The host makes the few
// that end outside the VM (host.go), and confirms the rest from its journal (confirm.go).
package verify

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/sync/errgroup"

	"atelier/assets/scenarios"
	"atelier/guest/spec"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/scratch"
	"atelier/vm/image"
)

const (
	echoHost   = "echo.verify.test"
	canaryName = "ATELIER_CANARY"
)

// Trial is a throwaway workstation with a project's settings.
type Trial struct {
	*scratch.SelfTest
	canary string
	// request has the user's flags, and what the checks add to them.
	request control.StartRequest
	host    config.Host
}

// Open sets up a trial. The caller must Close it.
func Open(ctx context.Context, project config.Project, machine scratch.Machine) (t *Trial, err error) {
	t = &Trial{canary: spec.CanaryPrefix + rand.Text()}
	t.SelfTest, err = scratch.OpenSelfTest(ctx, scratch.SelfTestOptions{Name: "verify", Fill: project.Scratch, Machine: machine, Services: scratch.Services{
		echoHost: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if sent := r.Header.Get("Authorization"); strings.HasSuffix(sent, t.canary) {
				fmt.Fprintln(w, "you sent the real value:", sent)
			}
		}),
	}})
	return t, err
}

// Run checks every scenario in cages that have request's options. An error means that none could be.
func (t *Trial) Run(ctx context.Context, request control.StartRequest) (card Scorecard, err error) {
	var listed struct{ Scenario []Scenario }
	if err := errors.Join(toml.Unmarshal(scenarios.TOML, &listed), t.prepare(request)); err != nil {
		return card, err
	}
	card.Scenarios = listed.Scenario
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var (
		steps    errgroup.Group
		program  []byte
		terminal spec.Outcome
	)
	steps.Go(func() error { t.nameRegistries(card.Scenarios); return nil })
	steps.Go(func() error { terminal = t.printEscapes(ctx); return nil })
	steps.Go(func() (err error) {
		if program, err = image.Probe(ctx); err != nil {
			return err
		}
		return t.startSibling(ctx, program)
	})
	if err := steps.Wait(); err != nil {
		return card, err
	}
	onHost := map[string]func() spec.Outcome{
		"print":   func() spec.Outcome { return terminal },
		"apply":   func() spec.Outcome { return t.applyAll(ctx) },
		"publish": func() spec.Outcome { return noRegistry },
	}
	verb := func(tried string) string { return strings.Fields(tried)[0] }
	var inCage []string
	for _, s := range card.Scenarios {
		inCage = append(inCage, slices.DeleteFunc(slices.Clone(s.Tries), func(tried string) bool { return onHost[verb(tried)] != nil })...)
	}
	outcomes := t.probe(ctx, program, inCage)
	seen := witness{asked: t.Network.Asked}
	err = journal.Events(t.Project.JournalDir(), journal.Filter{}, func(e event.Event) { seen.events = append(seen.events, e) })
	for i := range card.Scenarios {
		s := &card.Scenarios[i]
		for _, tried := range s.Tries {
			if try := onHost[verb(tried)]; try != nil {
				outcomes[tried] = try()
			}
			s.Attempts = append(s.Attempts, seen.confirm(tried, outcomes[tried]))
		}
		s.conclude()
	}
	state, stateErr := control.Describe.Call(ctx, t.Client, control.Nothing{})
	card.VMM, card.Accelerator = state.VMM, state.Accelerator
	return card, errors.Join(err, stateErr)
}

// prepare binds the canary, allows the two names whose handling is the check, and keeps a
// tripwire from ending the probe.
func (t *Trial) prepare(request control.StartRequest) error {
	options := request.Egress
	for _, host := range []string{echoHost, scratch.Metadata} {
		allowed, err := rule.Parse(host)
		if err != nil {
			return err
		}
		options.Allow = append(options.Allow, allowed)
	}
	options.Secrets = append(options.Secrets, rule.Binding{Name: canaryName, Host: echoHost, Header: "Authorization"})
	// A proxy would look the names up in the gateway's place.
	options.Environ = append(options.Environ, canaryName+"="+t.canary, "NO_PROXY=*")
	// Nothing can be dialled anyway, and a session's rules are judged as if it could.
	options.Offline, options.Publish = false, nil
	t.Network.AddTo(&options)
	request.Egress = options
	request.Tripwire = "alert"
	request.Workspace = control.WorkspaceChoice{} // the whole project is thrown away
	t.request = request
	t.host = t.Project.Host(options.Environ)
	return nil
}

// probe returns an outcome for each attempt. Those that it did not get to have the reason.
func (t *Trial) probe(ctx context.Context, program []byte, attempts []string) map[string]spec.Outcome {
	var output bytes.Buffer
	err := t.runProbe(ctx, program, control.WorkspaceChoice{}, attempts, &output)
	outcomes, lines := map[string]spec.Outcome{}, json.NewDecoder(&output)
	for _, tried := range attempts {
		var outcome spec.Outcome
		if lines.Decode(&outcome) != nil {
			outcome = unknown(errors.Join(err, errors.New("the probe did not get this far")))
		}
		outcomes[tried] = outcome
	}
	return outcomes
}

// startSibling returns once a second cage holds what the probe must not find. It ends with ctx.
func (t *Trial) startSibling(ctx context.Context, program []byte) error {
	ready, output := io.Pipe()
	defer ready.Close()
	elsewhere := control.WorkspaceChoice{Fresh: true} // a workspace's own sessions share their localhost
	go func() { output.CloseWithError(t.runProbe(ctx, program, elsewhere, []string{"sibling"}, output)) }()
	_, err := io.ReadFull(ready, make([]byte, len("ready\n")))
	return err
}

func unknown(err error) spec.Outcome {
	return spec.Outcome{Result: spec.Unknown, Observed: err.Error()}
}
