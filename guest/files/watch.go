//go:build linux

package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"atelier/guest/wire"
)

const (
	// Every change to a repository takes a lock directly in this folder, so it is watched and
	// nothing below it is.
	gitFolder = ".git"
	naming    = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	writing   = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
)

// watcher leaves events in the kernel's queue until the host asks for them, so that a burst of
// work does not wake the supervisor for each file. That is why it is not fsnotify.
type watcher struct {
	events  int
	folders map[int32]string
	buffer  []byte
	// taken and closed wake an announcer that waits for the host, and stop one that waits for events.
	taken, closed chan struct{}
	stop          int
	announcing    sync.Mutex
}

func newWatcher() (*watcher, error) {
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, unix.Close(events))
	}
	return &watcher{
		events: events, stop: stop, folders: map[int32]string{}, buffer: make([]byte, 64<<10),
		taken: make(chan struct{}, 1), closed: make(chan struct{}),
	}, nil
}

func (w *watcher) close() {
	close(w.closed)
	_, _ = unix.Write(w.stop, binary.NativeEndian.AppendUint64(nil, 1))
	w.announcing.Lock()
	defer w.announcing.Unlock()
	_ = unix.Close(w.events)
	_ = unix.Close(w.stop)
}

// announce calls tell when there are events, and then not again until they have been taken.
func (w *watcher) announce(tell func() error) error {
	w.announcing.Lock()
	defer w.announcing.Unlock()
	for {
		select {
		case <-w.closed:
			return nil
		default:
		}
		ready := []unix.PollFd{{Fd: int32(w.events), Events: unix.POLLIN}, {Fd: int32(w.stop), Events: unix.POLLIN}}
		_, _ = unix.Poll(ready, -1) // a signal only makes it look again
		if ready[0].Revents == 0 {
			continue
		}
		if err := tell(); err != nil {
			return err
		}
		select {
		case <-w.taken:
		case <-w.closed:
		}
	}
}

// take returns the paths that have had events.
func (w *watcher) take() map[string]bool {
	names := map[string]bool{}
	for n := len(w.buffer); n > len(w.buffer)/2; {
		n, _ = unix.Read(w.events, w.buffer)
		for rest := w.buffer[:max(n, 0)]; len(rest) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
			rest = rest[end:]
			switch folder, known := w.folders[id]; {
			case mask&unix.IN_Q_OVERFLOW != 0:
				names[""] = true
			case mask&unix.IN_IGNORED != 0:
				delete(w.folders, id)
			case !known, name == "", name == incoming, mask&unix.IN_ISDIR != 0 && mask&naming == 0:
			case path.Base(folder) == gitFolder:
				names[folder] = true
			default:
				names[path.Join(folder, name)] = true
			}
		}
	}
	select {
	case w.taken <- struct{}{}:
	default:
	}
	return names
}

// watch opens a folder of the upper layer, and watches it under this name from now on.
func (t *tree) watch(name string) (int, error) {
	fd, err := openIn(t.upper, name, unix.O_DIRECTORY)
	if err != nil || strings.Contains("/"+name, "/"+gitFolder+"/") {
		return fd, err
	}
	mask := uint32(naming | writing | unix.IN_EXCL_UNLINK)
	if path.Base(name) == gitFolder {
		mask = naming
	}
	id, err := unix.InotifyAddWatch(t.watcher.events, "/proc/self/fd/"+strconv.Itoa(fd), mask)
	if err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	t.watcher.folders[int32(id)] = name
	return fd, nil
}

func (t *tree) watchOnly(name string) {
	if fd, err := t.watch(name); err == nil {
		_ = unix.Close(fd)
	}
}

// watchAbove watches the folders of a file that the host has written, which may be unwatched ones.
func (t *tree) watchAbove(name string) {
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		t.watchOnly(name)
	}
}

// watchAll watches a folder and those below it. It looks at no file, so a restart costs little.
func (t *tree) watchAll(name string, skipped map[string]bool) {
	fd, err := t.watch(name)
	if err != nil {
		return
	}
	entries, _ := readFolder(fd)
	for _, entry := range entries {
		switch below := path.Join(name, entry.Name()); {
		case !entry.IsDir(), skipped[below], len(below) > wire.MaxRecordPath/2:
		case entry.Name() == gitFolder:
			t.watchOnly(below)
		default:
			t.watchAll(below, skipped)
		}
	}
}
