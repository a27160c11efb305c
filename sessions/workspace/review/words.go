package review

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"atelier/sessions/workspace/content"
)

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if noun == "branch" {
		return english.Plural(n, noun, "branches")
	}
	return english.Plural(n, noun, "")
}

// Amount describes some files and commits, leaving out what there is none of.
func Amount(files int, noun string, commits int) string {
	return cmp.Or(counts([]int{files, commits}, noun, "commit"), Count(0, noun))
}

func counts(numbers []int, nouns ...string) string {
	var parts []string
	for i, n := range numbers {
		if n > 0 {
			parts = append(parts, Count(n, nouns[i]))
		}
	}
	return english.WordSeries(parts, "and")
}

// Unapplied describes a workspace's unapplied work, or is empty.
func (s Summary) Unapplied() string {
	return counts([]int{s.Changes, s.Commits, s.Branches, s.Tags, s.Stashes}, "change", "commit", "branch", "tag", "stash")
}

// Command is the command line that does something to this workspace.
func (s Summary) Command(verb string) string {
	if s.Name == Main {
		return "`atelier " + verb + "`"
	}
	return "`atelier " + verb + " --workspace " + s.Name + "`"
}

// UnappliedNotice tells someone who leaves of the unapplied work, or is empty.
func (s Summary) UnappliedNotice() string {
	number, nouns, found := strings.Cut(s.Unapplied(), " ")
	if !found {
		return ""
	}
	return fmt.Sprintf("workspace %s has %s unapplied %s; see %s", s.Name, number, nouns, s.Command("diff"))
}

// Main is the workspace that is used where none is named.
const Main = "main"

// Letter is the change's kind, as git abbreviates it.
func (c Change) Letter() string {
	switch {
	case c.From != "":
		return "R"
	case !c.Old.Exists() && (c.New.Exists() || c.Refused != ""):
		return "A"
	case c.Old.Exists() && !c.New.Exists():
		return "D"
	case (c.Old.Kind == content.Link) != (c.New.Kind == content.Link):
		return "T"
	}
	return "M"
}

// Name is the change's path, or both paths of a rename.
func (c Change) Name() string {
	if c.From != "" {
		return c.From + " → " + c.Path
	}
	return c.Path
}

// Obstacle says what keeps a change from a plain apply, or is empty.
func (c Change) Obstacle() (kind, reason string) {
	switch {
	case c.Refused != "":
		kind = "refused"
	case c.Conflict != "":
		return "conflict", c.Conflict
	case c.Held != "":
		kind = "held"
	}
	return kind, cmp.Or(c.Refused, c.Held)
}

// Amount describes what the record covers.
func (r Record) Amount() string {
	return cmp.Or(counts([]int{r.Files, r.Commits, r.Branches, r.Tags, r.Stashes}, "file", "commit", "branch", "tag", "stash"), Count(0, "file"))
}

// Paths names the record's first few files.
func (r Record) Paths() string {
	if len(r.Sample) < r.Files {
		return strings.Join(r.Sample, ", ") + ", …"
	}
	return strings.Join(r.Sample, ", ")
}

// Notes lists what is out of the ordinary about a workspace.
func (s Summary) Notes() string {
	var notes []string
	for _, note := range []struct {
		holds bool
		text  string
	}{
		{s.Live, "live"}, {s.Throwaway, "throwaway"}, {s.Conflicts > 0, Count(s.Conflicts, "conflict")},
		{s.Unfinished, "git has a rebase or merge under way"},
		{s.Paused != "", "sync is paused: " + s.Paused}, {s.Problem != "", s.Problem},
	} {
		if note.holds {
			notes = append(notes, note.text)
		}
	}
	return strings.Join(notes, "; ")
}

// Explain says what became of the path, and why.
func (o Omission) Explain() string {
	if o.Tracked {
		return o.Reason + ", but goes in because git tracks it"
	}
	if o.Stored {
		return "goes in as git stores it: " + o.Reason
	}
	return "left out: " + o.Reason
}

// Undone says that the action was taken back.
func (r Record) Undone() string {
	if r.Action == "remove" || r.Action == "drop" {
		return "Brought back workspace " + r.Workspace
	}
	return fmt.Sprintf("Undid the %s of %s in workspace %s", r.Action, r.Amount(), r.Workspace)
}
