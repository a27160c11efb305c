package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
)

// behind lists the paths at which the project has an edit that the workspace lacks.
func (s *space) behind() []string {
	var names []string
	for _, some := range []iter.Seq[string]{maps.Keys(s.p.state.Host), maps.Keys(s.Base)} {
		for name := range some {
			if s.p.hostAt(name).Entry != s.base(name) && !s.p.leftOut(name) && !s.stuck[name] && s.Unreadable[name] == "" {
				names = append(names, name)
			}
		}
	}
	return union(slices.Values(names))
}

func (s *space) three(name string) [3]content.Entry {
	return [3]content.Entry{s.base(name), s.p.hostAt(name).Entry, s.work(name)}
}

// isNewOverlap reports whether both sides have changed a path, in a way that has not been looked at.
func (s *space) isNewOverlap(name string) bool {
	three := s.three(name)
	return three[2] != three[0] && three[2] != three[1] && s.Conflicts[name] != three && !s.withheld(name)
}

func (s *space) needsMerge() bool { return slices.ContainsFunc(s.behind(), s.isNewOverlap) }

// mergeHostEdits gives the workspace the project's edits.
func (s *space) mergeHostEdits(ctx context.Context) error {
	if err := s.regainFiles(ctx); err != nil {
		return err
	}
	names := s.behind()
	merges, sources, err := s.mergeRenames(ctx, names)
	if err != nil {
		return err
	}
	var added []string
	conflicts := map[string][3]content.Entry{}
	for _, name := range names {
		three := s.three(name)
		base, host, work := three[0], three[1], three[2]
		_, renamed := merges[name]
		switch {
		case renamed, s.withheld(name) && (work == base || work == host):
		case work == base && !work.Exists():
			added = append(added, name)
		case work == base || work == host:
			s.noteMerge(name, host)
			s.queuePush(name, host, host)
		case s.Conflicts[name] == three:
			conflicts[name] = three
		default:
			merged, clean, err := s.p.merge(ctx, base, host, work)
			if err != nil {
				return err
			} else if !clean {
				conflicts[name] = three
			} else if !s.withheld(name) {
				s.noteMerge(name, merged)
				merges[name] = merged
			}
		}
	}
	s.Conflicts = conflicts
	if len(merges) > 0 {
		if err := s.checkpoint(beforeMerge); err != nil {
			return err
		}
	}
	for name, merged := range merges {
		s.queuePush(name, merged, s.p.hostAt(name).Entry)
	}
	for to, from := range sources {
		if pending, is := s.Unpushed[to]; is {
			pending.From = from
			s.Unpushed[to] = pending
		}
	}
	inTheWay := s.obstacles()
	for _, name := range added {
		if host := s.p.hostAt(name).Entry; len(inTheWay(name)) == 0 {
			s.queuePush(name, host, host)
		}
	}
	s.mergedAt = s.p.revision
	return nil
}

// obstacles returns a function that lists the workspace's files that leave no room for a file at
// a path: one in the place of a folder above it, or those in a folder of its name.
func (s *space) obstacles() func(name string) []string {
	own := sync.OnceValue(func() []string { return sortedKeys(s.Work) })
	return func(name string) []string {
		others := slices.Concat(slices.Collect(upwards(parent(name))), s.p.image.below(name), sortedBelow(own(), name))
		return slices.DeleteFunc(others, func(other string) bool { return !s.work(other).Exists() })
	}
}

// merge joins two edits of one file. If they overlap, the result has markers or is no file.
func (p *Project) merge(ctx context.Context, base, host, work content.Entry) (merged content.Entry, clean bool, err error) {
	switch {
	case host == base || host == work:
		return work, true, nil
	case work == base:
		return host, true, nil
	case !host.Exists() || !work.Exists() || slices.Contains([]content.Kind{base.Kind, host.Kind, work.Kind}, content.Link):
		return merged, false, nil
	}
	kind := host.Kind
	if kind == base.Kind {
		kind = work.Kind
	}
	for _, pair := range [][2]content.Entry{{host, work}, {work, host}} {
		if pair[0].Hash == base.Hash || pair[0].Hash == pair[1].Hash {
			return content.Entry{Kind: kind, Hash: pair[1].Hash, Size: pair[1].Size}, true, nil
		}
	}
	var texts [3][]byte
	for i, entry := range []content.Entry{base, host, work} {
		if entry.Size > git.MaxMerged {
			return merged, false, nil
		}
		if texts[i], err = p.store.Read(entry); err != nil {
			return merged, false, err
		}
	}
	text, clean, err := p.merger.MergeText(ctx, texts[0], texts[1], texts[2])
	if text != nil {
		merged, err = p.store.Put(kind, bytes.NewReader(text))
	}
	return merged, clean, err
}

// delivery returns a stored file for the guest, or its removal.
func (p *Project) delivery(name string, entry content.Entry) delivery {
	request := wire.Record{Path: name, Type: wire.FileType(entry.Kind), Time: time.Now().UnixNano()}
	if !entry.Exists() {
		request.Size = p.vanishedFolders(name)
	}
	return delivery{request: request, write: func(w io.Writer) error { return p.store.Copy(w, entry) }}
}

// push gives the guest the files that are queued. Removals go first, as a file may become a folder.
func (s *space) push() error {
	var removals, files []delivery
	for _, name := range sortedKeys(s.Unpushed) {
		entry := s.work(name)
		file := s.p.delivery(name, entry)
		file.request.Version = s.Versions[name].ID
		file.expected = s.Unpushed[name].Guest
		if host := s.p.hostAt(name); host.Entry == entry && s.Unpushed[name].Base != entry {
			file.request.Time = host.Stamp.Modified
		}
		if covered(s.Skipped, name) {
			file.request.Flags = wire.Watch
		}
		if entry.Exists() {
			files = append(files, file)
		} else {
			removals = append(removals, file)
		}
	}
	files = append(removals, files...)
	if len(files) == 0 {
		return nil
	}
	refusals, err := s.guest.deliver(files...)
	if err != nil {
		return err
	}
	if slices.Contains(refusals[:len(removals)], nil) {
		clear(s.stuck) // there may be room now
	}
	pending := s.Unpushed
	s.Unpushed = map[string]pendingPush{}
	for i, refusal := range refusals {
		name := files[i].request.Path
		s.noteVersion(name, fetched{Entry: s.work(name), version: files[i].version})
		if refusal != nil {
			s.fallBack(name, pending)
		}
		if !errors.Is(refusal, errStale) {
			err = cmp.Or(err, refusal)
		}
	}
	s.p.saveSoon()
	return err
}

// fallBack puts a path that the guest would not take back as it was.
func (s *space) fallBack(name string, pending map[string]pendingPush) {
	d := pending[name]
	s.keepUndoable(d.Undoes, name)
	s.p.put(s.Work, name, d.Guest)
	s.p.put(s.Base, name, d.Base)
	s.again[name], s.stuck[name] = true, true
	if source, moved := pending[d.From]; moved {
		s.queuePush(d.From, source.Guest, source.Base)
	}
}
