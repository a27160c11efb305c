package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

func (a *app) folderParagraphs(path string) []string {
	return []string{a.theme.bold.Render(escape.Line(path)), "", control.FolderWarning}
}

// askDroppedFolder offers to let the session on show read a folder, or to paste the text that named it.
func (a *app) askDroppedFolder(path, text string) tea.Cmd {
	session, paste := a.slot.session, a.pasteLater()
	// A session that is still starting has no id to grant it to.
	if grantable, refusal := a.Grantable(path); !grantable || session == "" {
		if refusal != nil {
			a.refuse("Pasted as text. " + refusal.Error())
		}
		return paste(text)
	}
	grant := func(session string) tea.Cmd {
		request := control.FolderRequest{Path: path, Session: session, By: a.Name}
		return tea.Batch(a.say("Copying "+path), call(a, control.AddFolder.Call, request, func(added control.Folder) tea.Cmd {
			news := append([]string{"The session can read " + added.InCage}, added.Notes...)
			return tea.Batch(a.say(strings.Join(news, "; ")), paste(shellquote.Join(added.InCage)))
		}))
	}
	return a.ask("Let the cage read this folder?", a.folderParagraphs(path),
		binding{keys: "y", hint: "this session", help: "Yes, for this session, and paste its path", run: with(grant, session)},
		binding{keys: "A", hint: "always", help: "Yes, for all of this project's sessions, from now on", run: with(grant, "")},
		binding{keys: "t", hint: "as text", help: "Paste the text alone", run: with(paste, text)})
}

// askAboutFolders puts each request of the project's file to the user. To accept the file grants none.
func (a *app) askAboutFolders(_ *start, next func() tea.Cmd) tea.Cmd {
	return try(a, control.Folders.Call, control.Nothing{}, func(list []control.Folder, _ error) tea.Cmd {
		return a.askRequests(slices.DeleteFunc(list, func(folder control.Folder) bool { return !folder.Waits() }), next)
	})
}

func (a *app) askRequests(asked []control.Folder, next func() tea.Cmd) tea.Cmd {
	if len(asked) == 0 {
		return next()
	}
	answer := control.FolderRequest{Path: asked[0].Path, By: a.Name}
	goOn := func(err error) tea.Cmd {
		if err != nil {
			a.fail(err)
		}
		return a.askRequests(asked[1:], next)
	}
	grant := func() tea.Cmd {
		return try(a, control.AddFolder.Call, answer, func(_ control.Folder, err error) tea.Cmd { return goOn(err) })
	}
	decline := func() tea.Cmd {
		return try(a, control.RemoveFolder.Call, answer, func(_ control.Nothing, err error) tea.Cmd { return goOn(err) })
	}
	o := a.question("atelier.toml asks to read a folder of yours", a.folderParagraphs(asked[0].Path),
		binding{keys: "Y", hint: "grant", help: "Let this project's sessions read it", run: grant},
		binding{keys: "N", hint: "no", help: "No, and do not ask again", run: decline})
	o.dismissed = with(goOn, nil)
	return a.open(o)
}
