package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/guard"
	"atelier/sessions/workspace/review"
)

// maxDetailed is how many refs, repositories or notes get a closer look at a time.
const maxDetailed = 100

// proposal is some of the agent's commits, judged.
type proposal struct {
	review.History
	link *link
	host *hostRepo
	// own lists the commits as the agent made them, and landing as they would be applied, up to tip.
	own, landing []git.Commit
	tip          string
	on           basePoint
	// edits lists all that either does, and landingPaths the paths that landing and tip touch.
	edits        []git.Edit
	landingPaths []string
	// unplaced is why the commits cannot land as they are.
	unplaced blocked
	// verdicts runs beside Guarded.
	verdicts []verdict
}

// propose judges the commits of a history, for the current branch or else for a ref of their own.
// Every commit counts, since any of them may be checked out one day.
func (s *space) propose(ctx context.Context, j *judge, history review.History, ownRef bool) (*proposal, error) {
	folder := history.Folder
	o := &proposal{link: s.Links[folder], host: s.p.host.repos[folder]}
	o.History = review.History{Folder: folder, Ref: history.Ref, Name: shortName(history.Ref), Head: history.Head, Shared: history.Shared}
	if o.host == nil || o.link == nil {
		return nil, fmt.Errorf("the project has no repository in %s any more", cmp.Or(folder, "its folder"))
	}
	place := o.placeOnBranch
	if ownRef {
		place = o.placeApart
	}
	if err := place(ctx); err != nil && !errors.As(err, &o.unplaced) {
		return nil, err
	}
	if o.unplaced != "" {
		o.landing, o.tip = o.own, o.Head
	}
	all := slices.Clone(o.own)
	if o.tip != o.Head {
		all = append(all, o.landing...)
	}
	edits, err := o.host.private.Edits(ctx, all)
	if err != nil {
		return nil, err
	}
	for _, commit := range o.landing {
		author, _, _ := strings.Cut(commit.Author, " <")
		shown := review.Commit{ID: commit.ID, Author: author, Subject: commit.Subject(), Paths: o.pathsOf(edits[commit.ID])}
		o.Commits = append(o.Commits, shown)
		o.landingPaths = append(o.landingPaths, shown.Paths...)
	}
	for _, commit := range all {
		o.edits = append(o.edits, edits[commit.ID]...)
	}
	// Commits that replace others also take back what those did, and a merge can do the same.
	if !ownRef && o.unplaced == "" {
		net, err := o.host.private.Diff(ctx, o.host.view, o.tip)
		if err != nil {
			return nil, err
		}
		o.edits = append(o.edits, net...)
		o.landingPaths = append(o.landingPaths, o.pathsOf(net)...)
	}
	o.Paths = union(slices.Values(o.pathsOf(o.edits)))
	filtered, err := o.filtered(ctx, j.settings[folder].Filters(), edits)
	if err != nil {
		return nil, err
	}
	return o, o.judge(ctx, j, filtered)
}

func (o *proposal) pathsOf(edits []git.Edit) (names []string) {
	for _, edit := range edits {
		names = append(names, join(o.Folder, edit.Path))
	}
	return names
}

var kinds = map[string]content.Kind{git.ExecutableMode: content.Executable, git.LinkMode: content.Link}

// changesOf stores what some edits take away and put in, so that it can be shown.
func (p *Project) changesOf(ctx context.Context, folder string, edits []git.Edit) ([]review.Change, error) {
	entries, private := p.blobs, p.host.repos[folder].private
	wanted := set{}
	for _, edit := range edits {
		for _, version := range []git.Version{edit.Old, edit.New} {
			if _, known := entries[version.ID]; !known && version.Mode != git.NoMode && version.Mode != git.SubmoduleMode {
				wanted[version.ID] = true
			}
		}
	}
	room := p.options.Cap
	err := private.Read(ctx, sortedKeys(wanted), func(id string, size int64, body io.Reader) error {
		if size > min(git.MaxMerged, room) {
			return nil
		}
		entry, err := p.store.Put(content.File, body)
		room -= size
		if err == nil {
			entries[id] = entry
		}
		return err
	})
	store := func(version git.Version) content.Entry {
		if version.Mode == git.NoMode || err != nil {
			return content.Entry{}
		}
		entry, read := entries[version.ID]
		if !read || version.Mode == git.SubmoduleMode {
			entry, err = p.store.Put(content.File, strings.NewReader("/object "+version.ID+"\n")) // no link may have this target
		}
		entry.Kind = cmp.Or(kinds[version.Mode], content.File)
		return entry
	}
	changes := make([]review.Change, len(edits))
	for i, edit := range edits {
		changes[i] = review.Change{Path: join(folder, edit.Path), Old: store(edit.Old), New: store(edit.New)}
	}
	return changes, err
}

func (o *proposal) judge(ctx context.Context, j *judge, filtered map[string]string) error {
	secret, err := o.secrets(ctx, j.p.looksSecret)
	if err != nil {
		return err
	}
	seen := map[git.Edit]bool{}
	suspects := slices.DeleteFunc(slices.Clone(o.edits), func(edit git.Edit) bool {
		repeated := seen[edit]
		seen[edit] = true
		special := edit.New.Mode == git.SubmoduleMode || secret[edit] || filtered[edit.Path] != ""
		return repeated || !special && !j.suspects(join(o.Folder, edit.Path), edit.New.Mode == git.LinkMode)
	})
	changes, err := j.p.changesOf(ctx, o.Folder, suspects)
	if err != nil {
		return err
	}
	for i, change := range changes {
		edit := suspects[i]
		if v := j.inCommit(change, edit.New.Mode == git.SubmoduleMode, secret[edit], filtered[edit.Path]); v != (verdict{}) {
			change.Held, change.Refused = v.Reason, v.refused
			o.Guarded = append(o.Guarded, change)
			o.verdicts = append(o.verdicts, v)
		}
	}
	return nil
}

// secrets finds the edits that put in history what looks like a secret. It adds to what is known of that.
func (o *proposal) secrets(ctx context.Context, known map[git.Edit]bool) (map[git.Edit]bool, error) {
	byID := map[string][]git.Edit{}
	for _, edit := range o.edits {
		if _, judged := known[edit]; !judged && strings.HasPrefix(edit.New.Mode, "100") {
			byID[edit.New.ID] = append(byID[edit.New.ID], edit)
		}
	}
	head := make([]byte, guard.SniffSize)
	return known, o.host.private.Read(ctx, sortedKeys(byID), func(id string, size int64, body io.Reader) error {
		n, err := io.ReadFull(body, head[:min(size, guard.SniffSize)])
		for _, edit := range byID[id] {
			if err == nil {
				known[edit] = guard.LooksSecret(edit.Path, head[:n])
			}
		}
		return err
	})
}

// addUnlike lists what the commits put in history that neither files nor Guarded shows, so that
// the three together name every path.
func (s *space) addUnlike(ctx context.Context, o *proposal, files []review.Change) (err error) {
	guarded, listed := set{}, versions{}
	for _, change := range o.Guarded {
		guarded[change.Path] = true
	}
	for _, change := range files {
		for _, half := range halves(change) {
			listed[half.Path] = half.New
		}
	}
	// Each path goes from its version before the commits to its last. If those are alike, a version
	// in between is shown, as that stays in history.
	net, between := map[string]git.Edit{}, map[string]git.Version{}
	for _, edit := range o.edits {
		if earlier, seen := net[edit.Path]; seen {
			edit.Old = earlier.Old
		}
		net[edit.Path] = edit
		if edit.New != edit.Old {
			between[edit.Path] = edit.New
		}
	}
	paths := sortedKeys(net)
	unlike := make([]git.Edit, len(paths))
	_ = inParallel(len(paths), func(i int) error {
		edit, name := net[paths[i]], join(o.Folder, paths[i])
		if version, is := listed[name]; !guarded[name] && (!is || !s.p.isVersion(o.host, version, edit.New)) {
			unlike[i] = git.Edit{Path: edit.Path, Old: edit.Old, New: between[edit.Path]}
		}
		return nil
	})
	o.Unlike, err = s.p.changesOf(ctx, o.Folder, slices.DeleteFunc(unlike, func(edit git.Edit) bool { return edit.Path == "" }))
	return err
}

// ShowCommit returns what one of the agent's commits does to its parent.
func (p *Project) ShowCommit(ctx context.Context, request review.CommitRequest) ([]review.Change, error) {
	c, err := p.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer c.end()
	ctx = c.ctx
	host := p.host.repos[request.Folder]
	if host == nil || !git.IsID(request.ID) {
		return nil, fmt.Errorf("there is no commit %.64q", request.ID)
	}
	commits, err := host.private.Log(ctx, "-1", request.ID)
	if err != nil {
		return nil, err
	}
	edits, err := host.private.Edits(ctx, commits)
	if err != nil {
		return nil, err
	}
	return p.changesOf(ctx, request.Folder, edits[request.ID])
}

// obstacle says which path keeps the commits from the project, if any.
func (o *proposal) obstacle(yes []string) string {
	for i, v := range o.verdicts {
		if name := o.Guarded[i].Path; v.filtered {
			return fmt.Sprintf("a commit changes %s, and %s; apply the files and commit them yourself, then discard the agent's commits", name, v.refused)
		} else if v.refused != "" {
			return fmt.Sprintf("a commit has %s, and %s; have the agent rewrite it", name, v.refused)
		}
	}
	for i, v := range o.verdicts {
		if name := o.Guarded[i].Path; !v.allows(name, yes) {
			return fmt.Sprintf("a commit changes %s, which needs its own yes: %s", name, v.Reason)
		}
	}
	return string(o.unplaced)
}
