package workspace

import (
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/guard"
	"atelier/sessions/workspace/review"
)

// tidyAt is how much may be stored before what nothing needs is looked for.
const tidyAt = 256 << 20

// tidy removes the content and the records that nothing refers to.
func (p *Project) tidy() {
	if p.state.Untidy < tidyAt && p.state.LastID < p.state.Tidied+keptActions {
		return
	}
	wanted, records, err := p.wanted()
	if err != nil {
		slog.Warn("cannot tidy the workspaces' content", "error", err)
		return
	}
	hashes := make(map[content.Hash]bool, len(wanted))
	for entry := range wanted {
		hashes[entry.Hash] = true
	}
	p.clearCaches()
	p.state.Untidy = 0
	p.state.Stored, _ = p.store.Prune(hashes) // what stays is tried again next time
	p.state.Tidied = p.state.LastID
	p.unsaved = true
	files, _ := os.ReadDir(p.dir)
	for _, file := range files {
		if path := p.file(file.Name()); (strings.HasPrefix(file.Name(), "record-") || strings.HasPrefix(file.Name(), "removed-")) && !records[path] {
			_ = os.Remove(path)
		}
	}
}

// clearCaches empties what can be worked out again.
func (p *Project) clearCaches() {
	p.parsed = map[content.Hash]guard.Rules{}
	p.similar = map[[2]content.Hash]bool{}
	p.blobs = map[string]content.Entry{}
	p.looksSecret = map[git.Edit]bool{}
}

// wanted lists all the content, and the files of records, that the state refers to.
func (p *Project) wanted() (entries map[content.Entry]bool, files set, err error) {
	entries, files = map[content.Entry]bool{}, set{}
	want := func(some ...content.Entry) {
		for _, entry := range some {
			entries[entry] = true
		}
	}
	records := slices.Clone(p.state.Actions)
	for _, file := range p.state.Host {
		want(file.Entry)
	}
	spaces := slices.Collect(maps.Values(p.state.Spaces))
	for _, r := range p.state.Removed {
		s, err := p.readRemoved(r)
		if err != nil {
			return nil, nil, err
		}
		spaces = append(spaces, s)
		files[p.file(r.fileName())] = true
	}
	if s := p.readTemplate(); s != nil {
		spaces = append(spaces, s)
		files[p.file(templateFile)] = true
	}
	for _, s := range spaces {
		records = append(records, s.Checkpoints...)
		for _, tree := range []versions{s.Base, s.Work, s.Rules, s.AppliedIgnored} {
			for _, entry := range tree {
				want(entry)
			}
		}
		for _, pending := range s.Unpushed {
			want(pending.Guest, pending.Base)
			if pending.Undoes != 0 {
				records = append(records, review.Record{ID: pending.Undoes})
			}
		}
		for _, merges := range s.Merges {
			for _, m := range merges {
				want(m.Work, m.Merged)
			}
		}
		for _, change := range s.Shown.Files {
			want(change.Old, change.New)
		}
		for _, change := range s.Read {
			want(change.New)
		}
		for _, change := range s.onScreen {
			want(change.Old, change.New)
		}
	}
	for _, record := range records {
		a, err := p.readRecord(record.ID)
		if err != nil {
			return nil, nil, err
		}
		files[p.recordFile(record.ID)] = true
		for _, st := range a.Steps {
			want(st.From, st.To, st.Base[0], st.Base[1])
		}
		for _, r := range a.Rewrites {
			want(r.From, r.To, r.Base)
		}
	}
	return entries, files, nil
}

// ownWanted copies what undo needs out of an image that is about to be replaced.
func (p *Project) ownWanted() error {
	if p.image == nil {
		return nil
	}
	wanted, _, err := p.wanted()
	for entry := range wanted {
		if _, inImage := p.image.byHash()[entry.Hash]; inImage && entry.Exists() && err == nil {
			_, err = p.store.Own(entry)
		}
	}
	return err
}
