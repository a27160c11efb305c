package equip

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"atelier/guest/wire"
	"atelier/sessions/agents"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/plan"
	"atelier/vm"
)

// RunHidden runs a session that is not listed, with no input, and returns its end.
type RunHidden func(request control.StartRequest, output func([]byte)) (wire.Exit, error)

// SetUp runs the project's setup command, unless it has succeeded in this workspace with these tools and lock files.
func (e *Equipment) SetUp(ctx context.Context, p *plan.Plan, run RunHidden) error {
	if p.Request.NoSetup || p.Hidden || strings.TrimSpace(p.Config.Setup) == "" {
		return nil
	}
	workspace := p.Open.Workspace
	done, err := e.settingUp.take(ctx, workspace)
	if err != nil {
		return err
	}
	defer done()
	// The mark of success is a file in the workspace's home, so that it goes when the workspace does.
	const owner = "_setup"
	inputs := fmt.Sprintln(p.Config.Setup, p.Config.Image, p.Config.Toolchains) + p.Dependencies
	mark := []agents.Copy{{Path: ".local/state/atelier/setup", Content: []byte(inputs)}}
	marked, err := e.homeHas(ctx, workspace, owner, mark)
	if err != nil || marked {
		return err
	}
	if err := runSetup(p, run); err != nil {
		return fmt.Errorf("%w\nIt runs again at the next start; --no-setup starts without it", err)
	}
	return e.fillHome(ctx, workspace, owner, mark)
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
