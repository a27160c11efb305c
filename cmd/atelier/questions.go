package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/journal/explain"
)

type questionsFlags struct{ json bool }

func questionsCommand() *cobra.Command {
	var flags questionsFlags
	command := &cobra.Command{
		Use:   "questions",
		Short: "List the requests that wait for your answer",
		Args:  cobra.NoArgs,
		RunE:  flags.run,
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	return command
}

func waitingQuestions(ctx context.Context, project config.Project) ([]control.Question, error) {
	state, err := describe(ctx, project)
	if errors.Is(err, control.ErrNotRunning) {
		return nil, nil
	}
	return state.Egress.Questions, err
}

// sayQuestionsElsewhere names the projects, apart from the one at root, in which questions wait.
func sayQuestionsElsewhere(cmd *cobra.Command, root string) (found bool) {
	projects, _ := openProjects(cmd, true) // only this hint depends on them
	for _, project := range projects {
		if project.Root == root {
			continue
		}
		if questions, _ := waitingQuestions(cmd.Context(), project); len(questions) > 0 {
			say("%s in another project: %s", english.Plural(len(questions), "question", ""), shellquote.Join("atelier", "-C", project.Root, "questions"))
			found = true
		}
	}
	return found
}

func (f *questionsFlags) run(cmd *cobra.Command, _ []string) error {
	project, err := openProject(cmd)
	elsewhere := !f.json && sayQuestionsElsewhere(cmd, project.Root)
	if err != nil && elsewhere && !cmd.Flag(projectFlag).Changed {
		return nil // the home folder, say, is no project
	} else if err != nil {
		return err
	}
	questions, err := waitingQuestions(cmd.Context(), project)
	switch {
	case err != nil:
		return err
	case f.json:
		return printJSONArray(questions)
	case len(questions) == 0:
		say("no question is waiting in this project")
		return nil
	}
	table := [][]string{{"ID", "SESSION", "AGE", "PROGRAM", "STATE", "RULE", "REQUEST"}}
	for _, q := range questions {
		lasting, _ := q.Answer(control.Always) // where no rule is offered, none is shown
		if lasting.Registry != "" {
			lasting.Rule = "--registry " + lasting.Registry
		}
		state := "waits"
		if q.GaveUp {
			state = "gave up"
		}
		program := path.Base(cmp.Or(q.Attempt.Exe, "-"))
		age := time.Since(q.Asked).Round(time.Second).String()
		table = append(table, []string{fmt.Sprint(q.ID), q.Attempt.Session, age, program, state, cmp.Or(lasting.Rule, "-"), wishOf(q)})
	}
	printTable(table)
	for _, q := range questions {
		if q.Story != nil {
			story := control.Explanation{Seq: q.ID, Title: escape.Line(wishOf(q)), Paragraphs: q.Story}
			fmt.Print("\nQuestion ", strings.TrimPrefix(explain.Text(story, terminalWidth()), "#"))
		}
	}
	return nil
}

func wishOf(q control.Question) string {
	e := q.Attempt
	if q.Packages != nil {
		return "install " + strings.Join(q.Packages, " ")
	}
	wish := strings.TrimSpace(e.Method + " " + e.Protocol + "://" + e.Target + e.Path)
	if purpose := strings.TrimSpace(e.Action + " " + e.Args); purpose != "" {
		wish += " (" + purpose + ")"
	}
	return wish
}

func answerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "answer ID once|session|always|no",
		Short: "Answer a question",
		Long: "Answer a question that `atelier questions` lists. session and always add the rule that it shows.\n" +
			"If the program has given up, once covers the same request for five minutes.",
		Example: "  atelier answer 3 once",
		Args:    cobra.ExactArgs(2),
		RunE:    withProject(answerQuestion),
	}
}

func answerQuestion(ctx context.Context, project config.Project, args []string) error {
	decision, err := parseOptionalChoice("the answer", cmp.Or(args[1], " "), "once", "session", "always", "no")
	if err != nil {
		return err
	}
	questions, err := waitingQuestions(ctx, project)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(questions, func(q control.Question) bool { return strconv.FormatUint(q.ID, 10) == strings.TrimPrefix(args[0], "#") })
	if at < 0 {
		return fmt.Errorf("no question %.20q is waiting; `atelier questions` lists them", args[0])
	}
	request, err := questions[at].Answer(control.Decision(decision))
	if err != nil {
		return err
	}
	request.By = config.UserName()
	if _, err := control.Answer.Call(ctx, control.Connect(project.State), request); err != nil {
		return err
	}
	if questions[at].GaveUp && request.Decision != control.No {
		say("the program had given up, so have session %s try again", questions[at].Attempt.Session)
	}
	return nil
}
