package agents

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"atelier/guest/spec"
	"atelier/sessions/workspace/git"
)

// A linked plugin is read from a working tree, where what git ignores is the user's own and no part of the plugin.

const listTime = 30 * time.Second

var errIgnored = errors.New("git ignores it")

// inWorkspace returns where the cage has a folder of the project's.
func (g *gatherer) inWorkspace(folder string) (string, bool) {
	root, rootErr := filepath.EvalSymlinks(g.host.ProjectRoot())
	folder, folderErr := filepath.EvalSymlinks(folder)
	inside, err := filepath.Rel(root, folder)
	return path.Join(spec.Workspace, filepath.ToSlash(inside)), errors.Join(rootErr, folderErr, err) == nil && filepath.IsLocal(inside)
}

// learnIgnored notes what git ignores in a folder. If it reports false, the folder must not be copied.
func (g *gatherer) learnIgnored(name string) bool {
	folder, err := filepath.EvalSymlinks(g.source(name))
	if err != nil {
		return false
	}
	ignored, err := ignoredIn(folder)
	if err != nil {
		g.leftOut[name] = fmt.Sprintf("~/%s stays on the host: git cannot say what it ignores there: %v", name, err)
		return false
	}
	g.trees = append(g.trees, folder)
	for _, inside := range ignored {
		g.ignored[filepath.Join(folder, inside)] = true
	}
	return true
}

// learnIgnoredOfLinks is learnIgnored for a folder of plugins, which may be a link or hold some.
func (g *gatherer) learnIgnoredOfLinks(name string) bool {
	names := []string{name}
	entries, _ := os.ReadDir(g.source(name)) // most users have none
	for _, entry := range entries {
		names = append(names, path.Join(name, entry.Name()))
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		info, err := os.Stat(g.source(name))
		return err == nil && info.IsDir() && !leadsWithin(g.source(name), g.source(path.Dir(name))) && !g.learnIgnored(name)
	})
}

// ignores reports whether a file or a folder of a working tree is to be left out, and notes why.
func (g *gatherer) ignores(name string) bool {
	if len(g.trees) == 0 {
		return false
	}
	real, _ := filepath.EvalSymlinks(g.source(name)) // a link may lead to what is ignored
	for at := real; at != filepath.Dir(at); at = filepath.Dir(at) {
		if g.ignored[at] {
			g.note(name, errIgnored)
			return true
		}
	}
	// Git does not look into a repository within another.
	inTree := slices.ContainsFunc(g.trees, func(tree string) bool { return strings.HasPrefix(real, tree+string(filepath.Separator)) })
	if !inTree || strings.Contains(name, "/node_modules/") {
		return false
	}
	_, err := os.Lstat(filepath.Join(real, ".git"))
	return err == nil && !g.learnIgnored(name)
}

// ignoredIn lists what is ignored and not tracked, apart from node_modules. Ignore files count with no repository too.
func ignoredIn(folder string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), listTime)
	defer cancel()
	repo, err := git.Find(ctx, folder)
	if err != nil {
		return nil, err
	}
	if repo == nil {
		scratch, err := os.MkdirTemp("", "atelier-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		if repo, err = git.Bare(scratch, "sha1"); err != nil {
			return nil, err
		}
		repo = repo.In(folder)
	}
	listed, err := repo.Output(ctx, "", "ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard", "--exclude=!node_modules")
	return slices.DeleteFunc(strings.Split(listed, "\x00"), func(name string) bool {
		return name == "" || strings.Contains("/"+name, "/node_modules/")
	}), err
}
