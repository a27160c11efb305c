package transfer

import (
	"archive/tar"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"atelier/sessions/workspace"
	"atelier/sessions/workspace/guard"
)

// pack follows a link at the path itself, as any program in the cage could, and none below it.
const pack = `if [ -d "$1" ]; then cd "$1"; exec tar -cf - .; fi
[ -e "$1" ] || { echo "there is no $1" >&2; exit 1; }
cd "${1%/*}/"; exec tar -chf - "./${1##*/}"`

// outward is a copy out of a cage. Every write goes through root, which no link leads out of.
type outward struct {
	*Copy
	stage
	// top is the name in root that the copy gets, or "." where it fills root itself.
	top string
	// taken holds the names that are to be written, and replaced those of them that exist.
	taken, replaced map[string]bool
}

func (c *Copy) copyOut() error {
	folder, top, err := c.destination()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	o := &outward{Copy: c, stage: stage{root: root, folder: ".atelier-" + rand.Text()}, top: top, taken: map[string]bool{}, replaced: map[string]bool{}}
	if err := root.Mkdir(o.folder, 0o700); err != nil {
		return fmt.Errorf("cannot write in %s: %w", folder, errors.Unwrap(err))
	}
	defer root.RemoveAll(o.folder) //nolint:errcheck // it holds nothing that anything runs
	// In a project, this keeps the waiting files out of git and of the workspaces.
	if err := root.WriteFile(path.Join(o.folder, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	if err := c.Run(script(pack, c.cagePath()), func(_ io.Writer, output io.Reader) error { return o.read(output) }); err != nil {
		return err
	}
	switch {
	case len(o.entries) == 0:
		return errors.New("the cage sent nothing")
	case o.entries[0].kind != tar.TypeDir && (c.Contents || c.IntoFolder && !isFolder(c.Host)):
		return fmt.Errorf("%s is a file, so name it with no /. after it, and copy it to a file or to a folder that exists", c.cagePath())
	}
	if err := o.choose(); err != nil {
		return err
	}
	return o.place()
}

// destination returns the folder to write in, and the copy's name there. Only the user's words decide them.
func (c *Copy) destination() (folder, top string, _ error) {
	folder, top = filepath.Split(c.Host)
	if isFolder(c.Host) {
		folder, top = c.Host, path.Base(c.cagePath())
		if c.Contents || top == "/" {
			top = "."
		}
	}
	if !isFolder(folder) {
		return "", "", fmt.Errorf("there is no folder %s; make it first", folder)
	}
	if link := c.linkOutOfProject(filepath.Clean(folder)); link != "" {
		return "", "", fmt.Errorf("%s is a link that leads out of the project; name %s if you mean that", link, resolve(link))
	}
	folder = resolve(folder)
	whole := filepath.Join(folder, top)
	switch refusal := guard.Unwritable(top, runtime.GOOS); {
	case c.isPrivate(whole):
		return "", "", fmt.Errorf("nothing is copied to %s: %s", whole, ownFiles)
	case top != "." && refusal != "":
		return "", "", fmt.Errorf("nothing is copied to %s: %s", whole, refusal)
	case slices.ContainsFunc(strings.Split(filepath.ToSlash(folder), "/"), func(part string) bool { return guard.Fold(part) == ".git" }):
		return "", "", fmt.Errorf("nothing is copied to %s: git's own files are never copied back", whole)
	case isFolder(whole) && workspace.CheckFolder(whole) != nil:
		return "", "", fmt.Errorf("the cage would choose names in %s, where many are run unasked; name a folder in it", whole)
	}
	return folder, top, nil
}

func (o *outward) inRoot(name string) string { return filepath.Join(o.top, filepath.FromSlash(name)) }

func (o *outward) onHost(name string) string { return filepath.Join(o.root.Name(), o.inRoot(name)) }

// choose decides what is written, and fails if that would replace anything unasked.
func (o *outward) choose() error {
	paths := make([]string, len(o.entries))
	for i, e := range o.entries {
		paths[i] = o.onHost(e.name)
	}
	inProject, err := o.InProject(paths)
	if err != nil {
		return err
	}
	// Links come last, since one is made only if what it leads to is.
	slices.SortStableFunc(o.entries, func(a, b *entry) int { return cmp.Compare(rank(a), rank(b)) })
	for _, e := range o.entries {
		if e.name != "." && !o.taken[path.Dir(e.name)] {
			continue // its folder has been named
		}
		verdict := inProject[o.onHost(e.name)]
		if refusal := cmp.Or(o.refusal(e), verdict.Refused); refusal != "" {
			o.leaveOut(o.onHost(e.name), refusal, false)
			continue
		}
		holds := append(o.holds(e), verdict.Hold)
		if e.kind == tar.TypeSymlink {
			holds = append(holds, guard.Hold{Root: o.onHost(e.name), Reason: verdict.AsLink})
		}
		if at := slices.IndexFunc(holds, func(hold guard.Hold) bool { return hold.Reason != "" && !o.confirms(e, hold) }); at >= 0 {
			o.leaveOut(o.onHost(e.name), holds[at].Reason, true)
			continue
		}
		if err := o.inspect(e); err != nil {
			return err
		}
		o.taken[e.name] = true
	}
	return nil
}

func rank(e *entry) int {
	if e.kind == tar.TypeSymlink {
		return 1
	}
	return 0
}

// refusal says why an entry is never written, or "".
func (o *outward) refusal(e *entry) string {
	switch {
	case e.kind != tar.TypeDir && e.kind != tar.TypeReg && (e.kind != tar.TypeSymlink || e.name == "."):
		return "it is neither a file nor a folder"
	case e.name == ".":
		return ""
	case o.isPrivate(o.onHost(e.name)):
		return ownFiles
	case e.kind == tar.TypeSymlink && !o.leadsToTaken(e):
		return "the link leads to nothing that is copied with it"
	}
	return guard.Unwritable(e.name, runtime.GOOS)
}

// leadsToTaken follows a link through the archive, never through the host's own files.
func (o *outward) leadsToTaken(e *entry) bool {
	const maxHops = 8
	for range maxHops {
		reason, name := guard.UnsafeLink(e.name, e.target)
		next := o.byName[name]
		switch {
		case reason != "" || next == nil:
			return false
		case next.kind != tar.TypeSymlink:
			return o.taken[name]
		}
		// A link that is left out must not have one of the host's stand in for it.
		if _, err := o.root.Lstat(o.inRoot(name)); !o.taken[name] && !errors.Is(err, fs.ErrNotExist) {
			return false
		}
		e = next
	}
	return false
}

// holds lists the reasons why the host might run an entry unasked. Their roots are paths of the host.
func (o *outward) holds(e *entry) (holds []guard.Hold) {
	own := o.onHost(e.name)
	// Some names are held only in a folder of a certain name, so the top's own counts too.
	top := o.onHost(".")
	if hold := guard.Held(path.Join(filepath.Base(top), e.name)); hold.Reason != "" {
		holds = append(holds, guard.Hold{Root: filepath.Join(filepath.Dir(top), hold.Root), Reason: hold.Reason})
	}
	if guard.IsManifest(e.name) {
		edit := guard.HeldEdit(e.name, head(o.root, o.inRoot(e.name)), o.content(e))
		holds = append(holds, guard.Hold{Root: own, Reason: edit.Reason})
	}
	if guard.IsHead(e.name) && (e.kind == tar.TypeSymlink || guard.MakesRepository(o.content(e))) {
		holds = append(holds, guard.Hold{Root: own, Reason: "git would take its folder for a repository, and run what that says"})
	}
	if guard.IsManifest(e.name) && e.kind == tar.TypeSymlink {
		holds = append(holds, guard.Hold{Root: own, Reason: "it is a link, and editors may run what it names"})
	}
	return holds
}

func (o *outward) content(e *entry) []byte { return head(o.root, e.staged) }

// confirms reports whether the user has named what is held, or the entry within it. As with apply,
// naming it as the copy's source or destination counts.
func (o *outward) confirms(e *entry, hold guard.Hold) bool {
	own := o.onHost(e.name)
	return slices.ContainsFunc(append(o.Yes, o.onHost(".")), func(yes string) bool {
		return under(yes, hold.Root) && (under(own, yes) || e.kind == tar.TypeDir && under(yes, own))
	})
}

// inspect looks at what the host has in an entry's place.
func (o *outward) inspect(e *entry) error {
	info, err := o.root.Lstat(o.inRoot(e.name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case e.kind == tar.TypeDir && !info.IsDir():
		return fmt.Errorf("%s is a link or a file, and nothing is written through it; nothing was copied", o.onHost(e.name))
	case e.kind != tar.TypeDir && !info.Mode().IsRegular() && info.Mode()&fs.ModeSymlink == 0:
		return fmt.Errorf("%s is a folder or a device, which no file replaces; nothing was copied", o.onHost(e.name))
	case e.kind != tar.TypeDir && !o.Force:
		return fmt.Errorf("%s exists, so nothing was copied; --force replaces files", o.onHost(e.name))
	}
	o.replaced[e.name] = true
	return nil
}

// place moves what was chosen into place.
func (o *outward) place() error {
	for _, e := range o.entries {
		if !o.taken[e.name] {
			continue
		}
		name := o.inRoot(e.name)
		if _, err := o.root.Lstat(name); err == nil && !o.replaced[e.name] {
			return fmt.Errorf("the copy stopped at %s, which on this disk is the same as another of its names", o.onHost(e.name))
		}
		var err error
		switch {
		case e.kind == tar.TypeDir && o.replaced[e.name]:
		case e.kind == tar.TypeDir:
			err = o.root.Mkdir(name, 0o777)
		case e.kind == tar.TypeSymlink:
			err = o.placeLink(e)
		default:
			err = o.root.Rename(e.staged, name)
			o.done.Files++
			o.done.Bytes += e.size
		}
		if err != nil {
			return fmt.Errorf("the copy stopped at %s: %w", o.onHost(e.name), err)
		}
	}
	return nil
}

func (o *outward) placeLink(e *entry) error {
	if o.replaced[e.name] {
		if err := o.root.Remove(o.inRoot(e.name)); err != nil {
			return err
		}
	}
	if err := o.root.Symlink(filepath.FromSlash(e.target), o.inRoot(e.name)); err != nil {
		o.leaveOut(o.onHost(e.name), fmt.Sprint("no link can be made here: ", errors.Unwrap(err)), false) // as on Windows, by default
		return nil
	}
	o.done.Files++
	return nil
}
