//go:build linux

// Package home puts the user's own set-up in a workspace's home. It writes as root where an agent
// has been, so it follows no link out of the home and opens nothing that it has not checked.
package home

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"sync"
	"syscall"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
)

// maxRead bounds a file of the agent's that is merged with.
const maxRead = 8 << 20

var filling sync.Mutex

// Fill answers wire.FillHome for the home in dir.
func Fill(dir string, request wire.HomeRequest, accept func(wire.Indexes) *rpc.Conn) error {
	filling.Lock()
	defer filling.Unlock()
	home, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer home.Close()
	manifest := ".local/state/atelier/" + request.Owner + ".json"
	before := readObject[string](home, manifest)
	now := map[string]string{}
	var stale []int
	for i, file := range request.Files {
		now[file.Path] = file.Digest
		if _, err := home.Lstat(file.Path); err != nil || before[file.Path] != file.Digest {
			stale = append(stale, i)
		}
	}
	if request.Check {
		accept(stale)
		return nil
	}
	for name := range before {
		if _, listed := now[name]; !listed {
			_ = home.Remove(name) // the agent may have been first
		}
	}
	return rpc.AcceptUpload(accept(stale), func(contents io.Reader) (none rpc.Nothing, _ error) {
		for _, i := range stale {
			if err := receive(home, request.Files[i], contents); err != nil {
				return none, err
			}
		}
		if maps.Equal(before, now) {
			return none, nil
		}
		encoded, _ := json.Marshal(now)
		return none, write(home, manifest, 0o600, bytes.NewReader(encoded))
	})
}

func receive(home *os.Root, file wire.HomeFile, stream io.Reader) error {
	content := io.LimitReader(stream, file.Size)
	mode := fs.FileMode(0o600)
	if file.Executable {
		mode = 0o700
	}
	if file.Merge {
		keys := readObject[json.RawMessage](home, file.Path)
		sent, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(sent, &keys); err != nil {
			return err
		}
		merged, _ := json.Marshal(keys)
		content = bytes.NewReader(merged)
	}
	if err := write(home, file.Path, mode, content); err != nil {
		return fmt.Errorf("~/%s: %w", file.Path, err)
	}
	return nil
}

// readObject takes anything but a JSON object in an ordinary file for an empty one.
func readObject[T any](home *os.Root, name string) (object map[string]T) {
	if file, err := home.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			_ = json.NewDecoder(io.LimitReader(file, maxRead)).Decode(&object)
		}
	}
	return object
}

// write replaces a file in one step, since another session's agent may be reading it.
func write(home *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if err := makeFolder(home, path.Dir(name)); err != nil {
		return err
	}
	partial := name + ".partial"
	_ = home.Remove(partial) // if it stays, the next step fails
	file, err := home.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(struct{ io.Writer }{file}, content); err != nil {
		return err
	}
	if err := file.Chown(spec.UID, spec.GID); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return home.Rename(partial, name)
}

func makeFolder(home *os.Root, name string) error {
	if _, err := home.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(home, path.Dir(name)); err != nil {
		return err
	}
	if err := home.Mkdir(name, 0o755); err != nil {
		return err
	}
	return home.Lchown(name, spec.UID, spec.GID)
}
