package sessions

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/agents"
	"atelier/sessions/control"
	"atelier/vm"
	"atelier/vm/image"
)

// setUp runs the setup command before a session, unless it has succeeded in that workspace with these tools.
func (t *tools) setUp(ctx context.Context, s *session, progress image.Progress) error {
	skipped, err := s.request.NoSetup, error(nil)
	if err != nil || skipped || s.hidden || strings.TrimSpace(s.config.Setup) == "" {
		return err
	}
	stored, _ := t.settingUp.LoadOrStore(s.open.Workspace, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// The mark is in the workspace's home, so that it goes when the workspace does.
	mark := []agents.Copy{{Path: ".local/state/atelier/setup", Content: fmt.Appendln(nil, s.config.Setup, s.config.Image, s.config.Toolchains)}}
	request := homeRequest(s, "_setup", mark)
	question := request
	question.Check = true
	if stale, err := wire.FillHome.Call(ctx, t.w.dial, question); err != nil || len(stale) == 0 {
		return err
	}
	if err := s.runSetup(ctx, progress); err != nil {
		return fmt.Errorf("%w\nIt runs again at the next start; --no-setup starts without it", err)
	}
	return t.fillHome(ctx, request, mark)
}

// runSetup gives the command a cage with the session's rules and registries, and no agent's or forge's credential.
func (s *session) runSetup(ctx context.Context, progress image.Progress) error {
	script := s.config.Setup
	request := control.StartRequest{Command: []string{"sh", "-ec", script}, Env: s.request.Env}
	options, err1 := s.request.Egress, error(nil)
	tripwire, err2 := s.request.Tripwire, error(nil)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	options.Publish = nil
	request.Egress = options
	request.Tripwire = tripwire

	setup := s.w.newSession(request)
	setup.name, setup.hidden, setup.awaited, setup.open.Workspace = "setup", true, s.awaited, s.open.Workspace
	var tail vm.Tail
	setup.outputs = append(setup.outputs, func(_ rpc.Kind, output []byte) {
		_, _ = tail.Write(output)
		text := strings.TrimSpace(ansi.Strip(string(output)))
		if last := text[strings.LastIndexAny(text, "\r\n")+1:]; strings.ContainsFunc(last, unicode.IsLetter) {
			progress("setup: " + clip(last, 160))
		}
	})
	progress("setup: " + clip(strings.Join(strings.Fields(script), " "), 160))
	if err := setup.start(ctx); err != nil {
		return fmt.Errorf("setup: %w", err)
	}
	defer s.w.unlist(setup)
	_ = setup.guest.CloseWrite() // a lost guest shows in its end
	select {
	case <-setup.done:
	case <-ctx.Done():
		setup.kill("the session that it was for has gone")
	}
	if result := setup.result; result.Code != 0 {
		return fmt.Errorf("setup failed with exit code %d: %s\n%s", result.Code, cmp.Or(result.Reason, script), strings.TrimSpace(ansi.Strip(tail.String())))
	}
	return nil
}
