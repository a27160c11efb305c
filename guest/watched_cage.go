//go:build linux

package guest

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"atelier/guest/cage"
	"atelier/guest/spec"
	"atelier/guest/tunnel"
	"atelier/guest/watch"
	"atelier/guest/wire"
)

// watchedCage is a cage with its network tunnel and the watch on its refusals.
type watchedCage struct {
	*cage.Cage
	tunnel tunnel.Tunnel
	watch  *watch.Cage
	report func(wire.Observation)
	// home is the supervisor's path of the cage's home.
	home string
	// redirects are variables for each command in the cage, unless it sets them itself.
	redirects []string
	// workspace is the supervisor's path for the cage's.
	workspace string

	// folders are those of the host's that it has now.
	folders     atomic.Pointer[spec.Folders]
	publicRoots atomic.Bool
}

func (s *supervisor) openCage(request wire.OpenRequest) (*watchedCage, error) {
	folders, err := s.workspaces.Open(request.Workspace)
	if err != nil {
		return nil, err
	}
	c, err := s.spares.take(&cageRequest{request.Cage, folders})
	if err != nil {
		return nil, err
	}
	c.report = func(o wire.Observation) {
		o.Session = request.Session
		if o.Layer == "mount" && c.hasFolder(func(folder string) bool { return spec.Within(o.Target, folder) }) {
			o.Reason = spec.InFolder
		}
		s.reports.observe(o)
	}
	c.home = folders.Home
	cage.CreateInHome(folders.Home, request.Cage.Files)
	c.redirects = cage.RedirectFromDecoys(folders.Home)
	c.workspace = folders.Workspace
	if err := s.showFolders(c, request.Folders, nil); err != nil {
		c.close()
		return nil, fmt.Errorf("the cage could not be set up: folders: %w", err)
	}
	if err := c.tunnel.Apply(request.Network); err != nil {
		c.close()
		return nil, fmt.Errorf("the cage could not be set up: network: %w", err)
	}
	if err := c.trustPublicRoots(request.Network); err != nil {
		c.close()
		return nil, fmt.Errorf("the cage could not be set up: trusted roots: %w", err)
	}
	if c.watch, err = s.watcher.Watch(c.CgroupID, c.Spec, c.Root, c.report); err != nil {
		c.close()
		return nil, fmt.Errorf("the cage could not be set up: watch: %w", err)
	}
	if err := s.localhosts.Join(request.Network.Localhost, &c.tunnel); err != nil {
		c.watch.Close()
		c.close()
		return nil, fmt.Errorf("the cage could not be set up: localhost: %w", err)
	}
	go func() {
		c.watch.AnswerCalls(c.Listener)
		c.Kill() // a cage whose refusals are not recorded must not run on
	}()
	owner := func(kind int, port uint16) wire.Process {
		defer s.reports.hurry() // the host ties a connection to its cause by the report of its command
		return c.watch.Owner(kind, port)
	}
	c.tunnel.Serve(tunnel.Cage{Session: request.Session, Host: dialHost, Owner: owner, Report: c.report, CPU: c.CPU})
	return c, nil
}

// environment adds the cage's redirects to what the host has asked for.
func (c *watchedCage) environment(env []string) []string {
	for _, redirect := range c.redirects {
		name, _, _ := strings.Cut(redirect, "=")
		if !slices.ContainsFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }) {
			env = append(env, redirect)
		}
	}
	return env
}

func (c *watchedCage) extend(more spec.Extension) error {
	for _, writable := range more.Writable {
		overlaps := c.hasFolder(func(folder string) bool { return spec.Within(folder, writable) || spec.Within(writable, folder) })
		if overlaps && c.Spec().MountOf(writable).Access != spec.Write {
			return fmt.Errorf("%s would hide a folder of yours", writable)
		}
	}
	cage.CreateInHome(c.home, more.Files)
	return c.Extend(more)
}

func (c *watchedCage) hasFolder(wanted func(path string) bool) bool {
	folders := c.folders.Load()
	return folders != nil && slices.ContainsFunc(folders.Granted, func(folder spec.Folder) bool { return wanted(folder.Path) })
}

// finish reports the last events of a cage whose processes have gone.
func (c *watchedCage) finish(exit *wire.Exit) {
	exit.Connections = c.tunnel.Finish()
	c.watch.Close()
	if reason := c.reportBreach(); reason != "" {
		exit.Reason = reason
	}
}

func (c *watchedCage) close() {
	c.Close()
	c.tunnel.Close()
}
