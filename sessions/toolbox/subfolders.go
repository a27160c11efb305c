package toolbox

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"atelier/sessions/lazy"
	"atelier/sessions/workspace/git"
)

// The search for projects runs before a session starts, so it is bounded.
const searchDepth, searchFolders, searchEntries = 3, 500, 2000

var (
	// plainFolder is a name that needs no quotes in a command, and is neither hidden nor like a flag.
	plainFolder = lazy.Regexp(`^\w[\w.-]{0,63}$`)
	// notProjects hold other people's code, what a build made, or manifests that are only samples.
	notProjects = strings.Fields(`node_modules vendor third_party third-party venv site-packages target build dist out
		test tests testdata __tests__ fixtures __fixtures__ example examples sample samples template templates doc docs`)
	manifests = strings.Fields(`go.mod go.work package.json pyproject.toml setup.py requirements.txt Pipfile Pipfile.lock
		Cargo.toml pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts Gemfile`)
	everyFolder = []string{"**"}
)

// subfolders lists the folders that have a manifest, nearest the top first. It follows no link.
func subfolders(root *os.Root) (found []string) {
	queue := []string{"."}
	for i := 0; i < len(queue); i++ {
		folder := queue[i]
		entries := readEntries(root, folder)
		if i > 0 && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return slices.Contains(manifests, entry.Name()) }) {
			found = append(found, folder)
		}
		for _, entry := range entries {
			child := path.Join(folder, entry.Name())
			// git would take a leading colon for a pattern's.
			wanted := entry.IsDir() && !strings.ContainsAny(entry.Name()[:1], ".:") && !slices.Contains(notProjects, entry.Name())
			if wanted && strings.Count(child, "/") < searchDepth && len(queue) < searchFolders {
				queue = append(queue, child)
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	// A workspace lacks what git ignores, so an install there would fail.
	ignored, _ := ignoredByGit(root.Name(), found) // the session's start reports a git that fails
	return slices.DeleteFunc(found, func(folder string) bool { return slices.Contains(ignored, folder) })
}

func readEntries(root *os.Root, folder string) []fs.DirEntry {
	dir, err := root.Open(folder)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(searchEntries) // what could be read is enough
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

func ignoredByGit(project string, folders []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	repo, err := git.Find(ctx, project)
	if err != nil {
		return nil, err
	}
	if repo != nil {
		return repo.Ignored(ctx, folders)
	}
	// A .gitignore counts in a folder with no repository too.
	dir, err := os.MkdirTemp("", "atelier-ignore-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	repo, err = git.Bare(dir, "sha1")
	if err != nil {
		return nil, err
	}
	return repo.In(project).Ignored(ctx, folders)
}

// below returns the path of folder from parent, if it is inside.
func below(parent, folder string) (rest string, inside bool) {
	if parent == "." {
		return folder, folder != "."
	}
	return strings.CutPrefix(folder, parent+"/")
}

// covers reports whether a workspace's pattern, such as packages/*, matches a folder or one above it.
func covers(pattern, folder string) bool {
	names := strings.Split(folder, "/")
	for i, part := range strings.Split(path.Clean(pattern), "/") {
		if i == len(names) {
			return false
		}
		if part == "**" {
			return true
		}
		if matched, _ := path.Match(part, names[i]); !matched {
			return false
		}
	}
	return true
}
