package main

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/forge"
)

// loginGitHub lets the project's sessions use the user's token for one repository.
func loginGitHub(project config.Project, args []string) error {
	repository, err := chooseRepository(project, args)
	if err != nil {
		return err
	}
	if _, err := forge.Token(project.Host(nil)); err != nil {
		return err
	}
	if err := bindRepository(project, repository); err != nil {
		return err
	}
	say("new sessions of this project can read %s with your token; a push or a pull request asks you first", repository.Name)
	return recordForAll(project.Dirs, "login", "github", repository.Name+" for "+project.Root)
}

func logoutGitHub(project config.Project) error {
	if err := bindRepository(project, forge.Repository{}); err != nil {
		return err
	}
	say("new sessions of this project no longer have your GitHub token")
	return recordForAll(project.Dirs, "logout", "github", "for "+project.Root)
}

// chooseRepository takes the repository that args name, or else a remote on GitHub, origin first.
func chooseRepository(project config.Project, args []string) (forge.Repository, error) {
	if len(args) > 0 {
		return forge.Parse(strings.Join(args, " "))
	}
	remotes := agents.ReadGit(project.Host(nil), project.Root).Remotes
	for _, url := range append([]string{remotes["origin"]}, slices.Sorted(maps.Values(remotes))...) {
		if repository, err := forge.Parse(url); err == nil {
			return repository, nil
		}
	}
	return forge.Repository{}, errors.New("this project has no remote on GitHub; name the repository, as in `atelier login github OWNER/NAME`")
}

func bindRepository(project config.Project, repository forge.Repository) error {
	return forge.Bound(project).Update(func(bound *forge.Repository) error {
		*bound = repository
		return nil
	})
}
