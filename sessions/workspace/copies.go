package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/review"
)

// heldSuffix keeps the user's tools from obeying a held file or folder in a copy.
const heldSuffix = ".held"

// CopyOut writes files for the user's own tools to read. The copy replaces the last one of its kind.
func (p *Project) CopyOut(ctx context.Context, request review.CopyRequest) (copied review.Copy, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return copied, err
	}
	defer c.end()
	s, err := p.space(request.Workspace)
	if err != nil {
		return copied, err
	}
	if _, inside := p.relative(p.dir); inside {
		return copied, fmt.Errorf("the copy would be in the project, as Atelier keeps its files in %s; set ATELIER_HOME to a folder outside it", p.dir)
	}
	j, err := s.newJudge(c.ctx)
	if err != nil {
		return copied, err
	}
	p.removeOrphanedCopies()
	out := copier{call: c, judge: j}
	if request.Whole {
		copied.After = p.file("copies", s.Name, "files")
		err = out.write(copied.After, s.withUnchanged(request.Files))
	} else {
		copied.Before, copied.After = p.file("copies", s.Name, "before"), p.file("copies", s.Name, "after")
		err = errors.Join(out.write(copied.Before, out.oldSides(request.Files)), out.write(copied.After, request.Files))
	}
	copied.LeftOut = out.leftOut
	return copied, err
}

func (p *Project) removeOrphanedCopies() {
	folders, _ := os.ReadDir(p.file("copies"))
	for _, folder := range folders {
		if p.state.Spaces[folder.Name()] == nil {
			_ = os.RemoveAll(p.file("copies", folder.Name())) // it only takes room
		}
	}
}

// withUnchanged adds the rest of the workspace's files to its changes.
func (s *space) withUnchanged(changes []review.Change) []review.Change {
	changed := set{}
	for _, change := range changes {
		changed[change.Path] = true
		changed[change.Source()] = true
	}
	var files []review.Change
	for _, name := range union(slices.Values(s.p.image.Names), maps.Keys(s.Base)) {
		if !changed[name] {
			files = append(files, review.Change{Path: name, Old: s.base(name), New: s.base(name)})
		}
	}
	return append(files, changes...)
}

type copier struct {
	call    *call
	judge   *judge
	leftOut []review.Omission
}

// oldSides returns changes that write the old versions, with the held ones under the same names as the new.
func (c *copier) oldSides(changes []review.Change) (old []review.Change) {
	for _, change := range changes {
		if v := c.judge.of(change); cmp.Or(change.Refused, v.refused) == "" {
			old = append(old, review.Change{Path: change.Source(), Old: change.Old, New: change.Old, Held: v.Reason})
		}
	}
	return old
}

// write makes a folder with the new version of each file. A link becomes a file that holds its target.
func (c *copier) write(folder string, files []review.Change) error {
	if err := os.RemoveAll(folder); err != nil {
		return fmt.Errorf("close the programs that have the last copy open: %w", err)
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, change := range files {
		if err := c.call.cancelled(); err != nil {
			return err
		}
		// Unchanged files are judged too: the project's own tasks would run the agent's code.
		v := c.judge.of(change)
		if refused := cmp.Or(change.Refused, v.refused); refused != "" {
			c.leftOut = append(c.leftOut, review.Omission{Path: change.Path, Reason: refused})
			continue
		}
		if !change.New.Exists() {
			continue
		}
		name := change.Path
		if cmp.Or(v.Reason, change.Held) != "" {
			name = renameHeld(name, v.Root)
		}
		file, err := createIn(root, name)
		if failure, is := errors.AsType[*fs.PathError](err); is { // such as a name that is taken, or too long
			c.leftOut = append(c.leftOut, review.Omission{Path: change.Path, Reason: failure.Err.Error()})
			continue
		} else if err != nil {
			return err
		}
		if err := c.fill(file, change.New); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) fill(file *os.File, entry content.Entry) error {
	return errors.Join(c.judge.p.store.Copy(file, entry), file.Close())
}

// renameHeld marks both the file and the held folder that it is in, as some tools load all of a folder.
func renameHeld(name, root string) string {
	if rest, inside := strings.CutPrefix(name, root+"/"); inside {
		name = root + heldSuffix + "/" + rest
	}
	return name + heldSuffix
}

// createIn makes a read-only file. Tools print names as they are, so it replaces what is not printable.
func createIn(root *os.Root, name string) (*os.File, error) {
	name = filepath.FromSlash(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, name))
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return nil, err
	}
	return root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
}
