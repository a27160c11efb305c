package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Role is what a line of a patch is, for whoever colours it.
type Role int

// The roles.
const (
	Context Role = iota
	FileStart
	// Label repeats the file's names for git, and About tells of its mode, name or kind.
	Label
	About
	HunkStart
	Added
	Removed
)

// Line is one line of a patch, with no line feed.
type Line struct {
	Role Role
	Text string
	// Hunk counts from one in each file. Old and New are the line's numbers on each side, or zero.
	Hunk, Old, New int
}

// Lines takes a patch apart.
func Lines(patch string) (lines []Line) {
	hunk, old, now := 0, 0, 0
	for text := range strings.Lines(patch) {
		line := Line{Role: About, Text: strings.TrimSuffix(text, "\n")}
		switch {
		case strings.HasPrefix(text, "diff "):
			line.Role = FileStart
			hunk = 0
		case strings.HasPrefix(text, "@@"):
			line.Role = HunkStart
			hunk++
			_, _ = fmt.Sscanf(text, "@@ -%d,%d +%d", &old, new(int), &now) // our own patch
		case hunk == 0 && (text[0] == '-' || text[0] == '+'):
			line.Role = Label
		case text[0] == '+':
			line.Role = Added
			line.New = now
			now++
		case text[0] == '-':
			line.Role = Removed
			line.Old = old
			old++
		case text[0] == ' ':
			line.Role = Context
			line.Old, line.New = old, now
			old++
			now++
		}
		line.Hunk = hunk
		lines = append(lines, line)
	}
	return lines
}

// Explain says what stands in a change's way, or is empty.
func (c Change) Explain() string {
	if kind, reason := c.Obstacle(); kind != "" {
		return kind + ": " + reason
	}
	return ""
}

// Apart lists what the commits hold that the changes do not show.
func (h History) Apart() []Change { return slices.Concat(h.Guarded, h.Unlike) }

// Kind says what a Ref is.
func (h History) Kind() string {
	switch {
	case h.Ref == "refs/stash" || strings.HasPrefix(h.Ref, "refs/stash@"):
		return "stash"
	case strings.HasPrefix(h.Ref, "refs/tags/"):
		return "tag"
	}
	return "branch"
}

// Label names a branch, a tag or a stash.
func (h History) Label() string {
	label := h.Name
	if h.Kind() != "stash" && !strings.HasPrefix(h.Ref, "refs/notes/") {
		label = h.Kind() + " " + label
	}
	if h.Folder != "" {
		label += " in " + h.Folder
	}
	return label
}

// Place says where the files of Apart are.
func (h History) Place() string {
	if h.Ref == "" {
		return "in a commit"
	}
	return "in " + h.Label()
}

// Title names the commits' place.
func (h History) Title() string {
	switch {
	case h.Ref == "":
		return Count(len(h.Commits), "commit") + " in " + cmp.Or(h.Folder, "the project's repository")
	case h.Kind() == "stash" && len(h.Commits) > 0:
		return h.Label() + ": " + h.Commits[len(h.Commits)-1].Subject
	case len(h.Commits) == 0:
		return h.Label()
	}
	return h.Label() + ": " + Count(len(h.Commits), "commit")
}

// Empty reports whether a review has nothing to decide on.
func (r Review) Empty() bool { return len(r.Files)+len(r.Histories)+len(r.Others) == 0 }

// All chooses everything in a review.
func (r Review) All(by string) Choice {
	return Choice{Workspace: r.Name, Files: r.Files, Histories: r.Histories, Others: r.Others, By: by}
}
