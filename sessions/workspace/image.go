package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	erofs "github.com/erofs/go-erofs"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/disk"
	"atelier/sessions/workspace/guard"
	"atelier/sessions/workspace/stored"
)

// manyFiles take about a second to copy.
const manyFiles = 10_000

// manifest lists what is in a base image.
type manifest struct {
	// Names is sorted, and Files runs beside it.
	Names   []string   `cbor:"names"`
	Files   []hostFile `cbor:"files"`
	Folders []string   `cbor:"folders"`
	// Repos describes each .git folder, by the folder that holds it.
	Repos map[string]seeded `cbor:"repositories"`
}

// image is an open base image.
type image struct {
	manifest
	file  *os.File
	files fs.FS
	// byHash is built on first use.
	byHash func() map[content.Hash]string
	// callers lists the files that may name others for the host to run.
	callers func() []string
}

func (i *image) at(name string) hostFile {
	if n, found := slices.BinarySearch(i.Names, name); found {
		return i.Files[n]
	}
	return hostFile{}
}

// below lists the files in a folder, at any depth.
func (i *image) below(folder string) []string { return sortedBelow(i.Names, folder) }

func (i *image) close() {
	if i != nil {
		_ = i.file.Close()
	}
}

func (p *Project) imagePath() string { return p.file("base-" + p.state.Image + ".img") }

func (p *Project) openImage() (err error) {
	opened := &image{}
	list := p.file("base-" + p.state.Image + ".list")
	version, err := stored.Read(list, &opened.manifest)
	if err != nil {
		return err
	}
	if version < stored.Version {
		_ = stored.Write(list, &opened.manifest) // only to be read more quickly next time
	}
	return p.useImage(opened)
}

func (p *Project) useImage(opened *image) (err error) {
	if opened.file, err = os.Open(p.imagePath()); err != nil {
		return err
	}
	opened.byHash = sync.OnceValue(func() map[content.Hash]string {
		names := make(map[content.Hash]string, len(opened.Names))
		for n, file := range opened.Files {
			names[file.Hash] = opened.Names[n]
		}
		return names
	})
	opened.callers = sync.OnceValue(func() []string {
		return slices.DeleteFunc(slices.Clone(opened.Names), func(name string) bool { return !guard.RunsOthers(name) })
	})
	p.image.close()
	p.image = opened
	opened.files, err = erofs.Open(opened.file)
	return err
}

func (p *Project) openInImage(hash content.Hash) (io.ReadCloser, error) {
	name, found := p.image.byHash()[hash]
	if !found {
		return nil, fmt.Errorf("the stored copy %x is missing from %s", hash, p.store.Dir)
	}
	if p.image.at(name).Kind == content.Link {
		target, err := fs.ReadLink(p.image.files, name)
		return io.NopCloser(strings.NewReader(target)), err
	}
	return p.image.files.Open(name)
}

// Image returns the path of the disk image that goes under every workspace, building it if need be.
func (p *Project) Image(ctx context.Context) (string, error) {
	c, err := p.begin(ctx)
	if err != nil {
		return "", err
	}
	defer c.end()
	// An overlay's lower layer must not change, so only a project with no workspace, not even a removed one, gets a new one.
	if p.image != nil && (len(p.state.Spaces)+len(p.state.Removed) > 0 || p.refresh(p.life) == nil && len(p.state.Host) < 100+len(p.image.Names)/10) {
		return p.imagePath(), nil
	}
	if err := p.buildImage(c.ctx); err != nil {
		return "", fmt.Errorf("copy the project: %w", err)
	}
	return p.imagePath(), nil
}

func (p *Project) buildImage(ctx context.Context) error {
	p.forgetTemplate() // it lies on the old image
	if err := p.ownWanted(); err != nil {
		return err
	}
	list, err := p.walk(ctx, []string{""}, p.host.watcher.add)
	if err != nil {
		return err
	}
	if p.shown != nil {
		if err := p.shown.checkSize(list.files); err != nil {
			return err
		}
	}
	if len(list.files) > manyFiles && p.options.Progress != nil {
		p.options.Progress(fmt.Sprintf("copying the project's %s files, this once", humanize.Comma(int64(len(list.files)))))
	}
	scratch, err := p.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	built, id := &image{}, strings.ToLower(rand.Text()[:10])
	repos, gitFiles, err := p.seed(ctx, scratch, nil, list.files)
	if err != nil {
		return err
	}
	built.Repos = repos
	var folders []*disk.File
	for _, folder := range list.folders {
		built.Folders = append(built.Folders, folder.name)
		folders = append(folders, diskFile(folder, ""))
	}
	slices.SortFunc(list.files, func(a, b foundPath) int { return strings.Compare(a.name, b.name) })
	// Files that cannot be read, or shrink meanwhile, are taken out; a later scan reads them.
	for count := -1; count != len(list.files); {
		count = len(list.files)
		if list.files, err = p.writeImage(ctx, p.file("base-"+id+".img"), list.files, slices.Concat(folders, gitFiles), &built.manifest); err != nil {
			return errors.Join(err, os.Remove(p.file("base-"+id+".img")))
		}
	}
	if err := stored.Write(p.file("base-"+id+".list"), &built.manifest); err != nil {
		return err
	}
	p.state.Image = id
	p.state.Host = map[string]hostFile{}
	p.state.Kept = map[string][]string{}
	p.host.scanned = true
	if err := p.useImage(built); err != nil {
		return err
	}
	if err := p.save(); err != nil {
		return err
	}
	names, _ := fs.Glob(os.DirFS(p.dir), "base-*")
	for _, name := range names {
		if !strings.Contains(name, id) {
			_ = os.Remove(p.file(name))
		}
	}
	return nil
}

// writeImage writes files and others to an image, and returns the files that it could read.
func (p *Project) writeImage(ctx context.Context, name string, files []foundPath, others []*disk.File, into *manifest) (good []foundPath, err error) {
	sources := make([]*disk.File, len(files))
	into.Names, into.Files = make([]string, len(files)), make([]hostFile, len(files))
	for i, f := range files {
		into.Names[i] = f.name
		into.Files[i].Stamp = f.settled()
		sources[i] = diskFile(f, p.hostPath(f.name))
		into.Files[i].Stored = p.storedID(f.name)
		if into.Files[i].Stored != "" && f.Mode.IsRegular() {
			file, err := p.readForWorkspace(ctx, f)
			if err != nil {
				return nil, err
			}
			sources[i].Size = file.Size
			if sources[i].Source, err = p.store.Own(file.Entry); err != nil {
				return nil, err
			}
		}
	}
	secret := map[*disk.File]bool{}
	err = disk.Write(name, slices.Concat(others, sources), func(file *disk.File, head []byte) {
		if guard.LooksSecret(file.Path, head[:min(len(head), guard.SniffSize)]) {
			secret[file] = true
		}
	})
	for i, source := range sources {
		into.Files[i].Entry = content.Entry{Kind: content.KindOf(source.Mode), Hash: content.Hash(source.Sum), Size: source.Size}
		into.Files[i].Secret = secret[source]
		if !source.Failed {
			good = append(good, files[i])
		}
	}
	return good, errors.Join(err, checkUnchanged(others))
}

func diskFile(f foundPath, source string) *disk.File {
	file := &disk.File{Path: path.Clean(f.name), Mode: f.Mode, Modified: time.Unix(0, f.Modified)}
	switch {
	case f.Mode.IsDir():
		file.Mode |= 0o700
	case f.Mode.IsRegular():
		file.Source, file.Size = source, f.Length
	default:
		target, err := os.Readlink(source)
		file.Data = []byte(filepath.ToSlash(target))
		file.Failed = err != nil
	}
	return file
}

// scratch makes a folder for files that do not outlive an operation. The caller removes it.
func (p *Project) scratch() (string, error) {
	if err := os.MkdirAll(p.file("scratch"), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(p.file("scratch"), "")
}

// namesBelow lists the image's files, and those of others, that are at or below roots. It may repeat some.
func (p *Project) namesBelow(roots []string, others iter.Seq[string]) (names []string) {
	wanted := make(set, len(roots))
	for _, root := range roots {
		wanted[root] = true
	}
	for root := range wanted {
		if root == "" || !covered(wanted, parent(root)) {
			names = append(append(names, root), p.image.below(root)...)
		}
	}
	for name := range others {
		if covered(wanted, name) {
			names = append(names, name)
		}
	}
	return names
}
