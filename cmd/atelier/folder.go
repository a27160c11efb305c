package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/folders"
)

type folderFlags struct {
	json    bool
	session string
}

func folderCommand() *cobra.Command {
	var flags folderFlags
	command := &cobra.Command{
		Use:     "folder",
		Aliases: []string{"folders"},
		Short:   "List the other folders that sessions may read",
		Args:    cobra.NoArgs,
		RunE:    withProject(flags.list),
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	add := &cobra.Command{
		Use:   "add PATH",
		Short: "Let sessions read a folder, at the same path",
		Long: "Let sessions read a folder, at the same path. It follows your edits, and lacks its secrets and ignored files.\n\n" +
			"It acts on running sessions at once, and is kept for this project, outside its folder.",
		Example: "  atelier folder add ../lib",
		Args:    cobra.ExactArgs(1),
		RunE:    withSession(&flags.session, flags.add),
	}
	add.Flags().StringVar(&flags.session, "session", "", "act on this running `session` alone")
	command.AddCommand(add, &cobra.Command{
		Use:     "remove PATH",
		Aliases: []string{"rm"},
		Short:   "Take a folder out of every session and the VM, or turn down the project's request for it",
		Args:    cobra.ExactArgs(1),
		RunE:    withProject(removeFolder),
	})
	return command
}

func (f *folderFlags) list(ctx context.Context, project config.Project, _ []string) error {
	list, err := callProject(ctx, project, control.Folders, control.Nothing{})
	if err != nil {
		return err
	}
	if f.json {
		return printJSONArray(list)
	}
	if len(list) == 0 {
		say("sessions see no folder but the project; `atelier folder add PATH` adds one")
		return nil
	}
	table := [][]string{{"FOLDER", "SOURCE", "SESSIONS"}}
	var problems []string
	for _, folder := range list {
		table = append(table, []string{folder.Path, string(folder.Source), cmp.Or(strings.Join(folder.Sessions, ","), "-")})
		if folder.Problem != "" {
			problems = append(problems, folder.Problem)
		}
	}
	printTable(table)
	sayAll(problems)
	return nil
}

func (f *folderFlags) add(ctx context.Context, project config.Project, args []string) error {
	path, err := folders.Resolve(project, currentFolder(), args[0])
	if err != nil {
		return err
	}
	added, err := callProject(ctx, project, control.AddFolder, control.FolderRequest{Path: path, Session: f.session, By: config.UserName()})
	if err != nil {
		return err
	}
	scope := "this project's sessions"
	if f.session != "" {
		scope = "session " + f.session
	}
	say("%s can read %s", scope, added.InCage)
	sayAll(added.Notes)
	return nil
}

func removeFolder(ctx context.Context, project config.Project, args []string) error {
	path, err := folders.Expand(currentFolder(), args[0])
	if err != nil {
		return err
	}
	_, err = callProject(ctx, project, control.RemoveFolder, control.FolderRequest{Path: path, By: config.UserName()})
	return err
}

// askAboutFolders puts each request of the project's file to the user.
func askAboutFolders(ctx context.Context, project config.Project) error {
	list, err := folders.Lasting(project)
	for _, folder := range list {
		if !folder.Waits() {
			continue
		}
		fmt.Fprintf(os.Stderr, "%s asks for %s\n", config.FileName, escape.Line(folder.Path))
		answer := control.FolderRequest{Path: folder.Path, By: config.UserName()}
		var failure error
		if agrees(control.FolderWarning + "\nLet this project's sessions read it?") {
			_, failure = callProject(ctx, project, control.AddFolder, answer)
		} else {
			_, failure = callProject(ctx, project, control.RemoveFolder, answer)
		}
		err = errors.Join(err, failure)
	}
	return err
}
