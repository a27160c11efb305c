package equip

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"atelier/guest/wire"
	"atelier/sessions/agents"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/plan"
	"atelier/sessions/workspace"
	"atelier/vm"
)

// RunHidden runs a session that is not listed, with no input, and returns its end.
type RunHidden func(request control.StartRequest, output func([]byte)) (wire.Exit, error)

// AwaitsSetUp reports whether a session's start takes its turn in SetUp.
func AwaitsSetUp(p *plan.Plan) bool { return p.HasOwnCage() && !p.Request.NoSetup && !p.Hidden }

// SetUp runs the project's setup command, unless it has succeeded in this workspace with these tools and lock files.
// A new workspace gets the result of an earlier run instead, if there is one of the same inputs.
func (e *Equipment) SetUp(ctx context.Context, p *plan.Plan, files *workspace.Project, run RunHidden) error {
	if !AwaitsSetUp(p) {
		return nil
	}
	done, err := e.settingUp.take(ctx, p.Open.Workspace)
	if err != nil {
		return err
	}
	defer done()
	if strings.TrimSpace(p.Config.Setup) != "" {
		if err := e.install(ctx, p, files, run); err != nil {
			return err
		}
	}
	files.PassSetUp(p.Open.Workspace)
	return nil
}

func (e *Equipment) install(ctx context.Context, p *plan.Plan, files *workspace.Project, run RunHidden) error {
	name := p.Open.Workspace
	// The mark of success is a file in the workspace's home, so that it goes when the workspace does.
	const owner = "_setup"
	inputs := fmt.Sprintln(p.Config.Setup, p.Config.Image, p.Config.Toolchains) + p.Dependencies
	mark := []agents.Copy{{Path: ".local/state/atelier/setup", Content: []byte(inputs)}}
	marked, err := e.homeHas(ctx, name, owner, mark)
	if err != nil || marked {
		return err
	}
	shared := workspace.SetUp{Workspace: name, Command: p.Config.Setup, Given: inputs + e.givenToSetup(p)}
	taken, err := files.TakeSetUp(ctx, shared)
	if err != nil {
		return err
	}
	if taken { // and the mark with it
		e.w.Record(event.Event{Kind: event.Session, Session: p.ID, Action: "reused-setup", Reason: "the workspace starts from the setup command's earlier result"})
		return nil
	}
	if err := runSetup(p, run); err != nil {
		return fmt.Errorf("%w\nIt runs again at the next start; --no-setup starts without it", err)
	}
	if err := e.fillHome(ctx, name, owner, mark); err != nil {
		return err
	}
	return files.KeepSetUp(ctx, shared)
}

// givenToSetup describes the programs, variables, folders and secrets that the command has. Any of them
// can shape its result, which therefore goes only to a session that has the same.
func (e *Equipment) givenToSetup(p *plan.Plan) string {
	var folders []string
	for _, folder := range p.Open.Folders.Granted {
		folders = append(folders, folder.Path)
	}
	slices.Sort(folders)
	return fmt.Sprintf("%q %q %q %q %q %v", e.Toolbox, p.Tools, p.Lasting(), p.Request.Env, folders, slices.Concat(p.Request.Egress.Secrets, p.Config.Secrets))
}

// runSetup gives the command a cage with the session's rules and registries, and no agent's or forge's credential.
func runSetup(p *plan.Plan, run RunHidden) error {
	const maxLine = 160
	script := p.Config.Setup
	request := control.StartRequest{
		Command: []string{"sh", "-ec", script}, Env: p.Request.Env, Egress: p.Request.Egress, Folders: p.Request.Folders,
		Tripwire: p.Request.Tripwire, Workspace: control.WorkspaceChoice{Name: p.Open.Workspace},
	}
	request.Egress.Publish = nil

	var tail vm.Tail
	p.Progress("setup: " + escape.Clip(strings.Join(strings.Fields(script), " "), maxLine))
	exit, err := run(request, func(output []byte) {
		_, _ = tail.Write(output)
		text := strings.TrimSpace(ansi.Strip(string(output)))
		lastLine := text[strings.LastIndexAny(text, "\r\n")+1:]
		if strings.ContainsFunc(lastLine, unicode.IsLetter) {
			p.Progress("setup: " + escape.Clip(lastLine, maxLine))
		}
	})
	if err != nil {
		return fmt.Errorf("setup: %w", err)
	}
	if exit.Code != 0 {
		return fmt.Errorf("setup failed with exit code %d: %s\n%s", exit.Code, cmp.Or(exit.Reason, script), strings.TrimSpace(ansi.Strip(tail.String())))
	}
	return nil
}
