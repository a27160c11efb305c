package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/network"
)

// loginMCP signs in to a remote MCP server. It needs no VM, since no agent takes part.
func (f *loginFlags) loginMCP(ctx context.Context, project config.Project, flags control.EgressOptions, args []string) error {
	if len(args) != 1 {
		return errors.New("name one server, as in `atelier login mcp https://mcp.example.com/mcp`")
	}
	host := project.Host(flags.Environ)
	server, isUsers, err := agents.FindMCPServer(project, host, args[0])
	if err != nil {
		return err
	}
	// The query may hold a key.
	target, _, _ := strings.Cut(server.String(), "?")
	if f.remove {
		if err := server.Account(project).Forget(); err != nil {
			return err
		}
		return recordForAll(project.Dirs, "logout", target, "")
	}
	transport, done, err := network.HostTransport(project, flags)
	if err != nil {
		return err
	}
	defer done()
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	pasted := make(chan string, 1)
	f.client.Secret = host.Getenv("MCP_CLIENT_SECRET")
	login := agents.MCPLogin{Server: server, Client: f.client, ForUser: isUsers, Transport: transport, Pasted: pasted, Show: func(address string) {
		say("open this page in your browser. If that is on another computer, paste the address that it ends at.")
		fmt.Println(escape.Line(address))
		go readPasted(pasted)
	}}
	if err := login.Run(ctx, project); err != nil {
		return err
	}
	scope := "for this project"
	if isUsers {
		scope = "for all projects"
	}
	say("%s is signed in %s; its token stays on the host", target, scope)
	return recordForAll(project.Dirs, "login", target, scope)
}

func readPasted(pasted chan<- string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) != "" {
			pasted <- lines.Text()
			return
		}
	}
}
