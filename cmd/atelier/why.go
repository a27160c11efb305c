package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
	"atelier/sessions/project"
)

type whyFlags struct{ accept, json bool }

func whyCommand() *cobra.Command {
	var flags whyFlags
	command := &cobra.Command{
		Use:   "why [SEQ]",
		Short: "Explain an event, by default the latest refusal or alert",
		Args:  cobra.MaximumNArgs(1),
		RunE:  withProject(flags.run),
	}
	command.Flags().BoolVar(&flags.accept, "accept", false, "add the setting that it offers to atelier.toml")
	command.Flags().BoolVar(&flags.json, "json", false, "print JSON")
	return command
}

func (f *whyFlags) run(ctx context.Context, p config.Project, args []string) error {
	if f.accept && len(args) == 0 {
		return errors.New("name the event whose grant you accept, as in `atelier why 42 --accept`")
	}
	seq, err := eventToExplain(p, args)
	if err != nil {
		return err
	}
	if f.accept {
		return acceptGrant(ctx, p, seq)
	}
	why, err := project.Why(p, seq)
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(why)
	}
	if why.Grant != nil {
		why.Paragraphs = append(why.Paragraphs, control.Paragraph{Text: fmt.Sprintf("atelier why %d --accept adds that line.", seq)})
	}
	const maxWidth = 110
	_, err = fmt.Print(explain.Text(why, min(terminalWidth(), maxWidth)))
	return err
}

func parseSeq(text string) (uint64, error) {
	seq, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "#"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not an event's number; `atelier log` prints them first on each line", text)
	}
	return seq, nil
}

func eventToExplain(p config.Project, args []string) (uint64, error) {
	if len(args) > 0 {
		return parseSeq(args[0])
	}
	latest, err := journal.Latest(p.JournalDir(),
		journal.Filter{Kinds: []event.Kind{event.Denial, event.Alert}, SkipRoutine: true},
		journal.Filter{Kinds: []event.Kind{event.Egress}, Verdicts: []event.Verdict{event.Deny}, SkipRoutine: true})
	if err != nil {
		return 0, err
	}
	if latest.Seq == 0 {
		return 0, errors.New("nothing has been refused in this project")
	}
	return latest.Seq, nil
}

func acceptGrant(ctx context.Context, p config.Project, seq uint64) error {
	next, err := callProject(ctx, p, control.Accept, control.AcceptRequest{Seq: seq, By: config.UserName()})
	if err != nil {
		return err
	}
	fmt.Println(escape.Line(next))
	return nil
}
