package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
)

// applyPrefix starts the name of the folder in which an apply prepares its files.
const applyPrefix = ".atelier-apply-"

type foundPath struct {
	name string
	stamp
}

// listing is what goes in from some part of the project.
type listing struct {
	files, folders []foundPath
	// unreadable holds the paths of which nothing is known, not even that they are gone.
	unreadable set
}

// walk lists what goes in at and below roots, whose own folders must have been admitted. It goes
// level by level, so that git is asked about ignore rules once for each. It calls enter before it
// reads a folder.
func (p *Project) walk(ctx context.Context, roots []string, enter func(folder string)) (*listing, error) {
	// Whether a file is filtered has to be known before it is read.
	if err := p.trackAll(ctx); err != nil {
		return nil, err
	}
	list := &listing{unreadable: set{}}
	var level []foundPath
	for _, root := range roots {
		if info, err := os.Lstat(p.hostPath(root)); err == nil {
			level = append(level, foundPath{root, stampOf(info)})
		} else if errors.Is(err, fs.ErrPermission) || root == "" {
			list.unreadable[root] = true
		}
	}
	for len(level) > 0 {
		admitted, err := p.admit(ctx, slices.DeleteFunc(level, p.passedOver))
		if err != nil {
			return nil, err
		}
		first := len(list.folders)
		for _, f := range admitted {
			if err := list.add(p.withMode(f)); err != nil {
				return nil, err
			}
		}
		if level, err = p.descend(ctx, list.folders[first:], list.unreadable, enter); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// passedOver is true of what is never part of a project: git's files, ours, and special files.
func (p *Project) passedOver(f foundPath) bool {
	base := f.name[strings.LastIndexByte(f.name, '/')+1:]
	if !f.Mode.IsDir() {
		return base == ".git" || content.KindOf(f.Mode) == content.Absent
	}
	path := p.hostPath(f.name)
	return base == ".git" || strings.HasPrefix(f.name, applyPrefix) || path == p.dir || slices.Contains(p.options.Private, path)
}

func (l *listing) add(f foundPath) error {
	const advice = "add it to .gitignore, and take it out of git if it is tracked"
	switch {
	case strings.Count(f.name, "/") >= MaxDepth:
		return fmt.Errorf("%.80s… is nested more than %d folders deep; %s", f.name, MaxDepth, advice)
	case f.Mode.IsDir():
		l.folders = append(l.folders, f)
	case f.Length > MaxFileSize:
		return fmt.Errorf("%s is %s, and a workspace takes files up to %s; %s", f.name, humanize.IBytes(uint64(f.Length)), humanize.IBytes(MaxFileSize), advice)
	default:
		l.files = append(l.files, f)
	}
	if len(l.files)+len(l.folders) > MaxFiles {
		return fmt.Errorf("the project has more than %s files; add generated folders to .gitignore, or open a subfolder", humanize.Comma(MaxFiles))
	}
	return nil
}

// descend returns all that is directly in folders, and notes the repositories among them.
func (p *Project) descend(ctx context.Context, folders []foundPath, unreadable set, enter func(string)) ([]foundPath, error) {
	children, failures := make([][]foundPath, len(folders)), make([]error, len(folders))
	_ = inParallel(len(folders), func(i int) error {
		enter(folders[i].name)
		children[i], failures[i] = p.readFolder(folders[i].name)
		return ctx.Err()
	})
	for i, folder := range folders {
		if failures[i] != nil && !errors.Is(failures[i], fs.ErrNotExist) {
			unreadable[folder.name] = true
		}
		if folder.name == "" {
			continue
		}
		delete(p.index.repos, folder.name)
		if !slices.ContainsFunc(children[i], func(f foundPath) bool { return f.name[len(folder.name):] == "/.git" }) {
			continue
		}
		repo, err := git.At(ctx, p.hostPath(folder.name))
		if repo != nil {
			err = p.track(ctx, folder.name, repo)
		}
		if err != nil {
			return nil, fmt.Errorf("the repository in %s: %w", folder.name, err)
		}
	}
	return slices.Concat(children...), ctx.Err()
}

func (p *Project) readFolder(name string) ([]foundPath, error) {
	folder, err := os.Open(p.hostPath(name))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	infos, err := folder.Readdir(0)
	found := make([]foundPath, len(infos))
	for i, info := range infos {
		found[i] = foundPath{join(name, info.Name()), stampOf(info)}
	}
	return found, err
}
