package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/disk"
	"atelier/sessions/workspace/guard"
)

// hostView is what is known of the project besides its files.
type hostView struct {
	watcher *watcher
	// top is the project's folder as it was at the last look, or nil.
	top fs.FileInfo
	// scanned is set while the watcher's news is all that state lacks.
	scanned bool
	// switching is set while the files may be those of a branch that HEAD does not name yet.
	switching bool
	repos     map[string]*hostRepo
	problem   error
	// told is one more than the number of left-out paths when News last looked, or zero to look again.
	told int
}

// refresh reads what has changed in the project.
func (p *Project) refresh(ctx context.Context) (err error) {
	host, roots := &p.host, []string{""}
	host.problem = p.stillThere()
	if host.problem != nil {
		host.scanned = false
		return host.problem
	}
	top, _ := os.Stat(p.folder) // if it has just gone, the scan says so
	host.scanned = host.scanned && (host.top == nil || os.SameFile(top, host.top))
	if _, err := os.Lstat(p.hostPath(".git")); err == nil && p.repo == nil {
		if err := p.findRepository(ctx); err != nil {
			return err
		}
		host.scanned = host.scanned && p.repo == nil
	}
	watched := host.watcher.sees() && host.scanned
	if host.watcher != nil {
		if dirty := host.watcher.take(); watched {
			roots = dirty
		}
	}
	defer func() {
		host.problem = err
		host.scanned = err == nil
		if err == nil {
			host.top = top
		}
	}()
	changed, err := p.scan(ctx, roots)
	// A scan may have met one end of a rename, which has to be synced with the other.
	for again, left := changed, 3; again && left > 0 && err == nil && watched && host.watcher.sees(); left-- {
		again, err = p.scan(ctx, host.watcher.take())
	}
	if err != nil {
		return err
	}
	host.switching = (changed || host.switching) && p.repo != nil && p.repo.Switching()
	moved, unread := true, false
	if watched && (!changed || host.watcher.sees()) {
		moved, unread = host.watcher.takeGit()
	}
	if !moved && host.repos != nil {
		return nil
	}
	host.switching = host.switching || unread
	if err := p.readRepos(ctx); err != nil {
		return err
	}
	_, err = p.scan(ctx, p.changedByIndex())
	return err
}

// changedByIndex lists what git has begun to track, and the filtered files that it stores anew.
func (p *Project) changedByIndex() (names []string) {
	for name, reason := range p.state.LeftOut {
		if p.index.has(name) {
			names = append(names, name)
			// What is in such a folder is judged by itself from now on.
			if reason == Ignored {
				delete(p.state.LeftOut, name)
				p.rescanAll()
				p.saveSoon()
			}
		}
	}
	for _, filtered := range p.index.filtered {
		for name := range filtered {
			if p.storedID(name) != p.hostAt(name).Stored {
				names = append(names, name)
			}
		}
	}
	return names
}

// scan reads the files at and below roots that are not as they were.
func (p *Project) scan(ctx context.Context, roots []string) (changed bool, err error) {
	if len(roots) == 0 {
		return false, nil
	}
	leftOut := len(p.state.LeftOut)
	list, err := p.walk(ctx, roots, p.host.watcher.add)
	if err != nil {
		return false, err
	} else if list.unreadable[""] {
		return false, cmp.Or(p.stillThere(), fmt.Errorf("%s cannot be read; check its permissions", p.folder))
	}
	if err := p.stillThere(); err != nil { // it may have gone during the walk
		return false, err
	}
	if err := p.rereadAttributes(ctx, list.files); err != nil {
		return false, err
	}
	found := make(set, len(list.files))
	stale := slices.DeleteFunc(list.files, func(f foundPath) bool {
		found[f.name] = true
		known := p.hostAt(f.name)
		return f.stamp == known.Stamp && known.Stored == p.storedID(f.name)
	})
	read := make([]hostFile, len(stale))
	err = inParallel(len(stale), func(i int) (err error) {
		read[i], err = p.readForWorkspace(ctx, stale[i])
		if _, ours := errors.AsType[unreadable](err); ours {
			read[i], err = p.hostAt(stale[i].name), nil
		}
		return err
	})
	if err != nil {
		return false, err
	}
	for i, file := range read {
		// The file may have become a secret since it was admitted.
		if name := stale[i].name; file.Secret && file.Entry != p.hostAt(name).Entry && !p.index.has(name) && p.inclusion(name) != byName {
			p.state.LeftOut[name] = Secret
		} else {
			changed = p.setHost(name, file) || changed
		}
	}
	for _, name := range p.namesBelow(roots, maps.Keys(p.state.Host)) {
		if !found[name] && p.hostAt(name).Exists() && !covered(list.unreadable, name) && !p.leftOut(name) {
			changed = p.setHost(name, hostFile{}) || changed
		}
	}
	if len(p.state.LeftOut) != leftOut {
		p.saveSoon()
	}
	return changed, nil
}

// setHost notes the host's version of a path, and reports whether its content is new.
func (p *Project) setHost(name string, file hostFile) (changed bool) {
	changed = p.hostAt(name).Entry != file.Entry
	p.state.Host[name] = file
	if file == p.image.at(name) {
		delete(p.state.Host, name)
	}
	if file.Secret {
		p.host.told = 0
	}
	if changed && path.Base(name) == ignoreFile {
		p.rescanAll()
	}
	p.saveSoon()
	return changed
}

// unreadable is a failure to open a file of the project, as opposed to one to store it.
type unreadable struct{ error }

// readFile stores a file of the project.
func (p *Project) readFile(f foundPath) (file hostFile, err error) {
	kind, old := p.kindOf(f), p.hostAt(f.name)
	file.Stamp = f.settled()
	if kind == content.Link {
		target, err := os.Readlink(p.hostPath(f.name))
		if err != nil {
			return file, unreadable{err}
		}
		file.Entry, err = p.store.Put(kind, strings.NewReader(filepath.ToSlash(target)))
		return file, err
	}
	source, err := os.OpenFile(p.hostPath(f.name), disk.OpenFlags, 0)
	if err != nil {
		return file, unreadable{err}
	}
	defer source.Close()
	head := make([]byte, min(f.Length, guard.SniffSize))
	n, _ := source.ReadAt(head, 0)
	file.Secret = guard.LooksSecret(f.name, head[:n])
	// Most files whose times have changed are as they were, and need no second copy.
	if sum := sha256.New(); old.Exists() && old.Size == f.Length {
		if _, err := io.Copy(sum, io.NewSectionReader(source, 0, MaxFileSize)); err == nil && content.Hash(sum.Sum(nil)) == old.Hash {
			file.Entry = content.Entry{Kind: kind, Hash: old.Hash, Size: old.Size}
			file.Applied = old.Applied
			return file, nil
		}
	}
	file.Entry, err = p.store.Put(kind, source)
	return file, err
}

// look returns what is at a path of the project right now. For a folder only the stamp is set.
func (p *Project) look(name string) (hostFile, error) {
	info, err := os.Lstat(p.hostPath(name))
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return hostFile{}, nil
	case err != nil:
		return hostFile{}, err
	case info.IsDir():
		return hostFile{Stamp: stampOf(info)}, nil
	case content.KindOf(info.Mode()) == content.Absent || info.Size() > MaxFileSize:
		return hostFile{}, errors.New("the project has a special or very large file of this name")
	}
	found := p.withMode(foundPath{name, stampOf(info)})
	if known := p.hostAt(name); known.Stamp == found.stamp && known.Stored == "" {
		return known, nil
	}
	return p.readFile(found)
}
