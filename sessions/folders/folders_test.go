//go:build linux

package folders_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions"
	"atelier/sessions/control"
	"atelier/sessions/sessionstest"
	"atelier/vm/vmtest"
)

// rig is a workstation on a machine in memory, with a folder beside its project.
type rig struct {
	*sessionstest.Workstation
	t   *testing.T
	lib string
}

func newRig(t *testing.T, projectFiles map[string]string) *rig {
	idle := func(p *vmtest.Process) int { <-p.Done(); return 0 }
	hypervisor := &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"idle": idle}}
	r := &rig{Workstation: sessionstest.Start(t, sessionstest.Options{Files: projectFiles, Hypervisor: hypervisor}), t: t}
	r.lib = filepath.Join(filepath.Dir(r.Project.Root), "api")
	r.write("a.txt", "one")
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, content string) {
	r.t.Helper()
	r.check(os.MkdirAll(filepath.Dir(filepath.Join(r.lib, name)), 0o755))
	// A file that was seen half written would be copied as that.
	r.check(os.WriteFile(r.lib+".next", []byte(content), 0o644))
	r.check(os.Rename(r.lib+".next", filepath.Join(r.lib, name)))
}

func (r *rig) git(args ...string) {
	r.t.Helper()
	r.check(exec.Command("git", append([]string{"-C", r.lib}, args...)...).Run())
}

func (r *rig) start(folders ...string) string {
	r.t.Helper()
	request := r.Request("idle")
	request.Folders = folders
	return r.Launch(request)
}

func (r *rig) restart() {
	r.t.Helper()
	r.check(r.Stop())
	r.Serve()
}

// foldersOf returns what the guest was last told of a session's folders.
func (r *rig) foldersOf(session string) (granted []spec.Folder) {
	for _, call := range r.Guest().Calls() {
		if call.Session == session && (call.Method == string(wire.Open) || call.Method == string(wire.SetFolders)) {
			var request struct{ Folders spec.Folders }
			r.check(json.Unmarshal(call.Body, &request))
			granted = request.Folders.Granted
		}
	}
	return granted
}

// seenBy lists the files in a session's folders, as NAME=CONTENT.
func (r *rig) seenBy(session string) string {
	var files []string
	for _, folder := range r.foldersOf(session) {
		copied := os.DirFS(r.Guest().Workspace(folder.Copy))
		_ = fs.WalkDir(copied, ".", func(name string, _ fs.DirEntry, _ error) error {
			if content, err := fs.ReadFile(copied, name); err == nil {
				files = append(files, name+"="+strings.TrimSpace(string(content)))
			}
			return nil
		})
	}
	return strings.Join(files, " ")
}

func (r *rig) sees(session, want string) {
	r.t.Helper()
	if got := r.seenBy(session); got != want {
		r.t.Fatalf("session %s sees %q, want %q", session, got, want)
	}
}

func (r *rig) comesToSee(session, want string) {
	r.t.Helper()
	r.Until("the files "+want, func() bool { return r.seenBy(session) == want })
}

func (r *rig) copiesInVM() []string {
	found, _ := filepath.Glob(r.Guest().Workspace(wire.FolderPrefix + "*"))
	return found
}

func (r *rig) uploads() (count int) {
	for _, call := range r.Guest().Calls() {
		if call.Method == string(wire.AddLayer) && strings.Contains(string(call.Body), wire.FolderPrefix) {
			count++
		}
	}
	return count
}

func (r *rig) add(session string) error {
	_, err := control.AddFolder.Call(r.t.Context(), r.Client, control.FolderRequest{Path: r.lib, Session: session, By: "me"})
	return err
}

func (r *rig) remove(client control.Client) error {
	_, err := control.RemoveFolder.Call(r.t.Context(), client, control.FolderRequest{Path: r.lib, By: "me"})
	return err
}

func (r *rig) list() []control.Folder {
	list, err := control.Folders.Call(r.t.Context(), r.Client, control.Nothing{})
	r.check(err)
	return list
}

func (r *rig) journalled(want ...string) {
	r.t.Helper()
	var got []string
	r.Until(fmt.Sprint("the journal to have ", want), func() bool {
		got = nil
		for _, e := range r.Events() {
			if e.Target == r.lib {
				got = append(got, e.Action)
			}
		}
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		r.t.Errorf("the journal has %q, want %q", got, want)
	}
}

func (r *rig) noted(session, want string) {
	r.t.Helper()
	if notes := strings.Join(r.Session(session).Notes, "\n"); !strings.Contains(notes, want) {
		r.t.Errorf("the notes lack %q:\n%s", want, notes)
	}
}

const privateKey = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC"

func TestAFolderFollowsEditsWithoutSecretsOrIgnoredFiles(t *testing.T) {
	r := newRig(t, nil)
	r.git("init", "-q")
	r.write(".gitignore", "*.log")
	r.write(".env", "TOKEN=1")
	r.write("build.log", "ignored")
	r.write("dir/b.txt", "two")
	session := r.start(r.lib)
	r.sees(session, ".gitignore=*.log a.txt=one dir/b.txt=two")
	r.noted(session, "in "+r.lib+", left out, as likely secrets: .env")

	r.write("new/id_rsa", "later")
	r.write("new/later.log", "later")
	r.check(os.RemoveAll(filepath.Join(r.lib, "dir")))
	r.write("dir", "now a file")
	r.write("a.txt", "changed")
	r.comesToSee(session, ".gitignore=*.log a.txt=changed dir=now a file")

	r.write("a.txt", privateKey)
	r.git("add", "-f", "build.log")
	r.comesToSee(session, ".gitignore=*.log build.log=ignored dir=now a file")
}

func TestGrantsReachOnlyTheirSessions(t *testing.T) {
	r := newRig(t, nil)
	first, second := r.start(), r.start()
	r.check(r.add(first))
	r.sees(first, "a.txt=one")
	r.sees(second, "")
	r.sees(r.start(), "")

	r.check(r.add(""))
	r.sees(second, "a.txt=one")
	later := r.start()
	r.sees(later, "a.txt=one")

	r.check(r.remove(r.Client))
	for _, session := range []string{first, second, later, r.start()} {
		if left := r.foldersOf(session); len(left) > 0 {
			t.Errorf("session %s keeps %v", session, left)
		}
	}
	onHost, _ := filepath.Glob(filepath.Join(r.Project.State, "folders", "*"))
	if left := append(r.copiesInVM(), onHost...); len(left) > 0 || len(r.list()) > 0 {
		t.Errorf("left: %v, %v", left, r.list())
	}
	r.journalled("grant-folder", "grant-folder", "folder", "withdraw-folder")
	if err := r.add("99"); err == nil {
		t.Error("a session that does not exist got a folder")
	}
}

func TestALaterStartSendsOnlyWhatChanged(t *testing.T) {
	r := newRig(t, nil)
	r.write("gone.txt", "soon")
	session := r.start(r.lib)
	r.write("pushed.txt", "live")
	r.comesToSee(session, "a.txt=one gone.txt=soon pushed.txt=live")
	r.check(r.Stop())
	r.write("a.txt", "while it was off")
	r.check(os.Remove(filepath.Join(r.lib, "gone.txt")))
	r.check(os.Remove(filepath.Join(r.lib, "pushed.txt")))
	r.Serve()
	r.sees(r.start(r.lib), "a.txt=while it was off")
	if r.uploads() != 0 {
		t.Error("the folder was copied again")
	}

	// After a crash nothing is known of the copy.
	r.check(os.WriteFile(filepath.Join(r.copiesInVM()[0], "stray"), nil, 0o644))
	r.Guest().PowerOff()
	_ = r.Stop() // it has failed
	r.Serve()
	r.sees(r.start(r.lib), "a.txt=while it was off")

	r.check(os.RemoveAll(filepath.Dir(r.copiesInVM()[0])))
	r.restart()
	r.sees(r.start(r.lib), "a.txt=while it was off")
}

func TestEditsStayOutOfTheVMWhileNoSessionHasTheFolder(t *testing.T) {
	r := newRig(t, nil)
	session := r.start(r.lib)
	_, err := control.Kill.Call(t.Context(), r.Client, session)
	r.check(err)
	r.Until("the copy to be idle", func() bool { return r.list()[0].Source == control.FolderCached })
	r.write("a.txt", "private")
	r.start()
	copied := r.copiesInVM()[0]
	r.check(r.Stop())
	if content, _ := os.ReadFile(filepath.Join(copied, "a.txt")); string(content) != "one" {
		t.Errorf("the VM has %q", content)
	}

	// With no VM, a withdrawal is finished by the next start.
	client, done, err := sessions.Connect(t.Context(), r.Project)
	r.check(err)
	r.check(r.remove(client))
	r.check(done())
	r.Serve()
	r.start()
	if left := r.copiesInVM(); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}

func TestAProjectCanOnlyAsk(t *testing.T) {
	r := newRig(t, map[string]string{"atelier.toml": `folders = ["../api", "/usr", "../state"]`})
	r.sees(r.start(), "")
	proposal, err := control.Untrusted.Call(t.Context(), r.Client, control.Nothing{})
	r.check(err)
	_, err = control.Trust.Call(t.Context(), r.Client, control.TrustRequest{Digest: proposal.Digest})
	r.check(err)
	session := r.start()
	r.sees(session, "")
	r.noted(session, "asks for the folder "+r.lib)
	waiting := func() []control.Folder {
		return slices.DeleteFunc(r.list(), func(f control.Folder) bool { return !f.Waits() })
	}
	if asked := waiting(); len(asked) != 1 || asked[0].Path != r.lib || len(r.copiesInVM()) > 0 {
		t.Fatalf("asked about %v, with the copies %v", asked, r.copiesInVM())
	}

	r.check(r.remove(r.Client))
	if asked := waiting(); len(asked) > 0 {
		t.Errorf("asked again about %v", asked)
	}
	r.check(r.add(""))
	r.sees(session, "a.txt=one")
	r.journalled("decline-folder", "grant-folder")
}

func TestTheSettingGrantsUntilItIsTakenOut(t *testing.T) {
	r := newRig(t, nil)
	setting := fmt.Sprintf("\ufeffFolders = [%q, %q, '../api', '/nowhere']\r\n", r.lib+"/", r.Project.Root)
	r.check(os.WriteFile(r.Project.Dirs.SettingsFile(), []byte(setting), 0o600))
	session := r.start()
	r.sees(session, "a.txt=one")
	r.noted(session, "../api is not a full path")
	r.noted(session, "there is no folder /nowhere")

	r.check(os.Remove(r.Project.Dirs.SettingsFile()))
	r.restart()
	r.sees(r.start(), "")
	if left := r.copiesInVM(); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}

func TestAFolderThatGoesIsNotTakenForEmptyOrFollowedElsewhere(t *testing.T) {
	r := newRig(t, nil)
	r.check(r.add(""))
	session := r.start()
	other := r.lib + "-other"
	r.check(os.Mkdir(other, 0o755))
	r.check(os.WriteFile(filepath.Join(other, "never"), []byte("granted"), 0o644))
	r.check(os.Rename(r.lib, r.lib+"-away"))
	r.check(os.Symlink(other, r.lib))
	r.Until("the problem", func() bool { return r.list()[0].Problem != "" })
	later := r.start()
	r.sees(later, "")
	r.noted(later, "now leads to "+other)
	if err := r.add(session); err == nil {
		t.Error("a grant went through a link")
	}

	// As a drive that is not mounted leaves it.
	r.check(os.Remove(r.lib))
	r.check(os.Mkdir(r.lib, 0o755))
	r.noted(r.start(), "as if its drive were not mounted")
	r.sees(session, "a.txt=one")

	r.check(os.Remove(r.lib))
	r.check(os.Rename(r.lib+"-away", r.lib))
	r.write("a.txt", "back")
	r.comesToSee(session, "a.txt=back")
}

func TestTheWorkstationJudgesWhatAClientNames(t *testing.T) {
	r := newRig(t, nil)
	for _, path := range []string{r.Project.State, filepath.Dir(r.Project.Root), "/etc", "../api"} {
		request := r.Request("idle")
		request.Folders = []string{path}
		if _, err := control.Start.Call(t.Context(), r.Client, request); err == nil {
			t.Errorf("a session started with %s", path)
		}
		if _, err := control.AddFolder.Call(t.Context(), r.Client, control.FolderRequest{Path: path}); err == nil {
			t.Errorf("%s was granted", path)
		}
	}
}

func TestAFolderMayNotFillTheDisk(t *testing.T) {
	r := newRig(t, nil)
	for i := range 9 {
		r.write(fmt.Sprint(i), "")
		r.check(os.Truncate(filepath.Join(r.lib, fmt.Sprint(i)), 2<<30))
	}
	if err := r.add(r.start()); err == nil || !strings.Contains(err.Error(), "half of the VM's disk") {
		t.Errorf("18 GiB: %v", err)
	}
}

func TestFoldersShareTheirLimitAsTheyGrow(t *testing.T) {
	r := newRig(t, nil)
	r.check(os.WriteFile(r.Project.Dirs.SettingsFile(), []byte(`disk = "8M"`), 0o600))
	session := r.start(r.lib)
	r.write("large", strings.Repeat("x", 5<<20))
	r.Until("the problem", func() bool { return strings.Contains(r.list()[0].Problem, "half of the VM's disk") })
	r.write("a.txt", privateKey)
	r.comesToSee(session, "")
	r.write("large", strings.Repeat("x", 3<<20))
	r.Until("the smaller file", func() bool { return len(r.seenBy(session)) > 3<<20 && r.list()[0].Problem == "" })

	first := r.lib
	r.lib += "-second"
	r.write("large", strings.Repeat("x", 2<<20))
	if err := r.add(session); err == nil || !strings.Contains(err.Error(), "together they may take half") {
		t.Errorf("a second folder: %v", err)
	}
	_, err := control.RemoveFolder.Call(t.Context(), r.Client, control.FolderRequest{Path: first})
	r.check(err)
	r.check(r.add(session))
}

func TestARestartHasTheFoldersThatTheCageHad(t *testing.T) {
	r := newRig(t, nil)
	terminal := &control.Size{Cols: 60, Rows: 10}
	again := func(session string) string {
		return r.Launch(control.StartRequest{Restart: session, Terminal: terminal})
	}
	end := func(session string) {
		_, err := control.Signal.Call(t.Context(), r.Client, control.SignalRequest{Session: session, Signal: 9})
		r.check(err)
		r.Until("the end", func() bool { return r.list()[0].Source == control.FolderCached })
	}
	request := r.Request("idle")
	request.Folders, request.Terminal = []string{r.lib}, terminal
	session := again(r.Launch(request))
	r.sees(session, "a.txt=one")
	r.check(r.remove(r.Client))
	session = again(session)
	r.sees(session, "")

	r.check(r.add(session))
	r.check(os.Rename(r.lib, r.lib+"-away"))
	_, err := control.Start.Call(t.Context(), r.Client, control.StartRequest{Restart: session, Terminal: terminal})
	if err == nil || !strings.Contains(err.Error(), "there is no folder") || !slices.Equal(r.list()[0].Sessions, []string{session}) {
		t.Fatalf("with the folder gone: %v, %v", err, r.list())
	}
	r.check(os.Rename(r.lib+"-away", r.lib))
	session = again(session)
	r.sees(session, "a.txt=one")

	end(session)
	session = again(session)
	r.sees(session, "a.txt=one")
	end(session)
	r.check(r.remove(r.Client))
	r.sees(again(session), "")
}
