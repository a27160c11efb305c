package review

// SeenRequest marks a change as read, or as not read.
type SeenRequest struct {
	Workspace string
	Change    Change
	Seen      bool
}

// HasSeen reports whether the user has marked just this change as read.
func (r Review) HasSeen(c Change) bool {
	seen, marked := r.Seen[c.Path]
	return marked && seen.From == c.From && seen.Old == c.Old && seen.New == c.New
}

// SinceSeen returns what has become of a file since the user marked an earlier change of it as read.
func (r Review) SinceSeen(c Change) (newer Change, exists bool) {
	seen, marked := r.Seen[c.Path]
	return Change{Path: c.Path, Old: seen.New, New: c.New}, marked && seen.From == c.From && seen.Old == c.Old && seen.New != c.New
}

// ConflictRequest names a conflict for the agent to resolve.
type ConflictRequest struct {
	Workspace string
	Change    Change
}

// CopyRequest asks for a read-only copy of both sides of some changes.
type CopyRequest struct {
	Workspace string
	Files     []Change
	// Whole asks for the new side only, with all the files that have not changed.
	Whole bool
}

// Copy names the folders of a copy.
type Copy struct {
	Before, After string
	LeftOut       []Omission
}
