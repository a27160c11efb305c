package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/sessions/workspace/git"
)

// link ties a repository in a workspace to the same one in the project. Commits are named as the cage
// sees them.
type link struct {
	HeadState `cbor:"standing"`
	// On is the ref that the cage is on: a branch, or HEAD. Busy is set during a rebase or the like.
	On   string `cbor:"on"`
	Busy bool   `cbor:"busy"`
	Side side   `cbor:"side"`
	// InGuest and SideInGuest are what the guest still has, while it has not been moved to Head and Side.
	InGuest     *HeadState `cbor:"owed"`
	SideInGuest *side      `cbor:"owed-side"`
	// Unstaged holds discarded paths, which are still to be put back in the guest's index as HEAD has them.
	Unstaged set `cbor:"unstaged"`
	// Lost is set while the guest has a new copy of the repository, which lacks the agent's work.
	Lost bool `cbor:"lost"`
	// Unread says, by ref, why commits could not be mirrored.
	Unread map[string]string `cbor:"unread"`

	// Branch, View, Refs and Extras are the project's, as the guest last heard of them.
	Branch string            `cbor:"branch"`
	View   string            `cbor:"view"`
	Refs   map[string]string `cbor:"refs"`
	Extras map[string]string `cbor:"extras"`
	// Withdrawn holds commits that the user has rewritten or dropped. They never come back.
	Withdrawn []string `cbor:"withdrawn"`
	// Apart is set while the cage is on a branch that lacks the project's commit. Shared is then where
	// that branch leaves the project's history. Followed is the ref that it was on before.
	Apart    bool   `cbor:"apart"`
	Followed string `cbor:"followed"`
	// Rescued holds the commits that were left behind on a detached HEAD, and have been given a branch.
	Rescued []string `cbor:"rescued"`
	// Withheld holds the files of the project's commits that the cage's branch lacks.
	Withheld set `cbor:"withheld"`

	// Made is the last head that the agent made itself, and Former the guest's earlier ones.
	Made    string   `cbor:"made"`
	Former  []string `cbor:"former"`
	Applied run      `cbor:"applied"`
	// Taken holds the side refs that were applied.
	Taken map[string]taken `cbor:"taken"`
	// Merges holds the latest moves that an undo in another workspace would take back.
	Merges []headMerge `cbor:"merges"`

	// dirty asks for a look at the guest's refs, and retry for another try at moving them.
	dirty, retry bool
	// damaged is set while the guest's repository waits for its repair.
	damaged bool
	// locked is set if git was at work at the last look.
	locked bool
	// rebaseInput is what rebaseAll last saw.
	rebaseInput rebaseInput
	counted     counted
	failed      map[string]failure
}

// HeadState is the workspace's HEAD, and the last commit whose content both sides had.
type HeadState struct {
	Head   string `cbor:"head"`
	Shared string `cbor:"shared"`
}

// side is the git work that HEAD does not name.
type side struct {
	// Refs holds the refs that the agent has made or moved, and Stashes its stashes, the latest first.
	Refs    map[string]string `cbor:"refs"`
	Stashes []string          `cbor:"stashes"`
}

func (d side) clone() side {
	refs := map[string]string{}
	maps.Copy(refs, d.Refs)
	return side{refs, slices.Clone(d.Stashes)}
}

func (d side) equal(other side) bool {
	return maps.Equal(d.Refs, other.Refs) && slices.Equal(d.Stashes, other.Stashes)
}

// named returns the refs, and the stashes under the names that git gives them.
func (d side) named() map[string]string {
	refs := d.clone().Refs
	for i, id := range d.Stashes {
		refs[fmt.Sprintf("%s@{%d}", git.Stash, i)] = id
	}
	return refs
}

func isStash(ref string) bool { return strings.HasPrefix(ref, git.Stash+"@{") }

// shortName is what the user calls a ref.
func shortName(ref string) string {
	for _, prefix := range []string{"refs/heads/", "refs/tags/", "refs/"} {
		if name, is := strings.CutPrefix(ref, prefix); is {
			return name
		}
	}
	return strings.TrimSuffix(ref, "/HEAD")
}

// run is a series of applies that the agent may still rewrite: where the project stood before
// each, and where the last one left it.
type run struct {
	Before []basePoint `cbor:"before"`
	After  string      `cbor:"after"`
	// Heads holds the last heads that were applied, as the agent had them.
	Heads []string `cbor:"heads"`
}

// basePoint is a commit of the project that others go on top of, and the same commit as a cage sees it.
type basePoint struct {
	Head string `cbor:"head"`
	View string `cbor:"view"`
}

// taken is a side ref as it was applied. The two differ if its commits were signed or are a subfolder's.
type taken struct {
	Tip string `cbor:"tip"`
	To  string `cbor:"to"`
}

// takenKey names a stash by its commit, as its number changes.
func takenKey(ref, id string) string {
	if isStash(ref) {
		return id
	}
	return ref
}

// remembered is how many commits each of a link's lists keeps.
const remembered = 50

func remember(list []string, id string) []string {
	list = slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other == id })
	return append(list[max(0, len(list)+1-remembered):], id)
}

func (l *link) adopt() *link {
	ensure(&l.Side.Refs)
	ensure(&l.Unread)
	ensure(&l.Withheld)
	ensure(&l.Unstaged)
	ensure(&l.Taken)
	return l
}

// linkTo notes that the guest has a new copy of a repository. What an earlier one had is to be put back in it.
func (s *space) linkTo(folder string, seed seeded) {
	l := s.Links[folder]
	if l == nil {
		l = (&link{HeadState: HeadState{seed.View, seed.View}, On: cmp.Or(seed.Branch, "HEAD")}).adopt()
		s.Links[folder] = l
	} else {
		l.Lost = true
	}
	l.Branch, l.View, l.Refs = seed.Branch, seed.View, seed.Refs
	l.Extras = nil
	l.InGuest, l.SideInGuest = nil, nil
}

// queueMove changes the workspace's HEAD. The guest is moved at the next push.
func (l *link) queueMove(to HeadState) {
	if l.InGuest == nil && to.Head != l.Head {
		l.InGuest = new(l.HeadState)
	}
	l.HeadState = to
}

func (l *link) queueSide(to side) {
	if l.SideInGuest == nil && !to.equal(l.Side) {
		l.SideInGuest = new(l.Side)
	}
	l.Side = to.clone()
}

// guestHas returns the HEAD and the side work that the guest was last known to have.
func (l *link) guestHas() (HeadState, side) {
	return *cmp.Or(l.InGuest, &l.HeadState), *cmp.Or(l.SideInGuest, &l.Side)
}

// withdrawn returns those of Withdrawn that the user keeps on no branch.
func (l *link) withdrawn(ctx context.Context, host *hostRepo) ([]string, error) {
	kept := []string{host.view}
	for name, id := range host.refs {
		if strings.HasPrefix(name, "refs/heads/") {
			kept = append(kept, id)
		}
	}
	beyond, err := host.private.Beyond(ctx, l.Withdrawn, kept)
	return slices.DeleteFunc(slices.Clone(l.Withdrawn), func(id string) bool { return !beyond[id] }), err
}

// own lists the agent's commits up to a head, parents first.
func (l *link) own(ctx context.Context, host *hostRepo, at HeadState) ([]git.Commit, error) {
	if at.Head == at.Shared {
		return nil, nil
	}
	withdrawn, err := l.withdrawn(ctx, host)
	if err != nil {
		return nil, err
	}
	return host.private.Own(ctx, at.Head, append(withdrawn, at.Shared, host.view)...)
}

// arrived lists commits that the project has, itself or as a copy that Atelier made.
func (l *link) arrived(host *hostRepo) []string {
	ids := host.cageCommits()
	for key, t := range l.Taken {
		if t.Tip != t.To || !under(key, "refs/heads") && !under(key, "refs/tags") {
			ids = append(ids, t.Tip)
		}
	}
	return ids
}

// counted is the unapplied git work, and what it was worked out from.
type counted struct {
	host    *hostRepo
	at      HeadState
	side    side
	applied int

	commits int
	// refs holds the side refs and stashes that have commits of their own, or a tag's note.
	refs map[string]string
	err  error
}

// unapplied counts the unapplied git work in a folder's repository.
func (s *space) unapplied(folder string) counted {
	l, host, ctx := s.Links[folder], s.p.host.repos[folder], s.p.life
	if c := l.counted; host == nil || c.host == host && c.at == l.HeadState && c.side.equal(l.Side) && c.applied == s.p.state.LastID && c.err == nil {
		return c
	}
	c := counted{host: host, at: l.HeadState, side: l.Side.clone(), applied: s.p.state.LastID, refs: l.Side.named()}
	// The three questions are independent, and each answer counts even if another fails.
	own, ownErr := l.own(ctx, host, l.HeadState)
	elsewhere := slices.Concat(l.arrived(host), l.Withdrawn, l.Applied.Heads, []string{l.Head, l.Shared})
	beyond, beyondErr := host.private.Beyond(ctx, slices.Collect(maps.Values(c.refs)), elsewhere)
	peeled, peelErr := host.private.Peel(ctx, slices.Collect(maps.Values(c.refs))...)
	c.commits = len(own)
	c.err = cmp.Or(ownErr, beyondErr, peelErr)
	maps.DeleteFunc(c.refs, func(name, id string) bool {
		newNote := peeled[id] != id && host.refs[name] != id && l.Taken[name].Tip != id
		return c.err == nil && !beyond[id] && !newNote
	})
	l.counted = c
	return c
}
