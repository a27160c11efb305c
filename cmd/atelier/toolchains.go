package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/toolbox"
)

type toolchainsFlags struct{ yes, no, noDevcontainer, json bool }

func toolchainsCommand() *cobra.Command {
	var flags toolchainsFlags
	command := &cobra.Command{
		Use:   "toolchains",
		Short: "Show what the project's tests need, and take it or turn it down",
		Args:  cobra.NoArgs,
		RunE:  withProject(flags.run),
	}
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, "take it without asking")
	command.Flags().BoolVar(&flags.no, "no", false, "turn it down, and take back an earlier yes")
	command.Flags().BoolVar(&flags.noDevcontainer, "no-devcontainer", false, "take only what the project's other files call for, and nothing of its devcontainer.json")
	command.Flags().BoolVar(&flags.json, "json", false, "only print it, as a JSON object")
	command.MarkFlagsMutuallyExclusive("yes", "no", "json")
	command.MarkFlagsMutuallyExclusive("no-devcontainer", "no", "json")
	return command
}

func (f *toolchainsFlags) run(ctx context.Context, project config.Project, _ []string) error {
	offer := toolbox.OfferFor(project)
	switch {
	case f.json:
		return printJSON(offer)
	case f.no:
		_, err := callProject(ctx, project, control.WithdrawOffer, config.UserName())
		return err
	case offer.IsEmpty() && len(offer.NotTaken)+len(offer.NotCovered)+len(offer.Ports) > 0:
		showOffer(offer)
		say("there is nothing to take; `atelier init` shows how to name an image or toolchains yourself")
		return nil
	case offer.IsEmpty():
		say("no Go, Node, Python, Rust, Java or Ruby project is here; `atelier init` shows how to name toolchains yourself")
		return nil
	}
	settings, _ := project.Load() // a session's start reports a file that cannot be read
	if toolbox.IsConfigured(settings.Project) {
		return errors.New(config.FileName + " sets image, toolchains or setup, so edit it there")
	}
	if f.noDevcontainer {
		rest := toolbox.Detect(project.Root)
		showOffer(rest)
		if err := answerOffer(ctx, project, rest, true); err != nil {
			return err
		}
		return answerOffer(ctx, project, offer, false) // so that it is not offered again
	}
	showOffer(offer)
	if f.yes {
		return answerOffer(ctx, project, offer, true)
	}
	if !isTerminal(os.Stdin) {
		return errors.New("not taken; in a script, pass --yes")
	}
	return askOffer(ctx, project, offer)
}

func showOffer(offer control.Offer) {
	for _, row := range offer.Rows() {
		label, value, remark := row[0], row[1], row[2]
		if remark != "" {
			value += "  (" + remark + ")"
		}
		fmt.Fprintf(os.Stderr, "%-12s%s\n", label, escape.Line(value))
	}
}

// askOffer reads one key. Any key but y or n leaves the question for next time.
func askOffer(ctx context.Context, project config.Project, offer control.Offer) error {
	const ctrlC = 'C' & 0x1f
	fmt.Fprint(os.Stderr, offer.Question()+" [y/n] ")
	key, err := readKey()
	fmt.Fprintln(os.Stderr)
	if err != nil {
		return err
	}
	switch key {
	case 'y', 'Y':
		return answerOffer(ctx, project, offer, true)
	case 'n', 'N':
		return answerOffer(ctx, project, offer, false)
	case ctrlC:
		return endedBy(syscall.SIGINT)
	}
	return nil
}

func answerOffer(ctx context.Context, project config.Project, offer control.Offer, accepted bool) error {
	_, err := callProject(ctx, project, control.AnswerOffer, control.OfferAnswer{Offer: offer, Accepted: accepted})
	return err
}

// askPendingOffer asks about the project's toolchains, unless the user has answered already.
func askPendingOffer(ctx context.Context, project config.Project) error {
	offer, _ := toolbox.PendingOffer(project) // the session's start reports a failure
	if offer == nil {
		return nil
	}
	showOffer(*offer)
	return askOffer(ctx, project, *offer)
}

// mentionPendingOffer names a likely cause of a command's failure.
func mentionPendingOffer(project config.Project) {
	offer, _ := toolbox.PendingOffer(project) // only this hint depends on it
	switch {
	case offer == nil:
	case offer.Again:
		say("the project's dependencies have changed since they were installed; `atelier toolchains` offers the install again")
	default:
		say("the project's toolchains and dependencies are not set up; `atelier toolchains` offers them")
	}
}
