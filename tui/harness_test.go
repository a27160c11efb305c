//go:build linux

package tui

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	tea "charm.land/bubbletea/v2"

	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/scratch"
	"atelier/sessions/sessionstest"
	"atelier/vm/vmtest"
)

// rig is the real workstation on an in-memory machine, and the first window that is opened on it.
// Its sessions have ids from "1". A shell, vim, coder or tester prints "NAME$ ", and then only reads.
type rig struct {
	*sessionstest.Workstation
	*window
	t *testing.T
	// moreEnviron is added to the variables of each client.
	moreEnviron []string

	mu     sync.Mutex
	unread map[string]string // what each session's program has read and the test has not checked
	opens  chan struct{}     // no cage opens until this is closed
}

// mockHosts answer every request with 200. No other host can be reached, but for the model's.
var mockHosts = []string{"a.test", "b.test", "c.test", "d.test", "npm.test", "registry.npmjs.org"}

// newRig starts a workstation, with no window yet.
func newRig(t *testing.T, options sessionstest.Options) *rig {
	t.Helper()
	r := &rig{t: t, unread: map[string]string{}}
	options.Services = scratch.Services{"api.anthropic.com": http.HandlerFunc(playModel)}
	for _, host := range mockHosts {
		options.Services[host] = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	}
	if options.Hypervisor == nil {
		options.Hypervisor = &vmtest.Hypervisor{}
	}
	options.Hypervisor.Programs = map[string]vmtest.Program{"bash": r.run, "vim": r.run, "coder": r.run, "tester": r.run}
	options.Hypervisor.OnCall = r.delayStart
	r.Workstation = sessionstest.Start(t, options)
	return r
}

// shell opens the interface on a new shell, in an empty project.
func shell(t *testing.T, cols, rows int) *rig {
	t.Helper()
	return newRig(t, sessionstest.Options{}).openShell(cols, rows)
}

func (r *rig) openShell(cols, rows int) *rig {
	r.t.Helper()
	r.open(cols, rows, Options{Start: r.request()}).see("shell$")
	return r
}

// open opens a window. Its user is called "me" unless the options say otherwise.
func (r *rig) open(cols, rows int, options Options, program ...tea.ProgramOption) *window {
	options.Client = r.Client
	options.Defaults = *r.request()
	if options.Name == "" {
		options.Name = "me"
	}
	w := openWindow(r.t, cols, rows, options, program...)
	if r.window == nil {
		r.window = w
	}
	return w
}

// request is for a session on a terminal. Its client has no PATH, so none of this machine's
// package managers is asked for its settings.
func (r *rig) request(command ...string) *control.StartRequest {
	request := r.Request(command...)
	request.Terminal = &control.Size{Cols: 80, Rows: 24}
	request.Egress.Environ = slices.DeleteFunc(request.Egress.Environ, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") })
	request.Egress.Environ = append(request.Egress.Environ, r.moreEnviron...)
	return &request
}

func (r *rig) run(p *vmtest.Process) int {
	name := path.Base(p.Request.Command[0])
	fmt.Fprint(p.Stdout, strings.Replace(name, "bash", "shell", 1), "$ ")
	_, _ = io.Copy(writerFunc(func(input []byte) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unread[p.Request.Session] += string(input)
	}), p.Stdin)
	return 0
}

// stallStarts keeps sessions starting until the function that it returns is called. They wait where
// they ask the guest whether a setup command has run, which is a step that can be cancelled.
func (r *rig) stallStarts() (resume func()) {
	r.Hypervisor.SkipSetup()
	r.check(os.WriteFile(r.Project.Dirs.SettingsFile(), []byte(`setup = "true"`), 0o600))
	opens := make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.opens = opens
	return func() { close(opens) }
}

func (r *rig) delayStart(ctx context.Context, call vmtest.Call) error {
	r.mu.Lock()
	opens := r.opens
	r.mu.Unlock()
	if opens == nil || call.Method != string(wire.FillHome) {
		return nil
	}
	select {
	case <-opens:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// process waits for a session's command to run.
func (r *rig) process(id string) *vmtest.Process {
	r.t.Helper()
	guest := r.Guest()
	r.until("the command of session "+id, func() bool { return guest.Process(id) != nil })
	return guest.Process(id)
}

func (r *rig) print(id, output string) {
	r.t.Helper()
	_, err := io.WriteString(r.process(id).Stdout, output)
	r.check(err)
}

// read waits for a session's program to have read exactly this since the last call.
func (r *rig) read(id, want string) {
	r.t.Helper()
	got := ""
	r.until(fmt.Sprintf("input %q", want), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		got += r.unread[id]
		delete(r.unread, id)
		return len(got) >= len(want)
	})
	if got != want {
		r.t.Fatalf("session %s read %q, want %q", id, got, want)
	}
}

// response is that of a request which may still be waiting.
type response struct {
	r      *rig
	url    string
	status chan int // 0 where there was none
}

// fetch has session 1 make a request through the gateway. Headers are names and values in turn.
func (r *rig) fetch(method, url string, headers ...string) response {
	r.t.Helper()
	p := r.process("1")
	request, err := http.NewRequestWithContext(p, method, url, nil)
	r.check(err)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	status := make(chan int, 1)
	go func() {
		defer close(status)
		if answer, err := p.HTTP().Do(request); err == nil {
			answer.Body.Close()
			status <- answer.StatusCode
		}
	}()
	return response{r, url, status}
}

func (f response) gets(want int) {
	f.r.t.Helper()
	got := 0
	f.r.until("a response from "+f.url, func() bool {
		select {
		case got = <-f.status:
			return true
		default:
			return false
		}
	})
	if got != want {
		f.r.t.Fatalf("%s gave %d, want %d:\n%s", f.url, got, want, f.r.text())
	}
}

// rules returns the user's rules that are in force, as "RULE" or "RULE in SESSION".
func (r *rig) rules() (rules []string) {
	r.t.Helper()
	listed, err := control.Rules.Call(r.t.Context(), r.Client, control.Nothing{})
	r.check(err)
	for _, rule := range listed {
		if rule.Session != "" {
			rule.Rule += " in " + rule.Session
		}
		rules = append(rules, rule.Rule)
	}
	return rules
}

func (r *rig) hasRule(rule string) {
	r.t.Helper()
	if rules := r.rules(); !slices.Contains(rules, rule) {
		r.t.Fatalf("%q is not among the rules %q", rule, rules)
	}
}

// decided waits for the journal to have an operator's action, and returns the first.
func (r *rig) decided(action string) (decision event.Event) {
	r.t.Helper()
	r.until("a record of "+action, func() (found bool) {
		decision, found = find(r.Events(), func(e event.Event) bool { return e.Kind == event.Operator && e.Action == action })
		return found
	})
	return decision
}

// projectFile returns a file of the user's project, or "" if there is none.
func (r *rig) projectFile(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(filepath.Join(r.Project.Root, name))
	if !os.IsNotExist(err) {
		r.check(err)
	}
	return string(content)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

func (r *rig) contains(text, want string) {
	r.t.Helper()
	if !strings.Contains(text, want) {
		r.t.Errorf("%q is missing from %q", want, text)
	}
}
