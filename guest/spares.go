//go:build linux

package guest

import (
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"atelier/guest/cage"
	"atelier/guest/spec"
)

const (
	keptSpares = 2
	// Work on spares waits for startDelay, which leaves the processors to a command that has just
	// begun, or for exitDelay, which leaves them to the host's last calls about one that has ended.
	startDelay = 500 * time.Millisecond
	exitDelay  = 15 * time.Millisecond
)

// spares are cages built ahead of their sessions. Each serves one session and is then destroyed.
type spares struct {
	launcher *os.File
	refiller *time.Timer

	mu sync.Mutex
	// template and last are what was last asked for, and so the likeliest next. One spare is mounted for last.
	template cage.Template
	last     *cageRequest
	built    []*spare
	building bool
}

// cageRequest is all that goes into a cage's mounts.
type cageRequest struct {
	spec    spec.Cage
	folders cage.Folders
}

type spare struct {
	template cage.Template
	mounted  *cageRequest
	wait     func() (*watchedCage, error)
}

func newSpares(launcher *os.File) *spares {
	s := &spares{launcher: launcher, template: cage.TemplateOf(spec.Default())}
	s.refiller = time.AfterFunc(time.Hour, s.fill)
	return s
}

func (s *spares) newSpare(template cage.Template) *spare {
	return &spare{template: template, wait: sync.OnceValues(func() (c *watchedCage, err error) {
		c = &watchedCage{}
		if c.Cage, err = cage.Build(template, s.launcher, c.tunnel.SetUp); err != nil {
			c.tunnel.Close()
			return nil, err
		}
		return c, nil
	})}
}

// mount returns the spare with the mounts that are wanted. It must have none yet.
func (b *spare) mount(wanted *cageRequest) *spare {
	return &spare{b.template, wanted, sync.OnceValues(func() (*watchedCage, error) {
		c, err := b.wait()
		if err != nil {
			return nil, err
		}
		if err := c.Mount(wanted.spec, wanted.folders); err != nil {
			c.close()
			return nil, err
		}
		return c, nil
	})}
}

func (b *spare) isMounted() bool { return b.mounted != nil }

// take returns a mounted cage that has never run a command: a spare if one fits, even one half built.
func (s *spares) take(wanted *cageRequest) (*watchedCage, error) {
	defer s.refill(startDelay)
	s.mu.Lock()
	s.template = cage.TemplateOf(wanted.spec)
	s.last = nil
	// Any other mount may have its place in a folder that sessions can remove.
	if slices.Equal(wanted.spec.Mounts, spec.Default().Mounts) {
		s.last = wanted
	}
	s.discard(func(b *spare) bool {
		return !b.template.Equal(s.template) || b.isMounted() && !reflect.DeepEqual(b.mounted, wanted)
	})
	next := s.newSpare(s.template)
	if len(s.built) > 0 {
		next, s.built = s.built[0], s.built[1:]
	}
	s.mu.Unlock()
	if !next.isMounted() {
		next = next.mount(wanted)
	}
	return next.wait()
}

// forget lets go of the last session's workspace.
func (s *spares) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = nil
	s.discard((*spare).isMounted)
	s.refill(startDelay)
}

func (s *spares) discard(unwanted func(*spare) bool) {
	for _, b := range s.built {
		if unwanted(b) {
			time.AfterFunc(startDelay, b.close)
		}
	}
	s.built = slices.DeleteFunc(s.built, unwanted)
}

func (b *spare) close() {
	if c, err := b.wait(); err == nil {
		c.close()
	}
}

// replace destroys a cage that has been used.
func (s *spares) replace(used *watchedCage) {
	s.refill(exitDelay)
	time.AfterFunc(exitDelay, used.close)
}

func (s *spares) refill(after time.Duration) { s.refiller.Reset(after) }

// fill works on one spare at a time until there are enough, and the first is mounted.
func (s *spares) fill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.building {
		var next *spare
		switch {
		case s.last != nil && len(s.built) > 0 && !s.built[0].isMounted():
			next = s.built[0].mount(s.last)
			s.built[0] = next
		case len(s.built) < keptSpares:
			next = s.newSpare(s.template)
			s.built = append(s.built, next)
		default:
			return
		}
		s.building = true
		s.mu.Unlock()
		_, err := next.wait()
		s.mu.Lock()
		s.building = false
		if err != nil {
			// The cause may have passed by the time that a session asks, which otherwise gets the error.
			s.built = slices.DeleteFunc(s.built, func(b *spare) bool { return b == next })
			s.last = nil
			return
		}
	}
}
