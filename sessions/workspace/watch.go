package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watcher gathers the paths that change in the project. A nil one knows nothing.
type watcher struct {
	top, marker string
	events      *fsnotify.Watcher
	// woken has a value when there is news, and marked when the marker's event has come.
	woken, marked chan struct{}

	mu         sync.Mutex
	folders    set
	gitFolders set
	dirty      set
	git        bool
	// blind is set once a folder could not be watched, or is on a file system that changes unheard.
	// The project is then polled.
	blind bool
}

// newWatcher returns nil where watching costs too much: macOS takes a descriptor for each file,
// and Windows would keep the user from renaming folders.
func newWatcher(top, marker string) *watcher {
	if runtime.GOOS != "linux" {
		return nil
	}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil
	}
	w := &watcher{
		top: top, marker: marker, events: events, woken: make(chan struct{}, 1), marked: make(chan struct{}, 1),
		folders: set{}, gitFolders: set{}, dirty: set{}, blind: events.Add(marker) != nil,
	}
	go w.listen()
	return w
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (w *watcher) listen() {
	for {
		select {
		case event, open := <-w.events.Events:
			if !open {
				return
			}
			if event.Name == w.marker {
				signal(w.marked)
			} else {
				w.note(event.Name)
			}
		case <-w.events.Errors: //nolint:errcheck // whichever it is, events were lost
			w.note(w.top)
		}
	}
}

func (w *watcher) note(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name, inside := strings.CutPrefix(path, w.top+"/")
	switch {
	case path == w.top:
		w.dirty[""], w.git = true, true
	case w.gitFolders[filepath.Dir(path)] || w.gitFolders[path] || !inside:
		w.git = true
	case filepath.Base(name) == ".git":
		w.dirty[parent(name)], w.git = true, true
	default:
		w.dirty[name] = true
	}
	signal(w.woken)
}

// sees reports whether take has all that happened before this call.
func (w *watcher) sees() bool {
	if w.isBlind() {
		return false
	}
	select {
	case <-w.marked:
	default:
	}
	// Events come in order, so once the marker's has, all earlier ones have too.
	if now := time.Now(); os.Chtimes(w.marker, now, now) != nil {
		return false
	}
	select {
	case <-w.marked:
		return !w.isBlind()
	case <-time.After(time.Second):
		return false
	}
}

func (w *watcher) isBlind() bool {
	if w == nil {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.blind
}

// take returns the outermost paths that have changed. It stops watching the folders among them,
// which may have moved: the scan that follows watches them again.
func (w *watcher) take() (roots []string) {
	w.mu.Lock()
	dirty, stale, folders := w.dirty, []string{}, false
	w.dirty = set{}
	for name := range dirty {
		if name == "" || !covered(dirty, parent(name)) {
			roots = append(roots, name)
			folders = folders || w.folders[name]
		}
	}
	if folders {
		for name := range w.folders {
			if covered(dirty, name) {
				stale = append(stale, name)
				delete(w.folders, name)
			}
		}
	}
	w.mu.Unlock()
	for _, name := range stale {
		_ = w.events.Remove(filepath.Join(w.top, name)) // it may have gone with its folder
	}
	return roots
}

// takeGit reports whether a repository has changed, and whether files have since the last take.
func (w *watcher) takeGit() (git, files bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	git = w.git
	w.git = false
	return git, len(w.dirty) > 0
}

func (w *watcher) add(folder string) {
	if w != nil {
		w.watch(filepath.Join(w.top, folder), w.folders, folder)
	}
}

// addGit watches the folders in which a repository's refs change.
func (w *watcher) addGit(dir, common string) {
	if w == nil {
		return
	}
	w.watch(dir, w.gitFolders, dir)
	w.watch(common, w.gitFolders, common)
	_ = filepath.WalkDir(filepath.Join(common, "refs"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			w.watch(path, w.gitFolders, path)
		}
		return nil
	})
}

func (w *watcher) watch(path string, known set, name string) {
	if w.isBlind() {
		return
	}
	w.mu.Lock()
	known[name] = true
	w.mu.Unlock()
	heard, err := notifies(path)
	if heard {
		err = w.events.Add(path)
	}
	if heard && err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.blind = true
	signal(w.woken) // Follow may be waiting for an event
}

func (w *watcher) close() {
	if w != nil {
		_ = w.events.Close()
	}
}
