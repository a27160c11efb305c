//go:build linux

package e2e

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"atelier/guest/rpc"
	"atelier/sessions"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// zone is a gateway's whole network. It has SRV and TXT records for every name, and dials nothing.
type zone struct {
	mu    sync.Mutex
	asked []string
}

var errNoNetwork = errors.New("this gateway has no network")

func (z *zone) note(what string) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.asked = append(z.asked, what)
}

// seen returns what has been looked up or dialled since it was last called.
func (z *zone) seen() string {
	z.mu.Lock()
	defer z.mu.Unlock()
	asked := z.asked
	z.asked = nil
	return strings.Join(slices.Compact(asked), " ")
}

func (z *zone) dial(_ context.Context, address string) (net.Conn, error) {
	z.note(address)
	return nil, errNoNetwork
}

func (z *zone) resolve(_ context.Context, host string) ([]netip.Addr, error) {
	z.note(host)
	return nil, errNoNetwork
}

func (z *zone) LookupSRV(_ context.Context, _, _, name string) (string, []*net.SRV, error) {
	z.note(name)
	return "", []*net.SRV{{Target: "shard.db.test.", Port: 27017, Priority: 1, Weight: 2}}, nil
}

// LookupTXT gives more than fits in a datagram.
func (z *zone) LookupTXT(_ context.Context, name string) ([]string, error) {
	z.note(name)
	return []string{"replicaSet=a", strings.Repeat("k", 2000)}, nil
}

func TestLongNamesAndRecords(t *testing.T) {
	inLongRun(t)
	p := newProject(t)
	p.settings(`tripwire = "alert"`)
	project, err := p.dirs().Project(p.dir)
	p.check(err)
	z := new(zone)
	stop, err := sessions.ServeInBackground(context.Background(), sessions.Options{
		Project: project, SelfTest: true, Network: &egress.Options{Dial: z.dial, Resolve: z.resolve, Records: z},
	})
	p.check(err)
	stop = sync.OnceValue(stop)
	t.Cleanup(func() { p.check(stop()) })
	run := func(script string, offline bool, allowed ...string) string {
		request := control.StartRequest{Command: []string{"bash", "-c", "exec 2>&1; " + script}}
		request.Egress = control.EgressOptions{Environ: []string{"PATH=" + os.Getenv("PATH")}, Offline: offline}
		for _, text := range allowed {
			r, err := rule.Parse(text)
			p.check(err)
			request.Egress.Allow = append(request.Egress.Allow, r)
		}
		return p.outputOf(p.client(), request)
	}

	first := run(`python3 -c 'import ipaddress, socket; a = socket.gethostbyname("ok.test"); print(a, ipaddress.ip_address(a).is_global)'`, false)
	address, global, _ := strings.Cut(first, " ")
	p.equal(global, "True")
	// Each cage hands out the same addresses, so this rule names the one that ok.test would get.
	run("curl -s http://ok.test http://"+address, false, "http://ok.test", "http://"+address)
	p.equal(z.seen(), "ok.test "+address+":80")

	const queries = `node -e 'const dns = require("dns").promises, refused = e => console.log(e.code);
		dns.resolveSrv("_mongodb._tcp.db.test").then(([r]) => console.log(r.name, r.port, r.priority, r.weight), refused)
		.then(() => dns.resolveTxt("db.test")).then(([a, b]) => console.log(a[0], b.join("").length), refused)'`
	p.equal(run(queries, false, "tcp://db.test:27017"), "shard.db.test 27017 1 2\nreplicaSet=a 2000")
	p.equal(z.seen(), "_mongodb._tcp.db.test. db.test.")
	p.equal(run(queries, false, "tcp://*.test:27017"), "ENODATA\nENODATA")
	p.equal(run(queries, true, "tcp://db.test:27017"), "ENODATA\nENODATA")
	p.equal(z.seen(), "")

	p.check(stop())
	p.contains(egressLines(p.events()), "allow dns _mongodb._tcp.db.test node tcp://db.test:27017", "allow dns db.test node tcp://db.test:27017",
		"deny dns _mongodb._tcp.db.test node default", "deny dns db.test node offline")
}

// The tool refuses a name unless ipaddr.js takes its address for a public one.
func TestLongGeminiFetchesAPage(t *testing.T) {
	inLongRun(t)
	p, _ := withAgent(t, "GEMINI_API_KEY")
	server := p.serve(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		part := object{"text": lastWords}
		switch {
		case r.Host == "ok.test":
			_, _ = io.WriteString(w, "hello")
			return
		case bytes.Contains(body, []byte(`"name":"web_fetch"`)) && !bytes.Contains(body, []byte(`"functionResponse"`)):
			part = object{"functionCall": object{"name": "web_fetch", "args": object{"prompt": "Read https://ok.test/page"}}}
		}
		answer := object{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}
		if strings.Contains(r.URL.Path, ":stream") {
			stream(w, answer)
		} else {
			_, _ = io.WriteString(w, encoded(answer))
		}
	})
	// The vendor may not fetch the page, so the tool does it itself.
	p.must(append(server.as(vendorHosts...), server.allowed("ok.test", "gemini", "--model", "gemini-2.5-pro", "-p", "Read the page.")...)...)
	p.contains(server.lines(), "GET ok.test/page")
}

// outputOf runs a session on a workstation in this process, and returns its trimmed output.
func (p *project) outputOf(client control.Client, request control.StartRequest) string {
	p.Helper()
	_, stream, err := control.Run.Open(p.Context(), client, request)
	p.check(err)
	defer stream.Close()
	var output strings.Builder
	for kind, payload, err := stream.ReadFrame(); kind != rpc.Message; kind, payload, err = stream.ReadFrame() {
		p.check(err)
		output.Write(payload)
	}
	return strings.TrimSpace(output.String())
}
