package registry

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	storeVersion = 1
	// DefaultSize caps a store unless the user's settings do.
	DefaultSize = 4 << 30
	partial     = "partial-"
)

// Head is what is kept of a response beside its content.
type Head struct {
	Version  int    `json:"version"`
	URL      string `json:"url"`
	Status   int    `json:"status"`
	Type     string `json:"type,omitempty"`
	Location string `json:"location,omitempty"`
}

// Store holds a project's recorded responses, each in a file: a line with its Head, then its content.
// When it is full, what was used longest ago goes.
type Store struct {
	dir       string
	limit     atomic.Int64
	recording chan struct{}

	mu   sync.Mutex
	size int64 // 0 until it has been measured
}

// StoreIn returns the store in a project's state folder.
func StoreIn(state string) *Store {
	s := &Store{dir: filepath.Join(state, "registry"), recording: make(chan struct{}, 16)}
	s.SetLimit(DefaultSize)
	return s
}

// SetLimit caps the store from its next recording on.
func (s *Store) SetLimit(bytes int64) { s.limit.Store(bytes) }

// The name is a digest, so nothing that a guest or a server says becomes part of a path.
func (s *Store) path(key string) string {
	return filepath.Join(s.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}

// Recorded is a response from the store.
type Recorded struct {
	Head
	*io.SectionReader
	io.Closer
}

// Open returns a recorded response, or an error that is fs.ErrNotExist.
func (s *Store) Open(key string) (*Recorded, error) {
	file, err := os.Open(s.path(key))
	if err != nil {
		return nil, err
	}
	found, err := readRecorded(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now()) // only the order of eviction depends on it
	return found, nil
}

func readRecorded(file *os.File) (*Recorded, error) {
	found := &Recorded{Closer: file}
	line, err := bufio.NewReader(file).ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &found.Head) != nil || found.Version != storeVersion {
		return nil, errors.New("its recording is damaged, or from a newer Atelier: record it again")
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	found.SectionReader = io.NewSectionReader(file, int64(len(line)), size-int64(len(line)))
	return found, nil
}

// Record stores all of content, or nothing.
func (s *Store) Record(key string, head Head, content io.Reader) error {
	head.Version = storeVersion
	line, err := json.Marshal(head)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	// Few recordings run at once, since one counts against the cap only when it is complete.
	s.recording <- struct{}{}
	defer func() { <-s.recording }()
	file, err := os.CreateTemp(s.dir, partial)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	limit := s.limit.Load()
	size, copyErr := io.Copy(file, io.LimitReader(io.MultiReader(bytes.NewReader(append(line, '\n')), content), limit))
	if err := errors.Join(copyErr, file.Close()); err != nil {
		return err
	}
	if size == limit {
		return fmt.Errorf("it does not fit in the registry store's %d MiB: raise registry_size in your settings", limit>>20)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.makeRoomLocked(size, limit); err != nil {
		return err
	}
	s.size += size
	return os.Rename(file.Name(), s.path(key))
}

func (s *Store) makeRoomLocked(size, limit int64) (err error) {
	if s.size == 0 {
		_, s.size, err = s.Prune(time.Time{})
		if err != nil {
			return err
		}
	}
	if s.size+size <= limit {
		return nil
	}
	// A tenth more than is needed goes, so that a full store is not listed for every recording.
	_, s.size, err = s.prune(func(_ fs.FileInfo, left int64) bool { return left+size > limit-limit/10 })
	return err
}

// Prune removes what has not been used since a time, and counts what is left.
func (s *Store) Prune(unusedSince time.Time) (count int, bytes int64, err error) {
	return s.prune(func(file fs.FileInfo, _ int64) bool { return file.ModTime().Before(unusedSince) })
}

func (s *Store) prune(goes func(file fs.FileInfo, left int64) bool) (count int, left int64, err error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, 0, err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		switch file, err := entry.Info(); {
		case err != nil:
		case !strings.HasPrefix(file.Name(), partial):
			files = append(files, file)
			left = left + file.Size()
		case time.Since(file.ModTime()) > time.Hour: // left by a crash
			_ = os.Remove(filepath.Join(s.dir, file.Name()))
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files {
		if !goes(file, left) {
			count++
			continue
		}
		if err := os.Remove(filepath.Join(s.dir, file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return count, left, err
		}
		left -= file.Size()
	}
	return count, left, nil
}
