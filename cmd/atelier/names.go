package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

func renameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rename SESSION NAME",
		Short: "Give a session a name, which every command takes in place of its number",
		Args:  cobra.ExactArgs(2),
		RunE: withProject(func(ctx context.Context, project config.Project, args []string) error {
			id, err := sessionID(ctx, project, args[0])
			if err == nil {
				_, err = control.Rename.Call(ctx, control.Connect(project.State), control.RenameRequest{Session: id, Name: args[1]})
			}
			return err
		}),
	}
}

// sessionID returns the number of the one session that a word names. No word gives no number.
func sessionID(ctx context.Context, project config.Project, word string) (string, error) {
	if word = strings.TrimPrefix(word, "#"); word == "" || control.IsID(word) {
		return word, nil
	}
	state, err := describe(ctx, project)
	if err != nil && !errors.Is(err, control.ErrNotRunning) {
		return "", err
	}
	var ids []string
	for _, session := range state.Named(word) {
		ids = append(ids, session.ID)
	}
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("there is no session %.40q; `atelier ls` lists them", word)
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%q could be session %s; give the number", word, strings.Join(ids, " or "))
}

// toSessionIDs puts sessionID in the place of each word.
func toSessionIDs(ctx context.Context, project config.Project, words []string) (err error) {
	for i := 0; i < len(words) && err == nil; i++ {
		words[i], err = sessionID(ctx, project, words[i])
	}
	return err
}

// withSession is withProject for a command whose --session flag may hold a name.
func withSession(word *string, run func(ctx context.Context, project config.Project, args []string) error) action {
	return withProject(func(ctx context.Context, project config.Project, args []string) (err error) {
		if *word, err = sessionID(ctx, project, *word); err != nil {
			return err
		}
		return run(ctx, project, args)
	})
}
