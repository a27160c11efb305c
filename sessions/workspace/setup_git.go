package workspace

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
)

// A workspace gets git's settings and index once, as it is made: no sync brings them. So one that
// starts from the template has to be given those of today.

// gitSettings holds each repository's config and info/exclude, by their paths in the workspace.
type gitSettings map[string][]byte

func (s *space) readGitSettings() (gitSettings, error) {
	if err := s.ensureMounted(); err != nil {
		return nil, err
	}
	var names []string
	for folder := range s.Links {
		names = append(names, join(folder, ".git/config"), join(folder, ".git/info/exclude"))
	}
	data, _, err := s.guest.readSmall(names...)
	settings := gitSettings{}
	for i, name := range names {
		settings[name] = data[i]
	}
	return settings, err
}

// renewGit takes the settings that the setup command found in the template, and keeps its changes to them.
func (s *space) renewGit(found gitSettings) error {
	left, err := s.readGitSettings()
	if err != nil {
		return err
	}
	var files []delivery
	for name, before := range found {
		today := s.firstGitSettings[name]
		if bytes.Equal(today, before) {
			continue
		}
		merged, clean, err := s.p.merger.MergeText(s.p.life, before, today, left[name])
		if err != nil || !clean {
			return cmp.Or(err, fmt.Errorf("it and the project have both changed %s", name))
		}
		files = append(files, deliverForced(name, merged))
	}
	if err := s.guest.deliverAll(files); err != nil {
		return err
	}
	for _, folder := range sortedKeys(s.Links) {
		if err := s.renewIndex(folder); err != nil {
			return err
		}
	}
	return nil
}

// renewIndex gives a repository the project's index, and the objects that only that names.
func (s *space) renewIndex(folder string) error {
	if s.p.index.repos[folder] == nil {
		return nil
	}
	scratch, err := s.p.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	l := s.Links[folder]
	has := seeded{Tips: (&git.Seed{View: l.View, Refs: l.Refs}).Tips()}
	seed, seedFiles, err := s.p.seedOne(s.p.life, folder, filepath.Join(scratch, "seed"), has, nil)
	// An index is of one commit, and the user or the command may have made another.
	if err != nil || seed.View != l.Head || l.InGuest != nil {
		return err
	}
	var objects, index []delivery
	for _, file := range seedFiles {
		switch name := strings.TrimPrefix(file.Path, join(folder, ".git/")); {
		case file.Source != "" && under(name, "objects"):
			objects = append(objects, deliverFile(file.Path, file.Source))
		case name == "index" || strings.HasPrefix(name, "sharedindex."):
			one := deliverForced(file.Path, file.Data)
			one.request.Time = file.Modified.UnixNano() // git tells from its age which entries to trust
			index = append(index, one)
		}
	}
	return s.guest.deliverAll(append(objects, index...))
}

func deliverForced(name string, data []byte) delivery {
	file := deliverBytes(name, content.Entry{}, data)
	file.request.Flags = wire.Force
	return file
}
