package egress

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"atelier/sessions/egress/rule"

	"github.com/coder/websocket"
)

// otherPause is another session's pause, which begins while the gateway dials.
type otherPause struct {
	begun, over atomic.Bool
	ended       chan struct{}
	// noticed is signalled when something is about to wait for the pause's end.
	noticed chan struct{}
}

func pauseDuringDial(r *rig) *otherPause {
	p := &otherPause{ended: make(chan struct{}), noticed: make(chan struct{}, 100)}
	r.gateway.options.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		p.begun.Store(true)
		return r.dialMock(ctx, address)
	}
	r.gateway.options.Waiting = func() <-chan struct{} {
		if !p.begun.Load() || p.over.Load() {
			return nil
		}
		p.noticed <- struct{}{}
		return p.ended
	}
	return p
}

func (p *otherPause) end() {
	p.over.Store(true)
	close(p.ended)
}

func TestARequestThatIsBeingDialledWaitsOutAPause(t *testing.T) {
	var pause *otherPause
	r := newRig(t, allowing("ok.test"), func(w http.ResponseWriter, _ *http.Request) {
		if !pause.over.Load() {
			w.WriteHeader(http.StatusConflict)
		}
	})
	pause = pauseDuringDial(r)
	answered := make(chan reply, 1)
	go func() { answered <- r.send("GET https://ok.test/", "") }()
	r.until("the request waits", func() bool { return len(pause.noticed) > 0 })
	pause.end()
	r.equal((<-answered).status, http.StatusOK)
}

func TestARequestThatGivesUpDuringAPauseIsNeverSent(t *testing.T) {
	var arrived atomic.Int32
	r := newRig(t, allowing("ok.test"), func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	pause := pauseDuringDial(r)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go func() {
		if response, err := r.client.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, "https://ok.test/", nil))); err == nil {
			_ = response.Body.Close()
		}
	}()
	r.until("the request waits", func() bool { return len(pause.noticed) > 0 })
	giveUp()
	r.until("its end", func() bool { return len(r.verdicts()) > 0 })
	pause.end()
	r.expect(http.StatusOK, "", "GET https://ok.test/later", "")
	r.equal(arrived.Load(), int32(1))
}

func TestWhatAConnectionSendsWaitsOutAPause(t *testing.T) {
	r := newRig(t, allowing("tcp://ok.test:7"), echo)
	pause := pauseDuringDial(r)
	r.serveTCP(7, func(conn *net.TCPConn) {
		_, _ = conn.Read(make([]byte, 100))
		if pause.over.Load() {
			_, _ = conn.Write([]byte("after the pause"))
		}
	})
	answered := make(chan string, 1)
	go func() { answered <- r.raw("ok.test:7", "hello") }()
	r.until("the bytes wait", func() bool { return len(pause.noticed) > 0 })
	pause.end()
	r.equal(strings.Contains(<-answered, "after the pause"), true)
}

func TestAWebSocketsMessageWaitsOutAPause(t *testing.T) {
	var pause *otherPause
	r := newRig(t, allowing("ok.test"), func(w http.ResponseWriter, request *http.Request) {
		conn := must(websocket.Accept(w, request, nil))
		defer conn.Close(websocket.StatusNormalClosure, "")
		_, _, _ = conn.Read(request.Context())
		_ = conn.Write(request.Context(), websocket.MessageText, fmt.Append(nil, "after the pause: ", pause.over.Load()))
	})
	pause = pauseDuringDial(r)
	pause.over.Store(true)                                                                                      // for the handshake
	conn, _, err := websocket.Dial(t.Context(), "wss://ok.test/", &websocket.DialOptions{HTTPClient: r.client}) //nolint:bodyclose // the library's
	r.equal(err, nil)
	defer conn.Close(websocket.StatusNormalClosure, "")
	pause.over.Store(false)
	r.equal(conn.Write(t.Context(), websocket.MessageText, []byte("hello")), nil)
	r.until("the message waits", func() bool { return len(pause.noticed) > 0 })
	pause.end()
	_, answer, _ := conn.Read(t.Context())
	r.equal(string(answer), "after the pause: true")
}

func TestAnAddressThatIsDeniedDuringItsDialGetsNothing(t *testing.T) {
	var arrived atomic.Int32
	r := newRig(t, allowing("ok.test"), func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	r.gateway.options.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		r.gateway.SetLastingRules(Entries("test", true, must(rule.Parse(address))))
		return r.dialMock(ctx, address)
	}
	r.equal(r.send("GET https://ok.test/", "").status, http.StatusForbidden)
	r.equal(arrived.Load(), int32(0))
}

func TestNoInspectorRunsDuringAPauseOrForWhatIsDenied(t *testing.T) {
	var inspected atomic.Int32
	policy := allowing("ok.test")
	policy.Rules = append(policy.Rules, Entries("test", true, must(rule.Parse("ok.test/denied")))...)
	policy.Inspectors = []Inspector{func(rule.Request, *http.Request) Inspection {
		inspected.Add(1)
		return Inspection{}
	}}
	r := newRig(t, policy, echo)
	pause := pauseDuringDial(r)
	r.expect(http.StatusForbidden, "denied", "GET https://ok.test/denied", "")
	pause.begun.Store(true)
	answered := make(chan reply, 1)
	go func() { answered <- r.send("GET https://ok.test/", "") }()
	r.until("the request waits", func() bool { return len(pause.noticed) > 0 })
	r.equal(inspected.Load(), int32(0))
	pause.end()
	r.equal((<-answered).status, http.StatusOK)
	r.equal(inspected.Load(), int32(1))
}
