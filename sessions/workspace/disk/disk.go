// Package disk writes host files into a read-only EROFS image that a cage's user owns.
package disk

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	erofs "github.com/erofs/go-erofs"
)

// owner is the cage's uid and gid.
const owner = 1001

// File is one file, link or folder of an image.
type File struct {
	// Path is relative and has slashes; the top folder is ".".
	Path     string
	Mode     fs.FileMode
	Modified time.Time
	Size     int64
	// Source is the host file that has the content. Without it, Data is the content or the target.
	Source string
	Data   []byte

	// Write sets Sum to the SHA-256 of the content, or sets Failed if Source could not be read or
	// was not of the given size. What the image then holds for it is not to be used.
	Sum    []byte
	Failed bool
}

// Whiteout is a File that hides a path of the layer below.
func Whiteout(name string) *File { return &File{Path: name, Mode: fs.ModeDevice | fs.ModeCharDevice} }

// Write writes files and the folders above them to a new image. It shows the start of each
// Source to sniff.
func Write(name string, files []*File, sniff func(file *File, head []byte)) error {
	out, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	source := &tree{files: map[string]*File{}, children: map[string][]fs.DirEntry{}, sniff: sniff}
	for _, file := range files {
		source.add(file)
	}
	source.add(&File{Path: ".", Mode: fs.ModeDir | 0o755, Modified: time.Now()})
	behind := newWriteBehind(out)
	image := erofs.Create(behind)
	if err := image.CopyFrom(source); err != nil {
		return err
	}
	// finish waits for the writes under way, so it runs after a failure too.
	return errors.Join(image.Close(), behind.finish())
}

// tree presents Files as the fs.FS that the EROFS writer copies from.
type tree struct {
	files    map[string]*File
	children map[string][]fs.DirEntry
	sniff    func(*File, []byte)
}

// add keeps the first File of each path, so folders that matter must come before what they hold.
func (t *tree) add(file *File) {
	if t.files[file.Path] != nil {
		return
	}
	t.files[file.Path] = file
	if file.Path == "." {
		return
	}
	folder := path.Dir(file.Path)
	if t.files[folder] == nil {
		t.add(&File{Path: folder, Mode: fs.ModeDir | 0o755, Modified: time.Now()})
	}
	t.children[folder] = append(t.children[folder], fs.FileInfoToDirEntry(info{file}))
	if file.Source == "" || file.Size == 0 {
		sum := sha256.Sum256(file.Data)
		file.Sum = sum[:]
		file.Size = int64(len(file.Data))
	}
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) { return t.children[name], nil }
func (t *tree) ReadLink(name string) (string, error)       { return string(t.files[name].Data), nil }

func (t *tree) Open(name string) (fs.File, error) {
	file := t.files[name]
	if file.Source == "" {
		return &opened{file: file, Reader: bytes.NewReader(file.Data)}, nil
	}
	return &opened{file: file, Reader: &hostReader{file: file, sniff: t.sniff}}, nil
}

type opened struct {
	io.Reader
	file *File
}

func (o *opened) Stat() (fs.FileInfo, error) { return info{o.file}, nil }
func (o *opened) Close() error               { return nil }

type info struct{ file *File }

func (i info) Name() string       { return path.Base(i.file.Path) }
func (i info) Size() int64        { return i.file.Size }
func (i info) Mode() fs.FileMode  { return i.file.Mode &^ (fs.ModeSetuid | fs.ModeSetgid) }
func (i info) ModTime() time.Time { return i.file.Modified }
func (i info) IsDir() bool        { return i.file.Mode.IsDir() }

func (i info) Sys() any {
	modified := i.file.Modified
	return &erofs.Stat{UID: owner, GID: owner, Mtime: uint64(max(0, modified.Unix())), MtimeNs: uint32(modified.Nanosecond())}
}
