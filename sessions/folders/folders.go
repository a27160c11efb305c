// Package folders lets cages read folders of the host's besides the project. It decides which may
// be granted and which cage has which. Package workspace makes and follows their copies.
package folders

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"

	"atelier/sessions/coalesce"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/machine"
	"atelier/sessions/plan"
	"atelier/sessions/workspace"
)

// MaxFolders bounds the folders of one cage.
const MaxFolders = 16

var errTooMany = fmt.Errorf("a session can have %d folders; withdraw one with `atelier folder remove`, or name the folder that holds several", MaxFolders)

// Workstation is what the folders need of theirs.
type Workstation struct {
	Config config.Project
	// Files are the ties to the VM, if there is one.
	Files     workspace.Options
	AwaitBoot func(context.Context) error
	Deadlines machine.Deadlines
	Record    func(event.Event)
}

// Folders are those of one project.
type Folders struct {
	w Workstation

	// mu also orders the changes to the stored record.
	mu sync.Mutex
	// cages are by session, with the shells that have joined one. copies are by name.
	cages  map[string]*cage
	copies map[string]*folderCopy
	// ended has the own folders of the sessions that have ended and may be restarted.
	ended map[string]map[string]*folderCopy
}

// New reads nothing yet.
func New(w Workstation) *Folders {
	return &Folders{w: w, cages: map[string]*cage{}, copies: map[string]*folderCopy{}, ended: map[string]map[string]*folderCopy{}}
}

// Enter adds the project's path and a session's folders to its plan. It reads them while the VM boots, and
// then waits for that. Once running is closed the cage follows the user's grants, until leave is called.
func (f *Folders) Enter(ctx context.Context, p *plan.Plan, running <-chan struct{}) (leave func(), err error) {
	if !p.HasOwnCage() {
		return f.join(p), nil
	}
	ctx, end := context.WithCancel(ctx)
	c := &cage{session: p.ID, spec: p.Open.Cage, running: running, ended: ctx.Done(), granted: map[string]*folderCopy{}, ready: map[*folderCopy]bool{}}
	c.own = map[string]*folderCopy{}
	c.sending = coalesce.New(func() error { return f.send(ctx, c) })
	if path, err := cagePath(runtime.GOOS, f.w.Config.Root); err == nil && c.spec.CheckFolder(path) == nil {
		c.project = path
	}
	leave = func() {
		end()
		f.remove(p.ID)
	}
	if err := f.fill(ctx, p, c); err != nil {
		leave()
		return nil, err
	}
	p.Open.Folders = f.request(c).Folders
	return leave, nil
}

// fill gives a cage that is starting its folders.
func (f *Folders) fill(ctx context.Context, p *plan.Plan, c *cage) error {
	copies, err := f.admit(p, c)
	if err != nil {
		return err
	}
	// A start fails only for a folder that it named: one drive that is not mounted must not stop every session.
	each := func(step func(*folderCopy) error) error {
		var left []*folderCopy
		for _, folder := range copies {
			switch err := step(folder); {
			case err == nil:
				left = append(left, folder)
			case ctx.Err() != nil || slices.Contains(p.Request.Folders, folder.path):
				return err
			default:
				p.AddNotes("started without " + err.Error())
				f.giveUp(c, folder)
			}
		}
		copies = left
		return nil
	}
	slow := false
	err = each(func(folder *folderCopy) error {
		return folder.read(ctx, func() {
			slow = true
			p.Progress("copying " + folder.path + ", this once")
		})
	})
	if err != nil {
		return err
	}
	if err := f.w.AwaitBoot(ctx); err != nil {
		return err
	}
	if err := f.dropWithdrawn(ctx); err != nil {
		slog.Warn("cannot delete the copy of a folder", "error", err) // no cage gets it, and the next start tries again
	}
	err = each(func(folder *folderCopy) error {
		if err := folder.mount(ctx); err != nil {
			return err
		}
		return f.markReady(c, folder)
	})
	if slow {
		p.Progress("")
	}
	if err == nil && !p.Hidden {
		f.announce(p, copies)
	}
	return err
}

// announce tells the user and the journal of a session's folders.
func (f *Folders) announce(p *plan.Plan, copies []*folderCopy) {
	for _, folder := range copies {
		p.AddNotes(folder.news()...)
		e := event.Event{Kind: event.Session, Session: p.ID, Action: "folder", Target: folder.path}
		if slices.Contains(p.Request.Folders, folder.path) {
			e.Kind, e.Action, e.By = event.Operator, "grant-folder", config.UserName()
		}
		f.w.Record(e)
	}
}

// admit lists a cage and gives it its folders in one step, so that it misses no grant and no withdrawal.
func (f *Folders) admit(p *plan.Plan, c *cage) (copies []*folderCopy, _ error) {
	for _, name := range p.Request.Folders {
		if err := f.checkReal(name); err != nil {
			return nil, err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cages[p.ID] = c
	kept, err := record(f.w.Config).Read()
	if err != nil {
		return nil, err
	}
	give := func(path string) error {
		if err := c.hasRoomFor(path); err != nil || c.granted[path] != nil {
			return err
		}
		folder, err := f.giveTo(c, path)
		if err == nil {
			copies = append(copies, folder)
		}
		return err
	}
	for _, path := range p.Request.Folders {
		if err := give(path); err != nil {
			return nil, err
		}
		c.own[path] = c.granted[path]
	}
	granted := lasting(f.w.Config, p.Config, kept)
	for _, folder := range granted {
		switch {
		case c.granted[folder.Path] != nil:
		case folder.Problem != "":
			p.AddNotes("started without a folder: " + folder.Problem)
		case folder.Source == control.FolderAsked:
			p.AddNotes(config.FileName + " asks for the folder " + folder.Path + "; `atelier folder add PATH` grants it, and `remove` turns it down")
		default:
			if err := give(folder.Path); err != nil {
				p.AddNotes("started without the folder " + folder.Path + ": " + err.Error())
			}
		}
	}
	return copies, f.expire(granted)
}

// checkReal refuses a path with a link in it too: the user agreed to that path, and not to where it may have led since.
func (f *Folders) checkReal(name string) error {
	path, err := Resolve(f.w.Config, "", name)
	if err == nil && path != name {
		return fmt.Errorf("%s leads to %s; name that", name, path)
	}
	return err
}

// join lets a second shell stand for the cage that it runs in.
func (f *Folders) join(p *plan.Plan) (leave func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if owner := f.cages[p.Open.Join]; owner != nil {
		f.cages[p.ID] = owner
	}
	return func() { f.remove(p.ID) }
}

func (f *Folders) remove(session string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c := f.cages[session]; c != nil && c.session == session {
		if len(c.own) > 0 {
			f.ended[session] = maps.Clone(c.own)
		}
		for path := range c.granted {
			c.drop(path)
		}
	}
	maps.DeleteFunc(f.cages, func(id string, c *cage) bool { return id == session || c.session == session })
}

// allCages lists each cage once, in order. Folders.mu is held.
func (f *Folders) allCages() (cages []*cage) {
	for _, session := range slices.Sorted(maps.Keys(f.cages)) {
		if c := f.cages[session]; c.session == session {
			cages = append(cages, c)
		}
	}
	return cages
}

// usersOf returns the sessions that have a folder, and its copy if there are any.
func (f *Folders) usersOf(path string) (sessions []string, found *folderCopy) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.allCages() {
		if c.granted[path] != nil {
			sessions = append(sessions, c.session)
			found = c.granted[path]
		}
	}
	return sessions, found
}

func (f *Folders) allCopies() []*folderCopy {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.copies))
}

// Disconnect is the last use of the guest, after its cages have ended.
func (f *Folders) Disconnect(ctx context.Context) {
	for _, c := range f.allCopies() {
		if files := c.opened(); files != nil {
			files.Disconnect(ctx)
		}
	}
}

// Close stops following the folders.
func (f *Folders) Close() {
	for _, c := range f.allCopies() {
		c.close()
	}
}
