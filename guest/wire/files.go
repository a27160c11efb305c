package wire

import "atelier/guest/rpc"

// The host's calls about workspaces. The guest only serves files: what is ignored, what has
// changed and what is merged are decided on the host.
const (
	// AddLayer takes an rpc.Upload: the image that goes between the base and a new workspace.
	AddLayer rpc.Method[string, rpc.Nothing] = "add-layer"
	// Mount makes a workspace ready for cages. The connection then carries Records.
	Mount rpc.Method[MountRequest, MountReply] = "mount"
	// AwaitChanges streams a byte whenever Changed would have something to say.
	AwaitChanges rpc.Method[string, rpc.Nothing] = "await-changes"
	// DropWorkspace removes a workspace and its home.
	DropWorkspace rpc.Method[string, rpc.Nothing] = "drop-workspace"
	// MoveWorkspace renames a workspace and its home, and returns their size on the disk. It may be repeated.
	MoveWorkspace rpc.Method[MoveRequest, int64] = "move-workspace"
	// ForkWorkspace makes a workspace with all the files and the home of another. Unless that one is in
	// use, it has to be mounted again afterwards.
	ForkWorkspace rpc.Method[ForkRequest, rpc.Nothing] = "fork-workspace"
)

// MountRequest names a workspace.
type MountRequest struct {
	Workspace string `json:"workspace"`
	Create    bool   `json:"create,omitempty"`
	// Unwatched lists folders whose changes are of no interest.
	Unwatched Strings `json:"unwatched,omitempty"`
}

// MountReply says how a Mount went.
type MountReply struct {
	// Missing is set if the data disk has no such workspace.
	Missing bool `json:"missing,omitempty"`
}

// ForkRequest names a workspace and its fork, which must not exist.
type ForkRequest struct {
	From string `json:"from"`
	To   string `json:"to"`
	// InUse is set if From has a session, which may have no cage yet.
	InUse bool `json:"in_use,omitempty"`
}

// MoveRequest gives a workspace's present and new name.
type MoveRequest struct {
	From string `json:"from"`
	To   string `json:"to"`
}
