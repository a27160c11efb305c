package folders

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
)

// saved is what the host keeps about a project's folders. All its paths are real ones.
type saved struct {
	Granted []string `json:"granted,omitempty"`
	// Declined are not asked about when the project's file wants them.
	Declined []string    `json:"declined,omitempty"`
	Copies   []savedCopy `json:"copies,omitempty"`
}

func record(project config.Project) config.Record[saved] {
	return config.Record[saved](filepath.Join(project.State, "folders.json"))
}

func without(paths []string, path string) []string {
	return slices.DeleteFunc(paths, func(other string) bool { return other == path })
}

func indexOf(folders []control.Folder, path string) int {
	return slices.IndexFunc(folders, func(f control.Folder) bool { return f.Path == path })
}

// lasting lists the folders that every session gets, and then those that the project's file asks for.
// All are judged anew, as what a path leads to can change.
func lasting(project config.Project, settings config.Config, kept saved) (list []control.Folder) {
	add := func(source control.FolderSource, base, name string) {
		path, err := Resolve(project, base, name)
		if err == nil && source == control.FolderSaved && path != name {
			err = fmt.Errorf("%s now leads to %s; `atelier folder add` grants that", name, path)
		}
		folder := control.Folder{Path: path, InCage: inCage(path), Source: source}
		if err != nil {
			folder = control.Folder{Path: name, Source: source, Problem: err.Error()}
		}
		declined := source == control.FolderAsked && slices.Contains(kept.Declined, path)
		if !declined && !errors.Is(err, errInProject) && indexOf(list, folder.Path) < 0 {
			list = append(list, folder)
		}
	}
	for _, name := range settings.User.Folders {
		add(control.FolderInSettings, "", name)
	}
	for _, name := range kept.Granted {
		add(control.FolderSaved, "", name)
	}
	asked := settings.Project.Folders
	for _, name := range asked[:min(len(asked), MaxFolders)] {
		add(control.FolderAsked, project.Root, name)
	}
	return list
}

// Lasting lists a project's lasting folders and its file's requests. It needs no workstation.
func Lasting(project config.Project) ([]control.Folder, error) {
	settings, err := project.Load()
	if err != nil {
		return nil, err
	}
	kept, err := record(project).Read()
	return lasting(project, settings, kept), err
}

// List adds to Lasting what single sessions have, and the copies that are only kept.
func (f *Folders) List(context.Context, control.Nothing) ([]control.Folder, error) {
	list, err := Lasting(f.w.Config)
	if err != nil {
		return nil, err
	}
	kept, err := record(f.w.Config).Read()
	for _, known := range kept.Copies {
		if known.Path == "" {
			continue
		}
		sessions, c := f.usersOf(known.Path)
		at := indexOf(list, known.Path)
		if at < 0 {
			at = len(list)
			list = append(list, control.Folder{Path: known.Path, InCage: inCage(known.Path), Source: control.FolderCached})
		}
		folder := &list[at]
		folder.Sessions = sessions
		if len(sessions) > 0 && folder.Source == control.FolderCached {
			folder.Source = control.FolderOfSession
		}
		if len(sessions) > 0 && folder.Problem == "" {
			folder.Problem = c.problem()
		}
	}
	return list, err
}

// Add grants a folder to one session's cage, or to the project and so to every cage.
func (f *Folders) Add(ctx context.Context, request control.FolderRequest) (control.Folder, error) {
	folder := control.Folder{Path: request.Path, InCage: inCage(request.Path)}
	if err := f.checkReal(request.Path); err != nil {
		return folder, err
	}
	cages, c, err := f.grant(request)
	if err != nil {
		return folder, err
	}
	f.w.Record(event.Event{Kind: event.Operator, Session: request.Session, Action: "grant-folder", Target: folder.Path, By: request.By})
	if len(cages) == 0 {
		return folder, nil
	}
	if err := f.prepare(ctx, c); err != nil {
		for _, cage := range cages {
			f.giveUp(cage, c)
		}
		return folder, stillSaved(request, err)
	}
	folder.Notes = c.news()
	for _, cage := range cages {
		err = errors.Join(err, f.show(ctx, cage, c))
	}
	return folder, stillSaved(request, err)
}

func (f *Folders) prepare(ctx context.Context, c *folderCopy) error {
	if err := c.read(ctx, func() {}); err != nil {
		return err
	}
	if err := f.w.AwaitBoot(ctx); err != nil {
		return err
	}
	return c.mount(ctx)
}

func stillSaved(request control.FolderRequest, err error) error {
	if err == nil || request.Session != "" {
		return err
	}
	return fmt.Errorf("%w\nIt is saved for new sessions; `atelier folder remove` takes that back", err)
}

// grant stores a grant and picks its cages in one step, so that a start or a withdrawal comes wholly before or after.
func (f *Folders) grant(request control.FolderRequest) (cages []*cage, c *folderCopy, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if request.Session != "" {
		own := f.cages[request.Session]
		if own == nil {
			return nil, nil, fmt.Errorf("no session %.40q is running in a cage; `atelier ls` lists them", request.Session)
		}
		cages = []*cage{own}
	} else {
		cages = f.allCages()
	}
	for _, cage := range cages {
		if err := cage.hasRoomFor(request.Path); err != nil {
			return nil, nil, fmt.Errorf("session %s: %w", cage.session, err)
		}
	}
	if request.Session == "" {
		err := record(f.w.Config).Update(func(kept *saved) error {
			kept.Declined = without(kept.Declined, request.Path)
			kept.Granted = append(without(kept.Granted, request.Path), request.Path)
			if len(kept.Granted) > MaxFolders {
				return errTooMany
			}
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
	}
	for _, cage := range cages {
		if c, err = f.giveTo(cage, request.Path); err != nil {
			return nil, nil, err
		}
		if request.Session != "" {
			cage.own[request.Path] = c
		}
	}
	return cages, c, nil
}

// Remove takes a folder out of every cage, and deletes its copies. With no VM, that on its disk goes at the next start.
func (f *Folders) Remove(ctx context.Context, request control.FolderRequest) (none control.Nothing, _ error) {
	list, err := f.List(ctx, none)
	if err != nil {
		return none, err
	}
	// The folder need no longer be there.
	path := filepath.Clean(request.Path)
	if real, err := filepath.EvalSymlinks(path); err == nil && indexOf(list, path) < 0 {
		path = real
	}
	at := indexOf(list, path)
	if at < 0 {
		return none, fmt.Errorf("%s has not been granted; `atelier folder` lists what has", path)
	}
	cages, err := f.withdraw(path)
	if err != nil {
		return none, err
	}
	action := "withdraw-folder"
	if list[at].Source == control.FolderAsked && len(cages) == 0 {
		action = "decline-folder"
	}
	f.w.Record(event.Event{Kind: event.Operator, Action: action, Target: path, By: request.By})
	for _, cage := range cages {
		_ = cage.update(ctx) // the copy is sealed next, whatever still leads to it
	}
	if err := f.dropWithdrawn(ctx); err != nil {
		return none, fmt.Errorf("%s is withdrawn, but the VM still has its copy (%w); `atelier stop` ends all use of it", path, err)
	}
	if list[at].Source == control.FolderInSettings {
		return none, fmt.Errorf("new sessions still get %s, since %s has it: take it out there", path, f.w.Config.Dirs.SettingsFile())
	}
	return none, nil
}

// withdraw forgets a grant, and returns the cages that had it.
func (f *Folders) withdraw(path string) (cages []*cage, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := record(f.w.Config).Update(func(kept *saved) error {
		kept.Granted = without(kept.Granted, path)
		kept.Declined = append(without(kept.Declined, path), path)
		for i := range kept.Copies {
			if kept.Copies[i].Path == path {
				kept.Copies[i].Path = ""
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, own := range f.ended {
		delete(own, path)
	}
	for _, cage := range f.allCages() {
		if cage.drop(path) {
			cages = append(cages, cage)
		}
	}
	return cages, nil
}
