package control

import "atelier/guest/rpc"

// The methods for the host's other folders, which cages may read.
const (
	// Folders lists what is granted, asked for, or still on the VM's disk.
	Folders rpc.Method[Nothing, []Folder] = "folders"
	// AddFolder returns once the running cages have the folder.
	AddFolder rpc.Method[FolderRequest, Folder] = "add-folder"
	// RemoveFolder takes a folder out of every cage and the VM, or turns down a project's request for it.
	RemoveFolder rpc.Method[FolderRequest, Nothing] = "remove-folder"
)

// FolderSource says why a folder is listed.
type FolderSource string

// The sources. The last two grant nothing.
const (
	FolderSaved      FolderSource = "saved"
	FolderInSettings FolderSource = "settings.toml"
	FolderOfSession  FolderSource = "session"
	// FolderAsked is one that the project's file asks for, and about which the user has not decided.
	FolderAsked FolderSource = "asked"
	// FolderCached is a copy that no cage has, kept for a quick start.
	FolderCached FolderSource = "cached"
)

// FolderWarning is what a person should know before they grant a folder.
const FolderWarning = "The agent could read it, and send what it reads to its model. It cannot write there. Ignored files and likely secrets stay out."

// Folder is a folder of the host's. Escape its texts for display.
type Folder struct {
	Path string `json:"path"`
	// InCage differs from Path on Windows.
	InCage string       `json:"in_cage,omitempty"`
	Source FolderSource `json:"source,omitempty"`
	// Sessions are those that have it now.
	Sessions []string `json:"sessions,omitempty"`
	// Problem says why it cannot be had, or does not follow the user's edits.
	Problem string `json:"problem,omitempty"`
	// Notes name the files that look secret, in the reply to AddFolder.
	Notes []string `json:"notes,omitempty"`
}

// Waits reports whether the user has to be asked about it.
func (f Folder) Waits() bool { return f.Source == FolderAsked && f.Problem == "" }

// FolderRequest names a folder by its full path.
type FolderRequest struct {
	Path string `json:"path"`
	// Session, in AddFolder, grants it to that session's cage alone. Otherwise it is saved for the project.
	Session string `json:"session,omitempty"`
	By      string `json:"by"`
}
