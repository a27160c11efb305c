//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"

	"atelier/guest/cage"
	"atelier/guest/spec"
	"atelier/guest/wire"
)

func (s *supervisor) setFolders(request wire.FoldersRequest) error {
	return s.withCage(request.Session, func(c *watchedCage) error { return s.showFolders(c, request.Folders, request.Withdrawn) })
}

// showFolders gives a cage the host's folders, and takes others away.
func (s *supervisor) showFolders(c *watchedCage, folders spec.Folders, withdrawn []spec.Folder) (failures error) {
	c.folders.Store(&folders)
	var trees []cage.Tree
	for _, folder := range folders.Granted {
		mounted, err := s.workspaces.Open(folder.Copy)
		if err != nil {
			return fmt.Errorf("the folder %s has just been withdrawn; try again", folder.Path)
		}
		trees = append(trees, cage.Tree{Source: mounted.Workspace, Path: folder.Path})
	}
	for _, folder := range withdrawn {
		if mounted, err := s.workspaces.Open(folder.Copy); err == nil {
			failures = errors.Join(failures, c.HideFolder(cage.Tree{Source: mounted.Workspace, Path: folder.Path}, trees))
		}
		if link := folders.Beside(folder); link != "" {
			c.Unlink(link, folder.Path)
		}
	}
	failures = errors.Join(failures, c.ShowFolders(trees, cage.Tree{Source: c.workspace, Path: folders.Project}))
	for _, folder := range folders.Granted {
		if link := folders.Beside(folder); link != "" {
			c.Link(link, folder.Path)
		}
	}
	if len(trees)+len(withdrawn) == 0 {
		return failures
	}
	return errors.Join(failures, os.WriteFile(c.OwnFile(spec.FoldersFile), []byte(folders.Notice()), 0o444))
}
