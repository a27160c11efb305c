package workspace

import (
	"maps"
	"strings"
	"sync"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/guard"
)

const (
	ignoreFile = ".gitignore"
	// maxIgnoreFile bounds the time that the guest can make matching take.
	maxIgnoreFile = 64 << 10
)

// ignorer judges paths by the ignore files of some tree. It lasts for one look at that tree.
type ignorer struct {
	p *Project
	// own holds the ignore files that stand in for the project's.
	own versions
	// tops holds the answers of top for folders, and excludes each repository's other rules.
	tops     map[string]string
	excludes map[string]guard.Rules
}

func (p *Project) ignorer(own versions) *ignorer {
	return &ignorer{p, own, map[string]string{}, map[string]guard.Rules{}}
}

// top returns the outermost ignored path at or above name, or "".
func (g *ignorer) top(name string, isFolder bool) string {
	if name == "" {
		return ""
	}
	top, known := g.tops[name]
	if known && isFolder {
		return top
	}
	top = g.top(parent(name), true)
	if top == "" && g.matches(name, isFolder) {
		top = name
	}
	if isFolder {
		g.tops[name] = top
	}
	return top
}

func (g *ignorer) matches(name string, isFolder bool) bool {
	owner := g.p.index.owner(name)
	for folder := parent(name); ; folder = parent(folder) {
		file, own := g.own[folder]
		if !own {
			file = g.p.hostAt(join(folder, ignoreFile)).Entry
		}
		below := strings.TrimPrefix(name[len(folder):], "/")
		if ignored, matched := g.p.rulesIn(file).Match(below, isFolder); matched {
			return ignored
		}
		if folder == owner {
			ignored, _ := g.excludesOf(owner).Match(below, isFolder)
			return ignored
		}
	}
}

func (g *ignorer) excludesOf(folder string) guard.Rules {
	if _, read := g.excludes[folder]; !read && g.p.index.repos[folder] != nil {
		text := g.p.index.repos[folder].Excludes(g.p.index.settings[folder])
		g.excludes[folder] = guard.ParseRules(string(text))
	}
	return g.excludes[folder]
}

func (p *Project) rulesIn(file content.Entry) guard.Rules {
	if !file.Exists() || file.Kind == content.Link {
		return nil
	}
	rules, parsed := p.parsed[file.Hash]
	if !parsed {
		text, _ := p.store.Read(file) // without them, more is shown
		rules = guard.ParseRules(string(text))
		p.parsed[file.Hash] = rules
	}
	return rules
}

// unfollowed returns the test for paths that are in a nested worktree, or untracked and ignored by either side's rules.
func (s *space) unfollowed() func(name string, isFolder bool) bool {
	host, own := s.p.ignorer(nil), s.p.ignorer(s.Rules)
	own.excludes = host.excludes
	return func(name string, isFolder bool) bool {
		ignored := host.top(name, isFolder) != "" || len(s.Rules) > 0 && own.top(name, isFolder) != ""
		return ignored && !s.p.index.has(name) || covered(s.Nested, name)
	}
}

// known is true of the files that are followed whatever the rules say.
func (s *space) known(name string) bool { return s.base(name).Exists() || s.p.hostAt(name).Exists() }

// knownFolders returns the test for folders that may hold known files.
func (s *space) knownFolders() func(string) bool {
	folders := sync.OnceValue(func() set {
		folders := set{}
		for _, name := range union(maps.Keys(s.Base), maps.Keys(s.p.state.Host)) {
			if s.known(name) {
				for folder := range upwards(parent(name)) {
					folders[folder] = true
				}
			}
		}
		return folders
	})
	return func(folder string) bool { return len(s.p.image.below(folder)) > 0 || folders()[folder] }
}

// rescanAll has every workspace looked at again, because the rules have changed.
func (p *Project) rescanAll() {
	for _, s := range p.state.Spaces {
		s.Rescan = true
	}
}
