package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/folders"
	"atelier/sessions/spawn"
	"atelier/sessions/workspace"
	"atelier/vm/backends"
)

// sessionFlags are the flags of every command that opens a session.
type sessionFlags struct {
	name      string
	agent     string
	noSetup   bool
	env       []string
	folders   []string
	workspace string
	throwaway bool
	tripwire  string
	network   networkFlags
	machine   machineFlags
}

func (f *sessionFlags) addTo(set *pflag.FlagSet) {
	set.StringVar(&f.name, "name", "", "call the session `NAME`, which every command takes in place of its number")
	set.StringVar(&f.agent, "agent", "", "give the command the programs, rules and credentials of the agent `NAME`")
	set.BoolVar(&f.noSetup, "no-setup", false, "start without running the project's setup command")
	set.StringArrayVar(&f.env, "env", nil, "give the command a plain variable, as `NAME[=VALUE]`; it can read the value")
	set.StringArrayVar(&f.folders, "folder", nil, "let the command read the folder at `PATH`, without its secrets and ignored files")
	set.StringVarP(&f.workspace, "workspace", "w", "", "work in the copy of the project with this `name`, made if need be (default main)")
	set.BoolVar(&f.throwaway, "throwaway", false, "start from a fresh workspace and home, and drop both after review")
	set.StringVar(&f.tripwire, "tripwire", "", "what a scan or an escape hunt causes: `pause` (the default) or alert")
	f.network.addTo(set)
	f.machine.addTo(set)
}

// request returns the current project, and the request that starts command there with these flags.
// It checks the flags, so that no VM starts for a session that cannot.
func (f *sessionFlags) request(cmd *cobra.Command, command []string) (project config.Project, request control.StartRequest, err error) {
	project, err = openProject(cmd)
	if err != nil {
		return project, request, err
	}
	request = control.StartRequest{Command: command, Agent: f.agent, NoSetup: f.noSetup}
	if !cmd.Flag(projectFlag).Changed {
		request.Folder = folderInProject(project)
	}
	if f.name != "" {
		if request.Name, err = control.CheckName(f.name); err != nil {
			return project, request, fmt.Errorf("--name: %w", err)
		}
	}
	if f.agent != "" {
		if _, err := agents.Load(project.Dirs, f.agent); err != nil {
			return project, request, err
		}
	}
	request.Egress, err = f.network.options()
	if err != nil {
		return project, request, err
	}
	request.Workspace, err = f.workspaceChoice()
	if err != nil {
		return project, request, err
	}
	request.Tripwire, err = parseOptionalChoice("--tripwire", f.tripwire, "pause", "alert")
	if err != nil {
		return project, request, err
	}
	request.Env, err = parseVariables(f.env)
	if err != nil {
		return project, request, err
	}
	for _, folder := range f.folders {
		folder, err := folders.Resolve(project, currentFolder(), folder)
		if err != nil {
			return project, request, fmt.Errorf("--folder: %w", err)
		}
		request.Folders = append(request.Folders, folder)
	}
	return project, request, f.machine.checkVMM(cmd.Context(), project)
}

// folderInProject is the current folder as a path in the project. It is empty at the project's top.
func folderInProject(project config.Project) string {
	below, err := filepath.Rel(project.Root, currentFolder())
	if err != nil || below == "." {
		return ""
	}
	return filepath.ToSlash(below)
}

func (f *sessionFlags) workspaceChoice() (choice control.WorkspaceChoice, err error) {
	choice.Throwaway = f.throwaway
	if f.workspace != "" {
		choice.Name, err = workspace.CheckName(f.workspace)
	}
	return choice, err
}

// parseVariables turns the values of --env into NAME=VALUE pairs. A bare name takes its value from this process.
func parseVariables(variables []string) ([]string, error) {
	var pairs []string
	for _, variable := range variables {
		name, value, hasValue := strings.Cut(variable, "=")
		if name == "" {
			return nil, fmt.Errorf("--env %q has no name; write NAME or NAME=VALUE", variable)
		}
		if !hasValue {
			value, hasValue = os.LookupEnv(name)
		}
		if !hasValue {
			return nil, fmt.Errorf("--env %s: no such variable is set here; set it, or write %[1]s=VALUE", name)
		}
		pairs = append(pairs, name+"="+value)
	}
	return pairs, nil
}

// machineFlags say how to start the VM, if it is not running.
type machineFlags struct {
	cold bool
	vmm  string
}

func (f *machineFlags) addTo(set *pflag.FlagSet) {
	set.BoolVar(&f.cold, "cold", false, "if the VM has to start, boot it with no snapshot")
	f.addVMMTo(set)
}

func (f *machineFlags) addVMMTo(set *pflag.FlagSet) {
	set.StringVar(&f.vmm, "vmm", "", "run the VM under this `hypervisor`, such as firecracker")
}

// client returns a client of the project's workstation, which its first call starts if none is running.
func (f machineFlags) client(project config.Project) control.Client {
	return spawn.Client(project, "--cold="+strconv.FormatBool(f.cold), "--vmm="+f.vmm)
}

// checkVMM fails if --vmm names an unknown hypervisor, or another than the VM is running under.
func (f machineFlags) checkVMM(ctx context.Context, project config.Project) error {
	if f.vmm == "" {
		return nil
	}
	wanted, err := backends.Choose(f.vmm)
	if err != nil {
		return err
	}
	// With no workstation to answer, the state is empty.
	state, _ := control.Describe.Call(ctx, control.Connect(project.State), control.Nothing{})
	if state.VMM != "" && state.VMM != wanted.Name {
		return fmt.Errorf("this project's VM is running under %s; end it with `atelier stop`, or leave out --vmm", state.VMM)
	}
	return nil
}
