package workspace

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"atelier/guest/wire"
)

// queueDiskWork has tidyDisk run in the background. If that fails, the next mount tries again.
func (p *Project) queueDiskWork() {
	p.disk.start(func() {
		err := p.tidyDisk()
		if err != nil && p.reachable() {
			slog.Warn("cannot tidy the VM's disk", "error", err)
		}
	})
}

// awaitDiskName waits until the workspace's name on the VM's disk stands for it and for no other.
func (s *space) awaitDiskName() error {
	p := s.p
	if !s.diskNameIsInUse() {
		return nil
	}
	tidyErr := ErrClosed
	done := p.disk.start(func() { tidyErr = p.tidyDisk() })
	err := s.queue.callSilently(func(ctx context.Context) error {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return err
	}
	return tidyErr
}

func (s *space) diskNameIsInUse() bool {
	state := &s.p.state
	for _, other := range state.Spaces {
		if other.DiskName == s.Name {
			return true
		}
	}
	return s.DiskName != "" || s.p.movingTo == s.Name || slices.Contains(state.Dropped, s.Name) ||
		slices.ContainsFunc(state.Removed, func(r *removal) bool { return r.DiskName == s.Name })
}

// tidyDisk makes the names on the VM's disk agree with the state, and frees what is kept no longer.
// It is a job of Project.disk. Workspaces may go and come back during each call to the guest, so it
// picks each step anew.
func (p *Project) tidyDisk() error {
	for {
		move, found := p.nextMove()
		if !found && len(p.state.Dropped) == 0 {
			p.expireRemoved()
		}
		var err error
		switch {
		case len(p.state.Dropped) > 0:
			err = p.dropFirst()
		case found:
			err = p.moveOnDisk(move)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (p *Project) dropFirst() error {
	if err := p.disk.dropFromDisk(p.state.Dropped[0]); err != nil {
		return err
	}
	p.state.Dropped = p.state.Dropped[1:]
	p.saveSoon()
	return nil
}

func (q *queue) dropFromDisk(name string) error {
	return q.callSilently(func(ctx context.Context) error {
		_, err := wire.DropWorkspace.Call(ctx, q.p.options.Dial, name)
		return err
	})
}

// diskMove renames the workspace of an ID on the VM's disk.
type diskMove struct {
	wire.MoveRequest
	space int
}

// nextMove puts removed workspaces out of the way first, and then brings back those that were undone.
func (p *Project) nextMove() (diskMove, bool) {
	for _, r := range p.state.Removed {
		// No workspace's name starts with a dot.
		if to := "." + r.fileName(); r.DiskName != "" && r.DiskName != to {
			return diskMove{wire.MoveRequest{From: r.DiskName, To: to}, r.Space}, true
		}
	}
	for _, s := range p.state.Spaces {
		if s.DiskName != "" {
			return diskMove{wire.MoveRequest{From: s.DiskName, To: s.Name}, s.ID}, true
		}
	}
	return diskMove{}, false
}

func (p *Project) moveOnDisk(move diskMove) error {
	var size int64
	p.movingTo = move.To
	err := p.disk.callSilently(func(ctx context.Context) (err error) {
		size, err = wire.MoveWorkspace.Call(ctx, p.options.Dial, move.MoveRequest)
		return err
	})
	p.movingTo = ""
	if err != nil {
		return err
	}
	p.noteMovedOnDisk(move, size)
	return p.save()
}

// noteMovedOnDisk finds the workspace anew, as it may have been removed or brought back during the move.
func (p *Project) noteMovedOnDisk(move diskMove, size int64) {
	for _, r := range p.state.Removed {
		if r.Space == move.space && r.DiskName == move.From {
			r.DiskName = move.To
			r.Size = size
			return
		}
	}
	for _, s := range p.state.Spaces {
		if s.ID == move.space && s.DiskName == move.From {
			s.DiskName = move.To
			if s.DiskName == s.Name {
				s.DiskName = ""
			}
			return
		}
	}
}

func (p *Project) diskIsNearlyFull() bool { return p.state.Used > p.options.Cap/10*9 }

// expireRemoved gives up what is past the limits. A disk that is nearly full keeps nothing.
func (p *Project) expireRemoved() {
	room, count := p.options.Cap/keptDiskFraction, 0
	if p.diskIsNearlyFull() {
		room = 0
		p.forgetTemplate()
	}
	expired := func(r *removal) bool { return time.Since(r.Time) > keptRemoved }
	for _, throwaway := range []bool{false, true} {
		for _, r := range slices.Backward(p.state.Removed) {
			switch {
			case r.DiskName == "" || r.Throwaway != throwaway:
			case r.Size > room || count == maxKeptOnDisk || expired(r):
				p.state.Dropped = append(p.state.Dropped, r.DiskName)
				r.DiskName = ""
			default:
				room -= r.Size
				count++
			}
		}
	}
	p.state.Removed = slices.DeleteFunc(p.state.Removed, expired)
}
