package workspace

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"atelier/sessions/lazy"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/review"
)

// MaxWorkspaces bounds a project's workspaces.
const MaxWorkspaces = 64

// versions holds the files of some tree that are not as in the image.
type versions map[string]content.Entry

// space is one workspace. Its exported fields are stored.
type space struct {
	// ID tells it from earlier workspaces of the same name.
	ID   int    `cbor:"id"`
	Name string `cbor:"name"`
	// Branch is the host's branch that it belongs to.
	Branch    string `cbor:"branch"`
	Throwaway bool   `cbor:"throwaway"`
	// Made is set once it is on the VM's disk, and Open while the VM may be writing to it.
	Made bool `cbor:"made"`
	Open bool `cbor:"open"`
	// DiskName is its name on that disk, if it was removed and has not been moved back yet.
	DiskName string `cbor:"shelf"`
	// Rescan asks for a look at all of it, and Recover says that the VM may have lost its last writes.
	Rescan  bool `cbor:"rescan"`
	Recover bool `cbor:"recover"`
	// Unsurveyed is set until a workspace of format 1, which was mirrored by events alone, has been compared.
	Unsurveyed bool `cbor:"unsurveyed"`
	// Seen is the guest's time of the latest write that is mirrored.
	Seen int64 `cbor:"seen"`

	Base versions `cbor:"base"`
	Work versions `cbor:"work"`
	// Versions holds the guest's version of each file of its own layer, as Work has it.
	Versions map[string]fileVersion `cbor:"versions"`
	// Gone holds the guest's time of the last version of each file that has gone since the mount, as a
	// crash can bring that back.
	Gone map[string]int64 `cbor:"gone"`
	// Unpushed holds the paths whose Work the guest has not been given yet.
	Unpushed map[string]pendingPush `cbor:"owed"`
	// Conflicts holds the three versions of each path that could not be merged.
	Conflicts map[string][3]content.Entry `cbor:"conflicts"`
	// Merges holds, by path, the latest merges that an undo in another workspace would take back.
	Merges map[string][]fileMerge `cbor:"merges"`
	// Unreadable says why files could not be mirrored, and Nested why repositories and worktrees are not.
	Unreadable map[string]string `cbor:"troubles"`
	Nested     map[string]string `cbor:"nested"`
	// Rules holds the ignore files that the agent wrote, by folder, and Skipped the ignored folders.
	Rules   versions `cbor:"ignore-files"`
	Skipped set      `cbor:"skipped"`
	// AppliedIgnored holds the ignored files that were applied by name.
	AppliedIgnored versions         `cbor:"given"`
	Links          map[string]*link `cbor:"repositories"`
	Shown          shown            `cbor:"shown"`
	Checkpoints    []review.Record  `cbor:"checkpoints"`
	// Read holds the changes that the user has marked as seen.
	Read map[string]review.Change `cbor:"read"`
	// HandedOver holds the files in which the agent was given a conflict to resolve. They stay, as an
	// undo or a rollback can bring the markers back.
	HandedOver set `cbor:"handed-over"`
	// Written is set once anything, ignored or not, is in its own layer.
	Written bool `cbor:"written"`
	// Notes say what Atelier did to it unasked, until the user has been told.
	Notes []string `cbor:"notes"`

	p     *Project
	queue *queue
	guest *guest
	// sessions run in it.
	sessions []string
	authors  authors
	// untouched is set from when it is made until anything but the setup command may have run in it.
	// setUpFrom is the digest of that command's inputs as it first began, and firstGitSettings are of that time.
	untouched        bool
	setUpFrom        string
	firstGitSettings gitSettings
	// uncompared is set while the mirror rests on events alone, and comparer is to end that soon.
	uncompared bool
	comparer   *time.Timer
	// stepQueued is set while a step waits for its turn.
	stepQueued bool
	// incomplete is why the last comparison could not be made.
	incomplete error
	// again holds paths to read at the next look, and stuck those that the guest would not take.
	again, stuck set
	// mergedAt and counted are the revisions at the last mergeHostEdits, and when count was taken.
	mergedAt, counted, count int
	// onScreen is the latest review, whose content has to be kept.
	onScreen []review.Change
	// edits counts what the agents have done, and flushed how much of it is safe from a crash.
	edits, flushed int
	lastEdit       time.Time
	live           liveMode
	problem        error
	retry          *time.Timer
}

// pendingPush is a file that the guest has not been given yet. It holds what to fall back to if the
// agent turns out to have written the path first.
type pendingPush struct {
	Guest content.Entry `cbor:"guest"`
	Base  content.Entry `cbor:"base"`
	// Undoes is the action that the file comes back from, which stays undoable if it cannot.
	Undoes int `cbor:"undoes"`
	// From is the path that a merge has moved it from, which has to come back if it cannot be written.
	From string `cbor:"from"`
}

func ensure[M ~map[string]V, V any](m *M) {
	if *m == nil {
		*m = M{}
	}
}

// adopt readies a space that is new or was just loaded.
func (s *space) adopt(p *Project) {
	s.p = p
	s.queue = newQueue(p)
	s.again, s.stuck = set{}, set{}
	s.mergedAt, s.counted = -1, -1
	for _, m := range []*versions{&s.Base, &s.Work, &s.Rules, &s.AppliedIgnored} {
		ensure(m)
	}
	ensure(&s.Versions)
	ensure(&s.Gone)
	ensure(&s.Nested)
	ensure(&s.Unpushed)
	ensure(&s.Conflicts)
	ensure(&s.Merges)
	ensure(&s.Unreadable)
	ensure(&s.Skipped)
	ensure(&s.Links)
	ensure(&s.Read)
	ensure(&s.HandedOver)
	ensure(&s.Shown.Files)
	for _, l := range s.Links {
		l.adopt()
	}
	if s.Open {
		s.Open = false
		s.Rescan = true
		s.Recover = true
	}
}

func (p *Project) at(tree versions, name string) content.Entry {
	if entry, ok := tree[name]; ok {
		return entry
	}
	return p.image.at(name).Entry
}

func (p *Project) put(tree versions, name string, entry content.Entry) {
	tree[name] = entry
	if entry == p.image.at(name).Entry {
		delete(tree, name)
	}
	p.saveSoon()
}

func (s *space) base(name string) content.Entry { return s.p.at(s.Base, name) }
func (s *space) work(name string) content.Entry { return s.p.at(s.Work, name) }

// queuePush changes the workspace's version of a path, and its base. The guest gets it at the next push.
func (s *space) queuePush(name string, work, base content.Entry) {
	if _, pending := s.Unpushed[name]; !pending && work != s.work(name) {
		s.Unpushed[name] = pendingPush{Guest: s.work(name), Base: s.base(name)}
	}
	s.p.put(s.Work, name, work)
	s.p.put(s.Base, name, base)
	delete(s.Conflicts, name)
}

// changed lists the paths that have unapplied changes, in order.
func (s *space) changed() (names []string) {
	for name, entry := range s.Work {
		if entry != s.base(name) {
			names = append(names, name)
		}
	}
	for name, entry := range s.Base {
		if _, listed := s.Work[name]; !listed && entry != s.work(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

var spaceName = lazy.Regexp(`^[a-z0-9][a-z0-9._-]{0,39}$`)

// CheckName returns a workspace's name as it is kept.
func CheckName(name string) (string, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if !spaceName().MatchString(name) {
		return "", fmt.Errorf("%.60q cannot name a workspace; use up to 40 letters, digits, dots and dashes, as in fix-login", name)
	}
	return name, nil
}

// space finds a workspace. With no name it takes the only one that has something unapplied.
func (p *Project) space(name string) (*space, error) {
	if name != "" {
		if s := p.state.Spaces[strings.ToLower(strings.TrimSpace(name))]; s != nil {
			return s, nil
		}
		return nil, fmt.Errorf("there is no workspace %.60q; `atelier workspace` lists them", name)
	}
	names := sortedKeys(p.state.Spaces)
	busy := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.state.Spaces[name].summary().Unapplied() == "" })
	switch {
	case len(busy) > 1:
		return nil, fmt.Errorf("several workspaces have changes (%s); choose one with --workspace", strings.Join(busy, ", "))
	case len(busy) == 1:
		return p.state.Spaces[busy[0]], nil
	case len(names) == 0:
		return nil, errNoWorkspace
	case slices.Contains(names, review.Main):
		return p.state.Spaces[review.Main], nil
	}
	return p.state.Spaces[names[0]], nil
}

// candidates lists the workspace of a name, or all of them for no name.
func (p *Project) candidates(name string) (spaces []*space) {
	for _, s := range p.state.Spaces {
		if name == "" || strings.EqualFold(strings.TrimSpace(name), s.Name) {
			spaces = append(spaces, s)
		}
	}
	return spaces
}

func (s *space) isRemoved() bool { return s.p.state.Spaces[s.Name] != s }

var errNoWorkspace = errors.New("this project has no workspace yet; `atelier` starts one")

// newSpace adds a copy of the project as it is now.
func (p *Project) newSpace(name string) *space {
	p.state.LastSpace++
	s := &space{ID: p.state.LastSpace, Name: name}
	s.adopt(p)
	for name, file := range p.state.Host {
		p.put(s.Base, name, file.Entry)
	}
	s.Work = maps.Clone(s.Base)
	if p.host.repos[""] != nil {
		s.Branch = p.host.repos[""].Branch
	}
	p.state.Spaces[name] = s
	return s
}
