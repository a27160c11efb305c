package workspace

import (
	"maps"
	"slices"

	"atelier/sessions/workspace/review"
)

// shown is what the user last saw of a workspace.
type shown struct {
	Files map[string]review.Change `cbor:"files"`
	// Heads and Paths hold each history, by its headKey, and all that it touched.
	Heads map[string]HeadState `cbor:"heads"`
	Paths map[string][]string  `cbor:"paths"`
	// Made tells the agent's newer commits from the same ones rebased.
	Made map[string]string `cbor:"made"`
	// Whole is set if it was everything, and not all of it has been decided on since.
	Whole bool `cbor:"whole"`
}

// show puts a review in the place of all that was shown before, or of the part that it is narrowed to.
func (s *space) show(r review.Review, paths []string, narrowed bool) {
	if !narrowed {
		s.Shown = shown{Whole: !r.Empty()}
	}
	seen := &s.Shown
	ensure(&seen.Files)
	ensure(&seen.Heads)
	ensure(&seen.Paths)
	ensure(&seen.Made)
	maps.DeleteFunc(seen.Files, func(_ string, change review.Change) bool { return within(change, paths) })
	for _, change := range r.Files {
		change.Held, change.Conflict = "", ""
		seen.Files[change.Path] = change
	}
	for _, history := range slices.Concat(r.Histories, r.Others) {
		key := headKey(history.Folder, history.Ref)
		seen.Heads[key] = HeadState{history.Head, history.Shared}
		seen.Paths[key] = history.Paths
		seen.Made[key] = s.made(key, history.Head)
	}
	s.p.saveSoon()
}

func (s *space) made(key, head string) string {
	if l := s.Links[key]; l != nil {
		return l.Made
	}
	return head
}

// asShown puts what the user saw in the place of what is newer.
func (s *space) asShown(r *review.Review, heads map[string]HeadState, request review.Request, narrowed bool) {
	var changes []review.Change
	seen, current := set{}, set{}
	for _, change := range r.Files {
		current[change.Path] = true
	}
	for _, change := range s.Shown.Files {
		settled := !change.Ignored && s.base(change.Path) == change.New && (change.From == "" || !s.base(change.From).Exists())
		if !narrowed && !change.Ignored && (s.Shown.Whole || current[change.Path]) || within(change, request.Paths) {
			if !settled || change.Refused != "" {
				changes = append(changes, change)
				seen[change.Path] = true
				seen[change.From] = change.From != ""
			}
		}
	}
	delete(seen, "")
	// A named folder stands for what was shown of it, if anything was.
	unshown := slices.DeleteFunc(slices.Clone(request.Paths), func(name string) bool {
		return slices.ContainsFunc(changes, func(change review.Change) bool { return !change.Ignored && within(change, []string{name}) })
	})
	for _, change := range r.Files {
		switch old := s.Shown.Files[change.Path]; {
		case !seen[change.Path] && !seen[change.From] && (!s.Shown.Whole || within(change, unshown)):
			changes = append(changes, change)
			r.Unseen = true
		case old.Path == "" || old.New != change.New && old.Old == change.Old:
			r.Newer++
		}
	}
	r.Files = sorted(changes)
	for key, now := range heads {
		then, saw := s.Shown.Heads[key]
		switch {
		case saw && s.Shown.Made[key] == s.made(key, now.Head):
		case saw:
			heads[key] = then
			r.Newer++
		case !s.Shown.Whole || narrowed && s.Links[key] == nil:
			r.Unseen = true
		default:
			delete(heads, key)
			r.Newer++
		}
	}
}

// limitToShown lets commits that were shown touch only the paths that were shown with them.
func (s *space) limitToShown(r *review.Review) {
	for _, histories := range [][]review.History{r.Histories, r.Others} {
		for i, history := range histories {
			key := headKey(history.Folder, history.Ref)
			if _, saw := s.Shown.Heads[key]; saw && s.Shown.Paths[key] != nil {
				histories[i].Paths = s.Shown.Paths[key]
			}
		}
	}
}

// decided notes a decision. Until all that was shown has had one, newer work goes on waiting.
func (s *space) decided(choice review.Choice, outcome review.Outcome) {
	chosen := set{}
	for _, change := range choice.Files {
		chosen[change.Path] = choice.Hunk == 0
	}
	for _, history := range choice.Histories {
		chosen["\x00"+history.Folder] = choice.Branch == "" && len(outcome.Blocked) == 0
	}
	for _, change := range outcome.Waiting {
		chosen[change.Path] = change.Refused != ""
	}
	undecided := false
	for name, change := range s.Shown.Files {
		undecided = undecided || !chosen[name] && !change.Ignored
	}
	for key := range s.Shown.Heads {
		undecided = undecided || s.Links[key] != nil && !chosen["\x00"+key]
	}
	s.Shown.Whole = s.Shown.Whole && undecided
}
