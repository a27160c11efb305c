package workspace

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"atelier/guest/wire"
	"atelier/sessions/lazy"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
)

var (
	looseFolder = lazy.Regexp(`/objects/[0-9a-f]{2}$`)
	packFile    = lazy.Regexp(`/objects/pack/[^/]+\.pack$`)
)

var errNoCommit = errors.New("it names a commit that the repository lacks")

// failure is why a commit could not be imported, and how long that stands.
type failure struct {
	err   error
	until time.Time
}

// importCommits copies the guest's new objects to an inbox, and from there what tips reach, checked,
// to the private repository. It returns the reason for each tip that it could not take.
func (s *space) importCommits(ctx context.Context, folder string, host *hostRepo, tips []string) (failures map[string]error, err error) {
	l, objects := s.Links[folder], join(folder, ".git/objects")
	failures = map[string]error{}
	tips = slices.DeleteFunc(union(slices.Values(tips)), func(id string) bool {
		failure := l.failed[id]
		if time.Now().Before(failure.until) {
			failures[id] = failure.err
		}
		return failures[id] != nil
	})
	if len(tips) == 0 {
		return failures, nil
	}
	// The guest may name only what it was given or has made, and not any object of the user's.
	kept := host.private.Alone()
	have := slices.Concat([]string{l.Head, l.Shared}, slices.Collect(maps.Values(l.Side.Refs)), s.p.state.Kept[folder])
	if kept.Complete(ctx, tips, have) {
		return failures, nil
	}
	began := time.Now()
	fail := func(tip string, err error) {
		// The longer it took, the longer until the next try.
		failures[tip] = err
		l.failed[tip] = failure{err, time.Now().Add(20 * max(0, time.Since(began)-time.Second))}
	}
	ensure(&l.failed)
	if full := s.p.tidyObjects(ctx, kept); full != nil {
		for _, tip := range tips {
			fail(tip, full)
		}
		return failures, nil
	}
	scratch, err := s.p.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	inbox, err := kept.Inbox(scratch)
	if err != nil {
		return nil, err
	}
	export := func(tips ...string) error {
		missing, err := inbox.Missing(ctx, tips)
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			return errNoCommit
		}
		return inbox.Export(ctx, kept, tips, have)
	}
	// Packs are fetched only if the loose objects are not enough.
	for _, fetch := range []func(context.Context, string, *git.Repo) error{s.fetchLoose, s.fetchPacks} {
		if err := fetch(ctx, objects, inbox); err != nil {
			return nil, err
		}
		if export(tips...) == nil {
			return failures, nil
		}
	}
	for i, tip := range tips {
		if i >= maxDetailed {
			fail(tip, errors.New("other refs cannot be read"))
		} else if err := export(tip); err != nil {
			fail(tip, err)
		}
	}
	return failures, nil
}

// written lists what the workspace's own layer has in some folders.
func (g *guest) written(folders []string, wanted func(wire.Record) bool) (names []string, err error) {
	entries, _, err := g.ask(requests(wire.List, folders)...)
	for _, entry := range entries {
		if entry.Type != wire.NoFile && wanted(entry) {
			names = append(names, entry.Path)
		}
	}
	return names, err
}

func (s *space) fetchPacks(ctx context.Context, objects string, inbox *git.Repo) error {
	packs, err := s.guest.written([]string{objects + "/pack"}, func(entry wire.Record) bool { return packFile().MatchString(entry.Path) })
	if err != nil {
		return err
	}
	_, err = s.guest.read(requests(wire.Read, packs), s.p.options.Cap, func(_ int, _ content.Kind, body io.Reader) (none content.Entry, _ error) {
		_ = inbox.Unpack(ctx, body) // if it was needed, the export says so
		return none, nil
	})
	return err
}

func (s *space) fetchLoose(ctx context.Context, objects string, inbox *git.Repo) error {
	idOf := func(name string) string { return path.Base(parent(name)) + path.Base(name) }
	folders, err := s.guest.written([]string{objects}, func(entry wire.Record) bool { return looseFolder().MatchString(entry.Path) })
	if err != nil {
		return err
	}
	ids, err := s.guest.written(folders, func(entry wire.Record) bool { return git.IsID(idOf(entry.Path)) && entry.Size > 0 })
	if err != nil {
		return err
	}
	for i, name := range ids {
		ids[i] = idOf(name)
	}
	if ids, err = inbox.Missing(ctx, ids); err != nil {
		return err
	}
	names := slices.Clone(ids)
	for i, id := range ids {
		names[i] = path.Join(objects, id[:2], id[2:])
	}
	_, err = s.guest.read(requests(wire.Read, names), s.p.options.Cap, func(i int, _ content.Kind, body io.Reader) (none content.Entry, _ error) {
		dir := filepath.Join(inbox.Dir, "objects", ids[i][:2])
		_ = os.Mkdir(dir, 0o700) // a failure shows next
		file, err := os.Create(filepath.Join(dir, ids[i][2:]))
		if err != nil {
			return none, err
		}
		_, err = io.Copy(file, body)
		return none, errors.Join(err, file.Close())
	})
	return err
}
