//go:build linux

package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"atelier/guest/wire"
)

// serve answers the host's requests until the connection ends.
func (t *tree) serve(host *wire.Records) error {
	for {
		if host.Idle() {
			if err := host.Flush(); err != nil {
				return err
			}
		}
		request, err := host.Read()
		if err != nil {
			return err
		}
		done := wire.Record{Op: wire.Done}
		switch request.Op {
		case wire.Changed:
			done.Size, err = t.changed(host)
		case wire.Stat:
			err = t.describe(host, request.Path)
		case wire.List:
			done.Flags, err = t.list(host, request)
		case wire.Read:
			err = t.read(host, request)
		case wire.Put:
			body := &wire.ChunkReader{Next: host.Read}
			err = t.put(request, string(request.Data), body)
			if err == nil {
				done.Version, done.Time = t.versionPut(request)
			}
			if request.Flags&wire.Watch != 0 {
				t.watchAbove(request.Path)
			}
			if _, err := io.Copy(io.Discard, body); err != nil {
				return err
			}
		case wire.Sync:
			if request.Flags&wire.Force != 0 {
				err = unix.Syncfs(t.upper)
			} else {
				go unix.Sync()
			}
		default:
			return fmt.Errorf("unknown request %d", request.Op)
		}
		if errors.Is(err, errStale) {
			done.Flags = wire.Stale
		} else if err != nil {
			done.Data = []byte(err.Error())
		}
		host.Write(done)
	}
}

func (t *tree) changed(host *wire.Records) (used int64, err error) {
	for name := range t.watcher.take() {
		stat, err := statIn(t.upper, name)
		if err != nil {
			stat.Mode = unix.S_IFREG // reading it tells why
		}
		host.Write(entryOf(name, &stat))
		if path.Base(name) == gitFolder {
			t.watchOnly(name)
		}
	}
	return t.disk.Used()
}

func entryOf(name string, stat *unix.Stat_t) wire.Record {
	return wire.Record{Op: wire.Entry, Path: name, Type: typeOf(stat.Mode), Size: stat.Size, Version: versionOf(stat)}
}

func (t *tree) describe(host *wire.Records, name string) error {
	stat, err := t.stat(name)
	if err == nil {
		host.Write(entryOf(name, &stat))
	}
	return err
}

// list describes a folder of the upper and the shared layers, and returns how that lies over the project.
func (t *tree) list(host *wire.Records, request wire.Record) (flags wire.Flags, err error) {
	flags = request.Flags & (wire.Opaque | wire.Merged)
	listed := map[string]bool{}
	fd, err := t.watch(request.Path)
	if err == nil {
		flags |= t.layering(fd)
		err = t.listFolder(host, fd, request.Path, listed)
	}
	if len(t.shared) > 0 && (err == nil || isGone(err)) {
		flags, err = t.listShared(host, request.Path, flags, err, listed)
	}
	if isGone(err) && flags&wire.Merged == 0 {
		// It went while the host was looking, and with it all that it held.
		return wire.Opaque, nil
	}
	if flags&wire.Merged != 0 && (err == nil || isGone(err)) {
		fd, err = openIn(t.merged, request.Path, unix.O_DIRECTORY)
		if err == nil {
			err = t.listFolder(host, fd, request.Path, listed)
		}
	}
	if isGone(err) {
		return flags, nil
	}
	return flags, err
}

// listShared goes on from the upper layer's flags and error. Where a layer hides or moves what is
// below it, only the overlay knows what shows, so the folder is then Merged.
func (t *tree) listShared(host *wire.Records, name string, flags wire.Flags, above error, listed map[string]bool) (wire.Flags, error) {
	if flags != 0 || above != nil && !errors.Is(above, unix.ENOENT) {
		return flags | wire.Merged, nil
	}
	for _, layer := range t.shared {
		fd, err := openIn(layer, name, unix.O_DIRECTORY)
		switch {
		case errors.Is(err, unix.ENOENT):
			continue
		case isGone(err):
			return wire.Merged, nil
		case err != nil:
			return 0, err
		case t.layering(fd) != 0:
			return wire.Merged, unix.Close(fd)
		}
		if above = t.listFolder(host, fd, name, listed); above != nil {
			break
		}
	}
	return 0, above
}

// layering reads the marks that overlayfs leaves on a folder of an upper layer.
func (t *tree) layering(folder int) (flags wire.Flags) {
	if t.flat {
		return wire.Opaque
	}
	size, err := unix.Flistxattr(folder, t.buffer)
	if err != nil {
		return wire.Merged // which is right for any folder
	}
	for name := range bytes.SplitSeq(t.buffer[:size], []byte{0}) {
		switch string(name) {
		case redirectMark:
			flags |= wire.Merged
		case opaqueMark:
			flags |= wire.Opaque
		}
	}
	return flags
}

// listFolder describes what is in a folder and not yet listed. It closes fd.
func (t *tree) listFolder(host *wire.Records, fd int, name string, listed map[string]bool) error {
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	entries, err := folder.ReadDir(0)
	for _, entry := range entries {
		if listed[entry.Name()] {
			continue
		}
		listed[entry.Name()] = true
		below := path.Join(name, entry.Name())
		stat := unix.Stat_t{Mode: unix.S_IFDIR}
		if !entry.IsDir() {
			stat.Mode = 0
			if err := unix.Fstatat(fd, entry.Name(), &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil && !isGone(err) {
				return err
			}
		} else if entry.Name() == gitFolder {
			t.watchOnly(below)
		}
		host.Write(entryOf(below, &stat))
	}
	return err
}

func (t *tree) read(host *wire.Records, request wire.Record) error {
	_, err := t.content(request.Path, func(file opened) io.Writer {
		entry := entryOf("", &file.stat)
		entry.Time = file.stat.Ctim.Nano()
		if file.inUpper && !file.settled() {
			entry.Version = 0
		}
		if !file.inUpper && t.upperLacks(request.Path) {
			entry.Flags = wire.Below
		}
		host.Write(entry)
		if entry.Size > request.Size {
			return nil
		}
		return wire.ChunkWriter{Records: host}
	})
	return err
}

func (t *tree) upperLacks(name string) bool {
	stat, err := statIn(t.upper, name)
	return err == nil && stat.Mode == 0
}
