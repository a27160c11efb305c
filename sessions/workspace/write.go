package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/review"
	"atelier/sessions/workspace/stored"
)

// modeFor keeps a file's permissions, but for whether it runs.
func modeFor(kind content.Kind, mode fs.FileMode) fs.FileMode {
	switch runs := mode&0o100 != 0; {
	case kind == content.Executable && !runs:
		return mode | mode&0o044>>2 | 0o100
	case kind == content.File && runs:
		return mode &^ 0o111
	}
	return mode
}

func (p *Project) recordFile(id int) string { return p.file("record-" + strconv.Itoa(id)) }

func applyFolder(id int) string { return applyPrefix + strconv.Itoa(id) }

func preparedFile(id, step int) string { return applyFolder(id) + "/" + strconv.Itoa(step) }

// perform carries out an action that changes the project. Nothing may cancel ctx.
func (p *Project) perform(ctx context.Context, a *action, outcome *review.Outcome) error {
	p.state.LastID++
	a.ID = p.state.LastID
	a.Time = time.Now()
	if err := p.makePending(a); err != nil {
		p.state.Pending = 0
		_ = p.root.RemoveAll(applyFolder(a.ID)) // or else the next Open does
		_ = os.Remove(p.recordFile(a.ID))       // or else tidy does
		return fmt.Errorf("nothing was changed: %w", err)
	}
	return p.finish(ctx, a, outcome)
}

// makePending stores all that it takes to finish an action after a crash.
func (p *Project) makePending(a *action) error {
	if err := p.makeApplyFolder(a.ID); err != nil {
		return err
	}
	if err := p.prepareFiles(a); err != nil {
		return err
	}
	if err := stored.Write(p.recordFile(a.ID), a); err != nil {
		return err
	}
	if err := p.crashPoint(); err != nil {
		return err
	}
	p.state.Pending = a.ID
	return p.save()
}

func (p *Project) makeApplyFolder(id int) error {
	// The folder may have been replaced, by a new clone for one.
	root, err := os.OpenRoot(p.folder)
	if err != nil {
		return err
	}
	_ = p.root.Close()
	p.root = root
	p.state.Preparing = id
	if err := p.save(); err != nil {
		return err
	}
	if err := p.root.RemoveAll(applyFolder(id)); err != nil {
		return err
	}
	return p.root.Mkdir(applyFolder(id), 0o700)
}

// prepareFiles makes an action's new files in its apply folder, and makes them and the replaced ones durable.
func (p *Project) prepareFiles(a *action) error {
	made, kept := make([]string, len(a.Steps)), make([]string, len(a.Steps))
	err := inParallel(len(a.Steps), func(i int) error {
		st := a.Steps[i]
		if st.From == st.To {
			return nil
		}
		if p.store.Holds(st.From) {
			kept[i] = p.store.Path(st.From.Hash)
		}
		if !st.To.Exists() {
			return nil
		}
		path := p.hostPath(preparedFile(a.ID, i))
		if st.To.Kind != content.Link {
			made[i] = path
		}
		if err := p.writeFile(path, st.To, st.ToMode); err != nil {
			return err
		}
		return p.crashPoint()
	})
	if err != nil {
		return err
	}
	if err := makeDurable(p.folder, made); err != nil {
		return err
	}
	return makeDurable(p.dir, kept)
}

// writeFile makes a new file or link.
func (p *Project) writeFile(path string, entry content.Entry, mode fs.FileMode) error {
	if entry.Kind == content.Link {
		target, err := p.store.Read(entry)
		if err != nil {
			return err
		}
		return os.Symlink(filepath.FromSlash(string(target)), path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, modeFor(entry.Kind, 0o666))
	if err != nil {
		return err
	}
	err = p.store.Copy(file, entry)
	if err == nil && mode != 0 {
		err = file.Chmod(mode.Perm())
	}
	return errors.Join(err, file.Close())
}

// finishInterrupted finishes or clears away an action that a crash cut short.
func (p *Project) finishInterrupted(ctx context.Context) error {
	if p.state.Pending == 0 {
		if p.state.Preparing != 0 {
			_ = p.root.RemoveAll(applyFolder(p.state.Preparing))
		}
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	a, err := p.readRecord(p.state.Pending)
	if err == nil {
		err = p.refresh(ctx)
	}
	if err != nil {
		return fmt.Errorf("finish the interrupted %s: %w", cmp.Or(a.Action, "apply"), err)
	}
	return p.finish(ctx, a, &review.Outcome{})
}

// finish puts the prepared files in place and moves the refs. It leaves what it cannot do as it was.
func (p *Project) finish(ctx context.Context, a *action, outcome *review.Outcome) error {
	failures := make([]error, len(a.Steps))
	// Removals make room for the rest, and links come last so that nothing passes through one.
	for _, kinds := range [][]content.Kind{{content.Absent}, {content.File, content.Executable}, {content.Link}} {
		destinations := p.newDestinationCheck()
		for i, st := range a.Steps {
			if slices.Contains(kinds, st.To.Kind) {
				failures[i] = p.place(destinations, st, preparedFile(a.ID, i))
			}
		}
	}
	var done []step
	for i, st := range a.Steps {
		if failures[i] == nil {
			done = append(done, st)
		} else {
			outcome.Waiting = append(outcome.Waiting, review.Change{Path: st.Path, Old: st.From, New: st.To, Conflict: failures[i].Error()})
		}
	}
	p.pruneFolders(done)
	folders := set{}
	for _, st := range done {
		folders[p.hostPath(parent(st.Path))] = true
	}
	_ = makeDurable(p.folder, sortedKeys(folders)) // some have gone, and not every system can
	whole, planned := len(done) == len(a.Steps), len(a.Moves)
	a.Steps = done
	a.Moves = slices.DeleteFunc(a.Moves, func(m refMove) bool {
		err := errors.New("not all of their files could be written")
		if whole {
			err = p.moveRef(ctx, m, a.Undoes != 0)
		}
		if err != nil {
			outcome.Blocked = append(outcome.Blocked, err.Error())
		}
		return err != nil
	})
	whole = whole && len(a.Moves) == planned
	p.noteApplied(ctx, a, whole)
	outcome.Record = a.Record
	p.state.Pending = 0
	_ = p.crashPoint()
	err := p.save()
	if !whole && err == nil {
		err = stored.Write(p.recordFile(a.ID), a)
	}
	if err == nil {
		_ = p.root.RemoveAll(applyFolder(a.ID)) // one that stays is never synced
		p.state.Preparing = 0
	}
	if planned > 0 {
		// The refs have moved, whether or not the state was saved.
		readErr := p.readRepos(ctx)
		err = cmp.Or(err, readErr)
	}
	return err
}

func (p *Project) place(destinations *destinationCheck, st step, source string) error {
	host, obstacle := destinations.inspect(st.Path, st.To.Exists())
	switch {
	case obstacle != "":
		return errors.New(obstacle)
	case host.Entry == st.To:
		return nil
	case host.Entry != st.From:
		return errors.New("the project's file changed meanwhile")
	}
	if err := p.crashPoint(); err != nil {
		return err
	}
	if !st.To.Exists() {
		return p.root.Remove(st.Path)
	}
	if host.Stamp.Mode.IsDir() {
		_ = destinations.clear(st.Path) // if it stays, the rename fails
	}
	if err := destinations.makeFolder(parent(st.Path)); err != nil {
		return err
	}
	return p.root.Rename(source, st.Path)
}

// pruneFolders removes the folders that steps have emptied, as git does.
func (p *Project) pruneFolders(steps []step) {
	folders := set{}
	for _, st := range steps {
		if st.From.Exists() && !st.To.Exists() {
			for folder := range upwards(parent(st.Path)) {
				folders[folder] = true
			}
		}
	}
	for _, folder := range slices.Backward(sortedKeys(folders)) {
		if info, err := p.root.Lstat(folder); err == nil && info.IsDir() {
			_ = p.root.Remove(folder) // fails unless it is empty
		}
	}
}

func (p *Project) moveRef(ctx context.Context, m refMove, undoing bool) error {
	host := p.host.repos[m.Folder]
	if host == nil {
		return errors.New("their repository has gone")
	}
	now, err := host.repo.Resolve(ctx, m.Ref)
	if err != nil {
		return err
	}
	if err := p.crashPoint(); err != nil || now == m.To {
		return err
	}
	if now != m.From || m.Stage != "" && m.Ref != cmp.Or(host.Branch, "HEAD") {
		return errors.New("the branch moved meanwhile")
	}
	if m.Ref == git.Stash && undoing && m.To != "" {
		return host.repo.DropStash(ctx)
	}
	if err := stagedInTheWay(ctx, host, m, "moved"); err != nil {
		return err
	}
	if err := host.repo.Stage(ctx, m.Stage); err != nil {
		return err
	}
	err = p.crashPoint()
	if err == nil {
		err = host.repo.MoveRef(ctx, m.Ref, m.From, m.To, cmp.Or(m.Message, "atelier"))
	}
	if err != nil {
		return errors.Join(err, host.repo.Stage(ctx, m.Unstage))
	}
	return nil
}
