package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/scratch"
)

type loginFlags struct {
	remove  bool
	client  agents.MCPClient
	session sessionFlags
}

func loginCommand() *cobra.Command {
	var flags loginFlags
	command := &cobra.Command{
		Use:   "login AGENT [-- ARGUMENT...] | mcp NAME|URL | github [OWNER/NAME]",
		Short: "Sign in to your subscription or an MCP server, or lend this project your GitHub token",
		Long: "Sign an agent in with your subscription, once for all projects, sign in to an MCP server, or lend this project your GitHub token.\n" +
			"The real token stays on the host, and your own sign-in on this computer is left alone.",
		Example: "  atelier login claude\n  atelier login codex -- --device-auth\n  atelier login mcp https://mcp.example.com/mcp\n  atelier login github",
		RunE:    flags.run,
	}
	command.Flags().BoolVar(&flags.remove, "remove", false, "forget the sign-in")
	command.Flags().StringVar(&flags.client.ID, "client-id", "", "the OAuth client `ID` for an MCP server that registers none itself; its secret is $MCP_CLIENT_SECRET")
	command.Flags().Func("callback-port", "the `PORT` of that client's http://localhost:PORT/callback", func(text string) (err error) {
		flags.client.Port, err = rule.ParsePort(text)
		return err
	})
	flags.session.network.addUpstreamTo(command.Flags())
	return command
}

func (f *loginFlags) run(cmd *cobra.Command, args []string) error {
	project, request, err := f.session.request(cmd, nil)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return errors.New("name github, mcp or an agent, as in `atelier login claude`; `atelier agents` lists them")
	}
	if strings.EqualFold(args[0], "github") {
		if f.remove {
			return logoutGitHub(project)
		}
		return loginGitHub(project, args[1:])
	}
	if strings.EqualFold(args[0], "mcp") {
		return f.loginMCP(cmd.Context(), project, request.Egress, args[1:])
	}
	preset, err := agents.Load(project.Dirs, args[0])
	if err != nil {
		return err
	}
	if f.remove {
		if err := preset.Account(project).Forget(); err != nil {
			return err
		}
		return recordForAll(project.Dirs, "logout", preset.Name, "")
	}
	ctx, stop := untilInterrupted(cmd.Context())
	defer stop()
	return loginAgent(ctx, project, preset, request, args[1:])
}

// loginAgent runs the agent's own sign-in command in a scratch VM, where no other program has run.
func loginAgent(ctx context.Context, project config.Project, preset *agents.Preset, request control.StartRequest, args []string) error {
	if preset.Login == nil {
		return noSignIn(preset)
	}
	if port := preset.Login.Port; port != 0 {
		request.Egress.Publish = []control.Port{{Host: port, Cage: port}} // the browser is redirected to it
	}
	request.Command = slices.Concat(preset.Login.Command, args)
	request.Agent = preset.Name
	request.SignIn = true
	account := preset.Account(project)
	before := account.Began()
	err := scratch.RunEmpty(ctx, project, func(empty *scratch.Workstation) error {
		if err := agents.CopyPreset(project.Dirs, empty.Project.Dirs, preset.Name); err != nil {
			return err
		}
		if isTerminal(os.Stdin) {
			return runOnTerminal(ctx, empty.Client, request)
		}
		return runOnPipes(ctx, empty.Client, request)
	})
	// The sign-in counts if the gateway stored a new token, whatever the command's exit code.
	if account.Began().Equal(before) {
		if _, ended := errors.AsType[exitCode](err); ended {
			return errors.New("the sign-in was not completed, and nothing has changed")
		}
		return err
	}
	say("%s is signed in for all projects; its token stays on the host", preset.Summary)
	return errors.Join(recordForAll(project.Dirs, "login", preset.Name, ""), account.ForgetProject())
}

func noSignIn(preset *agents.Preset) error {
	keys := preset.VendorKeys()
	if len(keys) == 0 {
		return fmt.Errorf("the preset of %s has no sign-in", preset.Name)
	}
	return fmt.Errorf("%s takes an API key, and has no sign-in that Atelier can keep; store a key with `atelier secret set %s`", preset.Summary, keys[0].Secret.Name)
}
