package toolbox

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/erofs/go-erofs"
)

// The limits of one layer. The largest images in common use are near a third of each.
const (
	MaxBytes   = 32 << 30
	MaxEntries = 2_000_000
	maxDepth   = 128
	maxPath    = 4095
	maxName    = 255
)

// disk writes untrusted entries to an EROFS image. No name of theirs reaches the host's own file
// system. All belongs to root and can be read, and nothing is setuid or a device.
type disk struct {
	file   *os.File
	writer *erofs.Writer
	// folders has every path so far, and says which of them are folders.
	folders map[string]bool
	bytes   int64
}

func newDisk(name string) (*disk, error) {
	file, err := os.Create(name)
	if err != nil {
		return nil, err
	}
	return &disk{file: file, writer: erofs.Create(file, erofs.WithTempDir(filepath.Dir(name))), folders: map[string]bool{"/": true}}, nil
}

func (d *disk) close() error { return errors.Join(d.writer.Close(), d.file.Close()) }

func (d *disk) has(name string) bool {
	_, found := d.folders[name]
	return found
}

func (d *disk) hasFile(name string) bool { return d.has(name) && !d.folders[name] }

// placer gives the path on the disk of an archive's path, or "" to leave it out.
type placer func(name string) string

// beneath moves what is in the folder from to the folder to.
func beneath(from, to string) placer {
	return func(name string) string {
		if rest, found := strings.CutPrefix(name+"/", strings.TrimSuffix(from, "/")+"/"); found {
			return path.Join(to, rest)
		}
		return ""
	}
}

// addTar reads to the very end, where a stream reports a wrong checksum.
func (d *disk) addTar(ctx context.Context, archive io.Reader, place placer, moveLinks bool) error {
	buffered := bufio.NewReaderSize(archive, 1<<20)
	for files, seen := tar.NewReader(buffered), 0; ctx.Err() == nil; seen++ {
		file, err := files.Next()
		switch {
		case err == io.EOF:
			_, err = io.Copy(io.Discard, io.LimitReader(buffered, MaxBytes))
			return err
		case err != nil:
			return err
		case seen > MaxEntries:
			return fmt.Errorf("it has more than %d files", MaxEntries)
		case file.Size > MaxBytes-d.bytes:
			return fmt.Errorf("it is larger than %d GiB", MaxBytes>>30)
		}
		d.bytes += max(file.Size, 0)
		original := path.Join("/", file.Name)
		file.Name = place(original)
		if file.Name == "" {
			continue
		}
		switch {
		case file.Typeflag == tar.TypeLink:
			// The writer has no hard links, and busybox has hundreds to one file.
			file.Typeflag = tar.TypeSymlink
			file.Linkname = place(path.Join("/", file.Linkname))
		case file.Typeflag == tar.TypeSymlink && moveLinks && path.IsAbs(file.Linkname) && place(path.Clean(file.Linkname)) == file.Name:
			continue // it would be its own target
		case file.Typeflag == tar.TypeSymlink && moveLinks && !path.IsAbs(file.Linkname):
			target := place(path.Join(path.Dir(original), file.Linkname))
			if target == file.Name {
				continue
			}
			if original != file.Name {
				file.Linkname = target
			}
		}
		if err := d.add(file, files); err != nil {
			return fmt.Errorf("%.200q: %w", original, err)
		}
	}
	return context.Cause(ctx)
}

// add keeps the first entry of a name, and none whose parent is a file or a link.
func (d *disk) add(file *tar.Header, content io.Reader) (err error) {
	name := file.Name
	parts := strings.Split(name, "/")
	if len(name) > maxPath || len(file.Linkname) > maxPath || len(parts) > maxDepth || strings.ContainsRune(name+file.Linkname, 0) ||
		slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxName }) {
		return errors.New("no file can have this name")
	}
	wanted := file.Typeflag == tar.TypeDir || file.Typeflag == tar.TypeReg || file.Typeflag == tar.TypeSymlink && file.Linkname != ""
	if !wanted || d.has(name) || !d.claimFolder(path.Dir(name)) {
		return nil
	}
	if len(d.folders) > MaxEntries {
		return fmt.Errorf("there are more than %d files", MaxEntries)
	}
	d.folders[name] = file.Typeflag == tar.TypeDir
	switch file.Typeflag {
	case tar.TypeDir:
		err = d.writer.Mkdir(name, 0o755)
	case tar.TypeSymlink:
		err = d.writer.Symlink(file.Linkname, name)
	default:
		err = d.writeFile(name, file.Mode&0o111 != 0, content)
	}
	if err != nil {
		return err
	}
	// Python trusts its compiled files only while their sources keep their times.
	return d.writer.Chtimes(name, file.ModTime, file.ModTime)
}

func (d *disk) writeFile(name string, executable bool, content io.Reader) (err error) {
	created, err := d.writer.Create(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, created.Close()) }()
	if _, err := created.ReadFrom(content); err != nil {
		return err
	}
	if executable {
		return created.Chmod(0o755)
	}
	return created.Chmod(0o644)
}

// claimFolder reports whether name is a folder or can be one. The writer makes those that are missing.
func (d *disk) claimFolder(name string) bool {
	if !d.has(name) && d.claimFolder(path.Dir(name)) {
		d.folders[name] = true
	}
	return d.folders[name]
}

func (d *disk) link(name, target string) error {
	return d.add(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}, nil)
}
