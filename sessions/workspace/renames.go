package workspace

import (
	"context"
	"slices"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/patch"
	"atelier/sessions/workspace/review"
)

// maxCompared bounds the bytes in which git looks for renames.
const maxCompared = 64 << 20

// mergeRenames merges the files that one side has edited and the other has renamed. It returns the
// workspace's new version of both paths of each, and the old path of each new one.
func (s *space) mergeRenames(ctx context.Context, behind []string) (merges versions, sources map[string]string, _ error) {
	merges, sources = versions{}, map[string]string{}
	inTheWay, hostAt := s.obstacles(), func(name string) content.Entry { return s.p.hostAt(name).Entry }
	// The project's new file may come after its old one has gone, and so has made a conflict.
	overlaps := func(name string) bool {
		return s.isNewOverlap(name) || s.Conflicts[name] == s.three(name) && !s.withheld(name)
	}
	for _, side := range []struct {
		renamer, editor func(string) content.Entry
		changed         func() []string
		overlaps        func(string) bool
	}{{s.work, hostAt, s.changed, s.isNewOverlap}, {hostAt, s.work, func() []string { return behind }, overlaps}} {
		removed, added := versions{}, versions{}
		for _, name := range behind {
			if side.overlaps(name) && s.base(name).Exists() && !side.renamer(name).Exists() {
				removed[name] = s.base(name)
			}
		}
		if len(removed) == 0 {
			continue
		}
		for _, name := range side.changed() {
			if !s.base(name).Exists() && !side.editor(name).Exists() && !s.withheld(name) {
				added[name] = side.renamer(name)
			}
		}
		renames, err := s.p.findRenames(ctx, removed, added)
		if err != nil {
			return nil, nil, err
		}
		for from, to := range renames {
			merged, clean, err := s.p.merge(ctx, removed[from], side.editor(from), added[to])
			if err != nil {
				return nil, nil, err
			}
			// What the project has removed goes first, and so makes room.
			stays := func(name string) bool {
				return name != from && (s.work(name) != s.base(name) || hostAt(name).Exists() || s.withheld(name))
			}
			if clean && (s.work(to).Exists() || !slices.ContainsFunc(inTheWay(to), stays)) {
				merges[from], merges[to] = content.Entry{}, merged
				sources[to] = from
			}
		}
	}
	return merges, sources, nil
}

// findRenames has git say which of the added files each removed one became.
func (p *Project) findRenames(ctx context.Context, removed, added versions) (map[string]string, error) {
	var texts [2]map[string][]byte
	room := int64(maxCompared)
	for i, files := range []versions{removed, added} {
		texts[i] = map[string][]byte{}
		for _, name := range sortedKeys(files) {
			entry := files[name]
			if entry.Kind == content.Link || entry.Size > min(room, git.MaxMerged) {
				continue
			}
			text, err := p.store.Read(entry)
			if err != nil {
				return nil, err
			}
			texts[i][name] = text
			room -= entry.Size
		}
	}
	return p.merger.Renames(ctx, texts[0], texts[1])
}

// Renames with edits are looked for among at most maxPairs pairs of files of up to maxPaired bytes.
const maxPairs, maxPaired = 400, 1 << 20

func (s *space) pairRenames(changes []review.Change) []review.Change {
	var gone, added []int
	sources := map[content.Hash][]int{}
	for i, c := range changes {
		switch {
		case c.Old.Kind == content.Link || c.New.Kind == content.Link || c.Old.Size+c.New.Size == 0:
		case !c.New.Exists():
			gone = append(gone, i)
			sources[c.Old.Hash] = append(sources[c.Old.Hash], i)
		case !c.Old.Exists():
			added = append(added, i)
		}
	}
	pair := func(to, from int) {
		changes[to].From, changes[to].Old = changes[from].Path, changes[from].Old
		changes[from].Path = ""
	}
	added = slices.DeleteFunc(added, func(to int) bool {
		same := sources[changes[to].New.Hash]
		if len(same) > 0 {
			pair(to, same[0])
			sources[changes[to].New.Hash] = same[1:]
		}
		return len(same) > 0
	})
	gone = slices.DeleteFunc(gone, func(i int) bool { return changes[i].Path == "" })
	if len(gone)*len(added) <= maxPairs {
		for _, to := range added {
			like := func(i int) bool { return changes[i].Path != "" && s.p.areSimilar(changes[i].Old, changes[to].New) }
			if n := slices.IndexFunc(gone, like); n >= 0 {
				pair(to, gone[n])
			}
		}
	}
	return slices.DeleteFunc(changes, func(c review.Change) bool { return c.Path == "" })
}

func (p *Project) areSimilar(a, b content.Entry) bool {
	if larger := max(a.Size, b.Size); larger > maxPaired || larger > 2*min(a.Size, b.Size) {
		return false
	}
	similar, known := p.similar[[2]content.Hash{a.Hash, b.Hash}]
	if !known {
		old, oldErr := p.store.Read(a)
		now, nowErr := p.store.Read(b)
		similar = oldErr == nil && nowErr == nil && patch.Similar(old, now)
		p.similar[[2]content.Hash{a.Hash, b.Hash}] = similar
	}
	return similar
}
