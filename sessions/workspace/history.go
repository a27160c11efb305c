package workspace

import (
	"context"
	"slices"
	"strings"

	"atelier/sessions/event"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/review"
)

const (
	// keptActions is how far back undo reaches: once for the user's actions, and once for live mode's.
	keptActions = 200
	// keptPinned is how many older ones stay because they hold the only copy of a file of the user's.
	keptPinned = 10_000
	sampleSize = 3
)

// addToHistory puts a finished action in the history and the journal.
func (p *Project) addToHistory(ctx context.Context, a *action, whole bool) {
	var changes []review.Change
	for _, st := range a.Steps {
		changes = append(changes, review.Change{Path: st.Path, Old: st.From, New: st.To})
		if !st.Half {
			a.note(st.Path)
		}
	}
	for _, r := range a.Rewrites {
		a.note(r.Path)
	}
	for _, m := range a.Moves {
		if m.Name != "" {
			a.Sample = append(a.Sample, m.Name)
		}
		if m.Ref == git.Stash || m.Commits == 0 {
			a.Count(m.Ref)
		} else {
			a.Commits += m.Commits
		}
	}
	p.record(event.Event{Kind: event.Operator, Action: a.Action, Workspace: a.Workspace, By: a.By, Target: a.Workspace, Reason: strings.TrimSpace(a.Amount() + " " + a.Paths())})
	p.recordChanges(event.Event{Kind: event.Change, Workspace: a.Workspace, By: a.By, Reason: "written to the project"}, changes)
	if a.Undoes == 0 {
		p.state.Actions = append(p.state.Actions, a.Record)
		p.trimActions(ctx)
	} else if whole {
		p.state.Actions = slices.DeleteFunc(p.state.Actions, func(r review.Record) bool { return r.ID == a.Undoes })
	}
}

func (a *action) note(name string) {
	a.Files++
	if len(a.Sample) < sampleSize {
		a.Sample = append(a.Sample, name)
	}
}

// trimActions forgets the actions that are too far back, unless they alone can bring something back.
func (p *Project) trimActions(ctx context.Context) {
	var kept []review.Record
	var users, live, pinned int
	for _, r := range slices.Backward(p.state.Actions) {
		count := &users
		if r.Live {
			count = &live
		}
		*count++
		if *count > keptActions && !slices.ContainsFunc(p.state.Removed, func(removed *removal) bool { return removed.Action == r.ID }) {
			r.Pinned = r.Pinned || p.holdsOnlyCopy(ctx, r.ID)
			if !r.Pinned || pinned == keptPinned {
				continue
			}
			pinned++
		}
		kept = append(kept, r)
	}
	slices.Reverse(kept)
	p.state.Actions = kept
	p.saveSoon()
}

// holdsOnlyCopy reports whether an action replaced a file of the user's that git does not have.
func (p *Project) holdsOnlyCopy(ctx context.Context, id int) bool {
	a, err := p.readRecord(id)
	if err != nil {
		return false
	}
	replaced := versions{}
	for _, st := range a.Steps {
		if st.From.Size > 0 && st.From.Hash != st.To.Hash && !st.Ours {
			replaced[st.Path] = st.From
		}
	}
	return len(p.inGit(ctx, replaced)) < len(replaced)
}

// inGit returns those of some files whose content the project's git has, at that path in its HEAD.
func (p *Project) inGit(ctx context.Context, files versions) set {
	found := set{}
	for folder, host := range p.host.repos {
		var names, specs []string
		for name := range files {
			if p.index.owner(name) == folder {
				names = append(names, name)
				specs = append(specs, host.view+":"+strings.TrimPrefix(name[len(folder):], "/"))
			}
		}
		ids, _ := host.private.Lookup(ctx, specs) // without an answer, nothing counts as safe
		for i, id := range ids {
			if id != "" && id == p.blobID(host, files[names[i]]) {
				found[names[i]] = true
			}
		}
	}
	return found
}

// keepUndoable puts an action back in the history, because a file that its undo restores was not taken.
func (s *space) keepUndoable(id int, name string) {
	p := s.p
	if id == 0 || slices.ContainsFunc(p.state.Actions, func(r review.Record) bool { return r.ID == id }) {
		return
	}
	if a, err := p.readRecord(id); err == nil {
		a.Files, a.Sample = 1, []string{name}
		p.state.Actions = append(p.state.Actions, a.Record)
		s.tell("%s was not restored, as something else is there now; `atelier undo %d` tries again", name, id)
	}
}

func sampleOf(names []string) string {
	return review.Record{Files: len(names), Sample: names[:min(len(names), 10)]}.Paths()
}
