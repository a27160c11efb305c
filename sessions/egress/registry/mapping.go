package registry

import (
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"atelier/sessions/egress/rule"
)

// Mapping says that some packages come from one place alone. Anybody can publish under the same
// names elsewhere, so no other registry may be asked for them.
type Mapping struct {
	Kind Kind
	// Name is an npm scope, a Python project, or a list of patterns for Go modules.
	Name string
	// Home is nil where they come from no registry that the gateway can read.
	Home *Registry
	// Source says whose setting it is, in words for the user.
	Source string
}

func newMapping(kind Kind, name, address, source string) Mapping {
	m := Mapping{Kind: kind, Name: name, Source: source}
	if home, err := Parse(kind, address); err == nil && !strings.Contains(home.Prefix, "$") {
		m.Home = &home
	}
	return m
}

func (m Mapping) homes() []Registry {
	if m.Home == nil {
		return nil
	}
	return []Registry{*m.Home}
}

// Misdirection is a request for a mapped package that goes somewhere else than its home.
type Misdirection struct {
	Mapping
	// Package is the scope, project or module that was asked for.
	Package string
	// AtRegistry is false where the server is not known, and only the path looks like a registry's.
	AtRegistry bool
}

// Misdirected reports whether q asks for a mapped package anywhere but at its home.
func (s Setup) Misdirected(q rule.Request) (Misdirection, bool) {
	for _, r := range s.Registries {
		if project := r.described(q); project != "" {
			q = r.Page(project)
		}
	}
	for _, m := range s.Mappings {
		segments, climbing := q.Segments()
		asked, isKnown := nearest(slices.Concat(s.Registries, m.homes()), q)
		atHomeHost := m.Home != nil && m.Home.Serves(q)
		switch {
		case atHomeHost && !climbing && (!isKnown || asked.String() == m.Home.String()):
			continue // a registry may keep its files beside its prefix
		case isKnown && !climbing:
			segments = asked.below(q)
		default:
			isKnown = isKnown || atHomeHost
		}
		if name := m.namedIn(segments, q, isKnown); name != "" {
			return Misdirection{m, name, isKnown}, true
		}
	}
	return Misdirection{}, false
}

// nearest returns the registry whose prefix holds the most of q's path. One server often has several.
func nearest(registries []Registry, q rule.Request) (found Registry, isKnown bool) {
	for _, r := range registries {
		if r.Serves(q) && strings.HasPrefix(q.Path+"/", r.Prefix+"/") && (!isKnown || len(r.Prefix) > len(found.Prefix)) {
			found = r
			isKnown = true
		}
	}
	return found, isKnown
}

// below returns the segments of q's path that follow the registry's prefix.
func (r Registry) below(q rule.Request) []string {
	q.Path = strings.TrimPrefix(q.Path, r.Prefix)
	segments, _ := q.Segments()
	return segments
}

// namedIn returns the mapped package that a path names, or "". Away from a known registry only
// the paths that package managers use count, so that a web page about a package can be read.
func (m Mapping) namedIn(segments []string, q rule.Request, atRegistry bool) string {
	for i, segment := range segments {
		switch m.Kind {
		case NPM:
			asClientsDo := strings.Contains(strings.ToLower(q.Path), strings.ToLower(m.Name[1:])+"%2f") || slices.Contains(segments[i:], "-")
			if strings.EqualFold(segment, m.Name) && (atRegistry || asClientsDo) {
				return m.Name
			}
		case Pip:
			inIndex := i > 0 && isPythonIndex(segments[i-1], q)
			if projectName(segment) == m.Name && (atRegistry || inIndex) || atRegistry && projectOfFile("/"+segment) == m.Name {
				return m.Name
			}
		case Go, GoChecksums:
			// Where the prefix is not known, the module's path starts at some segment that is a host's name.
			wanted, found := moduleIn(segments[i:])
			starts := i == 0 || strings.Contains(segment, ".") && (!atRegistry || slices.Contains(segments, ".."))
			if found && starts && wanted.IsLookup == (m.Kind == GoChecksums) && module.MatchPrefixPatterns(m.Name, wanted.Path) {
				return wanted.Path
			}
		}
	}
	return ""
}

// isPythonIndex reports whether a segment of q's path is the one that an index puts before a project's name.
func isPythonIndex(segment string, q rule.Request) bool {
	return strings.HasSuffix(segment, "simple") || segment == "pypi" && strings.HasSuffix(q.Path, "/json")
}

// IsPrivate reports whether the user's settings call a module their own.
func (s Setup) IsPrivate(m Module) bool {
	return slices.ContainsFunc(s.Mappings, func(mapping Mapping) bool {
		return mapping.Kind.Ecosystem() == Go && module.MatchPrefixPatterns(mapping.Name, m.Path)
	})
}

// MayName reports whether q's path could name a package that an ecosystem maps. It spares other
// requests the wait for the user's tools.
func (k Kind) MayName(q rule.Request) bool {
	segments, _ := q.Segments()
	_, namesModule := moduleIn(segments)
	switch k {
	case NPM:
		return !namesModule && slices.ContainsFunc(segments, func(s string) bool { return s[0] == '@' })
	case Go:
		return namesModule
	case Pip:
		return slices.ContainsFunc(segments, func(s string) bool { return isPythonIndex(s, q) })
	}
	return false
}
