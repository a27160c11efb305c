// Package share serves the terminal interface over SSH to named public keys.
//
// It offers one thing, a session that shows the interface: no command, subsystem or forwarding.
// The interface reaches the workstation as a visitor, and the workstation decides what a visitor may do.
package share

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/ssh"
	"charm.land/wish/v2"
	"charm.land/wish/v2/bubbletea"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/net/netutil"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/screen"
	"atelier/tui"
)

const (
	maxConnections = 64
	maxViewers     = 16
	// graceTime is how long a revoked visitor's connection lasts, to restore their terminal.
	// Their access has already ended at the workstation.
	graceTime = time.Second
)

// Options describes a share.
type Options struct {
	Client   control.Client
	Visitors Visitors
	// HostKey is the server's private key, in PEM.
	HostKey []byte
	// Prefix is as in tui.Options.
	Prefix string
	// Ready is called once the visitors can connect.
	Ready func()
}

type server struct {
	Options
	invitations map[string]context.Context // each ends when it is revoked
	viewers     atomic.Int32
}

// Serve shares a workstation until ctx ends, the workstation stops, or no visitor is left.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	defer listener.Close()
	names := slices.Compact(slices.Sorted(maps.Values(options.Visitors)))
	_, revoked, err := control.Invite.Open(ctx, options.Client, names)
	if err != nil {
		return err
	}
	defer revoked.Close()
	defer context.AfterFunc(ctx, func() { _ = revoked.Close() })()

	invited, revokeAll := context.WithCancel(ctx)
	defer revokeAll()
	s := &server{Options: options, invitations: map[string]context.Context{}}
	revoke := map[string]context.CancelFunc{}
	for _, name := range names {
		s.invitations[name], revoke[name] = context.WithCancel(invited)
	}
	daemon, err := wish.NewServer(wish.WithHostKeyPEM(options.HostKey), wish.WithPublicKeyAuth(s.admits))
	if err != nil {
		return err
	}
	daemon.Handler = s.show
	daemon.HandshakeTimeout = 30 * time.Second
	go func() { _ = daemon.Serve(netutil.LimitListener(listener, maxConnections)) }()
	defer func() {
		revokeAll()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), graceTime)
		defer cancel()
		_ = daemon.Shutdown(grace) // Close ends the connections that outlast it
		_ = daemon.Close()
	}()
	options.Ready()

	for range names {
		var name string
		err := revoked.Receive(&name)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the owner ended the share, which closed the stream
		}
		if err != nil {
			return errors.New("the workstation has stopped, so the share has ended")
		}
		revoke[name]()
	}
	return nil
}

func (s *server) admits(_ ssh.Context, key ssh.PublicKey) bool {
	name, known := s.Visitors[string(key.Marshal())]
	return known && s.invitations[name].Err() == nil
}

func (s *server) show(session ssh.Session) {
	name := s.Visitors[string(session.PublicKey().Marshal())]
	disconnectAfter(s.invitations[name], session)

	pty, windows, hasPty := session.Pty()
	if !hasPty || session.RawCommand() != "" {
		wish.Fatalln(session, "This share shows Atelier and runs nothing. Connect from a terminal, with no command.")
		return
	}
	viewers := s.viewers.Add(1)
	defer s.viewers.Add(-1)
	if viewers > maxViewers {
		wish.Fatalln(session, fmt.Sprint("This share already has ", maxViewers, " viewers."))
		return
	}

	ctx, cancel := context.WithCancel(session.Context())
	defer cancel()
	sizes := make(chan tea.WindowSizeMsg)
	go func() {
		defer cancel() // the channel closes with the session
		for window := range windows {
			select {
			case sizes <- bounded(window):
			case <-ctx.Done():
			}
		}
	}()
	first := bounded(pty.Window)
	colours := colorprofile.Env(append(session.Environ(), "TERM="+pty.Term)) // on Windows, wish leaves this out
	program := append(bubbletea.MakeOptions(session), tea.WithOutput(output(session)), tea.WithColorProfile(colours),
		tea.WithWindowSize(first.Width, first.Height), tea.WithoutSignalHandler())
	_, err := tui.Run(ctx, tui.Options{Client: s.Client, Name: name, Remote: true, Prefix: s.Prefix, Sizes: sizes}, program...)
	if err != nil {
		wish.Fatalln(session, "The share has ended: "+escape.Line(err.Error()))
	}
}

// disconnectAfter closes a visitor's connection a moment after their invitation has ended.
func disconnectAfter(invitation context.Context, session ssh.Session) {
	connection, _ := session.Context().Value(ssh.ContextKeyConn).(io.Closer)
	stop := context.AfterFunc(invitation, func() {
		time.AfterFunc(graceTime, func() { _ = connection.Close() })
	})
	context.AfterFunc(session.Context(), func() { stop() })
}

func bounded(window ssh.Window) tea.WindowSizeMsg {
	return tea.WindowSizeMsg{Width: min(window.Width, screen.MaxCols), Height: min(window.Height, screen.MaxRows)}
}
