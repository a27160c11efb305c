package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"atelier/sessions/workspace"
	"atelier/sessions/workspace/guard"
)

const maxPath = 4095

// entry is one file, folder or link of an archive.
type entry struct {
	// name starts at the top of the copy, which is ".".
	name string
	kind byte // of package tar
	// target is a link's, and staged the name under which a file's content waits.
	target, staged string
	size           int64
}

// stage holds an archive's files in a temporary folder, by number, so no name of the cage's reaches the disk.
type stage struct {
	root    *os.Root
	folder  string
	entries []*entry
	byName  map[string]*entry
	bytes   int64
}

var errTooMuch = fmt.Errorf("a copy may have %d files and %d GiB, with none over %d GiB or %d folders deep; copy a part of it",
	MaxEntries, MaxBytes>>30, workspace.MaxFileSize>>30, workspace.MaxDepth)

func exceedsLimits(name string, size int64, entriesBefore int, bytesBefore int64) bool {
	tooDeep := strings.Count(name, "/") > workspace.MaxDepth || len(name) > maxPath
	return tooDeep || entriesBefore >= MaxEntries || size > workspace.MaxFileSize || size > MaxBytes-bytesBefore
}

// read takes an archive of the folder ".", or of one file under any name.
func (s *stage) read(archive io.Reader) error {
	s.byName = map[string]*entry{}
	for files := tar.NewReader(archive); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the cage's archive is damaged: %w", err)
		}
		if err := s.add(header, files); err != nil {
			return err
		}
	}
}

func plainName(name string) string { return strings.TrimPrefix(strings.TrimSuffix(name, "/"), "./") }

func (s *stage) add(header *tar.Header, content io.Reader) error {
	e := &entry{name: plainName(header.Name), kind: header.Typeflag, target: header.Linkname, size: header.Size}
	above := s.byName[path.Dir(e.name)]
	switch {
	case len(s.entries) == 0:
		e.name = "." // the user has named the top
	case !guard.WellFormed(e.name), s.byName[e.name] != nil, above == nil || above.kind != tar.TypeDir:
		return fmt.Errorf("the cage sent %.100q, which is no new path inside the copy; nothing was copied", header.Name)
	}
	if first := s.byName[plainName(e.target)]; e.kind == tar.TypeLink && first != nil && first.kind == tar.TypeReg {
		// A second name of a file becomes a file of its own.
		file, err := s.root.Open(first.staged)
		if err != nil {
			return err
		}
		defer file.Close()
		e.kind, e.size, content = tar.TypeReg, first.size, file
	}
	if exceedsLimits(e.name, e.size, len(s.entries), s.bytes) || len(e.target) > maxPath {
		return errTooMuch
	}
	s.bytes += max(e.size, 0)
	// The header's texts may be parts of a much longer one, which they would keep in memory.
	e.name, e.target = strings.Clone(e.name), strings.Clone(e.target)
	s.entries = append(s.entries, e)
	s.byName[e.name] = e
	if e.kind != tar.TypeReg {
		return nil
	}
	e.staged = path.Join(s.folder, strconv.Itoa(len(s.entries)))
	file, err := s.root.OpenFile(e.staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode&0o755|0o600))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// head returns as much of a file as the guards read, or nothing.
func head(root *os.Root, name string) []byte {
	const limit = 1 << 20
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	return content
}
