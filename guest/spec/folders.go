package spec

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// FoldersFile is where a cage can read which of the host's folders it has now.
const FoldersFile = "/run/atelier/folders"

// InFolder is the reason of a denial whose path lies in one of them.
const InFolder = "in a folder of the host's"

// Folders are the paths of the host that lead somewhere in a cage. Unlike its mounts, they can change while it runs.
type Folders struct {
	// Project is the project's path, which leads to the workspace. It is empty where the cage needs that path itself.
	Project string   `json:"project,omitempty"`
	Granted []Folder `json:"granted,omitempty"`
}

// Folder is a folder of the host that a cage may read.
type Folder struct {
	Path string `json:"path"`
	// Copy is its name on the data disk.
	Copy string `json:"copy"`
}

// CheckFolder says why nothing of the host's can be shown at a clean, absolute path, if it cannot.
func (c Cage) CheckFolder(folder string) error {
	top := topOf(folder)
	// Desktops mount drives under /run/media.
	shared := slices.Contains([]string{"home", "tmp", "root"}, top) || Within(folder, "/run/media")
	own := slices.Contains(fixed, top) && !shared || Within(folder, "/var/run") || folder == "/var"
	covers := slices.ContainsFunc(c.Mounts, func(m Mount) bool { return Within(m.Path, folder) }) ||
		slices.ContainsFunc(c.Files, func(f File) bool { return Within(f.Path, folder) })
	if own || covers {
		return fmt.Errorf("the cage needs the path %s for itself; name another folder, or move this one", folder)
	}
	return nil
}

func topOf(name string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	return top
}

// Beside returns where a folder next to the project has a link, so that ../NAME leads to it from
// the workspace too. It returns "" for any other folder, and for a name that the root may need.
func (f Folders) Beside(folder Folder) string {
	link, beside := strings.CutPrefix(folder.Path, path.Dir(f.Project)+"/")
	taken := slices.Concat(fixed, []string{"var", "opt", "srv", "mnt", "media", "private", "Users", "Volumes", topOf(f.Project)})
	if !beside || f.Project == "" || slices.Contains(taken, topOf(link)) {
		return ""
	}
	return "/" + link
}

// Notice tells an agent of its folders. It is empty if there are none.
func (f Folders) Notice() string {
	if len(f.Granted) == 0 {
		return ""
	}
	text := "You can read these folders of the user's, but not write them. They follow the user's edits, and lack\n" +
		".git, ignored files and secrets.\n\n"
	for _, folder := range f.Granted {
		text += "- " + folder.Path + "\n"
	}
	if f.Project != "" {
		text += "\n" + f.Project + " is " + Workspace + ".\n"
	}
	return text
}
