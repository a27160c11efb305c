//go:build linux

// Package cage turns a spec into namespaces, mounts, Landlock, seccomp and a cgroup.
// If any layer cannot be set up there is no cage, and the error names the layer.
package cage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"atelier/assets/seccomp"
	"atelier/guest/launch"
	"atelier/guest/spec"
)

// Folders are the supervisor's paths of what a cage shares with its workspace.
type Folders struct{ Workspace, Home string }

// Template is the part of a spec that can be built before there is a session, or a project.
type Template struct {
	Mounts  []spec.Mount
	Tracing bool
}

// TemplateOf returns the spec's leading mounts, up to the first that is a project's or a session's.
func TemplateOf(cage spec.Cage) Template {
	general := []spec.Source{spec.FromFiles, spec.FromProc, spec.FromDevices, spec.FromMemory}
	end := 0
	for end < len(cage.Mounts) && slices.Contains(general, cage.Mounts[end].Source) {
		end++
	}
	return Template{cage.Mounts[:end], cage.Tracing}
}

// Equal reports whether a cage built for one would do for the other.
func (t Template) Equal(other Template) bool {
	return t.Tracing == other.Tracing && slices.Equal(t.Mounts, other.Mounts)
}

// Cage is a launcher in its namespaces. After Mount it is ready to start commands.
type Cage struct {
	Template Template
	// CgroupID is how the kernel's events name the cage.
	CgroupID uint64
	// Listener receives the system calls that seccomp refuses.
	Listener *os.File
	// Root is the cage's view of the file system.
	Root *os.File

	cgroup       cgroup
	dir, scratch string
	scratches    []string
	reserve      []string // writable folders for Extend, which are not mounted yet
	overlays     []string // the supervisor's own mounts for this cage
	files        map[string]spec.File
	channel      launch.Channel
	errorOutput  *os.File      // what bubblewrap and the launcher say if they fail
	tasks        chan func()   // for the thread that started bubblewrap
	ended        chan struct{} // closed when bubblewrap has gone
	empty        func() error  // ends every process, and returns when none is left

	freezing     sync.Mutex // guards the two reasons to stand still
	frozen, held bool

	// current is set by Mount and Extend, with its default limits filled in.
	current atomic.Pointer[spec.Cage]
	// changing keeps Extend and Close apart.
	changing sync.Mutex

	mu       sync.Mutex
	commands map[string]*command
}

var lastCage atomic.Int64

// Spec is what the cage has now. Before Mount it is empty.
func (c *Cage) Spec() spec.Cage { return *cmp.Or(c.current.Load(), &spec.Cage{}) }

// Build does the slow part of making a cage. network is called on a thread inside its new
// network namespace.
func Build(template Template, launcher *os.File, network func() error) (*Cage, error) {
	name := strconv.FormatInt(lastCage.Add(1), 10)
	c := &Cage{
		Template: template, cgroup: cgroup(AllCages + "/" + name), dir: "/run/cages/" + name, scratch: Scratch + "/" + name,
		files: map[string]spec.File{}, tasks: make(chan func()), commands: map[string]*command{},
	}
	// Once, because the cgroup's removal would leave a second waiter asleep.
	c.empty = sync.OnceValue(func() error {
		c.Kill()
		return c.cgroup.await(context.Background(), "cgroup.events", "populated", func(n int64) bool { return n == 0 })
	})
	if err := c.build(launcher, network); err != nil {
		c.Close()
		return nil, fmt.Errorf("the cage could not be set up: %w", err)
	}
	return c, nil
}

func (c *Cage) build(launcher *os.File, network func() error) error {
	if err := c.cgroup.create(); err != nil {
		return fmt.Errorf("cgroup: %w", err)
	}
	mounts, err := c.buildRoot()
	if err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	filter, err := seccomp.Filter(runtime.GOARCH, c.Template.Tracing)
	if err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	if err := c.startBubblewrap(launcher, network, mounts); err != nil {
		return err
	}
	files, err := c.askLauncher(launch.Message{Verb: launch.Filter, Fields: []string{string(filter)}}, 3)
	if err != nil {
		return err
	}
	c.Listener, c.Root = files[0], files[1]
	defer files[2].Close()
	if err := c.onOwnThread(func() error { return enterMounts(files[2]) }); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	if err := c.describeMachine(); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	return nil
}

// Mount makes a built cage one session's: its limits, files and mounts, and then Landlock.
// Call it once, and close the cage if it fails.
func (c *Cage) Mount(cage spec.Cage, folders Folders) error {
	cage.Limits = withDefaults(cage.Limits)
	c.current.Store(&cage)
	if err := c.mount(cage, folders); err != nil {
		return fmt.Errorf("the cage could not be set up: %w", err)
	}
	go c.endAtProcessLimit()
	go c.listen()
	return nil
}

func (c *Cage) mount(cage spec.Cage, folders Folders) error {
	if !c.Template.Equal(TemplateOf(cage)) {
		return errors.New("it was built for another spec")
	}
	if cage.Limits != withDefaults(spec.Limits{}) {
		if err := c.setLimits(cage.Limits); err != nil {
			return err
		}
	}
	if err := c.setFiles(cage.Files); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	if err := c.attachMounts(cage.Mounts[len(c.Template.Mounts):], func(mount spec.Mount) (string, error) { return c.sourceOf(cage, mount, folders) }); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	var reserve []*os.File
	for len(c.scratches) > 0 && len(reserve) < launch.MaxFiles { // the trial run has no disk
		dir, err := c.newScratch()
		if err != nil {
			return fmt.Errorf("mount: %w", err)
		}
		folder, err := os.Open(dir)
		if err != nil {
			return fmt.Errorf("mount: %w", err)
		}
		defer folder.Close()
		c.reserve, reserve = append(c.reserve, dir), append(reserve, folder)
	}
	_, err := c.askLauncher(launch.ConfineMessage(cage.Mounts, reserve), 0)
	return err
}

// askLauncher has the launcher apply a restriction, and returns the descriptors that come with its answer.
func (c *Cage) askLauncher(m launch.Message, files int) ([]*os.File, error) {
	_ = c.channel.Send(m) // a dead launcher shows on receiving
	if answer, err := c.channel.Receive(); err == nil && answer.Verb == launch.Done && len(answer.Files) == files {
		return answer.Files, nil
	}
	c.Kill()
	if breach, breached := c.Breach(); breached {
		return nil, errors.New("cgroup: " + breach.Reason)
	}
	text, _ := io.ReadAll(io.LimitReader(c.errorOutput, 2048))
	return nil, errors.New(cmp.Or(strings.TrimSpace(string(text)), "the launcher has gone"))
}

// Close ends the cage and removes all that is its own.
func (c *Cage) Close() {
	err := c.empty()
	if c.ended != nil {
		<-c.ended
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	for _, file := range []*os.File{c.channel.File, c.errorOutput, c.Listener, c.Root} {
		_ = file.Close() // nil if the cage failed early
	}
	if err := errors.Join(err, unix.Rmdir(string(c.cgroup)), c.removeRoot()); err != nil {
		log.Printf("clean up a cage: %v", err)
	}
}
