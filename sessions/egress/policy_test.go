package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

func TestDeniedNameIsNeverLookedUp(t *testing.T) {
	r := newRig(t, Policy{}, echo)
	r.expect(403, "atelier allow 'GET,HEAD canary.no.test'\n", "GET https://canary.no.test/x", "")
	r.expect(403, "atelier allow 'POST =http://canary.no.test/'\n", "POST http://canary.no.test/", "data")
	r.equal(r.raw("canary.no.test:22", "SSH-2.0-client\r\n"), "")
	e := r.event("deny canary.no.test:443 default")
	r.equal(fmt.Sprint(e.Session, e.Exe, e.Method, e.Path, e.Status), "1/usr/bin/curlGET/x403")
	r.event("deny canary.no.test:80 default")
	r.event("deny canary.no.test:22 default")
	r.equal(r.network(), "")
}

func TestRuleCoversOneHostAndPort(t *testing.T) {
	r := newRig(t, allowing("ok.test:443", "*.ok.test:443"), echo)
	for _, host := range []string{"ok.test:9999", "notok.test", "ok.test.no.test"} {
		r.expect(403, "no rule", "GET https://"+host+"/", "")
	}
	r.equal(r.raw("no.test\x00.ok.test:443", "GET / HTTP/1.0\r\n\r\n"), "")
	r.event(`deny "no.test\x00.ok.test":443 protocol`)
	r.expect(403, "Host header", "GET https://ok.test/", "", "Host: no.test")
	r.expect(403, "Host header", "GET https://ok.test/", "", "Host: a.ok.test")
	r.equal(r.network(), "")
	r.expect(200, "GET ok.test /", "GET https://OK.TEST./", "")
	r.equal(r.network(), "ok.test "+public+":443")
}

func TestPathsAreJudgedStrictlyAndForwardedUnchanged(t *testing.T) {
	policy := allowing("GET http://ok.test/docs")
	policy.Rules = append(policy.Rules, Entries("test", true, rules("http://ok.test/docs/private")...)...)
	r := newRig(t, policy, echo)
	get := func(path string) string { return r.raw("ok.test:80", "GET "+path+" HTTP/1.1\r\nHost: ok.test\r\n\r\n") }
	for _, path := range []string{"/docs", "/docs/a%2Fb//c?x=%zz;y&&z", "/docs/%7e|{x}", "/d%6fcs/é"} {
		if got := get(path); !strings.Contains(got, "GET ok.test "+path+"\n") {
			t.Errorf("%s arrived as %q", path, got)
		}
	}
	for _, path := range []string{"/docsx", "/docs/../x", "/docs/%2e%2e/x", "/docs/%252e%252e/x", "//docs", `/docs/..\x`, "/docs//private", "/docs/PRIVATE;x/y", "http://no.test/docs"} {
		if got := get(path); !strings.HasPrefix(got, "HTTP/1.1 403") {
			t.Errorf("%s got %q", path, got)
		}
	}
	r.expect(403, "no rule", "POST http://ok.test/docs", "")
	r.expect(403, "no rule", "GET http://ok.test/docs", "a body")
	r.expect(403, "no rule", "GET http://ok.test/docs", "", "X-HTTP-Method-Override: DELETE")
}

func TestSpecialAddressesAreNotDialled(t *testing.T) {
	original := interfaceAddresses
	t.Cleanup(func() { interfaceAddresses = original })
	interfaceAddresses = func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP("203.0.113.99")}}, nil }
	r := newRig(t, allowing("ok.test"), echo)
	for address := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 ::1 0.0.0.0 :: 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254
		100.100.100.200 168.63.129.16 fd00:ec2::254 fe80::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:a9fe:a9fe:: 224.0.0.1 203.0.113.99`) {
		r.locked(func() { r.names["ok.test"] = address })
		r.expect(403, "--resolve", "GET https://ok.test/", "")
		r.event("deny ok.test:443 address")
		r.equal(r.network(), "ok.test")
	}
	r.locked(func() { r.names["ok.test"] = "10.0.0.1 " + public })
	r.expect(200, "", "GET https://ok.test/", "")
	r.equal(r.network(), "ok.test "+public+":443")

	r.locked(func() { r.names["ok.test"] = "10.0.0.1" })
	r.open(allowing("ok.test", "10.0.0.1"))
	r.expect(200, "", "GET https://ok.test/", "")
	r.equal(r.network(), "ok.test 10.0.0.1:443")
	r.session.Edit(func(own []Entry) []Entry { return own[:1] })
	r.expect(403, "private", "GET https://ok.test/", "") // not even on the connection that was kept

	routed := allowing("ok.test")
	routed.Routes = []rule.Route{{Host: "ok.test", To: netip.MustParseAddrPort("127.0.0.1:443")}, {Host: "no.test", To: netip.MustParseAddrPort("127.0.0.1:443")}}
	r.open(routed)
	r.network()
	r.expect(200, "", "GET https://ok.test/", "")
	r.expect(403, "no rule", "GET https://no.test/", "")
	r.equal(r.network(), "127.0.0.1:443")
}

// stream opens a response that the server keeps open, and returns what ends it.
func (r *rig) stream(url string) <-chan error {
	response := must(r.client.Get(url)) //nolint:bodyclose // closed below
	body, ended := bufio.NewReader(response.Body), make(chan error, 1)
	r.equal(must(body.ReadString('\n')), "first\n")
	go func() {
		_, err := io.Copy(io.Discard, body)
		ended <- errors.Join(err, response.Body.Close())
	}()
	return ended
}

func endless(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, "first\n")
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

func TestRevokingCutsWhatIsOpen(t *testing.T) {
	r := newRig(t, Policy{}, endless)
	r.serveTCP(5432, func(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) })
	commonRules := Entries("saved", false, rules("a.test", "b.test", "c.test", "tcp://db.test:5432")...)
	r.gateway.SetLastingRules(commonRules)
	a, b, c, database := r.stream("https://a.test/"), r.stream("https://b.test/"), r.stream("https://c.test/"), r.connect("db.test:5432")
	defer database.Close()
	must(database.Write([]byte("x")))
	must(database.Read(make([]byte, 1)))

	r.gateway.SetLastingRules(append(Entries("saved", true, rules("b.test")...), commonRules[1:3]...))
	_, err := database.Read(make([]byte, 1))
	// None of the three may look finished.
	r.equal(<-a != nil, true)
	r.equal(<-b != nil, true)
	r.equal(errors.Is(err, io.ErrUnexpectedEOF), true)
	r.equal(r.event("deny a.test:443 revoked").DenyRule, false)
	r.equal(r.event("deny b.test:443 b.test").DenyRule, true)
	r.event("deny db.test:5432 revoked")
	r.equal(len(c), 0)
	r.equal(fmt.Sprint(r.gateway.Rules()), "[{deny b.test saved  0} {allow b.test saved  1} {allow c.test saved  1}]")

	r.locked(func() { r.paused = errors.New("work is paused") })
	r.gateway.CutAll("work is paused")
	r.equal(<-c != nil, true)
	r.expect(403, "work is paused", "GET https://c.test/", "")
}

func TestOfflineOpensNothing(t *testing.T) {
	policy := allowing("ok.test", "tcp://db.test:5432")
	policy.Offline, policy.HostPorts = true, []uint16{80}
	r := newRig(t, policy, echo)
	r.expect(403, "offline", "GET https://ok.test/", "")
	r.equal(r.raw("db.test:5432", "x")+r.raw("localhost:80", "x"), "")
	r.event("deny db.test:5432 offline")
	r.event("deny localhost:80 offline")
	r.equal(r.network(), "")
}

func TestHostPortIsOnePort(t *testing.T) {
	r := newRig(t, Policy{HostPorts: []uint16{5432}}, echo)
	r.serveTCP(5432, func(conn *net.TCPConn) { _, _ = io.WriteString(conn, "ready") })
	r.equal(r.raw("localhost:5432", ""), "ready")
	r.equal(r.network(), "127.0.0.1:5432")
	// A guest that is root can claim any port, and any name with it.
	r.expect(403, "no rule", "GET http://localhost/", "")
	conn := r.attempt(Attempt{Host: "no.test", Port: 5432, Local: true})
	defer conn.Close()
	r.equal(string(must(io.ReadAll(conn)))+r.network(), "ready127.0.0.1:5432")
}

func TestRoutineIsRefusedUnasked(t *testing.T) {
	r := newRig(t, Policy{Routine: rules("telemetry.test")}, echo)
	r.gateway.SetAttended(true)
	r.expect(403, "no rule", "POST https://telemetry.test/", "x")
	r.equal(r.event("deny telemetry.test:443 default").Routine, true)
}

func TestLimits(t *testing.T) {
	r := newRig(t, allowing("http://ok.test"), echo)
	r.expect(200, "", "GET http://ok.test/", "", "Big: "+strings.Repeat("x", MaxHeaderBytes-200))
	r.expect(431, "limit of 64 KiB", "GET http://ok.test/", "", "Big: "+strings.Repeat("x", MaxHeaderBytes))
	r.equal(strings.HasPrefix(r.raw("ok.test:80", "GET / HTTP/1.1\r\nBig: "+strings.Repeat("x", 1<<20)), "HTTP/1.1 431"), true)
	r.event("deny ok.test:80 protocol")

	r.open(allowing("http://ok.test"))
	count := func() (open int) {
		r.gateway.mu.Lock()
		defer r.gateway.mu.Unlock()
		return r.gateway.connections
	}
	var idle []net.Conn
	for range MaxSessionConnections {
		idle = append(idle, r.connect("ok.test:80"))
	}
	r.until("all to be open", func() bool { return count() == MaxSessionConnections })
	r.expect(429, "limit of 2048 open connections", "GET http://ok.test/", "", "Connection: close")
	for _, conn := range idle {
		_ = conn.Close()
	}
	r.until("all to be freed", func() bool { return count() == 0 })
	r.expect(200, "", "GET http://ok.test/", "")
}

func TestUpstreamProxy(t *testing.T) {
	policy := allowing("ok.test", "http://ok.test", "inside.test", "tcp://db.test:80", "private.test", "http://private.test", "made-up.test")
	policy.Proxy.HTTPSProxy, policy.Proxy.HTTPProxy, policy.Proxy.NoProxy = "http://me:word@proxy.test:3128", "proxy.test:3128", "inside.test"
	r := newRig(t, policy, echo)
	asked := make(chan string, 8)
	r.serveTCP(3128, func(conn *net.TCPConn) {
		request := must(http.ReadRequest(bufio.NewReader(conn)))
		asked <- request.Method + " " + request.RequestURI + " " + request.Header.Get("Proxy-Authorization")
		if _, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\n"); request.Method == http.MethodConnect {
			var address string
			r.locked(func() { address = r.servers[443] })
			server := must(net.Dial("tcp", address))
			go func() { _, _ = io.Copy(server, conn); _ = server.Close() }()
			_, _ = io.Copy(conn, server)
		}
	})
	r.equal(strings.Contains(r.expect(200, "GET ok.test /", "GET https://ok.test/", "").body, "Proxy-"), false)
	r.equal(<-asked, "CONNECT ok.test:443 Basic bWU6d29yZA==")
	r.expect(200, "", "GET http://ok.test/a", "")
	r.equal(<-asked, "GET http://ok.test/a ")
	r.raw("ok.test:80", "GET /a|b HTTP/1.0\r\n\r\n")
	r.equal(strings.HasPrefix(<-asked, "GET http://ok.test/a"), true)
	r.expect(403, "no rule", "GET https://no.test/", "")
	r.equal(r.network(), "ok.test proxy.test:3128 proxy.test:3128 proxy.test:3128")
	r.locked(func() { r.names["private.test"], r.names["made-up.test"] = "10.0.0.1", "198.18.0.5" })
	r.expect(403, "a private address", "GET https://private.test/", "")
	r.expect(403, "a private address", "GET http://private.test/", "")
	r.equal(r.network(), "private.test")
	r.expect(200, "", "GET https://made-up.test/", "")
	r.equal(r.network(), "made-up.test proxy.test:3128")
	r.expect(200, "", "GET https://inside.test/", "")
	r.equal(r.network(), "inside.test "+public+":443")
}

func TestCloseWaitsForAConnectionThatTrailsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recorded atomic.Int32
		gateway := must(New(Options{Emit: func(event.Event) { recorded.Add(1) }}))
		defer gateway.Close()
		session := must(gateway.Open("1", Policy{}))
		const late = time.Second / 3
		time.AfterFunc(late, func() {
			_, far := net.Pipe()
			session.Serve(rpc.NewConn(far), Attempt{Host: "no port.test"})
		})
		began := time.Now()
		session.Close(1)
		if waited := time.Since(began); waited != late || recorded.Load() != 1 {
			t.Errorf("Close took %v, and %d events were recorded", waited, recorded.Load())
		}

		began = time.Now()
		must(gateway.Open("2", Policy{})).Close(1)
		if waited := time.Since(began); waited != arrivalTime {
			t.Errorf("Close waited %v for a connection that never came", waited)
		}
	})
}

func TestCloseEndsADialThatHangs(t *testing.T) {
	r := newRig(t, allowing("ok.test"), echo)
	dialling, ended := make(chan struct{}), make(chan error, 1)
	r.gateway.options.Dial = func(ctx context.Context, _ string) (net.Conn, error) {
		close(dialling)
		<-ctx.Done()
		ended <- ctx.Err()
		return nil, ctx.Err()
	}
	conn := r.connect("ok.test:443")
	must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: ok.test\r\n\r\n"))
	<-dialling
	r.equal(conn.Close(), nil)
	r.session.Close(1)
	r.equal(<-ended, context.Canceled)
}
