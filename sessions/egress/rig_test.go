package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"atelier/guest/rpc"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

func TestMain(m *testing.M) {
	// The log's library never ends the goroutine that removes old files.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

// public is where every name leads unless a test says otherwise. Like all addresses here it is
// never dialled: the rig's dialer only records it, and connects to the test's own server.
const public = "203.0.113.7"

// rig is a gateway between a client that stands for the cage and a server on loopback.
type rig struct {
	testing.TB
	gateway *Gateway
	session *Session
	client  *http.Client
	origin  *authority
	// servers maps a port to the mock that answers at it.
	servers map[uint16]string
	pairs   net.Listener

	mu               sync.Mutex
	names            map[string]string
	lookedUp, dialed []string
	events           []event.Event
	paused           error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func rules(texts ...string) (parsed []rule.Rule) {
	for _, text := range texts {
		parsed = append(parsed, must(rule.Parse(text)))
	}
	return parsed
}

func allowing(texts ...string) Policy {
	return Policy{Rules: Entries("test", false, rules(texts...)...)}
}

// newRig serves handler at ports 80 and 443 of every name.
func newRig(t testing.TB, policy Policy, handler http.HandlerFunc) *rig {
	r := &rig{TB: t, origin: must(newAuthority()), servers: map[uint16]string{}, names: map[string]string{}}
	r.pairs = must(net.Listen("tcp", "127.0.0.1:0"))
	plain, secure := httptest.NewUnstartedServer(handler), httptest.NewUnstartedServer(handler)
	secure.EnableHTTP2, secure.Config.ErrorLog = true, quiet
	secure.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: r.certificate}
	plain.Start()
	secure.StartTLS()
	r.servers[80], r.servers[443] = plain.Listener.Addr().String(), secure.Listener.Addr().String()
	r.gateway = must(New(Options{
		Dial: r.dialMock, Resolve: r.resolveMock, Records: r,
		Emit:   func(e event.Event) { r.locked(func() { r.events = append(r.events, e) }) },
		Paused: func(string) (err error) { r.locked(func() { err = r.paused }); return err },
	}))
	r.open(policy)
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		r.session.Close(0)
		r.gateway.Close()
		plain.Close()
		secure.Close()
		_ = r.pairs.Close()
	})
	return r
}

func (r *rig) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	switch hello.ServerName {
	case "forged.test":
		return must(newAuthority()).leaf(hello.ServerName)
	case "misnamed.test":
		return r.origin.leaf("other.test")
	}
	return r.origin.leaf(hello.ServerName)
}

// open puts a new session in place of the rig's.
func (r *rig) open(policy Policy) {
	if r.session != nil {
		r.client.CloseIdleConnections()
		r.session.Close(0)
	}
	policy.Roots = []*x509.Certificate{r.origin.certificate}
	r.session, r.client = must(r.gateway.Open("1", policy)), r.newClient(false)
}

func trusting(authority *authority, name string) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: name}
	config.RootCAs.AddCert(authority.certificate)
	return config
}

func (r *rig) newClient(http2 bool) *http.Client {
	transport := &http.Transport{
		DialContext:     func(_ context.Context, _, address string) (net.Conn, error) { return r.connect(address), nil },
		TLSClientConfig: trusting(r.gateway.authority, ""), ForceAttemptHTTP2: http2, DisableCompression: true,
	}
	r.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// connect does what the guest does for a caged program's connection.
func (r *rig) connect(address string) *rpc.Conn {
	host, port, _ := net.SplitHostPort(address)
	return r.attempt(Attempt{Host: host, Port: must(rule.ParsePort(port)), Exe: "/usr/bin/curl", Local: host == "localhost"})
}

func (r *rig) attempt(attempt Attempt) *rpc.Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	near := must(net.Dial("tcp", r.pairs.Addr().String()))
	go r.session.Serve(rpc.NewConn(must(r.pairs.Accept())), attempt)
	_ = near.SetDeadline(time.Now().Add(time.Minute))
	return rpc.NewConn(near)
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) resolveMock(_ context.Context, host string) (addresses []netip.Addr, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lookedUp = append(r.lookedUp, host)
	for text := range strings.FieldsSeq(r.names[host]) {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	if addresses == nil {
		addresses = []netip.Addr{netip.MustParseAddr(public)}
	}
	return addresses, nil
}

func (r *rig) dialMock(ctx context.Context, address string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(address)
	var server string
	r.locked(func() { r.dialed, server = append(r.dialed, address), r.servers[must(rule.ParsePort(port))] })
	if server == "" {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", server)
}

// serveTCP answers each connection to a port with serve.
func (r *rig) serveTCP(port uint16, serve func(*net.TCPConn)) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r.Cleanup(func() { _ = listener.Close() })
	r.locked(func() { r.servers[port] = listener.Addr().String() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { serve(conn.(*net.TCPConn)); _ = conn.Close() }()
		}
	}()
}

// reply is a whole response.
type reply struct {
	status int
	header http.Header
	body   string
}

// send takes "METHOD URL", a body, and headers as "Name: value".
func (r *rig) send(line, body string, headers ...string) reply {
	method, url, _ := strings.Cut(line, " ")
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	response, err := r.client.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{response.StatusCode, response.Header, string(content)}
}

// expect sends a request, and checks its status and a part of the body.
func (r *rig) expect(status int, part, line, body string, headers ...string) reply {
	r.Helper()
	got := r.send(line, body, headers...)
	if got.status != status || !strings.Contains(got.body, part) {
		r.Errorf("%.200s %.200q: got %d %.400q, want %d with %q", line, headers, got.status, got.body, status, part)
	}
	return got
}

// raw sends bytes, shuts down its sending half, and returns all that comes back.
func (r *rig) raw(address, sent string) string {
	conn := r.connect(address)
	defer conn.Close()
	_, _ = io.WriteString(conn, sent)
	_ = conn.CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.locked(func() { r.Fatalf("waited in vain for %s; the events are %+v", what, r.events) })
		}
	}
}

// event waits for the record of something that has ended, as "VERDICT TARGET RULE".
func (r *rig) event(summary string) (found event.Event) {
	r.Helper()
	r.until(summary, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		at := slices.IndexFunc(r.events, func(e event.Event) bool {
			return fmt.Sprint(e.Verdict, " ", e.Target, " ", e.Rule) == summary && e.Action != "open"
		})
		if at >= 0 {
			found = r.events[at]
			r.events = slices.Delete(r.events, at, at+1)
		}
		return at >= 0
	})
	return found
}

// network returns what has been looked up and dialled since the last call.
func (r *rig) network() (used string) {
	r.locked(func() { used, r.lookedUp, r.dialed = strings.Join(append(r.lookedUp, r.dialed...), " "), nil, nil })
	return used
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if got != want {
		r.Errorf("got %.600q, want %.600q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// echo answers with the request as the server got it.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprintf(w, "%s %s %s %s\n", r.Proto, r.Method, r.Host, r.RequestURI)
	_ = r.Header.Write(w)
	_, _ = w.Write(body)
}
