package folders

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/coalesce"
)

// cage is the folders of one session's cage.
type cage struct {
	session string
	spec    spec.Cage
	// project is the project's path there, if it can have one.
	project string
	// running closes once the session's start is over, and ended with the session.
	running, ended <-chan struct{}
	sending        *coalesce.Job

	// Folders.mu guards these. granted has the copies by their host paths, and ready those that the guest has mounted.
	granted map[string]*folderCopy
	ready   map[*folderCopy]bool
	// own has those of granted that were given to this cage alone, which a restart carries over.
	own map[string]*folderCopy
	// sent is what the guest may be showing.
	sent []spec.Folder
}

func (c *cage) hasRoomFor(path string) error {
	if c.granted[path] == nil && len(c.granted) >= MaxFolders {
		return errTooMany
	}
	return c.spec.CheckFolder(inCage(path))
}

// giveTo adds a folder to a cage, which sees it once that is ready. Folders.mu is held.
func (f *Folders) giveTo(to *cage, path string) (*folderCopy, error) {
	c, err := f.copyOf(path)
	if err == nil && to.granted[path] == nil {
		to.granted[path] = c
		c.users.Add(1)
	}
	return c, err
}

// drop takes a folder from the cage, and reports whether it had it. Folders.mu is held.
func (c *cage) drop(path string) bool {
	had := c.granted[path]
	if had != nil {
		had.users.Add(-1)
		delete(c.granted, path)
		delete(c.ready, had)
		delete(c.own, path)
	}
	return had != nil
}

// giveUp takes a folder that could not be copied from a cage, unless that has had it all along.
func (f *Folders) giveUp(from *cage, c *folderCopy) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if from.granted[c.path] == c && !from.ready[c] {
		from.drop(c.path)
	}
}

// markReady fails for a folder that was withdrawn while it was copied.
func (f *Folders) markReady(in *cage, c *folderCopy) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if in.granted[c.path] != c {
		return c.named(errWithdrawn)
	}
	in.ready[c] = true
	return nil
}

// show has a running cage see a folder that the guest has mounted.
func (f *Folders) show(ctx context.Context, in *cage, c *folderCopy) error {
	err := f.markReady(in, c)
	if err == nil {
		err = in.update(ctx)
	}
	if err != nil && !isClosed(in.ended) {
		f.mu.Lock()
		if in.ready[c] {
			in.drop(c.path)
		}
		f.mu.Unlock()
		in.sending.Request()
		return fmt.Errorf("session %s: %w", in.session, err)
	}
	return nil
}

// update waits until the cage has what it should. One that is still starting gets it when it runs.
func (c *cage) update(ctx context.Context) error {
	run := c.sending.Request()
	if !isClosed(c.running) {
		return nil
	}
	return run.Wait(ctx)
}

// request returns what the guest has to be told of a cage.
func (f *Folders) request(c *cage) wire.FoldersRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	request := wire.FoldersRequest{Session: c.session, Folders: spec.Folders{Project: c.project}}
	for _, path := range slices.Sorted(maps.Keys(c.granted)) {
		if found := c.granted[path]; c.ready[found] {
			request.Folders.Granted = append(request.Folders.Granted, spec.Folder{Path: inCage(path), Copy: wire.FolderPrefix + found.name})
		}
	}
	stays := func(folder spec.Folder) bool { return slices.Contains(request.Folders.Granted, folder) }
	request.Withdrawn = slices.DeleteFunc(c.sent, stays)
	c.sent = slices.Concat(request.Withdrawn, request.Folders.Granted)
	return request
}

// send is a cage's job.
func (f *Folders) send(ctx context.Context, c *cage) error {
	select {
	case <-c.running:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	request := f.request(c)
	if _, err := wire.SetFolders.Call(ctx, f.w.Files.Dial.WithTimeout(f.w.Deadlines.Call), request); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c.sent = request.Folders.Granted
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
