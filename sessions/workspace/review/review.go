// Package review is the plain data by which clients look at workspaces and decide on their changes.
// Its strings may come from the guest: escape them before display.
package review

import (
	"cmp"
	"time"

	"atelier/sessions/workspace/content"
)

// Status is the state of a project's workspaces.
type Status struct {
	Workspaces []Summary `json:"workspaces"`
	// Used and Cap are the bytes in use on the VM's disk and its size. Stored is what the host
	// keeps beside it for review and undo.
	Used   int64 `json:"used"`
	Cap    int64 `json:"cap"`
	Stored int64 `json:"stored"`
	// Secrets counts the files that were left out because they look secret.
	Secrets int `json:"secrets"`
	// Problem says why the project's edits cannot be read just now.
	Problem string `json:"problem,omitempty"`
}

// Summary describes a workspace.
type Summary struct {
	Name    string `json:"name"`
	Branch  string `json:"branch,omitempty"`
	Changes int    `json:"changes"`
	Commits int    `json:"commits"`
	Refs
	Conflicts int      `json:"conflicts"`
	Sessions  []string `json:"sessions,omitempty"`
	Live      bool     `json:"live"`
	Throwaway bool     `json:"throwaway"`
	// Paused says why sync is paused.
	Paused  string `json:"paused,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Edits counts what the agents have done since the workstation started.
	Edits int `json:"edits"`
	// Unfinished is set during a rebase or the like in the cage, which holds up the project's commits.
	Unfinished bool `json:"unfinished,omitempty"`
	// Gone is set once a throwaway workspace has been dropped.
	Gone bool `json:"-"`
	// Carriable is set where Paused could be ended by moving the work to the project's branch.
	Carriable bool `json:"carriable,omitempty"`
}

// Refs counts git work beside that of the branch that the cage is on.
type Refs struct {
	Branches int `json:"branches,omitempty" cbor:"branches"`
	Tags     int `json:"tags,omitempty" cbor:"tags"`
	Stashes  int `json:"stashes,omitempty" cbor:"stashes"`
}

// Count adds a ref, by its full name.
func (r *Refs) Count(ref string) {
	switch (History{Ref: ref}).Kind() {
	case "stash":
		r.Stashes++
	case "tag":
		r.Tags++
	default:
		r.Branches++
	}
}

// Total is how many there are.
func (r Refs) Total() int { return r.Branches + r.Tags + r.Stashes }

// Request asks for a Review.
type Request struct {
	// Workspace may be empty if only one has changes.
	Workspace string
	// Paths narrows the review to these files and folders. Ignored ones are then fetched.
	Paths []string
	// Branch narrows it to the branch, tag or stash of this name, if the workspace has one.
	Branch string
	// AsMirrored takes the host's copy as it is, where only a VM that is not running could tell more.
	AsMirrored bool
	// Show keeps the review for a later request with AsShown, which gets it and not what is newer.
	Show, AsShown bool
}

// Review is all of a workspace's unapplied work, at one moment.
type Review struct {
	Summary
	Files []Change
	// Seen holds the changes that the user has marked as read, and Rivals what the project has done
	// to each file that is in conflict. Both are by path.
	Seen, Rivals map[string]Change
	// Unresolved holds the files that still have the markers of a conflict that the agent was given.
	Unresolved map[string]bool
	// Histories holds the commits of what the cage is on, and Others those of its other refs.
	Histories, Others []History
	// Incomplete says why there may be more, and Told what Atelier has done unasked.
	Incomplete string
	Told       []string
	// Unseen is set if AsShown had to take something that was not shown.
	Unseen bool
	// Newer counts the changes since the review was shown.
	Newer int
	// NeedsVM is set, and nothing else, if the answer is known only to a VM that is not running.
	NeedsVM bool
}

// Change is what a workspace does to one file.
type Change struct {
	// From is the path before a rename.
	Path string        `cbor:"path"`
	From string        `cbor:"from"`
	Old  content.Entry `cbor:"old"`
	New  content.Entry `cbor:"new"`
	// Held says why the change needs a yes of its own, Refused why it is never applied, and
	// Conflict why it cannot be merged with what the project has.
	Held     string `cbor:"held"`
	Refused  string `cbor:"refused"`
	Conflict string `cbor:"conflict"`
	// Ignored marks a file that is not followed, and is here only because it was named.
	Ignored bool `cbor:"ignored"`
}

// Source is the path that has the Old version.
func (c Change) Source() string { return cmp.Or(c.From, c.Path) }

// History holds the unapplied commits for one of the project's repositories.
type History struct {
	// Folder is empty for the project's own repository.
	Folder string
	// Ref and Name are those of a branch, tag or stash. They are empty for what the cage is on.
	Ref, Name string
	// Head is the last commit, and Shared the last one that the project had.
	Head, Shared string
	Commits      []Commit
	// Paths names, in order, all that the commits touch. No other path is applied with them.
	Paths []string
	// Guarded lists the held and refused paths that the commits touch.
	Guarded []Change
	// Unlike lists the other files that the Review's own do not show as the commits have them.
	Unlike []Change
	// Blocked says why the commits cannot be applied.
	Blocked string
}

// Commit is one of the agent's commits.
type Commit struct {
	ID, Author, Subject string
	Paths               []string
}

// CommitRequest names a commit of a History.
type CommitRequest struct{ Folder, ID string }

// Choice is a part of a Review, to apply or discard exactly as it is there.
type Choice struct {
	Workspace string
	Files     []Change
	// Hunk, counted from one, narrows a single file to that hunk of its patch.
	Hunk              int
	Histories, Others []History
	// Remove, on a discard, removes the workspace too, if nothing else of it is unapplied.
	// Force does so even if that cannot be known.
	Remove, Force bool
	// Whole is set if it is all the files, and not some that the user has named.
	Whole bool
	// Signed answers the Unsigned of an Outcome with the signed copy of each commit.
	Signed map[string]string
	// Yes names held files and folders that may be applied.
	Yes []string
	// Branch names a branch that gets the commits, in which case no file is written.
	Branch     string
	OnConflict Resolution
	// By names who decided.
	By string
}

// Resolution is what becomes of a file that cannot be merged.
type Resolution string

// The resolutions. Without one, both versions stay where they are.
const (
	TakeWorkspace Resolution = "workspace"
	WriteMarkers  Resolution = "markers"
)

// Outcome is what an action did.
type Outcome struct {
	Record
	// Merged lists the files that the project had changed too.
	Merged []string
	// Waiting lists the files that were not applied, and Blocked says why commits were not.
	Waiting []Change
	Blocked []string
	// After describes the workspace afterwards.
	After Summary
	// Told says what else Atelier has done.
	Told []string
	// Unsigned is set if nothing was applied yet, because the user's git signs its commits.
	Unsigned []Unsigned
}

// Unsigned asks a client to sign commits for the repository in Folder, and to write them to Objects.
type Unsigned struct {
	Folder, Objects string
	// Commits has parents first.
	Commits []Object
}

// Object is a commit, less its committer.
type Object struct {
	ID, Tree, Author, Message string
	Parents                   []string
}

// Record describes an action that can be undone, or a checkpoint.
type Record struct {
	ID        int       `json:"id" cbor:"id"`
	Time      time.Time `json:"time" cbor:"time"`
	Workspace string    `json:"workspace" cbor:"workspace"`
	Action    string    `json:"action" cbor:"action"`
	Files     int       `json:"files" cbor:"files"`
	Commits   int       `json:"commits" cbor:"commits"`
	Refs      `cbor:"refs"`
	// Live marks an apply of live mode, and Pinned one that holds the only copy of a file of the user's.
	Live   bool `json:"live,omitempty" cbor:"live"`
	Pinned bool `json:"pinned,omitempty" cbor:"pinned"`
	// Sample has the first few paths.
	Sample []string `json:"sample,omitempty" cbor:"sample"`
}

// Target names a workspace, and perhaps one of its Records; zero is the latest.
type Target struct {
	Workspace string
	ID        int
	By        string
}

// Past lists what can be undone and what can be rolled back, newest first.
type Past struct{ Actions, Checkpoints []Record }

// PatchRequest asks for changes in git's patch format.
type PatchRequest struct {
	Files []Change
	// ForPeople leaves out what only git reads.
	ForPeople bool
	// MoreContext adds unchanged lines around each hunk. The hunks and their numbers stay the same.
	MoreContext int
}

// Omission is a path that stays out of the workspaces, or goes in though it looks secret.
type Omission struct {
	Path    string `json:"path"`
	Reason  string `json:"reason"`
	Tracked bool   `json:"tracked,omitempty"`
	// Stored is set if the workspaces have it as git stores it.
	Stored bool `json:"stored,omitempty"`
}

// LiveRequest turns live mode on or off.
type LiveRequest struct {
	Workspace string
	On        bool
	By        string
}

// ForkRequest asks for a new workspace with all that another has.
type ForkRequest struct {
	// From is the main workspace if it is empty. With no Name, the fork is named after it.
	From, Name string
	By         string
}

// IncludeRequest lets a left-out path go in.
type IncludeRequest struct{ Path, By string }
