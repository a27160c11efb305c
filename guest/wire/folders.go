package wire

import (
	"atelier/guest/rpc"
	"atelier/guest/spec"
)

// FolderPrefix starts the name of a host folder's copy. The calls about workspaces serve a copy too:
// it is a workspace whose layer is all that it has, with no base below.
const FolderPrefix = ".folder-"

// SetFolders changes the folders of a running cage. It may be repeated.
const SetFolders rpc.Method[FoldersRequest, rpc.Nothing] = "set-folders"

// FoldersRequest gives all the folders that a cage is to have, and those that it is to lose.
type FoldersRequest struct {
	Session   string        `json:"session"`
	Folders   spec.Folders  `json:"folders"`
	Withdrawn []spec.Folder `json:"withdrawn,omitempty"`
}
