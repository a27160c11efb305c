package toolbox

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"atelier/vm/image"
)

// Stored is one thing in the cache of images: a layer, or what the VM boots from.
type Stored struct {
	Kind    Kind      `json:"kind"`
	Name    string    `json:"name"`
	Version string    `json:"version,omitempty"`
	Size    int64     `json:"size"`
	Built   time.Time `json:"built"`
	// Used is zero for all but layers.
	Used time.Time `json:"used,omitzero"`
	// Outdated marks what another version of Atelier left.
	Outdated bool `json:"outdated,omitempty"`

	dir string
}

// Guest is the Kind of what the VM boots from.
const Guest Kind = "guest"

// List describes what is in the cache.
func List(cache string) ([]Stored, error) {
	folders, err := image.List(cache)
	all := []Stored{}
	for _, folder := range folders {
		stored := Stored{Kind: Guest, Name: folder.Kind, Size: folder.Size, Built: folder.Built, Outdated: !folder.Current, dir: folder.Dir}
		if folder.Kind == "system" {
			stored.Name = "kernel"
		}
		if stored.Name == "kernel" && folder.Current {
			stored.Version = image.KernelVersion(cache)
		}
		if layer, err := Read(folder.Dir); err == nil && layer.ID != "" {
			stored.Kind = layer.Kind
			stored.Name = layer.Name
			stored.Version = layer.Version
			stored.Used = folder.Used
			stored.Outdated = false
		}
		all = append(all, stored)
	}
	slices.SortStableFunc(all, func(a, b Stored) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return all, err
}

// Prune removes what is outdated, and the layers that no session has started with since a time.
func Prune(cache string, since time.Time) (removed []Stored, err error) {
	all, err := List(cache)
	failures := []error{err} // one failure does not keep the rest in the cache
	for _, stored := range all {
		unused := stored.Kind != Guest && stored.Used.Before(since)
		if !stored.Outdated && !unused {
			continue
		}
		if err := image.Remove(stored.dir); err != nil {
			failures = append(failures, err)
			continue
		}
		removed = append(removed, stored)
	}
	failures = append(failures, image.Sweep(cache))
	return removed, errors.Join(failures...)
}
