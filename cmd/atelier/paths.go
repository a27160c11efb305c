package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/config"
)

// projectPaths turns the paths that the user typed into paths from the project's top, with slashes.
// As in git, they start from the current folder. From outside the project they start from its top.
func projectPaths(project config.Project, args []string) ([]string, error) {
	start := currentFolder()
	if _, inside := pathBelow(project.Root, start); !inside {
		start = project.Root
	}
	var names []string
	for _, arg := range args {
		name, inside := projectPath(project.Root, start, arg)
		if !inside {
			return nil, fmt.Errorf("%s is outside the project %s", arg, project.Root)
		}
		if name == "." {
			name = ""
		}
		names = append(names, filepath.ToSlash(name))
	}
	return names, nil
}

func projectPath(root, start, arg string) (name string, inside bool) {
	path := arg
	if !filepath.IsAbs(arg) {
		path = filepath.Join(start, arg)
	}
	if name, inside := pathBelow(root, path); inside {
		return name, true
	}
	// The path may lead into the project through a link.
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		if name, inside := pathBelow(root, filepath.Join(folder, filepath.Base(path))); inside {
			return name, true
		}
	}
	// It may be the file's path in the cage, as the agent prints it.
	if rest, inCage := strings.CutPrefix(filepath.ToSlash(arg)+"/", spec.Workspace+"/"); inCage {
		return pathBelow(root, filepath.Join(root, rest))
	}
	return "", false
}

func pathBelow(root, path string) (name string, inside bool) {
	name, err := filepath.Rel(root, path)
	return name, err == nil && filepath.IsLocal(name)
}
