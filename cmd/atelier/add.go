package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/equip"
	"atelier/sessions/toolbox"
)

type addFlags struct{ remove bool }

func addCommand() *cobra.Command {
	var flags addFlags
	command := &cobra.Command{
		Use:   "add [PACKAGE]...",
		Short: "Add Debian packages to this project, running sessions included",
		Long: `Add Debian packages to this project, running sessions included.

They are installed in a scratch VM, and remembered for the project outside its folder.
With no name, it lists those that were added.`,
		Example: "  atelier add ffmpeg\n  atelier add --remove ffmpeg",
	}
	command.Flags().BoolVar(&flags.remove, "remove", false, "leave them out of the sessions that start from now on")
	return withBuilder(command, flags.run)
}

func (f *addFlags) run(ctx context.Context, project config.Project, builder toolbox.Builder, names []string) error {
	request := control.PackagesRequest{Names: names, By: config.UserName()}
	switch {
	case f.remove && len(names) == 0:
		return errors.New("name the packages to remove; `atelier add` lists them")
	case f.remove:
		_, err := callProject(ctx, project, control.RemovePackages, request)
		if err == nil {
			say("removed; a session that is running keeps what it has")
		}
		return err
	case len(names) == 0:
		return listAdded(project)
	}
	warnIfUntrusted(project)
	// Built here, the layer's progress shows, and Ctrl+C cancels it. The workstation then finds it in the cache.
	if _, _, err := equip.BuildPackages(ctx, project, builder, names); err != nil {
		return err
	}
	added, err := callProject(ctx, project, control.AddPackages, request)
	switch {
	case err != nil:
		return err
	case len(added) == 0:
		say("the project has that already")
	default:
		say("added %s", strings.Join(added, " "))
	}
	return nil
}

func listAdded(project config.Project) error {
	added, err := toolbox.AddedPackages(project).Read()
	if err == nil && len(added) == 0 {
		say("no package has been added; `atelier add PACKAGE` adds one of Debian's")
	}
	for _, name := range added {
		fmt.Println(name)
	}
	return err
}
