package workspace

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
)

// fromBelow stands for the version of a file that the workspace's own layer has no part in.
const fromBelow = 1

// survey compares some folders of the workspace's own layer with the mirror. That layer holds all
// that was ever written in the workspace, so a survey from its top misses nothing.
type survey struct {
	*space
	lease *content.Lease
	// entries holds all that the guest has spoken of. What is not followed counts as NoFile.
	entries map[string]layerEntry
	// listed holds the folders that were listed, and how each lies over the layers below.
	listed map[string]wire.Flags
	// repos holds the folders with a .git that the project lacks.
	repos      []string
	unfollowed func(string, bool) bool
	holdsKnown func(string) bool
}

type layerEntry struct {
	kind    wire.FileType
	version uint64
}

// survey returns the present version of each file at or below roots that may not be as in the mirror.
func (s *space) survey(lease *content.Lease, roots []wire.Record) (found map[string]fetched, err error) {
	v := &survey{space: s, lease: lease, entries: map[string]layerEntry{}, listed: map[string]wire.Flags{}}
	v.unfollowed = s.unfollowed()
	v.holdsKnown = s.knownFolders()
	for level := roots; len(level) > 0; {
		if level, err = v.descend(level); err != nil {
			return nil, err
		}
	}
	if err := v.noteRepositories(); err != nil {
		return nil, err
	}
	return v.read()
}

// descend sorts out one level of entries, and returns the next.
func (v *survey) descend(level []wire.Record) ([]wire.Record, error) {
	level, err := v.readRules(level)
	if err != nil {
		return nil, err
	}
	level = slices.DeleteFunc(level, v.isGit)
	var lists []wire.Record
	for _, entry := range level {
		name, isFolder := entry.Path, entry.Type == wire.Folder
		_, listed := v.listed[name]
		v.Written = v.Written || name != ""
		v.entries[name] = layerEntry{entry.Type, entry.Version}
		switch {
		case entry.Type == wire.NoFile:
			v.gitTouched(name)
		case strings.Count(name, "/") >= MaxDepth || len(name) > wire.MaxRecordPath/2:
			v.entries[name] = layerEntry{kind: tooDeep}
		case !isFolder && !v.known(name) && v.unfollowed(name, false):
			v.entries[name] = layerEntry{}
		case !isFolder:
		case name != "" && !v.holdsKnown(name) && v.unfollowed(name, true):
			v.entries[name] = layerEntry{}
			v.Skipped[name] = true
		case !listed || v.listed[parent(name)]&^v.listed[name] != 0:
			delete(v.Skipped, name)
			v.listed[name] = v.listed[parent(name)]
			lists = append(lists, wire.Record{Op: wire.List, Path: name, Flags: v.listed[name]})
		}
	}
	if max(len(v.entries), len(v.Skipped)+len(v.Unreadable)+len(v.Rules)) > 2*MaxFiles {
		return nil, errTooMany
	}
	next, dones, err := v.guest.ask(lists...)
	if err != nil {
		return nil, err
	}
	asked := set{}
	for i, list := range lists {
		if len(dones[i].Data) > 0 {
			return nil, fmt.Errorf("%s cannot be read: %s", cmp.Or(list.Path, "."), dones[i].Data)
		}
		asked[list.Path] = true
		v.listed[list.Path] |= dones[i].Flags & (wire.Opaque | wire.Merged)
	}
	// Each level is then deeper than the last, so the guest cannot keep this going.
	if slices.ContainsFunc(next, func(entry wire.Record) bool { return entry.Path == "" || !asked[parent(entry.Path)] }) {
		return nil, rpc.Violation("an entry of a folder that was not asked for")
	}
	return next, nil
}

// tooDeep is the kind of an entry that is past the limit on nesting.
const tooDeep = wire.Folder + 1

// isGit takes note of an entry that is git's own.
func (v *survey) isGit(entry wire.Record) bool {
	folder, below, inGit := strings.Cut("/"+entry.Path+"/", "/.git/")
	folder = strings.TrimPrefix(folder, "/")
	switch {
	case !inGit:
	case v.Links[folder] != nil || v.p.host.repos[folder] != nil:
		v.gitTouched(folder)
	case below != "" || entry.Type == wire.NoFile || v.unfollowed(folder, true):
	case entry.Type == wire.Folder:
		v.repos = append(v.repos, folder)
	case folder != "" && !v.holdsKnown(folder):
		v.Nested[folder] = "it is a linked worktree or a submodule that the project lacks; commit there, then apply its branch"
		v.entries[folder] = layerEntry{}
	}
	return inGit
}

// noteRepositories lists those of the agent's own repositories that have commits.
func (v *survey) noteRepositories() error {
	for _, folder := range v.repos[:min(len(v.repos), maxDetailed)] {
		repo, err := v.guest.readRepository(join(folder, ".git"))
		if v.guest.lost != nil {
			return err
		}
		if err != nil || len(repo.refs) > 0 {
			v.Nested[join(folder, ".git")] = "the project has no repository here; `git init` in that folder brings its commits to review"
		}
	}
	return nil
}

func (v *survey) gitTouched(folder string) {
	if l := v.Links[folder]; l != nil {
		l.dirty = true
	}
}

// readRules reads the ignore files of a level. It adds the folders whose rules have changed.
func (v *survey) readRules(level []wire.Record) ([]wire.Record, error) {
	var reads []wire.Record
	for _, entry := range level {
		if path.Base(entry.Path) == ignoreFile {
			reads = append(reads, wire.Record{Op: wire.Read, Path: entry.Path, Size: maxIgnoreFile})
		}
	}
	files, err := v.fetch(v.lease, reads)
	for i := 0; err == nil && i < len(files); i++ {
		folder := parent(reads[i].Path)
		before := v.Rules[folder]
		v.Rules[folder] = files[i].Entry
		if !files[i].Exists() || files[i].Entry == v.p.hostAt(reads[i].Path).Entry {
			delete(v.Rules, folder)
		}
		if v.Rules[folder] != before {
			v.unfollowed = v.space.unfollowed()
			level = append(level, wire.Record{Path: folder, Type: wire.Folder})
		}
	}
	return level, err
}

// whereabouts is what a survey has shown of a path.
type whereabouts int

const (
	unsurveyed whereabouts = iota
	inLayer
	// onlyBelow is a path at which a cage sees whatever the layers below have.
	onlyBelow
	gone
)

func (v *survey) find(name string) whereabouts {
	for above := name; ; above = parent(above) {
		entry, seen := v.entries[above]
		switch {
		case !seen && above == "":
			return unsurveyed
		case !seen:
		case above == name && entry.kind != wire.NoFile && entry.kind != wire.Folder:
			return inLayer
		case above == name || entry.kind != wire.Folder || v.listed[above] != 0:
			return gone
		default:
			return onlyBelow
		}
	}
}

// candidates yields each path at which the workspace may differ from the mirror, some more than once.
func (v *survey) candidates(yield func(string) bool) {
	all := []iter.Seq[string]{maps.Keys(v.entries), maps.Keys(v.Work), maps.Keys(v.Base), maps.Keys(v.Versions), maps.Keys(v.Unreadable)}
	for name, entry := range v.entries {
		hidesImage := entry.kind != wire.Folder || v.listed[name] != 0
		if hidesImage && (name == "" || v.listed[parent(name)] == 0) {
			if below := v.p.image.below(name); len(below) > 0 {
				all = append(all, slices.Values(below))
			}
		}
	}
	for _, names := range all {
		for name := range names {
			if !yield(name) {
				return
			}
		}
	}
}

func (v *survey) read() (map[string]fetched, error) {
	found, toRead := map[string]fetched{}, maps.Clone(v.again)
	for name := range v.candidates {
		switch v.find(name) {
		case gone:
			if v.work(name).Exists() || v.Unreadable[name] != "" || v.Versions[name].ID != 0 {
				found[name] = fetched{}
			}
		case inLayer:
			if entry := v.entries[name]; entry.kind == tooDeep {
				found[name] = fetched{unreadable: fmt.Sprintf("it is nested more than %d folders deep", MaxDepth)}
			} else if entry.version == 0 || entry.version != v.Versions[name].ID {
				toRead[name] = true
			}
		case onlyBelow:
			if v.Versions[name].ID != fromBelow {
				toRead[name] = true
			}
		}
	}
	maps.DeleteFunc(v.Rules, func(folder string, _ content.Entry) bool {
		name := join(folder, ignoreFile)
		where := v.find(name)
		return where == onlyBelow || where == gone && !v.unfollowed(name, false)
	})
	reads := requests(wire.Read, sortedKeys(toRead))
	files, err := v.fetch(v.lease, reads)
	for i, file := range files {
		name := reads[i].Path
		file.below = file.below && v.find(name) != inLayer // in a renamed folder it has a version like any other
		found[name] = file
	}
	return found, err
}
