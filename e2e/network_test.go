//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/vm"
)

// network is a project whose cages have ./netclient, and a site for them to reach.
type network struct {
	*project
	site *mock
	// next lets the site's stream of events go on.
	next chan struct{}
}

// TestNetwork shares one VM among all that concerns the gateway.
func TestNetwork(t *testing.T) {
	shared := newProject(t)
	shared.buildNetclient()
	shared.furnishRegistryClients()
	for _, tests := range [][]networkTest{streamTests, ruleTests, secretTests, registryTests, mappingTests, portTests, localhostTests} {
		for _, test := range tests {
			t.Run(test.name, func(t *testing.T) { test.run(newNetwork(shared.in(t))) })
		}
	}
}

type networkTest struct {
	name string
	run  func(*network)
}

func (p *project) buildNetclient() { p.buildForGuest("netclient", p.dir) }

// buildForGuest builds one of the programs beside the tests into a folder, and returns its path.
func (p *project) buildForGuest(name, dir string) string {
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(dir, name), "./"+name)
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+vm.GuestArch), os.Stderr
	p.check(build.Run())
	return filepath.Join(dir, name)
}

func newNetwork(p *project) *network {
	n, mux, rpc := &network{project: p, next: make(chan struct{})}, http.NewServeMux(), grpc.NewServer()
	healthpb.RegisterHealthServer(rpc, health.NewServer())
	mux.Handle("/grpc.health.v1.Health/", rpc)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello\n") })
	mux.HandleFunc("/late", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(1500 * time.Millisecond) // past the guest's first check that the program is still there
		_, _ = io.WriteString(w, "late")
	})
	mux.HandleFunc("/mirror", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Seen", r.Header.Get("Authorization"))
		_, _ = fmt.Fprintf(w, "%s|%s\n", r.Header.Get("Authorization"), body)
	})
	mux.Handle("/elsewhere", http.RedirectHandler("https://other.test/", http.StatusFound))
	mux.HandleFunc("/sse", n.serveEvents)
	mux.HandleFunc("/echo", serveEcho)
	n.site = p.serve(mux.ServeHTTP)
	// Every name leads to the site, so that not even a broken rule sends anything off this machine.
	p.settings(fmt.Sprintf("resolve = [\"*.test=%s\"]\nupstream_ca = [%q]\ntripwire = \"alert\"\n", n.site.address, n.site.ca))
	p.env = slices.Clone(p.env)
	return n
}

func (n *network) serveEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range 3 {
		_, _ = fmt.Fprintf(w, "data: %d\n", i)
		w.(http.Flusher).Flush()
		select {
		case <-n.next:
		case <-r.Context().Done():
			return
		}
	}
}

func serveEcho(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	for kind, message, err := conn.Read(r.Context()); err == nil; kind, message, err = conn.Read(r.Context()) {
		_ = conn.Write(r.Context(), kind, message) // a failure shows in the next read
	}
}

// dialogue is a running script that a test talks to.
type dialogue struct {
	*project
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func (p *project) converse(script string, flags ...string) *dialogue {
	p.Helper()
	d := &dialogue{project: p, cmd: p.command(bashArguments(script, flags)...)}
	stdout, err := d.cmd.StdoutPipe()
	p.check(err)
	d.input, err = d.cmd.StdinPipe()
	p.check(err)
	d.output, d.cmd.Stderr = bufio.NewReader(stdout), d.cmd.Stdout
	p.check(d.cmd.Start())
	p.Cleanup(func() { _, _ = d.cmd.Process.Kill(), d.cmd.Wait() })
	return d
}

// hear returns the next line that the script prints. Atelier's own words are left out.
func (d *dialogue) hear() string {
	d.Helper()
	line, err := d.output.ReadString('\n')
	d.check(err)
	if strings.HasPrefix(line, "atelier: ") {
		return d.hear()
	}
	return strings.TrimSpace(line)
}

func (d *dialogue) say(line string) {
	d.Helper()
	_, err := fmt.Fprintln(d.input, line)
	d.check(err)
}

// end closes the script's input, after which it has to succeed.
func (d *dialogue) end() {
	d.Helper()
	d.check(d.input.Close())
	rest, _ := io.ReadAll(d.output)
	if err := d.cmd.Wait(); err != nil {
		d.Fatalf("%v: %s", err, rest)
	}
}

func (p *project) egressState() control.EgressState {
	p.Helper()
	return p.state().Egress
}

// egressOf returns a line for each attempt that is recorded while do runs.
func (p *project) egressOf(do func()) string {
	p.Helper()
	return egressLines(p.eventsOf(event.Egress, do))
}

func egressLines(events []event.Event) string {
	var lines strings.Builder
	for _, e := range events {
		if e.Kind == event.Egress && e.Session != "" {
			fmt.Fprintln(&lines, e.Verdict, e.Protocol, e.Target, filepath.Base(e.Exe), e.Rule)
		}
	}
	return lines.String()
}

// lines returns what has reached a mock, a line each.
func (m *mock) lines() string {
	var lines []string
	requests, _ := m.seen()
	for _, r := range requests {
		lines = append(lines, r.Method+" "+r.Host+r.URL.EscapedPath())
	}
	return strings.Join(lines, "\n")
}

func (p *project) descriptors() int {
	p.Helper()
	total := 0
	for _, pid := range p.processes() {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // a helper may have ended
		total += len(open)
	}
	return total
}
