package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/tui/share"
)

type shareFlags struct {
	listen, give, session, revoke string
	take                          bool
}

func shareCommand() *cobra.Command {
	var flags shareFlags
	command := &cobra.Command{
		Use:   "share NAME=KEY...",
		Short: "Let others watch over SSH",
		Long: "Serve the TUI over SSH to the named public keys, until Ctrl+C. KEY is a .pub file, or the key itself.\n" +
			"Visitors only watch, until you hand one of them the keyboard.",
		Example: "  atelier share reviewer=reviewer.pub\n  atelier share --give reviewer\n  atelier share --revoke reviewer",
		RunE:    withProject(flags.run),
	}
	set := command.Flags()
	set.StringVar(&flags.listen, "listen", "127.0.0.1:2222", "the `address` to listen on; a bare port is on loopback")
	set.StringVar(&flags.give, "give", "", "let the visitor `NAME` type in one session")
	set.StringVar(&flags.session, "session", "", "the `SESSION` for --give, if not the newest")
	set.BoolVar(&flags.take, "take", false, "take the keyboard back")
	set.StringVar(&flags.revoke, "revoke", "", "disconnect the visitor `NAME`, and refuse their key")
	command.MarkFlagsMutuallyExclusive("give", "take", "revoke")
	return command
}

func (f *shareFlags) run(ctx context.Context, project config.Project, args []string) error {
	namesVisitors := len(args) > 0
	changesShare := f.give != "" || f.revoke != "" || f.take
	if namesVisitors == changesShare {
		return errors.New("either name visitors, as in `atelier share reviewer=reviewer.pub`, or use one of --give, --take and --revoke")
	}
	client := control.Connect(project.State)
	switch {
	case f.revoke != "":
		_, err := control.Revoke.Call(ctx, client, f.revoke)
		return err
	case f.take:
		_, err := control.HandOver.Call(ctx, client, control.Keyboard{})
		return err
	case f.give != "":
		return f.giveKeyboard(ctx, client)
	default:
		return f.serve(ctx, project, client, args)
	}
}

func (f *shareFlags) giveKeyboard(ctx context.Context, client control.Client) error {
	state, err := control.Describe.Call(ctx, client, control.Nothing{})
	if err != nil {
		return err
	}
	session, err := pickSession(state, f.session)
	if err != nil {
		return err
	}
	if _, err := control.HandOver.Call(ctx, client, control.Keyboard{Visitor: f.give, Session: session}); err != nil {
		return err
	}
	say("%s can type in session %s; `atelier share --take` ends that", f.give, session)
	return nil
}

func (f *shareFlags) serve(ctx context.Context, project config.Project, client control.Client, args []string) error {
	visitors, err := share.ParseVisitors(args)
	if err != nil {
		return err
	}
	settings, err := project.Dirs.Settings()
	if err != nil {
		return err
	}
	key, err := share.HostKey(filepath.Join(project.Dirs.State, "share_host_key"))
	if err != nil {
		return err
	}
	address := strings.TrimPrefix(f.listen, ":")
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	ready := func() {
		host, port, _ := net.SplitHostPort(listener.Addr().String())
		if net.ParseIP(host).IsUnspecified() {
			host, _ = os.Hostname()
		}
		fmt.Printf("ssh -p %s %s\n", port, host)
		say("visitors connect with that command, and should see the host key %s; Ctrl+C ends the share", share.Fingerprint(key))
	}
	ctx, stop := untilInterruptedOrHungUp(ctx)
	defer stop()
	return share.Serve(ctx, listener, share.Options{Client: client, Visitors: visitors, HostKey: key.RawPrivateKey(), Prefix: settings.Prefix, Ready: ready})
}
