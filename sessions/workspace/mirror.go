package workspace

import (
	"cmp"
	"maps"
	"strings"

	"atelier/guest/wire"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

// pullFiles mirrors the agent's writes: all of them, or else those that the guest has had events for.
// It reports whether it was all.
func (s *space) pullFiles(all bool) (bool, error) {
	roots, dones, err := s.guest.ask(wire.Record{Op: wire.Changed})
	if err != nil {
		return false, err
	}
	s.p.state.Used = dones[0].Size
	all = all || s.Rescan
	if all {
		roots = []wire.Record{{Type: wire.Folder}}
	} else if len(roots)+len(s.again) == 0 {
		return false, nil
	}
	if s.Recover {
		// A file's times may have reached the disk without its content.
		for name, version := range s.Versions {
			s.Versions[name] = fileVersion{Changed: version.Changed}
		}
	}
	defer s.p.saveSoon()
	lease := s.p.store.Lease()
	defer lease.Release()
	nested := maps.Clone(s.Nested)
	if all {
		clear(s.Nested)
	}
	s.Rescan = false // a change of the project's rules during the survey sets it again
	found, err := s.survey(lease, roots)
	if err == nil && s.overflows(found) {
		err = errTooMany
	}
	if err != nil {
		s.Rescan = true
		maps.Copy(s.Nested, nested)
		return false, err
	}
	clear(s.again)
	s.take(found)
	return all, nil
}

// overflows reports whether what a survey found would make the mirror too large.
func (s *space) overflows(found map[string]fetched) bool {
	added := 0
	for name, file := range found {
		if _, listed := s.Work[name]; file.Exists() && !listed {
			added++
		} else if listed && !file.Exists() {
			added--
		}
	}
	return added > 0 && len(s.Work)+added > 2*MaxFiles
}

// take puts what a survey found in the mirror.
func (s *space) take(found map[string]fetched) {
	var edits []review.Change
	var lost []string
	seen := s.Seen
	for _, name := range sortedKeys(found) {
		file, old := found[name], s.work(name)
		_, mirrored := s.Work[name]
		mirrored = mirrored || s.Versions[name].Changed > 0
		isBack := file.version.Changed > 0 && file.version.Changed == s.Gone[name]
		delete(s.Unreadable, name)
		notNewer := file.version.Changed <= cmp.Or(s.Versions[name].Changed, s.Seen)
		s.noteVersion(name, file)
		seen = max(seen, file.version.Changed)
		switch {
		case file.unreadable != "":
			s.Unreadable[name] = file.unreadable
		case file.Entry == old:
		case s.Recover && (isBack || mirrored && (notNewer || file.Size == 0)):
			lost = append(lost, name)
			s.Unpushed[name] = pendingPush{Guest: file.Entry, Base: s.base(name)}
		default:
			edits = append(edits, review.Change{Path: name, Old: old, New: file.Entry})
		}
	}
	s.Seen = seen
	if len(lost) > 0 {
		s.tell("the VM had lost its last writes to %s, which are back from the host's copy", sampleOf(lost))
	}
	if len(edits) > 0 {
		s.noteEdits(len(edits))
	}
	for _, edit := range edits {
		s.p.put(s.Work, edit.Path, edit.New)
	}
	s.p.recordChanges(s.authors.change(s.Name), edits)
}

// noteVersion records what lets the next survey pass a file over.
func (s *space) noteVersion(name string, file fetched) {
	_, inWork := s.Work[name]
	_, inBase := s.Base[name]
	if last := s.Versions[name].Changed; last > 0 && !file.Exists() && len(s.Gone) < MaxFiles {
		s.Gone[name] = last
	}
	switch {
	case file.unreadable != "":
		delete(s.Versions, name)
	case !file.below && file.Exists():
		s.Versions[name] = file.version
	case file.below && file.Entry == s.work(name) && (inWork || inBase):
		s.Versions[name] = fileVersion{ID: fromBelow}
	default:
		delete(s.Versions, name)
	}
}

// maxRecorded is how many files of one batch the journal names.
const maxRecorded = 100

func (p *Project) recordChanges(e event.Event, changes []review.Change) {
	verbs := map[string]string{"A": "added", "D": "deleted"}
	for i, change := range changes {
		e.Action = cmp.Or(verbs[change.Letter()], "modified")
		e.Target = change.Path
		if i == maxRecorded {
			e.Action = "changed"
			e.Target = "…"
			e.Reason = strings.TrimSpace(review.Count(len(changes)-i, "more file") + " " + e.Reason)
			p.record(e)
			return
		}
		p.record(e)
	}
}

func (p *Project) record(e event.Event) {
	if p.options.Record != nil {
		p.options.Record(e)
	}
}
