package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

type publishFlags struct{ stop bool }

func publishCommand() *cobra.Command {
	var flags publishFlags
	command := &cobra.Command{
		Use:   "publish SESSION [HOST-PORT:]PORT",
		Short: "Bring a port of a running session to the host's loopback",
		Long: "Bring a port of a running session to the host's loopback until the session ends, and print its address.\n" +
			"With no HOST-PORT it gets the same number if that is free, and otherwise any.",
		Example: "  atelier publish 1 3000\n  atelier publish 1 8080:3000\n  atelier publish --stop 1 3000",
		Args:    cobra.ExactArgs(2),
		RunE:    withProject(flags.run),
	}
	command.Flags().BoolVar(&flags.stop, "stop", false, "stop publishing it")
	return command
}

func (f *publishFlags) run(ctx context.Context, project config.Project, args []string) error {
	port, err := parsePublished(args[1])
	if err != nil {
		return err
	}
	port.Session, err = sessionID(ctx, project, args[0])
	if err != nil {
		return err
	}
	if !strings.Contains(args[1], ":") {
		port.Host = 0
	}
	client := control.Connect(project.State)
	state, err := control.Describe.Call(ctx, client, control.Nothing{})
	if err != nil {
		return err
	}
	at := slices.IndexFunc(state.Egress.Ports, func(p control.Port) bool {
		return p.Session == port.Session && p.Cage == port.Cage && p.Host != 0 && (port.Host == 0 || p.Host == port.Host)
	})
	switch {
	case f.stop && at < 0:
		return fmt.Errorf("session %.40q has not published %s", port.Session, args[1])
	case at >= 0 && !f.stop:
		port = state.Egress.Ports[at] // so that a script can ask twice
	default:
		port, err = control.Publish.Call(ctx, client, control.PublishRequest{Port: port, Stop: f.stop, By: config.UserName()})
	}
	if err == nil && !f.stop {
		fmt.Printf("localhost:%d\n", port.Host)
	}
	return err
}
