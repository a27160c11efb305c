package folders

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/workspace"
)

// keptUnused is how long the copy of a folder that only single sessions had waits for another.
const keptUnused = 7 * 24 * time.Hour

var errWithdrawn = errors.New("it has just been withdrawn")

// savedCopy is a folder's copy, on the host and on the VM's disk.
type savedCopy struct {
	// Path is empty once the copy is only to be deleted. A Name is never used again.
	Path string    `json:"path,omitempty"`
	Name string    `json:"name"`
	Used time.Time `json:"used"`
	// Lasting is set if every session got it, so that it goes when the settings no longer have it.
	Lasting bool `json:"lasting,omitempty"`
	// Size is the room that it may take on the VM's disk.
	Size int64 `json:"size,omitempty"`
}

// folderCopy is a copy that this workstation has given to a cage.
type folderCopy struct {
	path, name string
	// users counts the cages that have it.
	users atomic.Int32
	open  func(context.Context) (*workspace.Folder, error)

	mu     sync.Mutex
	files  *workspace.Folder
	closed bool
}

func (f *Folders) dirOf(name string) string { return filepath.Join(f.w.Config.State, "folders", name) }

// copyOf finds or adds a folder's copy. Folders.mu is held.
func (f *Folders) copyOf(path string) (*folderCopy, error) {
	kept, err := record(f.w.Config).Read()
	if err != nil {
		return nil, err
	}
	ofPath := func(c savedCopy) bool { return c.Path == path }
	entry := savedCopy{Path: path, Name: strings.ToLower(rand.Text()[:10])}
	if at := slices.IndexFunc(kept.Copies, ofPath); at >= 0 {
		entry = kept.Copies[at]
	}
	if time.Since(entry.Used) > time.Hour {
		entry.Used = time.Now()
		kept.Copies = append(slices.DeleteFunc(kept.Copies, ofPath), entry)
		if err := record(f.w.Config).Write(kept); err != nil {
			return nil, err
		}
	}
	if c := f.copies[entry.Name]; c != nil {
		return c, nil
	}
	c := &folderCopy{path: path, name: entry.Name}
	c.open = func(ctx context.Context) (*workspace.Folder, error) {
		settings, err := f.w.Config.Dirs.Settings()
		if err != nil {
			return nil, err
		}
		options := workspace.Options{Dial: f.w.Files.Dial, Halted: f.w.Files.Halted, Broken: f.w.Files.Broken, Cap: int64(settings.Disk)}
		// Where the folder holds the project, the workspace takes that place.
		options.Private = []string{f.w.Config.Root}
		claim := func(size, limit int64) error { return f.claim(c.name, size, limit) }
		return workspace.OpenFolder(ctx, path, f.dirOf(c.name), c.name, func() bool { return c.users.Load() > 0 }, claim, options)
	}
	f.copies[c.name] = c
	return c, nil
}

// claim sets a copy's size. All copies share the limit, since one that no session has still lies on the disk.
func (f *Folders) claim(name string, size, limit int64) error {
	size = (size + humanize.MiByte - 1) / humanize.MiByte * humanize.MiByte // so that few edits change the record
	f.mu.Lock()
	defer f.mu.Unlock()
	kept, err := record(f.w.Config).Read()
	at := slices.IndexFunc(kept.Copies, func(c savedCopy) bool { return c.Name == name })
	if err != nil || at < 0 || kept.Copies[at].Size == size {
		return err
	}
	var others int64
	for _, c := range kept.Copies {
		if c.Name != name && c.Path != "" {
			others += c.Size
		}
	}
	if size > kept.Copies[at].Size && size+others > limit {
		return fmt.Errorf("it needs %s and the other folders have %s, but together they may take half of the VM's disk, %s; "+
			"name a smaller one, withdraw another with `atelier folder remove`, or raise the disk setting",
			humanize.IBytes(uint64(size)), humanize.IBytes(uint64(others)), humanize.IBytes(uint64(limit)))
	}
	kept.Copies[at].Size = size
	return record(f.w.Config).Write(kept)
}

// read does the host's part of the work.
func (c *folderCopy) read(ctx context.Context, copying func()) (err error) {
	c.mu.Lock()
	if c.closed {
		err = errWithdrawn
	} else if c.files == nil {
		c.files, err = c.open(ctx)
	}
	c.mu.Unlock()
	if err != nil {
		return c.named(err)
	}
	return c.named(c.opened().Read(ctx, copying))
}

// mount follows a read.
func (c *folderCopy) mount(ctx context.Context) error { return c.named(c.opened().Mount(ctx)) }

func (c *folderCopy) named(err error) error {
	if errors.Is(err, workspace.ErrClosed) {
		err = errWithdrawn
	}
	if err != nil {
		return fmt.Errorf("the folder %s: %w", c.path, err)
	}
	return nil
}

// opened is nil until the first read.
func (c *folderCopy) opened() *workspace.Folder {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.files
}

func (c *folderCopy) problem() string {
	if files := c.opened(); files != nil {
		return files.Problem()
	}
	return ""
}

func (c *folderCopy) news() (news []string) {
	for _, text := range c.opened().News() {
		news = append(news, "in "+c.path+", "+text)
	}
	return news
}

func (c *folderCopy) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	if files := c.opened(); files != nil {
		files.Close()
	}
}

// expire marks the copies that nobody is likely to want again. Folders.mu is held.
func (f *Folders) expire(granted []control.Folder) error {
	kept, err := record(f.w.Config).Read()
	if err != nil {
		return err
	}
	before := slices.Clone(kept.Copies)
	for i := range kept.Copies {
		entry := &kept.Copies[i]
		c, at := f.copies[entry.Name], indexOf(granted, entry.Path)
		switch {
		case at >= 0 && granted[at].Source != control.FolderAsked:
			entry.Lasting = true
		case c != nil && c.users.Load() > 0:
		case entry.Lasting || time.Since(entry.Used) > keptUnused:
			entry.Path = ""
		}
	}
	if slices.Equal(before, kept.Copies) {
		return nil
	}
	return record(f.w.Config).Write(kept)
}

// dropWithdrawn deletes the copies that are marked. One stays listed until the guest has deleted it too.
func (f *Folders) dropWithdrawn(ctx context.Context) error {
	kept, err := record(f.w.Config).Read()
	for _, entry := range kept.Copies {
		if entry.Path == "" {
			err = errors.Join(err, f.dropCopy(ctx, entry.Name))
		}
	}
	return err
}

func (f *Folders) dropCopy(ctx context.Context, name string) error {
	f.mu.Lock()
	c := f.copies[name]
	delete(f.copies, name)
	f.mu.Unlock()
	if c != nil {
		c.close()
	}
	if err := os.RemoveAll(f.dirOf(name)); err != nil || f.w.Files.Dial == nil {
		return err
	}
	if err := f.w.AwaitBoot(ctx); err != nil {
		return err
	}
	if _, err := wire.DropWorkspace.Call(ctx, f.w.Files.Dial.WithTimeout(f.w.Deadlines.Transfer), wire.FolderPrefix+name); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return record(f.w.Config).Update(func(kept *saved) error {
		kept.Copies = slices.DeleteFunc(kept.Copies, func(c savedCopy) bool { return c.Name == name })
		return nil
	})
}
