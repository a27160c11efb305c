//go:build linux

package share

import (
	"bytes"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"

	"atelier/sessions/control"
	"atelier/sessions/sessionstest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// Bubble Tea's input reader stays blocked if input arrives just as its program ends.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/charmbracelet/ultraviolet.(*TerminalReader).sendEvents"))
}

// transcript is all that a visitor's terminal was sent.
type transcript struct {
	mu   sync.Mutex
	sent bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sent.Write(p)
}

func (t *transcript) has(text string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Contains(t.sent.String(), text)
}

func TestOnlyAnInvitedVisitorSeesTheInterfaceAndOnlyUntilRevoked(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	w := sessionstest.Start(t, sessionstest.Options{})
	request := w.Script("echo greetings; sleep")
	request.Terminal = &control.Size{Cols: 60, Rows: 10}
	w.Launch(request)
	host, err := HostKey(filepath.Join(t.TempDir(), "host"))
	check(err)
	ada, err := HostKey(filepath.Join(t.TempDir(), "ada"))
	check(err)
	visitors, err := ParseVisitors([]string{"ada=" + ada.AuthorizedKey()})
	check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	served := make(chan error, 1)
	go func() {
		served <- Serve(t.Context(), listener, Options{Client: w.Client, Visitors: visitors, HostKey: host.RawPrivateKey(), Ready: func() {}})
	}()
	dial := func(key ssh.Signer) (*ssh.Client, error) {
		return ssh.Dial("tcp", listener.Addr().String(), &ssh.ClientConfig{
			Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(host.PublicKey()),
		})
	}

	if _, err := dial(host.Signer()); err == nil {
		t.Fatal("a key that was not invited got in")
	}
	client, err := dial(ada.Signer())
	check(err)
	defer client.Close()

	command, err := client.NewSession()
	check(err)
	output, err := command.CombinedOutput("true")
	if _, refused := errors.AsType[*ssh.ExitError](err); !refused || !bytes.Contains(output, []byte("runs nothing")) {
		t.Errorf("a command gave %q, %v", output, err)
	}

	session, err := client.NewSession()
	check(err)
	var terminal transcript
	session.Stdout = &terminal
	_, err = session.StdinPipe() // keeps the input open
	check(err)
	check(session.RequestPty("xterm", 24, 100, nil))
	check(session.Shell())
	w.Until("the session on the visitor's terminal", func() bool { return terminal.has("greetings") && terminal.has("watching") })

	_, err = control.Revoke.Call(t.Context(), w.Client, "ada")
	check(err)
	check(<-served)
	_ = client.Wait() // returns once the server has closed the connection
}
