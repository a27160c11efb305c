package workspace

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"atelier/sessions/workspace/review"
	"atelier/sessions/workspace/stored"
)

// A removed workspace can be brought back for keptRemoved. Its changes and commits come from the
// host's copy. Its ignored files and its home are only on the VM's disk, where the latest
// maxKeptOnDisk may take up one part in keptDiskFraction.
const (
	keptRemoved      = 7 * 24 * time.Hour
	maxKeptOnDisk    = 64
	keptDiskFraction = 8
)

// removal is a workspace that was removed or dropped.
type removal struct {
	// Space is its ID, and Action the one whose undo brings it back.
	Space  int       `cbor:"workspace"`
	Name   string    `cbor:"name"`
	Action int       `cbor:"action"`
	Time   time.Time `cbor:"time"`
	// DiskName is its name on the VM's disk, if it is there. Size is known once that is no longer Name.
	DiskName string `cbor:"shelf"`
	Size     int64  `cbor:"size"`
	// Throwaway ones give way to those that were removed by hand.
	Throwaway bool `cbor:"throwaway"`
}

func (r *removal) fileName() string { return "removed-" + strconv.Itoa(r.Action) }

// dropIfEmpty removes a throwaway workspace that has nothing left to review. It returns the action
// that undoes that, unless nothing was ever written there.
func (s *space) dropIfEmpty() (action int) {
	if !s.Throwaway || len(s.sessions) > 0 {
		return 0
	}
	s.compareIfUsed()
	if cmp.Or(s.uncertainty(), s.problem, s.p.host.problem) != nil || s.summary().Unapplied() != "" {
		return 0
	}
	a := s.newAction("drop", "")
	if s.Written || len(s.Checkpoints) > 0 {
		s.problem = s.rewrite(a)
	}
	if s.problem == nil {
		s.problem = s.remove(a.ID)
	}
	return a.ID
}

// remove takes a workspace out of the project. With no action to undo that, it goes for good.
func (s *space) remove(action int) error {
	p := s.p
	r := &removal{Space: s.ID, Name: s.Name, Action: action, Time: time.Now(), DiskName: cmp.Or(s.DiskName, s.Name), Throwaway: s.Throwaway}
	// One that was never made must not take the files of another, which still has its name on the disk.
	if !s.Made && s.DiskName == "" && s.diskNameIsInUse() {
		r.DiskName = ""
	}
	s.disconnect()
	s.Recover = s.Recover || s.mayBeAhead() || s.Open && s.incomplete != nil
	s.Open = false
	if action != 0 {
		if err := stored.Write(p.file(r.fileName()), s); err != nil {
			return fmt.Errorf("the workspace was not removed: %w", err)
		}
		p.state.Removed = append(p.state.Removed, r)
	} else if r.DiskName != "" {
		p.state.Dropped = append(p.state.Dropped, r.DiskName)
	}
	delete(p.state.Spaces, s.Name)
	_ = os.RemoveAll(p.file("copies", s.Name)) // if a program has it open, the next copy tries again
	if p.save() == nil && p.reachable() {
		p.queueDiskWork()
	}
	return nil
}

// spaceOf finds the workspace of an action, unless it has been removed.
func (p *Project) spaceOf(a *action) *space {
	for _, s := range p.state.Spaces {
		// Workspaces of format 1 have no ID.
		if s.ID == a.Space && (s.ID != 0 || s.Name == a.Workspace) {
			return s
		}
	}
	return nil
}

// revive brings back the workspace of an action, under another name if its own is taken.
// It is whole if that is within a week, and else a new copy of the project.
func (p *Project) revive(done *action) (s *space, whole bool, err error) {
	if len(p.state.Spaces) >= MaxWorkspaces {
		return nil, false, errTooManyWorkspaces
	}
	name := done.Workspace
	if p.state.Spaces[name] != nil {
		name = p.unusedName(name)
	}
	i := slices.IndexFunc(p.state.Removed, func(r *removal) bool { return r.Space == done.Space && (r.Space != 0 || r.Name == done.Workspace) })
	if i < 0 {
		s = p.newSpace(name)
		s.ID, s.Branch, s.Throwaway = done.Space, done.Branch, done.Throwaway
		return s, false, nil
	}
	r := p.state.Removed[i]
	if s, err = p.readRemoved(r); err != nil {
		return nil, false, err
	}
	s.Name = name
	s.DiskName = r.DiskName
	for i := range s.Checkpoints {
		s.Checkpoints[i].Workspace = name
	}
	if r.DiskName == "" {
		if s.Made {
			s.tell("its ignored files and its home were too large to keep, and are not back")
		}
		s.Made, s.Recover, s.Unsurveyed = false, false, false
	}
	p.state.Spaces[name] = s
	p.state.Removed = slices.Delete(p.state.Removed, i, i+1)
	if r.Action != done.ID {
		p.state.Actions = slices.DeleteFunc(p.state.Actions, func(record review.Record) bool { return record.ID == r.Action && record.Action == "drop" })
	}
	p.saveSoon()
	return s, true, nil
}

func (p *Project) readRemoved(r *removal) (*space, error) {
	s := &space{}
	_, err := stored.Read(p.file(r.fileName()), s)
	s.adopt(p)
	return s, err
}
