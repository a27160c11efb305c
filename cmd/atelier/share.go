package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/sessions/control"
	"atelier/tui/share"
)

func init() {
	var listen, give, session, revoke string
	var take bool
	command := add(sessionGroup, &cobra.Command{
		Use:   "share NAME=KEY...",
		Short: "Let others watch over SSH",
		Long: "Serve the TUI over SSH to the named public keys, until Ctrl+C. KEY is a .pub file, or the key itself.\n" +
			"Guests only watch, until you hand one of them the keyboard.",
		Example: "  atelier share reviewer=reviewer.pub\n  atelier share --give reviewer\n  atelier share --revoke reviewer",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			client, err := running()
			switch acts := give != "" || revoke != "" || take; {
			case err != nil:
			case acts == (len(args) > 0):
				err = errors.New("either name guests, as in `atelier share reviewer=reviewer.pub`, or use one of --give, --take and --revoke")
			case revoke != "":
				_, err = control.Revoke.Call(ctx, client, revoke)
			case take:
				_, err = control.HandOver.Call(ctx, client, control.Keyboard{})
			case give != "":
				err = giveKeyboard(ctx, client, give, session)
			default:
				err = serveShare(ctx, client, listen, args)
			}
			return err
		},
	})
	flags := command.Flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:2222", "the `address` to listen on; a bare port is on loopback")
	flags.StringVar(&give, "give", "", "let the guest `NAME` type in one session")
	flags.StringVar(&session, "session", "", "the `SESSION` for --give, if not the newest")
	flags.BoolVar(&take, "take", false, "take the keyboard back")
	flags.StringVar(&revoke, "revoke", "", "disconnect the guest `NAME`, and refuse their key")
	command.MarkFlagsMutuallyExclusive("give", "take", "revoke")
}

func giveKeyboard(ctx context.Context, client control.Client, guest, session string) error {
	state, err := control.Describe.Call(ctx, client, control.Nothing{})
	if err == nil {
		session, err = pickSession(state, session)
	}
	if err == nil {
		_, err = control.HandOver.Call(ctx, client, control.Keyboard{Visitor: guest, Session: session})
	}
	if err == nil {
		say("%s can type in session %s; `atelier share --take` ends that", guest, session)
	}
	return err
}

func serveShare(ctx context.Context, client control.Client, address string, arguments []string) error {
	guests, err := share.ParseGuests(arguments)
	if err != nil {
		return err
	}
	project, err := project()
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
	if address = strings.TrimPrefix(address, ":"); !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return share.Serve(ctx, listener, share.Options{Client: client, Guests: guests, HostKey: key.RawPrivateKey(), Prefix: settings.Prefix, Ready: func() {
		host, port, _ := net.SplitHostPort(listener.Addr().String())
		if net.ParseIP(host).IsUnspecified() {
			host, _ = os.Hostname()
		}
		fmt.Printf("ssh -p %s %s\n", port, host)
		say("guests connect with that command, and should see the host key %s; Ctrl+C ends the share", share.Fingerprint(key))
	}})
}
