package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/workspace"
)

// projectFlag is the name of the one flag that every command has.
const projectFlag = "project"

func addProjectFlag(root *cobra.Command) {
	root.PersistentFlags().StringP(projectFlag, "C", ".", "the project's `folder`")
}

// openProject returns the project that -C names, or else the one that the current folder is in.
func openProject(cmd *cobra.Command) (config.Project, error) {
	dirs, err := config.Locate()
	if err != nil {
		return config.Project{}, err
	}
	flag := cmd.Flag(projectFlag)
	folder := flag.Value.String()
	if !flag.Changed {
		above := dirs.ProjectAbove(folder)
		if above != "" && workspace.CheckFolder(above) == nil {
			say("using the project in %s; `-C .` makes this folder a project of its own", above)
			folder = above
		}
	}
	if err := workspace.CheckFolder(folder); err != nil {
		return config.Project{}, err
	}
	return dirs.Project(folder)
}

// openProjects returns every project that has state if all is set, or else the current one.
func openProjects(cmd *cobra.Command, all bool) ([]config.Project, error) {
	if !all {
		project, err := openProject(cmd)
		return []config.Project{project}, err
	}
	dirs, err := config.Locate()
	if err != nil {
		return nil, err
	}
	return dirs.Projects()
}

// currentFolder has its links resolved, as a project's root has. It is empty if it cannot be read.
func currentFolder() string {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	return here
}

// action is what a command does: cobra's RunE.
type action = func(cmd *cobra.Command, args []string) error

// withProject makes an action of a function that works on the current project.
func withProject(run func(ctx context.Context, project config.Project, args []string) error) action {
	return func(cmd *cobra.Command, args []string) error {
		project, err := openProject(cmd)
		if err != nil {
			return err
		}
		return run(cmd.Context(), project, args)
	}
}

// withDirs makes an action of a function that needs Atelier's folders, and no project.
func withDirs(run func(ctx context.Context, dirs config.Dirs, args []string) error) action {
	return func(cmd *cobra.Command, args []string) error {
		dirs, err := config.Locate()
		if err != nil {
			return err
		}
		return run(cmd.Context(), dirs, args)
	}
}
