package workspace

import (
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/guard"
	"atelier/sessions/workspace/review"
)

// holdCalled holds the files that the user's hooks and the held files call. It looks at the project
// as it is, and as it would be with the workspace's changes.
func (j *judge) holdCalled(s *space) {
	p := j.p
	fromGit := j.gitsCallers()
	onHost := func(name string) content.Entry { return p.hostAt(name).Entry }
	names := slices.Clone(p.image.callers())
	for _, some := range []iter.Seq[string]{maps.Keys(p.state.Host), maps.Keys(s.Work)} {
		for name := range some {
			if guard.RunsOthers(name) {
				names = append(names, name)
			}
		}
	}
	// What is left out of the workspaces, such as an untracked .envrc, calls files all the same.
	for name := range p.state.LeftOut {
		if guard.RunsOthers(name) {
			names = append(names, name)
		}
	}
	names = union(slices.Values(names))
	differs := false
	for _, read := range []func(string) ([]byte, bool){
		func(name string) ([]byte, bool) {
			differs = differs || s.work(name) != onHost(name)
			return readHead(p.hostPath(name), guard.MaxScript)
		},
		func(name string) ([]byte, bool) {
			if work := s.work(name); work != onHost(name) && work.Exists() && work.Size <= git.MaxMerged {
				text, err := p.store.Read(work)
				return text, err == nil
			}
			return readHead(p.hostPath(name), guard.MaxScript)
		},
	} {
		callers := slices.Clone(fromGit)
		for _, name := range names {
			if text, exists := read(name); exists {
				callers = append(callers, guard.Caller{Name: name, Text: text})
			}
		}
		called, err := guard.Called(filepath.ToSlash(p.folder), callers, read)
		if err != nil {
			j.holdAll = "it may be called by a hook, which cannot be known: " + err.Error()
		}
		for name, reason := range called {
			if info, err := os.Stat(p.hostPath(name)); strings.HasSuffix(name, "/") || err != nil || !info.IsDir() {
				j.obey(p.hostPath(name), reason)
			}
		}
		if !differs {
			return
		}
	}
}

// gitsCallers returns the user's hooks, and the commands in the settings of their git.
func (j *judge) gitsCallers() (callers []guard.Caller) {
	for _, folder := range sortedKeys(j.settings) {
		repo := j.p.host.repos[folder].repo
		top := filepath.ToSlash(repo.Top())
		hooks, _ := repo.Hooks(j.settings[folder])
		for _, hook := range hooks {
			// A hook that is a link finds its own folder where the link leads.
			for _, path := range slices.Compact([]string{hook, leadsTo(hook, 40)}) {
				name, inside := j.p.relative(path)
				if !inside {
					name = filepath.ToSlash(path)
				}
				if text, exists := readHead(path, guard.MaxScript); exists {
					callers = append(callers, guard.Caller{Name: name, Folder: top, Text: text})
				}
			}
		}
		for _, setting := range j.settings[folder].Commands() {
			if strings.ContainsAny(setting.Value, "/ ") && !slices.Contains([]string{"core.hookspath", "core.worktree"}, setting.Key) {
				callers = append(callers, guard.Caller{Name: "your git's " + strings.ReplaceAll(setting.Key, "/", " "), Folder: top, Text: []byte(strings.TrimPrefix(setting.Value, "!"))})
			}
		}
	}
	return callers
}

// heldEdit holds a change to a manifest if it alters what the host runs unasked.
func (j *judge) heldEdit(change review.Change) guard.Hold {
	if !guard.IsManifest(change.Path) || change.New.Kind == content.Absent {
		return guard.Hold{}
	}
	if change.From != "" || change.Old.Size > git.MaxMerged {
		change.Old = content.Entry{}
	}
	unreadable := guard.Hold{Root: change.Path, Reason: "it cannot be read, and may name a program that editors run"}
	if change.New.Kind == content.Link || change.New.Size > git.MaxMerged {
		return unreadable
	}
	before, err := j.p.store.Read(change.Old)
	if err != nil {
		return unreadable
	}
	after, err := j.p.store.Read(change.New)
	if err != nil {
		return unreadable
	}
	return guard.HeldEdit(change.Path, before, after)
}
