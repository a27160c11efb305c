//go:build linux

package tui

import (
	"os"
	"path/filepath"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/folders"
	"atelier/sessions/sessionstest"
)

func (r *rig) folderBeside(name string) string {
	folder := filepath.Join(filepath.Dir(r.Project.Root), name)
	r.check(os.Mkdir(folder, 0o755))
	return folder
}

func (r *rig) folders() []control.Folder {
	list, err := control.Folders.Call(r.t.Context(), r.Client, control.Nothing{})
	r.check(err)
	return list
}

func TestADroppedFolderIsGrantedOnlyAfterAYes(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	lib := r.folderBeside("my lib")
	grantable := func(path string) (bool, error) { return folders.Grantable(r.Project, path) }
	r.open(120, 24, Options{Start: r.request(), Grantable: grantable}).see("shell$")

	r.press(pasted(lib))
	r.see("Let the cage read this folder?")
	r.press("t")
	r.read("1", lib)
	r.press(pasted(r.Project.Root))
	r.read("1", r.Project.Root)
	r.press(pasted("/usr"))
	r.see("Pasted as text. /usr cannot be granted")
	r.read("1", "/usr")
	r.equal("the number of folders", len(r.folders()), 0)

	r.press(pasted("'"+lib+"' ") + "y")
	r.read("1", "'"+lib+"'")
	r.equal("its source", r.folders()[0].Source, control.FolderOfSession)
	r.press(pasted(lib) + "A")
	r.read("1", "'"+lib+"'")
	r.equal("its source", r.folders()[0].Source, control.FolderSaved)
	r.equal("who granted it", r.decided("grant-folder").By, "me")
}

func TestEachFolderOfTheProjectsFileHasItsOwnQuestion(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Files: map[string]string{"atelier.toml": `folders = ["../first", "../second"]`}})
	first, second := r.folderBeside("first"), r.folderBeside("second")
	r.open(160, 24, Options{Start: r.request()}).see("Accept atelier.toml?")
	r.press("Y")
	r.see("asks to read a folder", first)
	r.press("N")
	r.see(second)
	r.press("Y")
	r.see("shell$")
	granted := r.process("1").Request.Folders.Granted
	if len(granted) != 1 || granted[0].Path != second || len(r.folders()) != 1 {
		t.Errorf("the cage has %v, and the list %v", granted, r.folders())
	}
}
