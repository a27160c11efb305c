package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// politeConn is a connection whose server answers a hang-up by ending its stream properly, and whose
// answer always arrives before the socket closes. A real server wins that race only now and then.
type politeConn struct{ net.Conn }

func (c politeConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, net.ErrClosed) {
		err = io.EOF
	}
	return n, err
}

// cageSocket reports a connection with no End frame as the guest does, by a reset.
type cageSocket struct{ net.Conn }

func (c cageSocket) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = syscall.ECONNRESET
	}
	return n, err
}

func (r *rig) usePoliteServers() {
	r.gateway.options.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := r.dialMock(ctx, address)
		return politeConn{conn}, err
	}
}

const (
	responseWithNoLength = "HTTP/1.0 200 OK\r\n\r\nfirst\n"
	switchToWebSocket    = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nfirst\n"
)

// streamKinds are the streams that only the end of their connection ends. A TLS alert or a FIN
// is then all that tells the program that it has the whole.
var streamKinds = map[string]struct{ request, response string }{
	"HTTP/1.0":  {"GET / HTTP/1.0\r\nHost: ok.test\r\n\r\n", responseWithNoLength},
	"WebSocket": {"GET / HTTP/1.1\r\nHost: ok.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", switchToWebSocket},
}

// openStream returns a stream that has delivered its first line, and the server's end of it.
func (r *rig) openStream(scheme rule.Scheme, request, response string) (io.ReadCloser, *net.TCPConn) {
	accepted := make(chan *net.TCPConn, 1)
	r.serveTCP(8000, func(conn *net.TCPConn) {
		var server net.Conn = conn
		if scheme == rule.HTTPS {
			server = tls.Server(conn, &tls.Config{GetCertificate: r.certificate})
		}
		must(http.ReadRequest(bufio.NewReader(server)))
		must(io.WriteString(server, response))
		accepted <- conn
		<-r.Context().Done()
	})
	framed := r.connect("ok.test:8000")
	r.Cleanup(func() { _ = framed.Close() })
	var program net.Conn = cageSocket{framed}
	if scheme == rule.HTTPS {
		program = tls.Client(program, trusting(r.gateway.authority, "ok.test"))
	}
	must(io.WriteString(program, request))
	stream := bufio.NewReader(program)
	for line := ""; line != "first\n"; {
		line = must(stream.ReadString('\n'))
	}
	return body{stream, framed}, <-accepted
}

func TestCutStreamNeverLooksFinished(t *testing.T) {
	for name, cut := range map[string]struct {
		do func(*rig, *net.TCPConn)
		// rule is in the journal's record. With none, the record has the allow rule and a reason.
		rule     string
		denyRule bool
	}{
		"revoked": {do: func(r *rig, _ *net.TCPConn) { r.session.Edit(func([]Entry) []Entry { return nil }) }, rule: "revoked"},
		"paused":  {do: func(r *rig, _ *net.TCPConn) { r.gateway.CutAll("work is paused") }, rule: "held"},
		"address denied": {
			do:   func(r *rig, _ *net.TCPConn) { r.gateway.SetLastingRules(Entries("saved", true, rules(public)...)) },
			rule: public, denyRule: true,
		},
		"session ended": {do: func(r *rig, _ *net.TCPConn) { r.session.cancel() }},
		"server reset": {do: func(r *rig, server *net.TCPConn) {
			r.equal(server.SetLinger(0), nil)
			r.equal(server.Close(), nil)
		}},
	} {
		for kind, stream := range streamKinds {
			for _, scheme := range []rule.Scheme{rule.HTTP, rule.HTTPS, rule.TCP} {
				t.Run(name+"/"+kind+"/"+string(scheme), func(t *testing.T) {
					allowed := string(scheme) + "://ok.test:8000"
					r := newRig(t, allowing(allowed), echo)
					r.usePoliteServers()
					rest, server := r.openStream(scheme, stream.request, stream.response)
					cut.do(r, server)
					if _, err := io.ReadAll(rest); err == nil {
						t.Error("the program saw a clean end")
					}
					summary := "allow ok.test:8000 " + allowed
					if cut.rule != "" {
						summary = "deny ok.test:8000 " + cut.rule
					}
					recorded := r.event(summary)
					r.equal(recorded.Reason != "", true)
					r.equal(recorded.DenyRule, cut.denyRule)
				})
			}
		}
	}
}

func TestFinishedStreamEndsCleanly(t *testing.T) {
	for kind, stream := range streamKinds {
		for _, scheme := range []rule.Scheme{rule.HTTP, rule.HTTPS, rule.TCP} {
			t.Run(kind+"/"+string(scheme), func(t *testing.T) {
				allowed := string(scheme) + "://ok.test:8000"
				r := newRig(t, allowing(allowed), echo)
				rest, server := r.openStream(scheme, stream.request, stream.response)
				r.equal(server.CloseWrite(), nil)
				_, err := io.ReadAll(rest)
				r.equal(err, nil)
				r.equal(rest.Close(), nil)
				r.equal(r.event("allow ok.test:8000 "+allowed).Reason, "")
			})
		}
	}
}

func TestCutDownloadIsNotRecorded(t *testing.T) {
	const archive = "http://npm.test:8000/a/-/a-1.0.0.tgz"
	store := registry.StoreIn(t.TempDir())
	r := newRig(t, Policy{
		Registries:   []registry.Registry{must(registry.Parse(registry.NPM, "http://npm.test:8000"))},
		RegistryMode: Record, Store: store,
	}, echo)
	r.usePoliteServers()
	r.serveTCP(8000, func(conn *net.TCPConn) {
		must(http.ReadRequest(bufio.NewReader(conn)))
		must(io.WriteString(conn, responseWithNoLength))
		<-r.Context().Done()
	})
	answered := make(chan reply, 1)
	go func() { answered <- r.send("GET "+archive, "") }()
	r.until("the download to begin", func() bool {
		r.gateway.mu.Lock()
		defer r.gateway.mu.Unlock()
		for f := range r.gateway.flows {
			return f.received.Load() > 0
		}
		return false
	})
	r.gateway.CutAll("work is paused")
	r.equal(strings.Contains((<-answered).body, "first"), false)
	r.event("deny npm.test:8000 held")
	_, err := store.Open(archive + " */*")
	r.equal(errors.Is(err, fs.ErrNotExist), true)
}

// A program may hang up as soon as it has the declared length, before the gateway has read the end.
func TestOnlyASizedResponseEndsAfterItsFlow(t *testing.T) {
	f := (&Session{}).newFlow(t.Context(), rule.Request{}, event.Event{})
	f.cancel(nil)
	for _, sized := range []bool{true, false} {
		_, err := io.ReadAll(fromServer{source: strings.NewReader("whole"), flow: f, sized: sized})
		if (err == nil) != sized {
			t.Errorf("with sized = %v, it ends in %v", sized, err)
		}
	}
}
