package workspace

import (
	"time"

	"atelier/guest/rpc"
)

const (
	// gatherTime lets the few events of one save arrive together.
	gatherTime = 5 * time.Millisecond
	// retryTime is how often what could not be done, or cannot be watched, is looked at again.
	retryTime = time.Second
)

// Watch makes the project's edits known without a scan. Call it before Image.
func (p *Project) Watch() {
	p.background(func() { p.host.watcher = newWatcher(p.folder, p.file("lock")) })
}

// Follow carries the project's edits to the mounted workspaces until the project is closed.
func (p *Project) Follow() {
	for first := true; ; first = false {
		var woken <-chan struct{}
		wait := time.Hour
		worked := p.background(func() { woken, wait = p.followOnce(first) })
		if !first {
			p.rest(worked / 4)
		}
		select {
		case <-woken:
			time.Sleep(gatherTime)
		case <-time.After(wait):
		case <-p.connected.Done():
			return
		}
	}
}

// followOnce returns what to wait for before the next look: an event, or else some time.
func (p *Project) followOnce(first bool) (woken <-chan struct{}, wait time.Duration) {
	began := time.Now()
	if first || !p.host.watcher.isBlind() || p.inUse() {
		_ = p.refresh(p.life) // kept as the project's problem
	}
	// Most events are of ignored files, and must not wake the guest.
	if p.followed != p.revision && !p.host.switching {
		p.followed = p.revision
		for _, s := range p.state.Spaces {
			s.queueStep()
		}
		if p.shown != nil {
			p.shown.queueUpdate()
		}
	}
	if !p.host.watcher.isBlind() {
		woken = p.host.watcher.woken
	}
	switch {
	case p.host.switching:
		return woken, 50 * time.Millisecond
	case p.host.problem != nil || woken == nil:
		return woken, max(retryTime/4, 10*time.Since(began))
	}
	return woken, time.Hour
}

// rest pauses after long work, so that a burst of writes keeps most of the machine.
func (p *Project) rest(worked time.Duration) {
	if worked <= 50*time.Millisecond {
		return
	}
	select {
	case <-time.After(min(4*worked, 2*time.Second)):
	case <-p.connected.Done():
	}
}

func (p *Project) inUse() bool {
	for _, s := range p.state.Spaces {
		if len(s.sessions) > 0 {
			return true
		}
	}
	return p.shown != nil && p.shown.wanted()
}

// background runs work under the lock unless the project is closed, and returns how long it took.
func (p *Project) background(work func()) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed() {
		return 0
	}
	began := time.Now()
	work()
	p.publish()
	return time.Since(began)
}

// start queues a job, which is skipped if the workspace is removed first.
func (s *space) start(job func()) <-chan struct{} {
	return s.queue.start(func() {
		if s.isRemoved() {
			return
		}
		job()
		s.dropLostConnection()
		if s.Open && s.guest == nil {
			s.retrySoon()
		}
	})
}

// follow looks at the workspace whenever the guest says that it has changed.
func (s *space) follow(signals *rpc.Conn) {
	for s.p.connected.Err() == nil {
		if _, _, err := signals.ReadFrame(); err != nil {
			return
		}
		time.Sleep(gatherTime)
		var worked time.Duration
		s.p.mu.Lock()
		done := s.start(func() {
			began := time.Now()
			s.step()
			s.compareSoon(afterBurst)
			worked = time.Since(began)
		})
		s.p.mu.Unlock()
		<-done
		s.p.rest(worked)
	}
}

// queueStep queues a step, unless one is waiting already.
func (s *space) queueStep() {
	if s.stepQueued || !s.Open {
		return
	}
	s.stepQueued = true
	s.start(func() {
		s.stepQueued = false
		s.step()
	})
}

// step is a sync that nobody waits for. It comes back by itself to what it could not finish.
func (s *space) step() {
	if !s.Open {
		return
	}
	s.sync()
	s.applyLive()
	unfinished := !s.online() || s.problem != nil || len(s.again)+len(s.Unpushed) > 0 || s.live.waiting
	for _, l := range s.Links {
		unfinished = unfinished || l.retry
	}
	if unfinished {
		s.retrySoon()
	}
}

func (s *space) retrySoon() {
	if s.retry != nil {
		return
	}
	s.retry = time.AfterFunc(retryTime, func() {
		s.p.background(func() {
			s.retry = nil
			s.queueStep()
		})
	})
}

// settle reads the project's edits, and waits a little for a checkout that is under way.
func (p *Project) settle() error {
	if p.image == nil {
		return nil
	}
	deadline := time.Now().Add(time.Second)
	for {
		err := p.refresh(p.life)
		if err != nil || !p.host.switching || time.Now().After(deadline) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
