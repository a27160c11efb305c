package main

import (
	"strconv"
	"sync"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/spawn"
	"atelier/sessions/workspace"
)

var folder = root.PersistentFlags().StringP("project", "C", ".", "the project's `folder`")

// project returns the project that -C names, or else the one that the current folder is in.
func project() (config.Project, error) {
	dirs, err := config.Locate()
	if err != nil {
		return config.Project{}, err
	}
	top := *folder
	if !root.PersistentFlags().Changed("project") {
		if above := dirs.ProjectAbove(top); above != "" && workspace.CheckFolder(above) == nil {
			top = above
			sayProject.Do(func() { say("using the project in %s; `-C .` makes this folder a project of its own", above) })
		}
	}
	if err := workspace.CheckFolder(top); err != nil {
		return config.Project{}, err
	}
	return dirs.Project(top)
}

var sayProject sync.Once

// running returns a client of the project's workstation. Its calls fail with
// control.ErrNotRunning if there is none.
func running() (control.Client, error) {
	project, err := project()
	return control.Connect(project.State), err
}

// started returns a client that starts the project's workstation if need be.
func started(project config.Project) control.Client {
	return spawn.Client(project, "--cold="+strconv.FormatBool(cold), "--vmm="+*vmm)
}
