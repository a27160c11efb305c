package workspace

import (
	"context"
	"time"

	"atelier/guest/rpc"
)

const (
	// gatherTime lets the few events of one save arrive together.
	gatherTime = 5 * time.Millisecond
	// retryTime is how often what could not be done, or cannot be watched, is looked at again.
	retryTime = time.Second
)

// operate takes the lock. The function that it returns publishes the status and gives the lock up.
func (p *Project) operate() (done func()) {
	p.mu.Lock()
	return func() {
		defer p.mu.Unlock()
		p.publish()
	}
}

// Watch makes the project's edits known without a scan. Call it before Image.
func (p *Project) Watch() { p.host.watcher = newWatcher(p.folder, p.file("lock")) }

// Follow carries the project's edits to the mounted workspaces until the project is closed.
func (p *Project) Follow() {
	var woken chan struct{}
	if p.host.watcher != nil {
		woken = p.host.watcher.woken
	}
	for first := true; ; first = false {
		wait := time.Hour
		worked := p.background(func() {
			began := time.Now()
			if first || !p.host.watcher.isBlind() || p.inUse() {
				_ = p.refresh(p.life) // kept as the project's problem
			}
			// Most events are of ignored files, and must not wake the guest.
			if p.followed != p.revision && !p.host.switching {
				for _, s := range p.state.Spaces {
					s.step()
				}
				p.followed = p.revision
			}
			if p.host.switching {
				wait = 50 * time.Millisecond
			} else if p.host.problem != nil || p.host.watcher.isBlind() {
				wait = max(retryTime/4, 10*time.Since(began))
			}
		})
		if !first {
			rest(worked / 4)
		}
		if p.host.watcher.isBlind() {
			woken = nil
		}
		select {
		case <-woken:
			time.Sleep(gatherTime)
		case <-time.After(wait):
		case <-p.life.Done():
			return
		}
	}
}

// rest follows long work, so that a burst of writes keeps most of the machine.
func rest(worked time.Duration) {
	if worked > 50*time.Millisecond {
		time.Sleep(min(4*worked, 2*time.Second))
	}
}

func (p *Project) inUse() bool {
	for _, s := range p.state.Spaces {
		if len(s.sessions) > 0 {
			return true
		}
	}
	return false
}

// background runs work unless the project is closed, and returns how long it held the lock.
func (p *Project) background(work func()) time.Duration {
	defer p.operate()()
	began := time.Now()
	if p.life.Err() == nil {
		work()
	}
	return time.Since(began)
}

// follow looks at the workspace whenever the guest says that it has changed.
func (s *space) follow(signals *rpc.Conn) {
	for {
		if _, _, err := signals.ReadFrame(); err != nil {
			return
		}
		time.Sleep(gatherTime)
		rest(s.p.background(func() {
			s.step()
			s.compareSoon(afterBurst)
		}))
	}
}

// step is a sync that nobody waits for. It comes back by itself to what it could not finish.
func (s *space) step() {
	if s.p.state.Spaces[s.Name] != s || !s.Open {
		return
	}
	s.sync(s.p.life)
	s.applyLive(s.p.life)
	unfinished := !s.online() || s.problem != nil || len(s.again)+len(s.Unpushed) > 0 || s.live.waiting
	for _, l := range s.Links {
		unfinished = unfinished || l.retry
	}
	if unfinished && s.retry == nil {
		s.retry = time.AfterFunc(retryTime, func() { s.p.background(func() { s.retry = nil; s.step() }) })
	}
}

// settle reads the project's edits, and waits a little for a checkout that is under way.
func (p *Project) settle(ctx context.Context) error {
	if p.image == nil {
		return nil
	}
	for deadline := time.Now().Add(time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err := p.refresh(ctx); err != nil || !p.host.switching || time.Now().After(deadline) {
			return err
		}
	}
}

// syncAll makes all that either side has done known.
func (p *Project) syncAll(ctx context.Context) {
	_ = p.settle(ctx) // kept as the project's problem
	for _, s := range p.state.Spaces {
		s.compareIfUsed(ctx)
	}
}
