//go:build linux

package files

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"atelier/guest/wire"
)

// tree serves one workspace's files. The supervisor is root and the agent owns the tree, so no
// path is ever opened through a link.
type tree struct {
	disk          Disk
	merged, upper int
	// shared are the former upper layers, the topmost first. With upper they hold all that was ever written.
	shared  []int
	watcher *watcher
	// flat is set where there are no layers below.
	flat   bool
	buffer []byte
}

// versionOf is never zero or one, which the host uses as marks.
func versionOf(stat *unix.Stat_t) uint64 {
	var fields []byte
	for _, field := range []int64{int64(stat.Ino), int64(stat.Mode), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()} {
		fields = binary.LittleEndian.AppendUint64(fields, uint64(field))
	}
	sum := fnv.New64a()
	_, _ = sum.Write(fields)
	return sum.Sum64() | 1<<63
}

// tick is how long two writes may leave a file with the same times.
const tick = 20 * time.Millisecond

// opened is a file that is about to be read.
type opened struct {
	fd      int
	stat    unix.Stat_t
	inUpper bool
}

// settled reports whether any later write is sure to change a file's version. That is not so
// while somebody has it open for writing: stores through a mapping leave its times alone.
func (f opened) settled() bool {
	if time.Since(time.Unix(f.stat.Ctim.Unix())).Abs() < tick {
		return false
	}
	// The kernel grants a read lease only if there is no writer.
	_, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(f.fd), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return !errors.Is(err, unix.EAGAIN)
}

func openTree(disk Disk, mounted Mounted, unwatched []string) (*tree, error) {
	merged, err := unix.Open(mounted.Workspace, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	upper, err := unix.Open(mounted.Upper, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(err, unix.Close(merged))
	}
	watcher, err := newWatcher()
	if err != nil {
		return nil, errors.Join(err, unix.Close(merged), unix.Close(upper))
	}
	t := &tree{disk, merged, upper, nil, watcher, mounted.Upper == mounted.Workspace, make([]byte, wire.MaxRecordData)}
	for _, dir := range mounted.Shared {
		layer, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			t.close()
			return nil, errors.New(err.Error()) // not to be taken for a missing workspace
		}
		t.shared = append(t.shared, layer)
	}
	skipped := map[string]bool{}
	for _, name := range unwatched {
		skipped[name] = true
	}
	t.watchAll("", skipped)
	return t, nil
}

func (t *tree) close() {
	t.watcher.close()
	_ = unix.Close(t.merged)
	_ = unix.Close(t.upper)
	for _, layer := range t.shared {
		_ = unix.Close(layer)
	}
}

func openIn(root int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat2(root, path.Clean(name), &unix.OpenHow{
			Flags: uint64(flags | unix.O_CLOEXEC | unix.O_NOFOLLOW), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// isGone tells the failures that mean "no such path" from those after which nothing is known.
func isGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func typeOf(mode uint32) wire.FileType {
	switch mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return wire.Folder
	case unix.S_IFLNK:
		return wire.Symlink
	case unix.S_IFREG:
		if mode&unix.S_IXUSR != 0 {
			return wire.ExecutableFile
		}
		return wire.PlainFile
	}
	return wire.NoFile
}

// statIn gives a path that is gone the zero status.
func statIn(root int, name string) (stat unix.Stat_t, err error) {
	fd, err := openIn(root, name, unix.O_PATH)
	if isGone(err) {
		return stat, nil
	}
	if err != nil {
		return stat, err
	}
	defer unix.Close(fd)
	err = unix.Fstat(fd, &stat)
	return stat, err
}

// stat returns the status of what a cage sees at a path.
func (t *tree) stat(name string) (unix.Stat_t, error) {
	return t.content(name, func(opened) io.Writer { return nil })
}

func openFile(root int, name string) (file opened, err error) {
	file.fd, err = openIn(root, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO) {
		file.fd, err = openIn(root, name, unix.O_PATH)
	}
	if err != nil {
		return file, err
	}
	if err := unix.Fstat(file.fd, &file.stat); err != nil {
		return file, errors.Join(err, unix.Close(file.fd))
	}
	return file, nil
}

// open tries the upper layer first, because the overlay can lag behind it.
func (t *tree) open(name string) (opened, error) {
	file, err := openFile(t.upper, name)
	if err == nil && file.stat.Mode&unix.S_IFMT != unix.S_IFCHR { // which marks a deletion
		file.inUpper = true
		return file, nil
	}
	if err == nil {
		_ = unix.Close(file.fd)
	}
	return openFile(t.merged, name)
}

// content returns a file's status, and passes its content or target to the writer that use returns.
func (t *tree) content(name string, use func(opened) io.Writer) (stat unix.Stat_t, err error) {
	file, err := t.open(name)
	if isGone(err) {
		use(opened{})
		return stat, nil
	}
	if err != nil {
		return stat, err
	}
	fd, stat := file.fd, file.stat
	defer unix.Close(fd)
	out := use(file)
	kind := typeOf(stat.Mode)
	if out == nil || kind == wire.NoFile || kind == wire.Folder {
		return stat, nil
	}
	// What is appended meanwhile makes another version.
	for left := stat.Size; left > 0; {
		var n int
		if kind == wire.Symlink {
			n, err = unix.Readlinkat(fd, "", t.buffer)
		} else {
			n, err = unix.Read(fd, t.buffer[:min(left, int64(len(t.buffer)))])
		}
		if n <= 0 {
			return stat, err
		}
		_, _ = out.Write(t.buffer[:n]) // neither a hash nor a buffer fails
		left -= int64(n)
	}
	return stat, nil
}

func readFolder(fd int) ([]os.DirEntry, error) {
	folder := os.NewFile(uintptr(fd), "")
	defer folder.Close()
	return folder.ReadDir(0)
}
