// Package workspace gives agents private copies of a project and decides every write back to it.
//
// For each path there are three versions. The host's is in the project folder. The workspace's is
// on the VM's disk, and is mirrored into a content store on the host. The base is the last one
// that the two had in common. Where only the host's differs from the base it is synced in; where the
// workspace's does, that is a change, which waits for Apply; where both do, they are merged.
//
// All three are kept as differences from one immutable disk image of the project, which the guest
// mounts under every workspace, so work and state grow with what changed and not with the project.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"atelier/guest/rpc"
	"atelier/sessions/event"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/guard"
	"atelier/sessions/workspace/review"
)

// The limits on a project, and on what comes back from a workspace.
const (
	MaxFiles    = 1_000_000
	MaxFileSize = 2 << 30
	MaxDepth    = 100
	DefaultCap  = 32 << 30
)

// Options are a project's settings.
type Options struct {
	// Include names ignored or secret paths that go in all the same.
	Include []string
	// Private names folders of Atelier's own, which never go in even if they lie in the project.
	Private []string
	// Cap is the size of the VM's disk. It also bounds what is mirrored of a workspace.
	Cap int64
	// Dial reaches the guest. It is nil while there is no VM.
	Dial rpc.Dialer
	// Halted and Frozen, if set, report that the VM stands still, and that live mode must.
	Halted, Frozen func() bool
	// Record and Changed, if set, hear of what belongs in the journal and of each new Status.
	Record  func(event.Event)
	Changed func()
	// Progress, if set, hears of a step that takes seconds.
	Progress func(step string)
	// Broken, if set, hears of a guest that has broken the protocol.
	Broken func(error)
}

// Project is one folder and its workspaces. One process has it open at a time.
type Project struct {
	folder, dir string
	options     Options
	lock        *flock.Flock
	root        *os.Root
	store       *content.Store
	// repo is nil in a folder with no git; rules then stands in to judge .gitignore.
	repo, rules *git.Repo
	// merger has no settings and no history.
	merger *git.Repo
	// life bounds git during a sync, which no caller may cancel: a git that is killed reads as a "no".
	life context.Context
	end  context.CancelFunc
	// connected bounds all guest I/O.
	connected  context.Context
	disconnect context.CancelCauseFunc
	closed     atomic.Bool
	closeOnce  sync.Once
	// running counts the calls and goroutines that Close waits for.
	running sync.WaitGroup
	status  atomic.Pointer[review.Status]

	mu     sync.Mutex // guards all below; see queue.go
	limits limits
	// disk orders the moves and deletions on the VM's disk. movingTo is the target of the move under way.
	disk     *queue
	movingTo string
	state    state
	image    *image
	index    trackedFiles
	host     hostView
	// unsaved is set while state is ahead of its file, and saver is to write it soon.
	unsaved bool
	saver   *time.Timer
	// revision grows with each change to state, so that what is worked out from it can be kept.
	revision int
	// followed is the revision that Follow has passed on to the workspaces.
	followed int
	// parsed holds the ignore files, and similar the pairs of files, that have been looked at.
	parsed  map[content.Hash]guard.Rules
	similar map[[2]content.Hash]bool
	// blobs holds git's blobs that are in the store, and looksSecret the edits of commits that have been judged.
	blobs       map[string]content.Entry
	looksSecret map[git.Edit]bool
	// modesFromIndex is set where files have no executable bit; see executable.go.
	modesFromIndex bool
	// shown is set where this is no project, but a folder that cages only read.
	shown *Folder
	// crashPoint lets tests end the process between the steps of an apply.
	crashPoint func() error
}

// CheckFolder refuses folders that are too wide to be a project.
func CheckFolder(folder string) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	const advice = "change to a project's folder, or name one with -C"
	if !info.IsDir() {
		return fmt.Errorf("%s is not a folder; %s", folder, advice)
	}
	if parent, err := os.Stat(folder + string(filepath.Separator) + ".."); err == nil && os.SameFile(info, parent) {
		return fmt.Errorf("the root of the file system cannot be a project; %s", advice)
	}
	home, _ := os.UserHomeDir()
	home, _ = filepath.EvalSymlinks(home)
	for ; home != filepath.Dir(home); home = filepath.Dir(home) {
		if other, err := os.Stat(home); err == nil && os.SameFile(info, other) {
			return fmt.Errorf("%s cannot be a project, as that would hand over your whole home folder; %s", folder, advice)
		}
	}
	return nil
}

// Open opens the project in folder, whose state is kept in dir.
func Open(ctx context.Context, folder, dir string, options Options) (_ *Project, err error) {
	if err := CheckFolder(folder); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(dir, "content"), 0o700); err != nil {
		return nil, err
	}
	p := &Project{options: options, limits: defaultLimits, lock: flock.New(filepath.Join(dir, "lock"))}
	p.life, p.end = context.WithCancel(context.WithoutCancel(ctx))
	p.connected, p.disconnect = context.WithCancelCause(p.life)
	p.disk = newQueue(p)
	p.modesFromIndex = runtime.GOOS == "windows"
	p.crashPoint = func() error { return nil }
	p.clearCaches()
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := p.lock.TryLockContext(waiting, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("another atelier command is using this project's workspaces; try again when it has ended (%w)", err)
	}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	p.mu.Lock() // loading may start the timer that saves
	defer p.mu.Unlock()
	if p.folder, err = resolve(folder); err != nil {
		return nil, err
	}
	if p.dir, err = resolve(dir); err != nil {
		return nil, err
	}
	if p.root, err = os.OpenRoot(p.folder); err != nil {
		return nil, err
	}
	_ = os.RemoveAll(p.file("scratch")) // what a crash has left there only takes room
	p.store = &content.Store{Dir: p.file("content"), Elsewhere: p.openInImage}
	if err := p.findRepository(ctx); err != nil {
		return nil, err
	}
	if err := p.load(); err != nil {
		return nil, err
	}
	// The disk only ever grows.
	p.options.Cap = cmp.Or(max(p.state.Cap, options.Cap), DefaultCap)
	p.state.Cap = p.options.Cap
	if err := p.finishInterrupted(ctx); err != nil {
		return nil, err
	}
	p.publish()
	return p, nil
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (p *Project) findRepository(ctx context.Context) (err error) {
	if p.repo, err = git.Find(ctx, p.folder); err != nil {
		return err
	}
	bare, err := git.Bare(p.file("git"), "sha1")
	p.rules = cmp.Or(p.repo, bare.In(p.folder))
	p.merger = bare.Unconfigured()
	return err
}

// closeGrace is how long Close lets git finish a sync. A call that is writing is never cut short.
const closeGrace = 10 * time.Second

// Close ends all waits for the guest, waits for the calls that are writing, and lets another process
// open the project. Every later call fails with ErrClosed, or does nothing if it cannot fail.
func (p *Project) Close() { p.closeOnce.Do(p.close) }

func (p *Project) close() {
	p.closed.Store(true)
	p.disconnect(ErrClosed)
	defer p.end()
	defer time.AfterFunc(closeGrace, p.end).Stop()
	p.mu.Lock()
	p.host.watcher.close()
	p.mu.Unlock()
	p.running.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	// After a git was killed, the state may rest on its wrong answer. What is not saved is read again from both sides.
	if p.unsaved && p.life.Err() == nil {
		if err := p.save(); err != nil {
			slog.Warn("cannot save the workspaces' state", "error", err)
		}
	}
	p.image.close()
	if p.root != nil {
		_ = p.root.Close()
	}
	_ = p.lock.Unlock()
}

// file names a file in the state folder.
func (p *Project) file(names ...string) string { return filepath.Join(p.dir, filepath.Join(names...)) }

// hostPath names a file in the project folder.
func (p *Project) hostPath(name string) string { return filepath.Join(p.folder, name) }
