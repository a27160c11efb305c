package main

import (
	"context"
	"errors"
	"net"

	"atelier/guest/rpc"
	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
)

// projectClient reaches the methods that need no VM. The running workstation serves them, or else
// this process does, which then holds the project's lock from the first call until release.
type projectClient struct {
	project config.Project
	// client is nil until the first call, and after release.
	client     control.Client
	disconnect func() error
	// releaseErr is a failure to store what the calls did, such as their journal records.
	releaseErr error
}

// dial is the control.Client to pass to a method.
func (p *projectClient) dial(ctx context.Context) (net.Conn, error) {
	if p.client == nil {
		client, disconnect, err := sessions.Connect(ctx, p.project)
		if err != nil {
			return nil, err
		}
		p.client = client
		p.disconnect = disconnect
	}
	return p.client(ctx)
}

// release lets other commands work on the project. Call it before waiting for the user, and before
// printing, which may wait for a pager. A later call connects again.
func (p *projectClient) release() {
	if p.disconnect != nil {
		p.releaseErr = errors.Join(p.releaseErr, p.disconnect())
	}
	p.client = nil
	p.disconnect = nil
}

// finish releases the project at the end of a command. It returns the command's error, or a failure
// if releasing has failed.
func (p *projectClient) finish(commandErr error) error {
	p.release()
	if commandErr == nil {
		return p.releaseErr
	}
	if p.releaseErr != nil {
		say("%v", p.releaseErr) // commandErr may be an exitCode, which main does not print
	}
	return commandErr
}

// callProject makes one call that needs no VM.
func callProject[Request, Reply any](ctx context.Context, project config.Project, method rpc.Method[Request, Reply], request Request) (Reply, error) {
	client := projectClient{project: project}
	reply, err := method.Call(ctx, client.dial, request)
	return reply, client.finish(err)
}
