package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// Record is the path of a small owner-only JSON file that carries a format version.
type Record[T any] string

const recordVersion = 1

type versioned[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Read returns what is stored, or the zero value where nothing is.
func (r Record[T]) Read() (value T, err error) {
	content, err := os.ReadFile(string(r))
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err != nil {
		return value, err
	}
	var stored versioned[json.RawMessage]
	err = json.Unmarshal(content, &stored)
	if err == nil && stored.Version > recordVersion {
		return value, fmt.Errorf("%s has format %d, and this Atelier reads up to %d: upgrade Atelier", r, stored.Version, recordVersion)
	}
	if err == nil {
		err = json.Unmarshal(stored.Data, &value)
	}
	if err != nil {
		return value, fmt.Errorf("%s is damaged (%w): repair or delete it", r, err)
	}
	return value, nil
}

// Update changes what is stored, all at once and one process at a time.
func (r Record[T]) Update(change func(*T) error) error {
	unlock, err := lock(string(r) + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	value, err := r.Read()
	if err != nil {
		return err
	}
	if err := change(&value); err != nil {
		return err
	}
	content, err := json.MarshalIndent(versioned[T]{recordVersion, value}, "", "  ")
	if err != nil {
		return err
	}
	return atomic.WriteFile(string(r), bytes.NewReader(append(content, '\n')))
}

// Write replaces what is stored. Like Update, it refuses a record that is damaged or from a newer Atelier.
func (r Record[T]) Write(value T) error {
	return r.Update(func(stored *T) error {
		*stored = value
		return nil
	})
}

func lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file := flock.New(path)
	if err := file.Lock(); err != nil {
		return nil, err
	}
	return func() { _ = file.Unlock() }, nil
}
