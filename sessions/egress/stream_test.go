package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"atelier/guest/rpc"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// eachWay runs a test for ok.test with and without a secret bound to it.
func eachWay(t *testing.T, handler http.HandlerFunc, test func(*rig)) {
	for name, policy := range map[string]Policy{"plain": allowing("ok.test"), "bound": bound("TOKEN@ok.test")} {
		t.Run(name, func(t *testing.T) { test(newRig(t, policy, handler)) })
	}
}

func TestEventsArriveAsTheyAreSent(t *testing.T) {
	read := make(chan struct{})
	eachWay(t, func(w http.ResponseWriter, _ *http.Request) {
		for i := range 3 {
			_, _ = fmt.Fprintf(w, "data: %d\n", i)
			w.(http.Flusher).Flush()
			<-read
		}
	}, func(r *rig) {
		for major, client := range map[int]*http.Client{1: r.client, 2: r.newClient(true)} {
			response := must(client.Get("https://ok.test/sse")) //nolint:bodyclose // closed below
			r.equal(response.ProtoMajor, major)
			lines := bufio.NewReader(response.Body)
			for i := range 3 {
				r.equal(must(lines.ReadString('\n')), fmt.Sprintf("data: %d\n", i))
				read <- struct{}{}
			}
			r.equal(string(must(io.ReadAll(lines))), "")
			_ = response.Body.Close()
		}
	})
}

// The clock here is simulated, so the silence takes no time.
func TestStreamsSurviveAnHourOfSilence(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			origin, accepted := must(newAuthority()), newHandoff()
			server := &http.Server{ //nolint:gosec // a mock
				TLSConfig: &tls.Config{Certificates: []tls.Certificate{*must(origin.leaf("ok.test"))}},
				Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					for _, text := range []string{"late ", "later"} {
						time.Sleep(time.Hour)
						_, _ = io.WriteString(w, text)
						w.(http.Flusher).Flush()
					}
				}),
			}
			go func() { _ = server.ServeTLS(accepted, "", "") }()
			r := &rig{TB: t}
			options := Options{Resolve: r.resolveMock, Emit: discard, Dial: func(context.Context, string) (net.Conn, error) {
				near, far := net.Pipe()
				accepted.offer(far)
				return near, nil
			}}
			policy := allowing("ok.test")
			policy.Roots = append(policy.Roots, origin.certificate)
			gateway := must(New(options))
			session := must(gateway.Open("1", policy))
			transport := &http.Transport{ForceAttemptHTTP2: http2, TLSClientConfig: trusting(gateway.authority, ""), DialContext: func(context.Context, string, string) (net.Conn, error) {
				near, far := net.Pipe()
				go session.Serve(rpc.NewConn(far), Attempt{Host: "ok.test", Port: 443})
				return rpc.NewConn(near), nil
			}}
			response := must((&http.Client{Transport: transport}).Get("https://ok.test/")) //nolint:bodyclose // closed below
			r.equal(string(must(io.ReadAll(response.Body))), "late later")
			_ = response.Body.Close()
			session.Close(0)
			gateway.Close()
			_ = server.Close()
			time.Sleep(time.Hour)
		})
	}
}

func TestWebSocket(t *testing.T) {
	eachWay(t, func(w http.ResponseWriter, r *http.Request) {
		conn := must(websocket.Accept(w, r, nil))
		defer func() { _ = conn.CloseNow() }()
		conn.SetReadLimit(-1)
		for kind, message, err := conn.Read(r.Context()); err == nil; kind, message, err = conn.Read(r.Context()) {
			_ = conn.Write(r.Context(), kind, message)
		}
	}, func(r *rig) {
		ctx := r.Context()
		conn, _, err := websocket.Dial(ctx, "wss://ok.test/echo", &websocket.DialOptions{HTTPClient: r.client}) //nolint:bodyclose // the library's
		must(conn, err).SetReadLimit(-1)
		for _, message := range [][]byte{[]byte("hello"), bytes.Repeat([]byte("x"), 1<<20)} {
			r.equal(conn.Write(ctx, websocket.MessageBinary, message), nil)
			_, echoed, err := conn.Read(ctx)
			r.equal(bytes.Equal(must(echoed, err), message), true)
		}
		conn.CloseRead(ctx)
		r.equal(conn.Ping(ctx), nil)
		r.until("one open connection", func() bool { return len(r.gateway.Flows()) == 1 })
		_ = conn.Close(websocket.StatusNormalClosure, "")
		e := r.event("allow ok.test:443 ok.test")
		r.equal(e.Status == 101 && e.Sent > 1<<20 && e.Received > 1<<20, true)
	})
}

func TestGRPCKeepsItsTrailers(t *testing.T) {
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	eachWay(t, server.ServeHTTP, func(r *rig) {
		conn := must(grpc.NewClient("passthrough:///ok.test:443", grpc.WithTransportCredentials(credentials.NewTLS(trusting(r.gateway.authority, ""))),
			grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) { return r.connect(address), nil })))
		defer conn.Close()
		client := healthpb.NewHealthClient(conn)
		r.equal(must(client.Check(r.Context(), &healthpb.HealthCheckRequest{})).GetStatus(), healthpb.HealthCheckResponse_SERVING)
		_, err := client.Check(r.Context(), &healthpb.HealthCheckRequest{Service: "none"})
		r.equal(status.Code(err), codes.NotFound)
	})
}

func TestHTTP2ClientReachesAnHTTP1Server(t *testing.T) {
	r := newRig(t, allowing("ok.test:8443"), echo)
	r.serveTCP(8443, func(conn *net.TCPConn) {
		inside := tls.Server(conn, &tls.Config{GetCertificate: r.certificate})
		_, _ = fmt.Fprint(inside, "HTTP/1.0 200 OK\r\n\r\n", must(http.ReadRequest(bufio.NewReader(inside))).Proto)
		_ = inside.Close()
	})
	r.client = r.newClient(true)
	r.expect(200, "HTTP/1.1", "GET https://ok.test:8443/", "")
}

func TestHalfClosedProgramGetsItsLateReply(t *testing.T) {
	r := newRig(t, allowing("http://ok.test", "tcp://db.test:7"), func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(50 * time.Millisecond)
		_, _ = io.WriteString(w, "late")
	})
	r.serveTCP(7, func(conn *net.TCPConn) { _, _ = conn.Write(must(io.ReadAll(conn))) })
	r.equal(strings.HasSuffix(r.raw("ok.test:80", "GET / HTTP/1.1\r\nHost: ok.test\r\n\r\n"), "\r\n\r\nlate"), true)
	r.equal(r.raw("db.test:7", "all of it"), "all of it")
	e := r.event("allow db.test:7 tcp://db.test:7")
	r.equal(e.Sent+e.Received, int64(18))
}

func TestCutResponseDoesNotPassForAWholeOne(t *testing.T) {
	r := newRig(t, allowing("ok.test"), func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	for _, r.client = range []*http.Client{r.client, r.newClient(true)} {
		r.equal(r.send("GET https://ok.test/", "").status, 0)
	}
}
