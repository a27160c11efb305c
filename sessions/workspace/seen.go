package workspace

import (
	"context"
	"maps"

	"atelier/guest/rpc"
	"atelier/sessions/workspace/review"
)

// MarkSeen notes that the user has read a change, or takes that back.
func (p *Project) MarkSeen(ctx context.Context, request review.SeenRequest) (none rpc.Nothing, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return none, err
	}
	defer c.end()
	s, err := p.space(request.Workspace)
	if err != nil {
		return none, err
	}
	change := request.Change
	delete(s.Read, change.Path)
	if request.Seen {
		s.Read[change.Path] = review.Change{Path: change.Path, From: change.From, Old: change.Old, New: change.New}
	}
	p.saveSoon()
	return none, nil
}

// forgetSettled drops the marks of the paths that are not among all of the workspace's changes.
func (s *space) forgetSettled(changes []review.Change) {
	changed := set{}
	for _, change := range changes {
		changed[change.Path] = true
	}
	maps.DeleteFunc(s.Read, func(name string, _ review.Change) bool { return !changed[name] })
}
