package spec

import (
	"slices"
)

// Extension is what a cage can be given while it runs.
type Extension struct {
	// Layers go on top of the cage's, uppermost first.
	Layers []string `json:"layers,omitempty"`
	// Files are added where the cage has nothing of its own.
	Files    []File   `json:"files,omitempty"`
	Writable []string `json:"writable,omitempty"`
	// Limits raise the cage's. A lower one could end it on the spot.
	Limits Limits `json:"limits,omitzero"`
}

// With returns the extended cage, and leaves c as it is.
func (c Cage) With(more Extension) (Cage, error) {
	below := slices.DeleteFunc(slices.Clone(c.Layers), func(id string) bool { return slices.Contains(more.Layers, id) })
	c.Layers = slices.Concat(more.Layers, below)
	c.Limits.MemoryBytes = max(c.Limits.MemoryBytes, more.Limits.MemoryBytes)
	c.Limits.Processes = max(c.Limits.Processes, more.Limits.Processes)
	if c.Limits.CPUs > 0 { // zero is no limit
		c.Limits.CPUs = max(c.Limits.CPUs, more.Limits.CPUs)
	}
	c.Mounts, c.Files = slices.Clone(c.Mounts), slices.Clone(c.Files)
	err := c.AddWritable(more.Writable)
	for _, file := range more.Files {
		if !c.occupies(file.Path) {
			c.Files = append(c.Files, file)
		}
	}
	return c, err
}

// occupies reports whether a file at path would meet one of the cage's files or mounts, or be hidden by a writable folder.
func (c Cage) occupies(path string) bool {
	return c.MountOf(path).Source == FromScratch ||
		slices.ContainsFunc(c.Mounts, func(m Mount) bool { return Within(m.Path, path) }) ||
		slices.ContainsFunc(c.Files, func(f File) bool { return Within(f.Path, path) || !f.Folder && Within(path, f.Path) })
}
