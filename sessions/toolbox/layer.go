// Package toolbox builds the read-only layers that cages see beside or in place of the standard
// toolbox: agents, toolchains, Debian packages and OCI images. All projects share them.
//
// What goes into a layer is untrusted. The host only ever copies it from an archive into a disk
// image (disk.go); whatever has to run, runs in a scratch VM (scratch.go).
package toolbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"atelier/sessions/config"
	"atelier/vm/image"
)

// Kind says what a layer holds.
type Kind string

// The kinds of layer.
const (
	Agent     Kind = "agent"
	Toolchain Kind = "toolchain"
	Packages  Kind = "packages"
	Added     Kind = "added" // packages too, on top of other layers
	Image     Kind = "image"
)

// revision changes whenever the same source would give a different layer.
const revision = 1

// Layer describes one disk image in the cache.
type Layer struct {
	// ID is SLOT.BUILD. A guest keeps one build for each slot.
	ID      string `json:"id"`
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Folders are mounted in the cage, beside /usr and /etc. Path goes before the cage's PATH.
	Folders []string `json:"folders,omitempty"`
	Path    []string `json:"path,omitempty"`
	Env     []string `json:"env,omitempty"`
	// Data lists the folders in /var and /run that its packages expect to write.
	Data []string `json:"data,omitempty"`
	// Musl and NoBash describe an image.
	Musl   bool `json:"musl,omitempty"`
	NoBash bool `json:"no_bash,omitempty"`

	dir string
}

// Disk is the path of the layer's EROFS image.
func (l Layer) Disk() string { return filepath.Join(l.dir, "disk.erofs") }

func record(dir string) config.Record[Layer] {
	return config.Record[Layer](filepath.Join(dir, "layer.json"))
}

// Read describes the layer in a folder of the cache.
func Read(dir string) (Layer, error) {
	layer, err := record(dir).Read()
	layer.dir = dir
	return layer, err
}

// Builder makes the layers that the cache lacks.
type Builder struct {
	Cache    string
	Host     config.Host
	Progress image.Progress
	Scratch  Scratch
	// Mirror replaces the default registry of images.
	Mirror string
	// Offline forbids any download.
	Offline bool
	// Afresh builds a layer though the cache has it.
	Afresh bool
}

// key is all that decides a layer that is yet to be built.
func (l Layer) key(inputs any) string { return fmt.Sprint(revision, l, inputs) }

// ensure returns the layer that inputs decide. If it is missing, fill writes its disk.
func (b Builder) ensure(ctx context.Context, layer Layer, inputs any, fill func(context.Context, *Layer, *disk) error) (Layer, error) {
	what := strings.TrimSpace(layer.Name + " " + layer.Version)
	dir, err := image.Folder(ctx, b.Cache, "layer", layer.key(inputs), b.Afresh, b.Progress, func(ctx context.Context, dir string) error {
		layer.dir = dir
		layer.ID += "." + strings.ToLower(rand.Text()[:12])
		out, err := newDisk(layer.Disk())
		if err != nil {
			return err
		}
		defer out.file.Close()
		if err := fill(ctx, &layer, out); err != nil {
			return err
		}
		if err := out.close(); err != nil {
			return err
		}
		return record(dir).Write(layer)
	})
	if err != nil {
		return layer, fmt.Errorf("install %s: %w", what, err)
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // which keeps it from being pruned
	return Read(dir)
}

var errOffline = errors.New("it is not in the cache yet; start once without --offline")
