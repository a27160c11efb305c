package workspace

import (
	"fmt"
	"slices"
	"strings"

	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/review"
)

// fetchNamed fetches the ignored files that paths name, which no sync mirrors.
func (c *call) fetchNamed(s *space, lease *content.Lease, paths []string) (_ []review.Change, needsVM bool, _ error) {
	unfollowed := s.unfollowed()
	named := slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		// A rule such as dist/* ignores all that is in a folder, and not the folder.
		return name == "" || s.known(name) || s.work(name).Exists() || !unfollowed(name+"/any name", false)
	})
	if len(named) == 0 {
		return nil, false, nil
	}
	if !s.p.reachable() {
		return nil, true, nil
	}
	var changes []review.Change
	var err error
	if c.behind[s] == nil {
		c.run(func(s *space) { changes, err = s.ignoredFiles(lease, named) }, s)
	}
	if behind := c.behind[s]; behind != nil {
		return nil, false, fmt.Errorf("%s is ignored, so only the VM has it: %w", named[0], behind)
	}
	return changes, false, err
}

func (s *space) ignoredFiles(lease *content.Lease, roots []string) (changes []review.Change, err error) {
	if s.guest == nil {
		if err := s.mount(); err != nil {
			return nil, err
		}
	}
	names := set{}
	level, _, err := s.guest.ask(requests(wire.Stat, roots)...)
	for depth := 0; err == nil && len(level) > 0; depth++ {
		var folders []string
		for _, entry := range level {
			switch name := entry.Path; {
			case strings.HasSuffix(name, "/.git") || !within(review.Change{Path: name}, roots):
			case entry.Type == wire.Folder:
				folders = append(folders, name)
			case entry.Type != wire.NoFile && !s.known(name) && !s.work(name).Exists():
				names[name] = true
			}
		}
		if depth > MaxDepth || len(names) > MaxFiles {
			return nil, fmt.Errorf("%s has more than %d files, or is more than %d folders deep; name a part of it", roots[0], MaxFiles, MaxDepth)
		}
		level, err = s.guest.list(folders...)
	}
	if err != nil {
		return nil, err
	}
	reads := requests(wire.Read, sortedKeys(names))
	files, err := s.fetch(lease, reads)
	for i, file := range files {
		change := review.Change{Path: reads[i].Path, New: file.Entry, Refused: file.unreadable, Ignored: true}
		if host, _ := s.p.look(change.Path); host.Entry == file.Entry && file.unreadable == "" {
			continue
		} else if host.Exists() {
			change.Old = s.AppliedIgnored[change.Path]
		}
		changes = append(changes, change)
	}
	return changes, err
}
