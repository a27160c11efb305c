//go:build linux

package files

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
	"atelier/guest/wire"
)

var errStale = errors.New("the file is not as the host expected")

// incoming is the name of a file that is about to replace another.
const incoming = ".atelier-incoming"

// put carries out a Put. It goes through the overlay, so that programs which watch the
// workspace get their events.
func (t *tree) put(request wire.Record, expected string, body io.Reader) error {
	name := request.Path
	old, err := t.expect(request, expected)
	if err != nil {
		return err
	}
	if request.Type == wire.NoFile {
		return t.remove(name, old.Mode != 0, request.Size)
	}
	folder, err := t.makeFolder(path.Dir(name))
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	if old.Mode == 0 {
		removeEmpty(folder, path.Base(name), 100)
		err = t.create(folder, path.Base(name), request, 0o644, body)
	} else {
		err = t.replace(folder, request, &old, body)
	}
	if errors.Is(err, unix.EEXIST) {
		return errStale
	}
	return err
}

// versionPut returns the version of a file that was just put, or zero if the agent has been at it
// since. Its write would have moved the time of modification, and so will any later one.
func (t *tree) versionPut(request wire.Record) (version uint64, changed int64) {
	now, _ := statIn(t.upper, request.Path)
	if now.Mtim.Nano() != request.Time || typeOf(now.Mode) != request.Type {
		return 0, 0
	}
	return versionOf(&now), now.Ctim.Nano()
}

// expect returns the status of a file, or the zero status for none, if it is what the host thinks.
func (t *tree) expect(request wire.Record, expected string) (unix.Stat_t, error) {
	sum := sha256.New()
	known := false
	stat, err := t.content(request.Path, func(file opened) io.Writer {
		known = request.Flags&wire.Force != 0 || request.Version == versionOf(&file.stat)
		if known {
			return nil
		}
		return sum
	})
	found := string(sum.Sum([]byte{byte(typeOf(stat.Mode))}))
	if stat.Mode == 0 || typeOf(stat.Mode) == wire.Folder {
		stat = unix.Stat_t{}
		found = ""
	}
	if err == nil && !known && found != expected {
		err = errStale
	}
	return stat, err
}

func (t *tree) makeFolder(name string) (int, error) {
	fd, err := openIn(t.merged, name, unix.O_PATH|unix.O_DIRECTORY)
	if !errors.Is(err, unix.ENOENT) || name == "." {
		return fd, err
	}
	above, err := t.makeFolder(path.Dir(name))
	if err != nil {
		return -1, err
	}
	defer unix.Close(above)
	if err := unix.Mkdirat(above, path.Base(name), 0o755); err == nil {
		giveToCage(above, path.Base(name))
	}
	return openIn(t.merged, name, unix.O_PATH|unix.O_DIRECTORY)
}

// removeEmpty removes a folder that holds nothing but empty folders, down to some depth.
func removeEmpty(above int, name string, depth int) {
	if err := unix.Unlinkat(above, name, unix.AT_REMOVEDIR); !errors.Is(err, unix.ENOTEMPTY) || depth == 0 {
		return
	}
	fd, err := openIn(above, name, unix.O_DIRECTORY)
	if err != nil {
		return
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	entries, _ := folder.ReadDir(0)
	for _, entry := range entries {
		if !entry.IsDir() {
			return
		}
	}
	for _, entry := range entries {
		removeEmpty(fd, entry.Name(), depth-1)
	}
	_ = unix.Unlinkat(above, name, unix.AT_REMOVEDIR) // if it stays, no file can be made there
}

func giveToCage(folder int, name string) {
	_ = unix.Fchownat(folder, name, spec.UID, spec.GID, unix.AT_SYMLINK_NOFOLLOW) // fails only if it has gone
}

// create makes a new file, whole or not at all.
func (t *tree) create(folder int, name string, request wire.Record, mode uint32, body io.Reader) error {
	if request.Type == wire.Symlink {
		target, err := io.ReadAll(body)
		if err == nil {
			err = unix.Symlinkat(string(target), folder, name)
		}
		if err != nil {
			return err
		}
	} else {
		mode &^= 0o111
		if request.Type == wire.ExecutableFile {
			mode |= mode&0o044>>2 | 0o100
		}
		fd, err := unix.Openat(folder, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), name)
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, body, t.buffer)
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, unix.Unlinkat(folder, name, 0))
		}
	}
	giveToCage(folder, name)
	return setModified(folder, name, request.Time)
}

func setModified(folder int, name string, at int64) error {
	return unix.UtimesNanoAt(folder, name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(at)}, unix.AT_SYMLINK_NOFOLLOW)
}

func (t *tree) replace(folder int, request wire.Record, old *unix.Stat_t, body io.Reader) error {
	mode := old.Mode & 0o777
	name := path.Base(request.Path)
	if typeOf(old.Mode) == wire.Symlink {
		mode = 0o644
	}
	_ = unix.Unlinkat(folder, incoming, 0) // left by a crash, if it is there at all
	if err := t.create(folder, incoming, request, mode, body); err != nil {
		return err
	}
	if now, err := t.stat(request.Path); err != nil || versionOf(&now) != versionOf(old) {
		return errors.Join(errStale, unix.Unlinkat(folder, incoming, 0))
	}
	if err := unix.Renameat(folder, incoming, folder, name); err != nil {
		return err
	}
	// Some watchers hear only of writes, and not of renames.
	if fd, err := openIn(folder, name, unix.O_WRONLY|unix.O_NONBLOCK); err == nil {
		defer unix.Close(fd)
	}
	return setModified(folder, name, request.Time)
}

// remove unlinks a file if it exists, then as many as prune of the folders above it, if they are empty.
func (t *tree) remove(name string, exists bool, prune int64) error {
	unlink := func(flags int) error {
		folder, err := openIn(t.merged, path.Dir(name), unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer unix.Close(folder)
		return unix.Unlinkat(folder, path.Base(name), flags)
	}
	if exists {
		if err := unlink(0); err != nil {
			return err
		}
	}
	for ; prune > 0 && strings.Contains(name, "/"); prune-- {
		name = path.Dir(name)
		if unlink(unix.AT_REMOVEDIR) != nil {
			break
		}
	}
	return nil //nolint:nilerr // a folder that is not empty stays
}
