// Package content names the versions of files and keeps their bytes on the host, where the guest
// cannot change them.
package content

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// Kind is all that a workspace carries of a file's type and mode, as in git.
type Kind uint8

// The kinds. The content of a Link is its target.
const (
	Absent Kind = iota
	File
	Executable
	Link
)

// KindOf classifies a mode. Folders and special files are Absent.
func KindOf(mode fs.FileMode) Kind {
	switch {
	case mode&fs.ModeSymlink != 0:
		return Link
	case !mode.IsRegular():
		return Absent
	case mode&0o100 != 0:
		return Executable
	}
	return File
}

// Hash is the 32 bytes of a SHA-256 sum.
type Hash string

// Entry is one version of one path. The zero Entry is no file at all.
type Entry struct {
	Kind Kind  `cbor:"1,keyasint"`
	Hash Hash  `cbor:"2,keyasint"`
	Size int64 `cbor:"3,keyasint"`
}

// Exists reports whether e is a file or a link.
func (e Entry) Exists() bool { return e.Kind != Absent }

// Of names data without storing it.
func Of(kind Kind, data []byte) Entry {
	sum := sha256.Sum256(data)
	return Entry{kind, Hash(sum[:]), int64(len(data))}
}

// Store is a folder of files named by their hashes.
type Store struct {
	Dir string
	// Elsewhere opens content that the folder lacks.
	Elsewhere func(Hash) (io.ReadCloser, error)
	// Added counts the bytes stored since it was last reset.
	Added atomic.Int64

	mu     sync.Mutex // guards leases, and is held during a Prune
	leases map[*Lease]bool
}

// inMemory is the size up to which content is hashed before anything is written.
const inMemory = 1 << 20

// Path is where the folder keeps some content.
func (s *Store) Path(hash Hash) string {
	return filepath.Join(s.Dir, hex.EncodeToString([]byte(hash)))
}

// Put stores all of r.
func (s *Store) Put(kind Kind, r io.Reader) (Entry, error) { return s.put(kind, r, nil) }

func (s *Store) put(kind Kind, r io.Reader, lease *Lease) (Entry, error) {
	head, err := io.ReadAll(io.LimitReader(r, inMemory))
	if err != nil {
		return Entry{}, err
	}
	if len(head) < inMemory {
		entry := Of(kind, head)
		lease.add(s.Path(entry.Hash))
		if s.Holds(entry) {
			return entry, nil
		}
	}
	partial := filepath.Join(s.Dir, "new-"+rand.Text())
	lease.add(partial)
	entry, err := writeNew(partial, kind, io.MultiReader(bytes.NewReader(head), r))
	lease.add(s.Path(entry.Hash))
	if err != nil || s.Holds(entry) {
		_ = os.Remove(partial) // or else Prune does
		return entry, err
	}
	if err := os.Rename(partial, s.Path(entry.Hash)); err != nil {
		_ = os.Remove(partial) // or else Prune does
		return entry, err
	}
	s.Added.Add(entry.Size)
	return entry, nil
}

func writeNew(path string, kind Kind, r io.Reader) (Entry, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return Entry{}, err
	}
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, sum), r)
	return Entry{kind, Hash(sum.Sum(nil)), size}, errors.Join(err, file.Close())
}

// Holds reports whether an entry's content is in the folder.
func (s *Store) Holds(entry Entry) bool {
	info, err := os.Stat(s.Path(entry.Hash))
	return err == nil && info.Size() == entry.Size
}

func (s *Store) open(entry Entry) (io.ReadCloser, error) {
	if entry.Size == 0 {
		return io.NopCloser(bytes.NewReader(nil)), nil
	}
	file, err := os.Open(s.Path(entry.Hash))
	if errors.Is(err, fs.ErrNotExist) && s.Elsewhere != nil {
		return s.Elsewhere(entry.Hash)
	}
	return file, err
}

// Copy writes an entry's content to w, and fails if it is not what the entry names.
func (s *Store) Copy(w io.Writer, entry Entry) error {
	if !entry.Exists() {
		return nil
	}
	r, err := s.open(entry)
	if err != nil {
		return err
	}
	defer r.Close()
	sum := sha256.New()
	buffer := make([]byte, min(entry.Size+1, 256<<10))
	if _, err := io.CopyBuffer(io.MultiWriter(w, sum), io.LimitReader(r, entry.Size), buffer); err != nil {
		return err
	}
	if Hash(sum.Sum(nil)) != entry.Hash {
		return fmt.Errorf("the stored copy %s is damaged", s.Path(entry.Hash))
	}
	return nil
}

// Read returns an entry's content.
func (s *Store) Read(entry Entry) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, entry.Size))
	err := s.Copy(data, entry)
	return data.Bytes(), err
}

// Own returns the path of an entry's content, having copied it in if it was Elsewhere.
func (s *Store) Own(entry Entry) (string, error) {
	if !s.Holds(entry) {
		r, err := s.open(entry)
		if err != nil {
			return "", err
		}
		defer r.Close()
		if _, err := s.Put(entry.Kind, r); err != nil {
			return "", err
		}
	}
	return s.Path(entry.Hash), nil
}

// Prune removes all but the wanted and the leased content, and returns the size of what is left.
func (s *Store) Prune(wanted map[Hash]bool) (size int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	leased := map[string]bool{}
	for lease := range s.leases {
		for _, path := range lease.paths {
			leased[path] = true
		}
	}
	files, err := os.ReadDir(s.Dir)
	for _, file := range files {
		path := filepath.Join(s.Dir, file.Name())
		hash, _ := hex.DecodeString(file.Name())
		if !wanted[Hash(hash)] && !leased[path] {
			err = errors.Join(err, os.Remove(path))
		} else if info, err := file.Info(); err == nil {
			size += info.Size()
		}
	}
	return size, err
}
