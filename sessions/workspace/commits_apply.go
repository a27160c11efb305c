package workspace

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"atelier/sessions/lazy"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/review"
)

// planCommits adds the move of a ref to an action, or fails with the reason why the commits are blocked.
func (s *space) planCommits(ctx context.Context, j *judge, choice review.Choice, history review.History, a *action, outcome *review.Outcome, asked set) error {
	o, err := s.propose(ctx, j, history, choice.Branch != "")
	if err != nil {
		return blocked("they cannot be read: " + err.Error())
	}
	applied := o.link.Applied
	if len(o.landing) == 0 && (o.Ref == "" || isStash(o.Ref) || o.host.repo.Prefix != "") || choice.Branch == "" && applied.After == o.host.Head && slices.Contains(applied.Heads, o.Head) {
		return nil
	}
	if obstacle := o.obstacle(choice.Yes); obstacle != "" {
		return blocked(obstacle)
	}
	if unseen := without(o.landingPaths, history.Paths); len(unseen) > 0 {
		return blocked("they would now change " + unseen[0] + ", which was not in the diff that you saw; look again")
	}
	for _, change := range outcome.Waiting {
		_, changes := slices.BinarySearch(o.Paths, change.Path)
		if _, renames := slices.BinarySearch(o.Paths, change.Source()); change.Conflict != "" && (changes || renames) {
			return blocked("a commit changes " + change.Path + ", which has a conflict")
		}
	}
	m := refMove{Folder: o.Folder, Commits: len(o.landing)}
	if m.To, err = o.graft(ctx, o.tip, o.on); err != nil {
		return err
	}
	if err := o.sign(ctx, j.settings[o.Folder], &m, choice.Signed, outcome); err != nil {
		return err
	}
	if choice.Branch == "" {
		err = o.moveCurrent(ctx, &m)
	} else {
		err = o.moveApart(ctx, &m, choice.Branch)
	}
	if err != nil || len(outcome.Unsigned) > 0 || m.From == m.To {
		return err
	}
	if err := s.export(ctx, o, m.To, asked); err != nil {
		return err
	}
	a.Moves = append(a.Moves, m)
	return nil
}

// moveCurrent plans the commits' way onto the current branch.
func (o *proposal) moveCurrent(ctx context.Context, m *refMove) error {
	l, host := o.link, o.host
	if host.Busy != "" {
		return blocked("its repository is in the middle of a " + host.Busy)
	}
	m.Ref, m.From = cmp.Or(host.Branch, "HEAD"), host.Head
	// The workspace may have been rebased since these commits were shown.
	shared := o.Head
	if l.Head != o.Head && !host.private.Reaches(ctx, l.Head, o.Head) && host.private.Reaches(ctx, l.Head, o.tip) {
		shared = o.tip
	}
	after := run{[]basePoint{o.on}, m.To, remember(remember(l.Applied.Heads, o.Head), shared)}
	if earlier := l.Applied.Before; l.Applied.After == host.Head {
		if i := slices.Index(earlier, o.on); i >= 0 {
			earlier = earlier[:i]
		}
		after.Before = append(slices.Clone(earlier[max(0, len(earlier)-keptActions):]), o.on)
	}
	m.Shared = [2]string{l.Shared, shared}
	m.Applied = [2]run{l.Applied, after}
	edits, err := host.private.Diff(ctx, m.From, m.To)
	if err != nil {
		return err
	}
	m.Stage, m.Unstage = git.StagingOf(edits), git.StagingOf(git.Reversed(edits))
	return stagedInTheWay(ctx, host, *m, "applied")
}

// stagedInTheWay refuses, as git does, to replace what the user has staged.
func stagedInTheWay(ctx context.Context, host *hostRepo, m refMove, verb string) error {
	names, err := host.repo.StagedOtherwise(ctx, m.Stage, m.Unstage)
	if err != nil || len(names) == 0 {
		return err
	}
	return fmt.Errorf("nothing was %s, as that would replace what you have staged of %s; commit, stash or unstage it first", verb, sampleOf(names))
}

// moveApart plans a ref of the commits' own. It only ever makes one, or moves one forward.
func (o *proposal) moveApart(ctx context.Context, m *refMove, name string) (err error) {
	host, source := o.host, cmp.Or(o.Ref, o.link.On)
	m.Ref = "refs/heads/" + name
	switch {
	case isStash(o.Ref) && host.repo.Prefix == "":
		m.Ref = git.Stash
	case isStash(o.Ref):
		m.Ref = fmt.Sprintf("refs/heads/stash-%.7s", o.Head) // git has no stash of a subfolder alone
	case !host.repo.ValidBranch(ctx, name):
		return fmt.Errorf("%q cannot name a branch", name)
	case under(o.Ref, "refs/tags"):
		peeled, err := host.private.Peel(ctx, o.Head)
		if err != nil {
			return err
		}
		m.Ref = o.Ref
		if m.To, err = host.private.Retag(ctx, o.Head, peeled[o.Head], m.To); err != nil {
			return err
		}
	case under(o.Ref, "refs/notes"):
		m.Ref = o.Ref
	}
	if m.From, err = host.repo.Resolve(ctx, m.Ref); err != nil {
		return err
	}
	m.Name = cmp.Or(o.Name, name)
	if o.Ref != "" || source == m.Ref {
		m.Source = takenKey(source, o.Head)
		m.Taken = [2]taken{o.link.Taken[m.Source], {o.Head, m.To}}
	}
	if m.Ref == git.Stash {
		m.Message = o.landing[len(o.landing)-1].Subject()
		return nil
	}
	checkedOut, err := host.repo.CheckedOut(ctx, m.Ref)
	switch {
	case err != nil:
		return err
	case m.Source == "" && (m.From != "" || m.Ref == host.Branch):
		return fmt.Errorf("there is a branch %s already; choose another name", name)
	case checkedOut || m.Ref == host.Branch:
		return blocked(name + " is checked out; a plain apply takes the commits of the branch that the agent is on")
	case m.From != "" && (under(m.Ref, "refs/tags") || !host.private.Reaches(ctx, m.To, m.From)):
		return blocked("your " + name + " has commits that the workspace's lacks; rename one of them, or have the agent rebase")
	}
	return nil
}

var lfsPointer = lazy.Regexp(`^version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize `)

// lfsNeededError names the LFS files in the workspace that a plan needs and the host lacks.
type lfsNeededError []string

func (lfsNeededError) Error() string { return "LFS files have to be fetched from the VM first" }

// export copies the objects of head to the project, and the content of its LFS files.
func (s *space) export(ctx context.Context, o *proposal, head string, asked set) error {
	host := o.host
	ids, err := o.missingLFS(ctx)
	if err != nil {
		return err
	}
	var needed lfsNeededError
	for _, id := range ids {
		name := join(o.Folder, ".git/"+lfsPath(id))
		if s.online() && !asked[name] {
			needed = append(needed, name)
		}
	}
	if len(needed) > 0 {
		return needed
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for _, id := range ids {
		if err := s.p.exportLFS(host, id); err != nil {
			return err
		}
	}
	// A git that is killed would leave its temporary files in the user's repository.
	return host.private.Export(context.WithoutCancel(ctx), host.repo, []string{head}, host.ownCommits())
}

func lfsPath(id string) string { return "lfs/objects/" + id[:2] + "/" + id[2:4] + "/" + id }

// missingLFS lists the LFS files that the commits point to and the project lacks.
func (o *proposal) missingLFS(ctx context.Context) ([]string, error) {
	if !o.host.repo.UsesLFS() {
		return nil, nil
	}
	var blobIDs []string
	for _, edit := range o.edits {
		blobIDs = append(blobIDs, edit.New.ID)
	}
	blobs, err := o.host.private.Blobs(ctx, blobIDs, 1024)
	if err != nil {
		return nil, err
	}
	missing := set{}
	for _, blob := range blobs {
		match := lfsPointer().FindSubmatch(blob)
		if match == nil {
			continue
		}
		id := string(match[1])
		if _, err := os.Stat(filepath.Join(o.host.repo.Common, lfsPath(id))); err != nil {
			missing[id] = true
		}
	}
	return sortedKeys(missing), nil
}

// exportLFS copies a file from the content store, which names content as LFS does.
func (p *Project) exportLFS(host *hostRepo, id string) error {
	hash, _ := hex.DecodeString(id)
	kept, err := os.Stat(p.store.Path(content.Hash(hash)))
	if err != nil {
		return blocked("a commit has an LFS file whose content only the VM has; start a session and apply again")
	}
	entry := content.Entry{Kind: content.File, Hash: content.Hash(hash), Size: kept.Size()}
	target := filepath.Join(host.repo.Common, lfsPath(id))
	partial := target + ".partial"
	_ = os.Remove(partial) // if one stays, the write fails
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if err := p.writeFile(partial, entry, 0); err != nil {
		return err
	}
	return os.Rename(partial, target)
}
