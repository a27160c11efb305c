//go:build linux

package workspace

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"atelier/guest/files"
	"atelier/guest/rpc"
	"atelier/sessions/workspace/review"
)

// rig joins a Project to the guest's real file server.
type rig struct {
	failer
	*Project
	ctx context.Context
	// top holds the project, the state and the guest's disk.
	top, name string
	image     string
	// watching has the project follow edits by itself. listening only spares it the scans.
	watching, listening bool
	// windowsModes has the project take modes from git's index.
	windowsModes bool
	workspaces   *files.Workspaces
	shared       *files.Shared
	used         atomic.Int64
	slowdown     atomic.Pointer[slowdown]
}

// newRig makes a project with a script, and starts a session in the main workspace.
// Nearly all of its cost is git's processes, so -short skips the test.
func newRig(t *testing.T, script string) *rig {
	skipIfShort(t)
	return quickRig(t, script)
}

// quickRig is newRig for the tests that also run under -short.
func quickRig(t *testing.T, script string) *rig {
	t.Parallel()
	return rigIn(t, t.TempDir(), script, ".")
}

func rigIn(t testing.TB, top, script, subfolder string) *rig {
	sh(t, top, "mkdir repo; ln -s repo/"+subfolder+" project; cd repo; "+script)
	r := &rig{failer: t, ctx: context.Background(), top: top, name: review.Main}
	t.Cleanup(r.end)
	r.start()
	return r
}

func (r *rig) open(options Options) {
	var err error
	r.Project, err = Open(r.ctx, filepath.Join(r.top, "project"), filepath.Join(r.top, "state"), options)
	check(r, err)
	r.modesFromIndex = r.windowsModes
}

const rigCap = 32 << 30

// start boots the guest, and opens a session.
func (r *rig) start() {
	mux := rpc.Mux{}
	if r.shared == nil {
		r.shared = &files.Shared{Dir: r.top + "/shared", Copy: copyFolders}
	}
	r.workspaces = files.New(mux, rigDisk{r})
	r.open(Options{Cap: rigCap, Dial: func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go mux.ServeConn(r.ctx, far) //nolint:errcheck // the host hears of it
		return r.slowable(near), nil
	}})
	if r.watching || r.listening {
		r.Watch()
	}
	var err error
	r.image, err = r.Image(r.ctx)
	check(r, err)
	if r.watching {
		go r.Follow()
	}
	r.enter(Use{Name: r.name, AwaitsSetUp: true})
}

func (r *rig) enter(use Use) {
	use.Session = "1"
	summary, err := r.Enter(r.ctx, use)
	check(r, err)
	r.name = summary.Name
}

// stop leaves the project open with no VM.
func (r *rig) stop() {
	r.Leave(r.ctx, r.name, "1")
	r.Disconnect(r.ctx)
	r.Close()
	r.open(Options{})
}

func (r *rig) restart() {
	r.stop()
	r.Close()
	r.start()
}

func (r *rig) user(script string) string {
	r.Helper()
	return sh(r, filepath.Join(r.top, "project"), script)
}

// agent runs a script in the workspace once that is up to date. The host then looks only when asked.
func (r *rig) agent(script string) string {
	r.Helper()
	r.summary()
	_, done := r.takeTurn()
	defer done()
	return sh(r, r.cage(r.name), script)
}

// takeTurn makes the test a job of the workspace, until done is called.
func (r *rig) takeTurn() (s *space, done func()) {
	r.mu.Lock()
	s = r.state.Spaces[r.name]
	if s == nil {
		return nil, r.mu.Unlock
	}
	ready, end := s.queue.reserve()
	r.mu.Unlock()
	<-ready
	r.mu.Lock()
	return s, func() {
		end()
		r.mu.Unlock()
	}
}

func (r *rig) summary() review.Summary {
	r.Helper()
	return r.review().Summary
}

func (r *rig) review(paths ...string) review.Review {
	r.Helper()
	got, err := r.Review(r.ctx, review.Request{Workspace: r.name, Paths: paths})
	check(r, err)
	return got
}

func describe(changes []review.Change) string {
	var words []string
	for _, change := range changes {
		kind, _ := change.Obstacle()
		words = append(words, strings.TrimSpace(change.Letter()+" "+change.Name()+" "+kind))
	}
	return strings.Join(words, ", ")
}

func (r *rig) expectChanges(want string, commits int) {
	r.Helper()
	got := r.review()
	expect(r, "the problem", got.Problem, "")
	expect(r, "the changes", describe(got.Files), want)
	expect(r, "the commits", got.Commits, commits)
}

func choiceOf(r review.Review, yes ...string) review.Choice {
	choice := r.All("")
	choice.Yes = yes
	return choice
}

func (r *rig) applyChoice(choice review.Choice) review.Outcome {
	r.Helper()
	outcome, err := r.Apply(r.ctx, choice)
	check(r, err)
	return outcome
}

// apply applies everything, or the given paths, as the command does.
func (r *rig) apply(paths ...string) review.Outcome {
	r.Helper()
	return r.applyChoice(choiceOf(r.review(paths...), paths...))
}

func (r *rig) discard(paths ...string) {
	r.Helper()
	_, err := r.Discard(r.ctx, choiceOf(r.review(paths...)))
	check(r, err)
}

func (r *rig) undo() {
	r.Helper()
	outcome, err := r.Undo(r.ctx, review.Target{})
	check(r, err)
	expect(r, "left by the undo", describe(outcome.Waiting)+strings.Join(outcome.Blocked, ""), "")
}

// describeTree prints each file's name, kind and content.
const describeTree = `find . -name .git -prune -o -type l -printf '%p -> %l\n' -o -type f -printf '%p %m ' -exec cksum {} \; | LC_ALL=C sort`

func (r *rig) expectAlike() {
	r.Helper()
	expect(r, "the workspace, against the project", r.agent(describeTree), r.user(describeTree))
}

const (
	someFiles = "mkdir src; seq 30 >src/a; echo b >b; echo c >c; echo 'build/' >.gitignore"
	someRepo  = someFiles + commitAll
	subjects  = "git log --format=%s | xargs; git status --short"
)
