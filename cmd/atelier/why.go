package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
	projectpkg "atelier/sessions/project"
)

func init() {
	var accept, asJSON bool
	flags := add(journalGroup, &cobra.Command{
		Use:   "why [SEQ]",
		Short: "Explain an event, by default the latest refusal or alert",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if accept && len(args) == 0 {
				return errors.New("name the event whose grant you accept, as in `atelier why 42 --accept`")
			}
			project, err := project()
			if err != nil {
				return err
			}
			seq, err := eventToExplain(project, args)
			if err != nil {
				return err
			}
			if accept {
				return acceptGrant(cmd.Context(), project, seq)
			}
			why, err := projectpkg.Why(project, seq)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(why)
			}
			if why.Grant != nil {
				why.Paragraphs = append(why.Paragraphs, control.Paragraph{Text: fmt.Sprintf("atelier why %d --accept adds that line.", seq)})
			}
			_, err = fmt.Print(explain.Text(why, outputWidth()))
			return err
		},
	}).Flags()
	flags.BoolVar(&accept, "accept", false, "add the setting that it offers to atelier.toml")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
}

func parseSeq(text string) (uint64, error) {
	seq, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "#"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not an event's number; `atelier log` prints them first on each line", text)
	}
	return seq, nil
}

func eventToExplain(project config.Project, args []string) (uint64, error) {
	if len(args) > 0 {
		return parseSeq(args[0])
	}
	latest, err := journal.Latest(project.JournalDir(),
		journal.Filter{Kinds: []event.Kind{event.Denial, event.Alert}, SkipRoutine: true},
		journal.Filter{Kinds: []event.Kind{event.Egress}, Verdicts: []event.Verdict{event.Deny}, SkipRoutine: true})
	if err == nil && latest.Seq == 0 {
		err = errors.New("nothing has been refused in this project")
	}
	return latest.Seq, err
}

func acceptGrant(ctx context.Context, project config.Project, seq uint64) error {
	client, done, err := sessions.Connect(ctx, project)
	if err != nil {
		return err
	}
	next, err := control.Accept.Call(ctx, client, control.AcceptRequest{Seq: seq, By: config.UserName()})
	err = errors.Join(err, done())
	if err == nil {
		fmt.Println(escape.Line(next))
	}
	return err
}
