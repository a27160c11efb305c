package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/forge"
	"atelier/sessions/scratch"
)

func init() {
	var remove bool
	login := add(networkGroup, &cobra.Command{
		Use:   "login AGENT [-- ARGUMENT...] | github [OWNER/NAME]",
		Short: "Sign an agent in with your subscription, or lend this project your GitHub token",
		Long: "Sign an agent in with your subscription, once for all projects, or lend this project your GitHub token.\n" +
			"The real token stays on the host, and your own sign-in on this computer is left alone.",
		Example: "  atelier login claude\n  atelier login codex -- --device-auth\n  atelier login github",
		RunE: func(cmd *cobra.Command, args []string) error {
			project, request, err := sessionRequest(nil)
			switch {
			case err != nil:
				return err
			case len(args) == 0:
				return errors.New("name github or an agent, as in `atelier login claude`; `atelier agents` lists them")
			case strings.EqualFold(args[0], "github"):
				return loginGitHub(project, args[1:], remove)
			}
			preset, err := agents.Load(project.Dirs, args[0])
			if err != nil {
				return err
			}
			if remove {
				return preset.Account(project).Forget()
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			return loginAgent(ctx, project, preset, request, args[1:])
		},
	})
	login.Flags().BoolVar(&remove, "remove", false, "forget the sign-in")
	addNetworkFlags(login)
}

// addNetworkFlags gives a command the session flags that say how to reach a network. They exist
// by now, since files are set up in the order of their names.
func addNetworkFlags(command *cobra.Command) {
	for _, name := range []string{"resolve", "upstream-ca"} {
		command.Flags().AddFlag(sessionFlags.Lookup(name))
	}
}

// loginAgent has the agent's own program lead the sign-in, in a VM where no other has been.
func loginAgent(ctx context.Context, project config.Project, preset *agents.Preset, request control.StartRequest, arguments []string) error {
	if preset.Login == nil && len(preset.VendorKeys()) == 0 {
		return fmt.Errorf("the preset of %s has no sign-in", preset.Name)
	} else if preset.Login == nil {
		return fmt.Errorf("%s takes an API key, and has no sign-in that Atelier can hold; store one with `atelier secret set %s`", preset.Summary, preset.VendorKeys()[0].Secret.Name)
	}
	if port := preset.Login.Port; port != 0 {
		request.Egress.Publish = []control.Port{{Host: port, Cage: port}} // the browser comes back to it
	}
	request.Command = slices.Concat(preset.Login.Command, arguments)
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
		return runOnPipes(ctx, empty.Client, request, os.Stdout, os.Stderr)
	})
	if account.Began().Equal(before) {
		if _, ended := errors.AsType[exitCode](err); ended {
			return errors.New("the sign-in was not completed, and nothing has changed")
		}
		return err
	}
	say("%s is signed in for all projects; its token stays on the host", preset.Summary)
	return account.ForgetProject()
}

func loginGitHub(project config.Project, args []string, remove bool) (err error) {
	var repository forge.Repository
	if host := project.Host(nil); !remove {
		remotes := agents.ReadGit(host, project.Root).Remotes
		candidates := append([]string{remotes["origin"]}, slices.Sorted(maps.Values(remotes))...)
		if len(args) > 0 {
			candidates = []string{strings.Join(args, " ")}
		}
		for _, candidate := range candidates {
			if repository, err = forge.Parse(candidate); err == nil {
				break
			}
		}
		if err != nil && len(args) == 0 {
			return errors.New("this project has no remote on GitHub; name the repository, as in `atelier login github OWNER/NAME`")
		}
		if _, tokenErr := forge.Token(host); cmp.Or(err, tokenErr) != nil {
			return cmp.Or(err, tokenErr)
		}
	}
	if err = forge.Bound(project).Update(func(bound *forge.Repository) error { *bound = repository; return nil }); err != nil {
		return err
	}
	if remove {
		say("new sessions of this project no longer have your GitHub token")
	} else {
		say("new sessions of this project can read %s with your token; a push or a pull request asks you first", repository.Name)
	}
	return nil
}
