package wire

import "atelier/guest/rpc"

// The host's calls that equip a cage before it opens.
const (
	// MountTools makes a layer ready for spec.Cage.Layers. If the reply is true the guest lacks
	// it, and the host sends the image as an rpc.Upload.
	MountTools rpc.Method[string, bool] = "mount-tools"
	// FillHome replies with the indexes of the files that are out of date. The host sends their
	// contents, end to end in one rpc.Upload.
	FillHome rpc.Method[HomeRequest, Indexes] = "fill-home"
)

// Indexes are positions in a HomeRequest's Files.
type Indexes []int

// HomeRequest lists all that one owner, such as a preset, puts in a workspace's home.
// What it listed last time and does not now is removed.
type HomeRequest struct {
	Workspace string     `json:"workspace"`
	Owner     string     `json:"owner"`
	Files     []HomeFile `json:"files"`
	// Check only asks which files are out of date.
	Check bool `json:"check,omitempty"`
}

// HomeFile is written only when its Digest changes, so an edit in the cage lasts until then.
type HomeFile struct {
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	Digest     string `json:"digest"`
	Executable bool   `json:"executable,omitempty"`
	// Merge lays a JSON object's keys over those that the file has.
	Merge bool `json:"merge,omitempty"`
}
